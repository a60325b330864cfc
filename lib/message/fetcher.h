/* Receives the payloads of one session's requests for their handlers, within the context's budget.
 *
 * Several move at once, so that a burst does not pay a round trip for each. They get their memory, and arrive, in the
 * order sent, which is the order in which the handlers run. So none holds memory while an earlier one waits for it.
 *
 * If the sender stalls while others wait for memory, its payloads give theirs back. They start again once it shows
 * life.
 */
#ifndef UCOMM_MESSAGE_FETCHER_H
#define UCOMM_MESSAGE_FETCHER_H

#include "message/handlers.h"

struct fetch {
    struct list node;
    struct fetcher *fetcher;
    enum {
        FETCH_WAITING, /* for memory; it has its request as a claim */
        FETCH_RECEIVING,
        FETCH_GIVING_WAY, /* its receive has been canceled */
        FETCH_LANDED
    } state;
    struct unexpected_message *claim;
    struct operation *receive;
    struct relay landing;
    struct envelope *landed; /* shows the blocks */

    struct handler placed_for;
    uint64_t tag;
    uint64_t serial; /* of the unexpected message */
    size_t length;
    struct caller caller;
    uint64_t cost; /* 0 for a request that came whole, since that has had credit */
    bool is_charged;
};

struct fetcher {
    struct channel *channel;
    struct task *on_change; /* queued when a fetch has landed or gone, or could start */
    struct list fetches;
    uint64_t charged[BUDGET_USES];
    struct budget_request request; /* for the first that waits */
    struct budget_holder holder;
    struct stall_watch watch;
    unsigned setbacks;
    uint32_t stalls_seen; /* the budget's count, when the request was queued */
    bool is_stopped;
};

void fetcher_init(struct fetcher *self, struct channel *channel, struct task *on_change);

/* NULL if there is none. */
static inline struct fetch *fetcher_first(const struct fetcher *self)
{
    return list_is_empty(&self->fetches) ? NULL : CONTAINER_OF(self->fetches.next, struct fetch, node);
}

/* The one for that request, or NULL. */
struct fetch *fetcher_find(const struct fetcher *self, uint64_t tag);

/* Starts those that have waited, as far as it can. Returns whether another announcement may be added. */
bool fetcher_advance(struct fetcher *self);

/* Takes over a queued request, or refuses it. One that is whole must be older than all of the fetches, and any other
 * younger. */
void fetcher_add(struct fetcher *self, struct unexpected_message *message, const struct handler *handler);

/* Takes one that has landed out of the list, for the caller to free. */
void fetcher_take(struct fetch *fetch);
void fetcher_free(struct fetch *fetch, bool keeps_blocks);

/* For the endpoint's closing: refuses them all, now or when their receives have stopped. */
void fetcher_stop(struct fetcher *self);

/* The bytes that it has taken from the budget. */
static inline uint64_t fetcher_held(const struct fetcher *self)
{
    return self->charged[BUDGET_SHORT_PAYLOAD] + self->charged[BUDGET_LONG_PAYLOAD];
}

#define FETCHER_IS_CLOSING "its endpoint was closed"

#endif
