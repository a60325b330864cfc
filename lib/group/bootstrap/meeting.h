/* Where the ranks of a new group meet. Each greets with its card, and once all have, is given the group's token and
 * the cards of its neighbours. It gets the rest from them, so that the rendezvous sends N log N cards and not N².
 *
 * A rank that comes by loopback listens only there, until the rendezvous has seen one from elsewhere and tells it to
 * open up. It then sends a new card.
 */
#ifndef UCOMM_GROUP_BOOTSTRAP_MEETING_H
#define UCOMM_GROUP_BOOTSTRAP_MEETING_H

#include "core/worker.h"
#include "group/protocol.h"

/* It is an operation, which lasts until the ranks have met or been told why not. Only ranks of the job are let in and,
 * with a place for an `id`, only those that have the id. Failure is recorded as the call's. */
int meeting_open(ucomm_worker *worker, const struct address *address, const struct job *job,
                 const struct operation_request *request, char *id, size_t capacity);

#endif
