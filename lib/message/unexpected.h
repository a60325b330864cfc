/* A message that has not been received: queued in its channel, or set aside as a claim. */
#ifndef UCOMM_MESSAGE_UNEXPECTED_H
#define UCOMM_MESSAGE_UNEXPECTED_H

#include "message/channel.h"

struct unexpected_message {
    struct match_entry entry; /* a claim is listed by its node */
    struct channel *channel;
    struct envelope *envelope; /* NULL if it came without, and nobody has asked for one */
    size_t length;
    uint8_t traits; /* an offer's */
    bool is_rendezvous;
    bool is_claimed;
    bool is_withdrawn; /* only a claim outlasts that */
    bool owes_ack;     /* a claim whose sender waits to hear that the handler has taken it */
};

/* One that came with its bytes. */
struct eager_message {
    struct unexpected_message message;
    uint32_t size_on_wire;
    _Alignas(max_align_t) uint8_t bytes[]; /* a handler is lent them in place of a block from malloc */
};

struct rendezvous_message {
    struct unexpected_message message;
    struct list node;
    uint64_t id;
};

static inline struct eager_message *eager_of(struct unexpected_message *message)
{
    return CONTAINER_OF(message, struct eager_message, message);
}

static inline struct rendezvous_message *rendezvous_of(struct unexpected_message *message)
{
    return CONTAINER_OF(message, struct rendezvous_message, message);
}

static inline struct unexpected_message *unexpected_at(struct list *node)
{
    return CONTAINER_OF(node, struct unexpected_message, entry.node);
}

/* NULL if none matches. */
static inline struct unexpected_message *unexpected_find(struct channel *channel, uint64_t tag, uint64_t ignore)
{
    struct match_entry *entry = match_find(&channel->receiver.messages, tag, ignore);
    return entry != NULL ? CONTAINER_OF(entry, struct unexpected_message, entry) : NULL;
}

static inline void unexpected_release_credit(struct channel *channel, size_t size_on_wire)
{
    credit_release(&channel->receiver.credit, size_on_wire);
    if (credit_is_due(&channel->receiver.credit)) {
        lane_want_write(&channel->lane);
    }
}

/* These two return false if the frame breaks the protocol. */
bool unexpected_take_eager(struct channel *channel, const struct wire_frame *frame);
bool unexpected_take_rts(struct channel *channel, const struct wire_frame *frame);

/* Returns false if no such offer is waiting. */
bool unexpected_take_withdrawal(struct channel *channel, uint64_t id);
void unexpected_withdraw_all(struct channel *channel);

/* Its envelope, which is made now if it has none. NULL without memory. */
struct envelope *unexpected_envelope(struct unexpected_message *message);

void unexpected_set_aside(struct unexpected_message *message);

/* Takes it out of every list, for the caller to free. */
void unexpected_detach(struct unexpected_message *message);
void unexpected_free(struct unexpected_message *message);

/* Counts the answer that the caller queues for an offer. */
void unexpected_count_answer(struct unexpected_message *rendezvous);

/* Detaches and frees it. The sender of an offer sees success or, if there is a reason, a refusal. */
void unexpected_drop(struct unexpected_message *message, const char *reason);

void unexpected_report_claims(const struct channel *channel);
void unexpected_free_all(struct channel *channel);

#endif
