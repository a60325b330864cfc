/* A message that has not been received: queued in its channel, or set aside as a claim. */
#ifndef UCOMM_MESSAGE_ARRIVAL_H
#define UCOMM_MESSAGE_ARRIVAL_H

#include "message/channel.h"

struct arrival {
    struct match_entry entry; /* a claim is listed by its node */
    struct channel *channel;
    struct envelope *envelope; /* NULL if it came without, and nobody has asked for one */
    size_t length;
    uint8_t traits; /* an offer's */
    bool is_offer;
    bool is_claimed;
    bool is_withdrawn; /* only a claim outlasts that */
    bool owes_verdict; /* a claim whose sender waits to hear that the handler has taken it */
};

/* One that came with its bytes. */
struct parcel {
    struct arrival arrival;
    uint32_t size_on_wire;
    _Alignas(max_align_t) uint8_t bytes[]; /* a handler is lent them in place of a block from malloc */
};

struct offer {
    struct arrival arrival;
    struct list node;
    uint64_t id;
};

static inline struct parcel *parcel_of(struct arrival *arrival)
{
    return CONTAINER_OF(arrival, struct parcel, arrival);
}

static inline struct offer *offer_of(struct arrival *arrival)
{
    return CONTAINER_OF(arrival, struct offer, arrival);
}

static inline struct arrival *arrival_at(struct list *node)
{
    return CONTAINER_OF(node, struct arrival, entry.node);
}

/* NULL if none matches. */
static inline struct arrival *arrival_find(struct channel *channel, uint64_t tag, uint64_t ignore)
{
    struct match_entry *entry = match_find(&channel->receiver.messages, tag, ignore);
    return entry != NULL ? CONTAINER_OF(entry, struct arrival, entry) : NULL;
}

static inline void arrival_release_credit(struct channel *channel, size_t size_on_wire)
{
    credit_release(&channel->receiver.credit, size_on_wire);
    if (credit_is_due(&channel->receiver.credit)) {
        lane_want_write(&channel->lane);
    }
}

/* These two return false if the frame breaks the protocol. */
bool arrival_take_parcel(struct channel *channel, const struct frame *frame);
bool arrival_take_offer(struct channel *channel, const struct frame *frame);

/* Returns false if no such offer is waiting. */
bool arrival_take_withdrawal(struct channel *channel, uint64_t id);
void arrival_withdraw_offers(struct channel *channel);

/* Its envelope, which is made now if it has none. NULL without memory. */
struct envelope *arrival_envelope(struct arrival *arrival);

void arrival_set_aside(struct arrival *arrival);

/* Takes it out of every list, for the caller to free. */
void arrival_detach(struct arrival *arrival);
void arrival_free(struct arrival *arrival);

/* Counts the answer that the caller queues for an offer. */
void arrival_count_answer(struct arrival *offer);

/* Detaches and frees it. The sender of an offer sees success or, if there is a reason, a refusal. */
void arrival_drop(struct arrival *arrival, const char *reason);

void arrival_report_claims(const struct channel *channel);
void arrival_free_all(struct channel *channel);

#endif
