/* UCX's version, what it needs in order not to abort, and its log and errors as ours. */
#ifndef UCOMM_UCX_SUPPORT_H
#define UCOMM_UCX_SUPPORT_H

#include "base/failure.h"

#include <stdbool.h>
#include <ucp/api/ucp.h>

/* The minor version of the UCX that is loaded, which may be newer than the one that we were built against. */
unsigned ucx_minor_version(void);

/* Whether it takes a transport's own keys only without their prefix. Newer ones take them only with it. */
bool ucx_wants_bare_names(void);

/* Whether the process has the descriptors and the address space to start a context or a link. */
int ucx_check_room(struct failure *failure);

/* UCX's statuses say little, and its log lines say the rest. Call this before the calls that ucx_fail may report. */
void ucx_clear_errors(void);
int ucx_fail(struct failure *failure, ucs_status_t status, const char *action);

/* Drops this thread's log lines, while UCX is asked something that it may well refuse. */
void ucx_mute_log(bool hushes);

#endif
