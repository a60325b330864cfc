/* A send or a receive. */
#ifndef UCOMM_MESSAGE_TRANSFER_H
#define UCOMM_MESSAGE_TRANSFER_H

#include "link/link.h"
#include "message/matcher.h"

struct channel;
struct parcel;
struct pipeline;

/* Which list of its channel holds it, through operation.task.node. */
enum transfer_stage {
    TRANSFER_WAITING,   /* a send that has not been offered, or a receive that has not matched (held by its entry) */
    TRANSFER_OFFERED,   /* a send that has not been answered */
    TRANSFER_UNDECIDED, /* a receive that has matched an offer, and waits to learn whether it can be direct */
    TRANSFER_FLOWING,   /* fragments are moving */
    TRANSFER_DIRECT,    /* UCX moves it */
    TRANSFER_LANDING,   /* a receive that is all here, and is being copied to the device */
    TRANSFER_ABANDONED  /* it has failed, but a copy is still using its buffer; in no list */
};

struct transfer {
    struct operation operation;
    struct channel *channel;
    uint8_t *buffer;
    struct place place;
    enum transfer_stage stage;
    bool discards;
    bool drops_too_long;
    bool awaits_seal;
    unsigned copies; /* in flight */

    uint64_t offer_id;
    size_t moved;   /* over the link */
    size_t granted; /* how far the receiver has room */
    union {
        struct match_entry entry;
        struct direct_move direct;
        struct {
            struct pipeline *pipeline;
            struct list node; /* linked while it needs more chunks */
            size_t assigned;  /* bytes that have been given a chunk */
            size_t landed;
            struct parcel *parcel; /* the source of a receive that is not fed by the link */
        } staging;
    };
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

static inline void transfer_enter(struct transfer *transfer, enum transfer_stage stage, struct list *list)
{
    transfer->stage = stage;
    list_move(list, transfer_node(transfer));
}

/* Breaks the connection over this transfer, which will end with `status`; the others end UCOMM_E_PEER_LOST. */
void transfer_break(struct transfer *transfer, int status, const char *cause);

/* The abort of a transfer that is past its first stages. */
int transfer_abort_under_way(struct transfer *transfer, int status);

struct verdict {
    int status;
    const char *cause;
};

/* What a failed transfer reports: the status and cause that were set on it, or else the connection's. */
struct verdict transfer_verdict(const struct transfer *transfer);

void transfer_prepare_direct(struct transfer *transfer, void (*succeeded)(struct link_request *request));

#endif
