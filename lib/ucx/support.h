/* UCX's version, the resources that it needs in order not to abort, and the forwarding of its log and errors. */
#ifndef UCOMM_UCX_SUPPORT_H
#define UCOMM_UCX_SUPPORT_H

#include "base/failure.h"

#include <stdbool.h>
#include <ucp/api/ucp.h>

/* The minor version of the UCX that is loaded, which may be newer than the one that we were built against. */
unsigned ucx_minor_version(void);

/* Whether UCX takes a transport's keys only without their prefix (before 1.17). Later versions need the prefix. */
bool ucx_wants_bare_names(void);

/* Whether a put or a get takes our registration, whatever its kind of memory, and the adapters have no
 * caches of their own (from 1.16). */
bool ucx_takes_memory_handles(void);

/* Whether the process has the descriptors and the address space to start a context or a link. */
int ucx_check_room(struct failure *failure);

/* UCX's statuses say little, so ucx_fail reports the warnings and errors that UCX has logged on this thread. Call
 * ucx_clear_errors before the UCX calls that may fail. */
void ucx_clear_errors(void);
int ucx_fail(struct failure *failure, ucs_status_t status, const char *action);

/* Drops this thread's UCX log lines, around a call that is expected to fail at times. */
void ucx_mute_log(bool mutes);

#endif
