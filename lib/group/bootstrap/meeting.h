/* A meeting is where the ranks of a new group find one another. Each rank dials it and sends its rank info. When all
 * have, each gets an ADMISSION with the group's token and its neighbours' infos. It gets the other infos from the
 * neighbours, so that the meeting sends N log N infos and not N².
 *
 * A rank that comes by loopback listens only on loopback at first. If a rank comes from another host, the meeting sends
 * OPEN_UP, and the rank listens on every address and sends a new info.
 */
#ifndef UCOMM_GROUP_BOOTSTRAP_MEETING_H
#define UCOMM_GROUP_BOOTSTRAP_MEETING_H

#include "core/worker.h"
#include "group/bootstrap/codec.h"

#include <sys/types.h>

/* Starts an operation that lasts until the ranks have met or been told why not. Only ranks of `job` are admitted. If
 * `id` is not NULL, a group id is written there, and only ranks that have it are admitted. A failure is recorded as the
 * call's. */
int meeting_open(ucomm_worker *worker, const struct address *address, mode_t mode, const struct job *job,
                 const struct operation_request *request, char *id, size_t capacity);

#endif
