/* An unexpected message has arrived and has not been received. It waits in its channel's queue, or is set aside as a
 * claim. An eager one has its bytes with it. Of a rendezvous message there is only the RTS. */
#ifndef UCOMM_MESSAGE_UNEXPECTED_H
#define UCOMM_MESSAGE_UNEXPECTED_H

#include "message/channel.h"

struct unexpected_message {
    struct match_entry entry; /* a claim is listed by its node */
    struct channel *channel;
    struct envelope *envelope; /* NULL if it came without, and nobody has asked for one */
    size_t length;
    enum {
        UNEXPECTED_QUEUED,
        UNEXPECTED_CLAIMED,
        UNEXPECTED_WITHDRAWN /* by its sender, after it was claimed */
    } state;
    uint8_t traits; /* of its RTS */
    bool is_rendezvous;
    bool owes_ack; /* a claim whose sender waits to hear that the handler has taken it */
};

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

/* These two return false if the frame breaks the protocol. */
bool unexpected_take_eager(struct channel *channel, const struct wire_frame *frame);
bool unexpected_take_rts(struct channel *channel, const struct wire_frame *frame);

/* Returns false if no RTS of that id is waiting. */
bool unexpected_take_withdrawal(struct channel *channel, uint64_t id);
void unexpected_withdraw_all(struct channel *channel);

/* Its envelope, which is made now if it has none. NULL without memory. */
struct envelope *unexpected_envelope(struct unexpected_message *message);

/* Makes it a claim. */
void unexpected_set_aside(struct unexpected_message *message);

/* Takes it out of every list, for the caller to free. */
void unexpected_detach(struct unexpected_message *message);
void unexpected_free(struct unexpected_message *message);

/* Counts the answer that the caller queues for its RTS. */
void unexpected_count_answer(struct unexpected_message *rendezvous);

/* Detaches and frees it. The sender of a rendezvous message sees success or, if there is a reason, a refusal. */
void unexpected_drop(struct unexpected_message *message, const char *reason);

/* Drops it, and tells its sender: by the channel's `refuse` if it has one, or else by REFUSE if the sender is waiting.
 */
void unexpected_refuse(struct unexpected_message *message, int status, const char *reason);

void unexpected_report_claims(const struct channel *channel);
void unexpected_free_all(struct channel *channel);

#endif
