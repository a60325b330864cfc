/* A send or a receive, of whichever kind. */
#ifndef UCOMM_MESSAGE_TRANSFER_H
#define UCOMM_MESSAGE_TRANSFER_H

#include "core/envelope.h"
#include "link/link.h"
#include "memory/layout.h"
#include "memory/stream_mark.h"
#include "message/matcher.h"

/* Beside the UCOMM_* flags of its call. */
enum {
    TRANSFER_PEEKS = 1 << 16,
    TRANSFER_AWAITS_VERDICT = 1 << 17, /* it stands for a message to a handler, and so counts as a send */
    TRANSFER_IS_READ = 1 << 18,
    TRANSFER_OWNS_BLOCKS = 1 << 19,
    TRANSFER_LEFT_MESSAGE = 1 << 20,      /* it had no room for the message that it matched */
    TRANSFER_ENDS_WITH_REQUEST = 1 << 21, /* the handler is receiving its claim, whose payload has yet to move */
    TRANSFER_IS_REPLY = 1 << 22
};

/* Which list of its channel holds it, through operation.task.node. */
enum transfer_stage {
    TRANSFER_BATCHED,   /* a receive that is about to be posted, with others */
    TRANSFER_HELD,      /* a receive that is not posted yet, because it or one before it waits for a stream */
    TRANSFER_WAITING,   /* a send that has not been offered, or a receive that has not matched (held by its entry) */
    TRANSFER_OFFERED,   /* a send that has not been answered */
    TRANSFER_UNDECIDED, /* a receive that has matched an offer, and waits to learn whether it can be direct */
    TRANSFER_FLOWING,   /* fragments are moving */
    TRANSFER_DIRECT,    /* UCX moves it, or its large frames */
    TRANSFER_LANDING,   /* a receive that is all here, and is being copied to the device; in no list */
    TRANSFER_ABANDONED, /* it has failed, but a copy is still using its buffer; in no list */
    TRANSFER_SETTLED    /* a call that has its outcome, but whose request is still moving; in no list */
};

/* What a small host message has no use for. It is unset until transfer_extend. */
struct extras {
    struct envelope *envelope; /* a send's has only the header */
    struct stream_mark *mark;  /* until the stream has got there */
    struct transfer *partner;  /* a call and its request name each other while both are pending */
    struct arrival *claim;     /* one to receive, or to hand to the user */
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

struct transfer {
    struct operation operation;
    struct channel *channel; /* NULL for a receive from any endpoint, until it matches */
    enum transfer_stage stage;
    uint32_t flags;
    union {
        struct {
            struct match_entry entry;
            struct receive_queue *queue;
        };
        struct {
            uint64_t offer_id;
            size_t size;            /* of what goes as fragments */
            size_t moved;           /* of that, or of the envelope before it */
            size_t granted;         /* how far the receiver has room */
            struct arrival *source; /* a receive's offer until it is answered, or its parcel until that is copied */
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

_Static_assert(sizeof(struct transfer) <= OPERATION_SIZE, "a transfer must fit a slot of the operation pool");

static inline struct transfer *transfer_of(struct operation *operation)
{
    return CONTAINER_OF(operation, struct transfer, operation);
}

static inline struct list *transfer_node(struct transfer *transfer)
{
    return &transfer->operation.task.node;
}

static inline struct transfer *transfer_at(struct list *node)
{
    return CONTAINER_OF(node, struct transfer, operation.task.node);
}

/* The list may be NULL. */
static inline void transfer_enter(struct transfer *transfer, enum transfer_stage stage, struct list *list)
{
    transfer->stage = stage;
    list_remove(transfer_node(transfer));
    if (list != NULL) {
        list_append(list, transfer_node(transfer));
    }
}

static inline bool transfer_is_extended(const struct transfer *transfer)
{
    return transfer->operation.report != NULL;
}

/* Gives it empty extras, unless it has some. What they and the layout hold is freed after its callback. */
struct extras *transfer_extend(struct transfer *transfer);

/* For one that was reserved and has a layout, but will not be started. */
void transfer_discard(struct operation_pool *pool, struct transfer *transfer);

/* Composes a cause that lives as long as the transfer. */
PRINTF_LIKE(2) const char *transfer_explain(struct transfer *transfer, const char *format, ...);

void transfer_finish(struct transfer *transfer, int status, const char *cause);

/* Breaks the session over this transfer, which will end with `status`; the others end UCOMM_E_PEER_LOST. */
void transfer_break(struct transfer *transfer, int status, const char *cause);

/* The abort of a transfer that is past its first stages. */
int transfer_abort_under_way(struct transfer *transfer, int status);

struct verdict {
    int status;
    const char *cause;
};

/* What a failed transfer reports: the status and cause that were set on it, or else the session's. */
struct verdict transfer_verdict(const struct transfer *transfer);

/* NULL if the list has none with that offer. */
struct transfer *transfer_find(struct list *transfers, uint64_t offer_id);

#endif
