/* The one way to move a buffer. Messages, the byte stream, remote access and collectives each agree with the peer on
 * what is to move, and then hand their side of it to a transfer, whose *owner* they are.
 *
 * A transfer cuts its buffer into fragments, or fills it from them (fragments.c). It passes device memory through
 * pinned chunks (staging.c), and may lend the buffer to an adapter or a device (zero_copy.c). However it ends, its
 * kind's `done` is called exactly once, when neither the link nor a device can touch the buffer again.
 *
 *   State      Meaning                                   Next       On
 *   IDLE       Its owner has the buffer                  MOVING     transfer_start
 *                                                        ZERO_COPY  the calls of zero_copy.h
 *   ZERO_COPY  The link or a device moves bytes itself   MOVING     transfer_start, for the bytes that are left
 *                                                        DRAINING   transfer_complete
 *                                                        ABORTING   transfer_abort, or a failure
 *   MOVING     Fragments go or come, as far as granted   DRAINING   the last byte
 *                                                        ABORTING   transfer_abort, or a failure
 *   DRAINING   All has moved; loans or copies are out    IDLE       the last of them ends: `done`, complete
 *                                                        ABORTING   transfer_abort, or a failure
 *   ABORTING   No more moves; loans or copies are out    IDLE       the last of them ends: `done`, not complete
 *
 * Any function here may call `done` or `failed` before it returns, and `done` may free the transfer.
 */
#ifndef UCOMM_TRANSFER_TRANSFER_H
#define UCOMM_TRANSFER_TRANSFER_H

#include "base/assertion.h"
#include "base/turns.h"
#include "connection/lane.h"
#include "memory/chunk.h"

/* The most fragments in a turn. The link is then polled, and other traffic gets its turn. */
#define TRANSFER_BURST 8

enum transfer_state {
    TRANSFER_IDLE,
    TRANSFER_ZERO_COPY,
    TRANSFER_MOVING,
    TRANSFER_DRAINING,
    TRANSFER_ABORTING
};

struct transfer;

/* Only `done` is always needed. None of these may run a user's callback. */
struct transfer_kind {
    bool is_incoming; /* the buffer is filled, rather than read */
    void (*done)(struct transfer *transfer, bool is_complete);

    /* Needed if the buffer may be on a device or go by zero-copy. A copy or an allocation has failed, and the
     * transfer is being aborted. */
    void (*failed)(struct transfer *transfer, const struct failure *failure);

    /* Outgoing: changes the header of the next fragment, which is otherwise WIRE_DATA with the transfer's id. */
    void (*label)(const struct transfer *transfer, struct wire_frame *fragment);
    bool has_short_fragments; /* set if `label` never gives WIRE_DATA, which alone may exceed shape.fragment */

    /* Outgoing: copies from a device only what has been granted. Chunks that waited for a grant could otherwise keep
     * out the very transfer to which the peer has given its own. */
    bool stages_only_granted;

    /* Incoming, to host memory: takes the place of a plain copy to the offset `moved`. */
    void (*store)(struct transfer *transfer, const uint8_t *bytes, size_t size);

    /* Incoming, to a device: `granted` has grown, since there is another chunk. */
    void (*granted)(struct transfer *transfer);

    /* Zero-copy: a set of copies between devices has finished, and the transfer is still in that state. */
    void (*copied)(struct transfer *transfer);

    /* Makes it a local transfer, between a device and host memory: fills or empties a chunk, in place of the peer. */
    void (*exchange)(struct transfer *transfer, struct chunk *chunk);
};

/* Transfers that share a turn on the link and a budget of pinned chunks. They take turns at both: see turns.h. */
struct transfer_queue {
    struct lane *lane;       /* may be NULL if no fragment goes out, and no buffer goes by zero-copy */
    ucomm_counters *traffic; /* may be NULL, except for zero-copy */
    struct list moving;
    struct list zero_copy;

    /* Outgoing transfers that have a fragment ready. A queue of incoming ones leaves this list to their owner. */
    struct list turns;

    struct list staging_turns; /* device transfers that need more chunks */
    struct list chunks;        /* oldest first */
    unsigned chunk_count;
    size_t chunk_weight; /* their bytes, for the budget */
};

struct transfer {
    const struct transfer_kind *kind;
    struct transfer_queue *queue;
    struct layout *layout;
    struct list node; /* in the queue, until nothing more is to move and no loan is out */
    struct turn turn;
    struct turn staging_turn;
    uint64_t id; /* goes in the word of each fragment; the owner sets it after transfer_init */
    size_t size; /* of what goes as fragments, from the start of the layout */
    size_t moved;
    size_t granted;  /* how far it may move. See transfer_grant */
    size_t staged;   /* how far it has been given chunks */
    uint16_t loans;  /* zero-copy uses of the buffer, which only the link can finish */
    uint16_t copies; /* uses of it by a device, which always finish */
    enum transfer_state state;
};

void transfer_queue_init(struct transfer_queue *queue, struct lane *lane, ucomm_counters *traffic);

/* Takes the queue's turn on the link, and counts each fragment off `budget`. If there is more to send, the lane is
 * asked to write again. Returns whether any fragment went. */
bool transfer_queue_write(struct transfer_queue *queue, unsigned *budget);

/* Whether the link may yet touch a buffer of the queue's. */
bool transfer_queue_is_lending(const struct transfer_queue *queue);

/* For LANE_ENDED. Takes back all loans and aborts the transfers, except incoming ones that have all their bytes. */
void transfer_queue_end(struct transfer_queue *queue);

/* For an idle transfer, whose class is otherwise that of its size. */
static inline void transfer_set_class(struct transfer *transfer, uint8_t size_class)
{
    turn_init(&transfer->turn, size_class);
    turn_init(&transfer->staging_turn, size_class);
}

/* The layout must stay in place until the transfer is idle again. */
static inline void transfer_init(struct transfer *transfer, const struct transfer_kind *kind,
                                 struct transfer_queue *queue, struct layout *layout, size_t size)
{
    /* One by one, since gcc would clear the struct with `rep stos`, which costs a short collective a tenth of its time.
     */
    transfer->kind = kind;
    transfer->queue = queue;
    transfer->layout = layout;
    transfer->size = size;
    transfer->id = transfer->moved = transfer->granted = transfer->staged = 0;
    transfer->loans = transfer->copies = 0;
    transfer->state = TRANSFER_IDLE;
    list_init(&transfer->node);
    transfer_set_class(transfer, turn_class_of(size));
}

/* Moves the bytes from `moved` to `size`. An empty transfer has one fragment, which is empty.
 *
 * Outgoing fragments go in transfer_queue_write, so call lane_want_write after this and after transfer_grant. For a
 * receive to a device, the kind's `granted` is first called from inside this. */
void transfer_start(struct transfer *transfer, size_t granted);

/* Lets an outgoing transfer move that far. It does nothing unless the transfer is moving. An incoming one's `granted`
 * is set by its owner, or by staging if the buffer is on a device. */
void transfer_grant(struct transfer *transfer, size_t granted);

/* Whether an incoming fragment is within what was granted. */
static inline bool transfer_has_room(const struct transfer *transfer, size_t size)
{
    return size <= (transfer->state == TRANSFER_MOVING ? transfer->granted : transfer->size) - transfer->moved;
}

/* Where the next bytes of an incoming transfer may be written ahead of transfer_fill, or an empty place. It holds only
 * until the transfer is next used. */
struct iovec transfer_find_room(struct transfer *transfer);

/* Takes in a fragment for which it has room. Unless the transfer is moving, the bytes are counted and dropped.
 * `choice` keeps the timings of long copies from where the bytes are. */
void transfer_fill(struct transfer *transfer, const uint8_t *bytes, size_t size, struct copy_choice *choice);

/* Says that all its bytes have moved. Only the owner of a zero-copy transfer needs to. */
void transfer_complete(struct transfer *transfer);

/* Moves no more. It does nothing to an idle transfer. Telling the peer is up to the owner. */
void transfer_abort(struct transfer *transfer);

/* Aborts it, and calls its kind's `failed`. */
void transfer_run_out_of_memory(struct transfer *transfer);

static inline struct transfer *transfer_at(struct list *node)
{
    return CONTAINER_OF(node, struct transfer, node);
}

static inline bool transfer_is_idle(const struct transfer *transfer)
{
    return transfer->state == TRANSFER_IDLE;
}

static inline bool transfer_is_staged(const struct transfer *transfer)
{
    return transfer->layout->device != NULL && transfer->size > 0;
}

/* Whether the link still uses the buffer. If it does, `done` waits for the peer or for the link's end. */
static inline bool transfer_is_lent(const struct transfer *transfer)
{
    return transfer->loans > 0;
}

static inline bool transfer_is_copying(const struct transfer *transfer)
{
    return transfer->copies > 0;
}

/* Whether it is about to be done, with no help from the peer. */
static inline bool transfer_awaits_only_copies(const struct transfer *transfer)
{
    return (transfer->state == TRANSFER_DRAINING || transfer->state == TRANSFER_ABORTING) && transfer->loans == 0;
}

static inline bool transfer_awaits_only_device(const struct transfer *transfer)
{
    return transfer_awaits_only_copies(transfer) || transfer->kind->exchange != NULL;
}

#endif
