/* The initiator's half of the lane: accesses, from their call to their callback.
 *
 * They begin in the order posted. A task issues them a slice at a time, as the window allows: by copying at once where
 * the region is mapped, and otherwise as requests. Those that have begun take turns with one another and with the next
 * to begin. An access finishes when it has nothing more to issue and no request names it. One that is stopped early
 * waits for each request only until that stops using the user's buffer.
 *
 * Each access and each request counts as a pending send, so our FIN means that all have landed or failed.
 */
#ifndef UCOMM_RMA_INITIATOR_H
#define UCOMM_RMA_INITIATOR_H

#include "link/one_sided.h"
#include "memory/stream_mark.h"
#include "rma/atomic.h"
#include "rma/batch.h"
#include "rma/remote.h"

#define PEER_IS_CLOSING "the peer is closing the connection"
#define KEY_IS_REVOKED "the key has been revoked, or is for another worker or endpoint"

enum access_type {
    ACCESS_PUT,
    ACCESS_GET,
    ACCESS_ATOMIC,
    ACCESS_IMPORT,
    ACCESS_FLUSH,
    ACCESS_FLUSH_PART, /* of a worker's */
    ACCESS_FENCE
};

struct access {
    struct operation operation; /* its status is set once it has been stopped */
    struct rma_lane *lane;
    ucomm_remote *remote; /* NULL for a flush or a fence */
    struct stream_mark *stream_mark;
    struct request *notification; /* until it is issued */
    uint64_t offset;
    uint64_t serial; /* rises in the order posted */
    struct turn turn;
    unsigned requests;
    uint8_t type;
    bool has_begun;
    bool frees_source_early;
    union {
        struct {
            uint8_t *buffer;
            struct device *device;
            ucomm_batch *batch; /* NULL for one block */
            size_t block;       /* what is issued next, */
            uint64_t within;    /* and how far into it */
            size_t issued;
            size_t moved;
            struct registration *registration; /* of the whole buffer, for RDMA; or NULL */
            bool has_sought_registration;
        };
        struct {
            struct atomic atomic;
            uint64_t *previous;
        };
    };
};

_Static_assert(sizeof(struct access) <= OPERATION_SIZE, "it must fit an operation's slot");

static inline bool access_moves_buffer(const struct access *access)
{
    return access->type == ACCESS_PUT || access->type == ACCESS_GET;
}

static inline bool access_is_flush(const struct access *access)
{
    return access->type == ACCESS_FLUSH || access->type == ACCESS_FLUSH_PART;
}

static inline bool access_is_stopped(const struct access *access)
{
    return access->operation.status != UCOMM_OK;
}

/* Returns NULL without memory. The caller fills in what its type needs, and then starts or unreserves it. */
struct access *access_reserve(struct rma_lane *lane, enum access_type type, ucomm_remote *remote);
void access_unreserve(struct access *access);

/* Makes it wait for the CUDA work that may be using its buffer. Failure is recorded as the call's. */
int access_await_stream(struct access *access, const ucomm_op_options *options, struct device *device);
void access_start(struct access *access, const struct operation_request *request);

/* For one that is done inside its call. Returns false without memory. */
bool access_succeed_at_once(const ucomm_remote *remote, enum access_type type, const struct operation_request *request);

/* NULL unless the operation is a put or a get. */
const struct access *access_find_put_or_get(const struct operation *operation);

/* Takes the next blocks of a put or a get, with their offsets in the buffer and in the region. Returns how many.
 * A block is never cut into a part of less than `least_part` bytes. */
size_t access_cut(struct access *access, ucomm_block *blocks, size_t most_bytes, size_t least_part);

/* The first cause stands. It may finish the access, and frees those of its requests that have not been sent. */
void access_stop(struct access *access, int status, const char *cause);

/* Stops it, and breaks the session. */
void access_break(struct access *access, int status, const char *cause);

/* For when a request no longer names it. */
void access_drop_request(struct access *access);

static inline void initiator_count_moved(const struct rma_lane *lane, bool is_put, enum direct_path path, size_t bytes)
{
    ucomm_counters *traffic = rma_lane_traffic(lane);
    *(is_put ? &traffic->bytes_put : &traffic->bytes_got) += bytes;
    traffic->bytes_direct += path != DIRECT_NONE ? bytes : 0;
}

static inline void initiator_wake(struct rma_lane *lane)
{
    task_queue(lane->registry->owner.engine, &lane->initiator.task);
}

/* Whether an access that is posted now would be the next to begin. */
static inline bool initiator_is_clear(const struct rma_lane *lane)
{
    const struct session *session = lane->lane.session;
    return list_is_empty(&lane->initiator.waiting) && !session_is_closing(session) && !session_is_failing(session);
}

static inline bool initiator_has_more_to_issue(const struct rma_lane *lane)
{
    return !list_is_empty(&lane->initiator.waiting) || !list_is_empty(&lane->initiator.begun);
}

static inline bool initiator_is_idle(const struct rma_lane *lane)
{
    return !initiator_has_more_to_issue(lane) && list_is_empty(&lane->initiator.issued);
}

void initiator_init(struct rma_lane *lane);
void initiator_on_peer_closing(struct rma_lane *lane);
void initiator_end(struct rma_lane *lane);
void initiator_free(struct rma_lane *lane);

void initiator_keep_unreported(struct rma_lane *lane, int status, const char *cause);

/* For a flush or a fence that has been started. */
void initiator_add_barrier(struct access *access);

/* Finishes the flushes that have nothing left to wait for. */
void initiator_process_flushes(struct rma_lane *lane);

#endif
