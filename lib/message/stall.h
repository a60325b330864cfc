/* Tells when a sender has stalled in the middle of a rendezvous, so that what it holds can go to another.
 *
 * It counts looks and not time, since time also passes while our own loop is away, through no fault of the sender's.
 */
#ifndef UCOMM_MESSAGE_STALL_H
#define UCOMM_MESSAGE_STALL_H

#include "core/budget.h"

struct channel;

#define STALL_LOOK_PERIOD BUDGET_SWEEP_PERIOD

struct stall_watch {
    uint32_t fragments_seen;
    uint32_t quiet_looks;
};

void stall_watch_start(struct stall_watch *watch, const struct channel *channel);

/* Call at most once a period. `setbacks` is how often the transfer has had to start again. Each doubles the patience,
 * so that a sender which is only slow gets through in the end. */
bool stall_watch_look(struct stall_watch *watch, const struct channel *channel, unsigned setbacks);

#endif
