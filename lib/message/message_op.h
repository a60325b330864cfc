/* A send or a receive, of whichever kind. */
#ifndef UCOMM_MESSAGE_MESSAGE_OP_H
#define UCOMM_MESSAGE_MESSAGE_OP_H

#include "core/envelope.h"
#include "link/link.h"
#include "memory/layout.h"
#include "memory/stream_mark.h"
#include "message/matcher.h"

/* Beside the UCOMM_* flags of its call. */
enum {
    MESSAGE_PEEKS = 1 << 16,
    MESSAGE_AWAITS_ACK = 1 << 17, /* it stands for a message to a handler, and so counts as a send */
    MESSAGE_IS_READ = 1 << 18,
    MESSAGE_OWNS_BLOCKS = 1 << 19,
    MESSAGE_LEFT_MESSAGE = 1 << 20,      /* it had no room for the message that it matched */
    MESSAGE_ENDS_WITH_REQUEST = 1 << 21, /* the handler is receiving its claim, whose payload has yet to move */
    MESSAGE_IS_REPLY = 1 << 22
};

/* Which list of its channel holds it, through operation.task.node. */
enum message_stage {
    MESSAGE_BATCHED,      /* a receive that is about to be posted, with others */
    MESSAGE_HELD,         /* a receive that is not posted yet, because it or one before it waits for a stream */
    MESSAGE_WAITING,      /* a send that has not been offered, or a receive that has not matched (held by its entry) */
    MESSAGE_AWAITING_CTS, /* a send that has not been answered */
    MESSAGE_UNDECIDED,    /* a receive that has matched an offer, and waits to learn whether it can be direct */
    MESSAGE_FLOWING,      /* fragments are moving */
    MESSAGE_DIRECT,       /* UCX moves it, or its large frames */
    MESSAGE_LANDING,      /* a receive that is all here, and is being copied to the device; in no list */
    MESSAGE_ABANDONED,    /* it has failed, but a copy is still using its buffer; in no list */
    MESSAGE_SETTLED       /* a call that has its outcome, but whose request is still moving; in no list */
};

/* What a small host message has no use for. It is unset until message_op_extend. */
struct extras {
    struct envelope *envelope;        /* a send's has only the header */
    struct stream_mark *mark;         /* until the stream has got there */
    struct message_op *partner;       /* a call and its request name each other while both are pending */
    struct unexpected_message *claim; /* one to receive, or to hand to the user */
    struct moves *moves;
    char *text; /* a cause that had to be composed */
    ucomm_allocator *host_allocator;
    ucomm_allocator *device_allocator;
    union {
        uint64_t hidden_tag_bits; /* a reply's: on the wire, and not in its result */
        ucomm_call_id call;       /* a receive's: that of its claim */
    };
    uint32_t memory; /* where to allocate */
};

struct message_op {
    struct operation operation;
    struct channel *channel; /* NULL for a receive from any endpoint, until it matches */
    enum message_stage stage;
    uint32_t flags;
    union {
        struct {
            struct match_entry entry;
            struct receive_queue *queue;
        };
        struct {
            uint64_t send_id;
            size_t size;    /* of what goes as fragments */
            size_t moved;   /* of that, or of the envelope before it */
            size_t granted; /* how far the receiver has room */
            struct unexpected_message
                *source; /* a receive's offer until it is answered, or its parcel until that is copied */
        };
    };
    struct layout layout; /* the last that a small host message uses */
    struct {
        struct pipeline *pipeline;
        struct list node; /* linked while it needs more chunks */
        size_t assigned;  /* bytes that have been given a chunk */
        size_t landed;
        unsigned copies; /* in flight */
    } staging;
    struct extras extras;
};

_Static_assert(sizeof(struct message_op) <= OPERATION_SIZE, "a transfer must fit a slot of the operation pool");

static inline struct message_op *message_op_of(struct operation *operation)
{
    return CONTAINER_OF(operation, struct message_op, operation);
}

static inline struct list *message_op_node(struct message_op *op)
{
    return &op->operation.task.node;
}

static inline struct message_op *message_op_at(struct list *node)
{
    return CONTAINER_OF(node, struct message_op, operation.task.node);
}

/* The list may be NULL. */
static inline void message_op_enter(struct message_op *op, enum message_stage stage, struct list *list)
{
    op->stage = stage;
    list_remove(message_op_node(op));
    if (list != NULL) {
        list_append(list, message_op_node(op));
    }
}

static inline bool message_op_is_extended(const struct message_op *op)
{
    return op->operation.report != NULL;
}

/* Gives it empty extras, unless it has some. What they and the layout hold is freed after its callback. */
struct extras *message_op_extend(struct message_op *op);

/* For one that was reserved and has a layout, but will not be started. */
void message_op_discard(struct operation_pool *pool, struct message_op *op);

/* Composes a cause that lives as long as the transfer. */
PRINTF_LIKE(2) const char *message_op_explain(struct message_op *op, const char *format, ...);

void message_op_finish(struct message_op *op, int status, const char *cause);

/* Breaks the session over this transfer, which will end with `status`; the others end UCOMM_E_PEER_LOST. */
void message_op_break(struct message_op *op, int status, const char *cause);

/* The abort of a transfer that is past its first stages. */
int message_op_abort_under_way(struct message_op *op, int status);

struct outcome {
    int status;
    const char *cause;
};

/* What a failed transfer reports: the status and cause that were set on it, or else the session's. */
struct outcome message_op_outcome(const struct message_op *op);

/* NULL if the list has none with that offer. */
struct message_op *message_op_find(struct list *ops, uint64_t send_id);

#endif
