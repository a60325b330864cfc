/* A request is one part of an access that does not finish at once: a slice of a put or a get, an atomic, a notification
 * or an attach. It counts against the window until it has landed or failed, even if its access has finished before. */
#ifndef UCOMM_RMA_REQUEST_H
#define UCOMM_RMA_REQUEST_H

#include "rma/initiator.h"

/* A served request goes through the first three, and one over RDMA through the next two. */
enum request_state {
    REQUEST_UNSENT,
    REQUEST_SENDING, /* its frame has gone, and a put's data is following */
    REQUEST_UNANSWERED,
    REQUEST_ONE_SIDED,
    REQUEST_FLUSHING, /* a put whose source is free, and which has yet to land */

    /* In these it is freed as soon as its transfer is idle. */
    REQUEST_SUCCEEDED,
    REQUEST_FAILED
};

struct request {
    struct list node;   /* among the issued */
    struct list served; /* among the unsent or the unanswered */
    struct rma_lane *lane;
    struct access *access; /* NULL once the access no longer waits for it */
    ucomm_remote *remote;
    uint64_t serial; /* its access's */
    enum direct_path path;
    enum request_state state;
    uint8_t type; /* of its frame */
    bool counts_as_chunk;
    ucomm_op_id freed_put; /* the put that stopped waiting for it when the source was free, or 0 */
    struct layout layout;  /* its part of the access's buffer */
    struct transfer transfer;
    struct one_sided_batch one_sided;
    struct bounce bounce; /* stands in for a buffer that is not registered */
    uint32_t size;
    uint8_t payload[];
};

static inline struct request *request_at(struct list *node)
{
    return CONTAINER_OF(node, struct request, node);
}

/* Whether the window has room for the access's next request. */
bool requests_have_room(const struct access *access, enum direct_path path);

/* Makes one that moves no data, with room for a payload of that size. Returns NULL without memory. */
struct request *request_create(uint8_t type, size_t size);
void request_enlist(struct request *request, struct access *access, enum direct_path path);

/* Both of those, for a slice: these blocks of the access's buffer. Its transfer is not started. Returns NULL if it has
 * stopped the access. */
struct request *request_for_slice(struct access *access, enum direct_path path, const ucomm_block *blocks, size_t count,
                                  size_t size);

/* Call when a put's source is free. If the user asked to hear of that, the put stops waiting for this request. */
void request_free_source(struct request *request);

/* For a request that has failed after that. Stops its put if that is pending, and otherwise tells the next flush. */
void request_fail_freed_put(const struct request *request, int status, const char *cause);

/* For a put that fails, so that the requests which it leaves behind do not report a second failure. */
void requests_forget_put(const struct access *access);

/* The outcome is REQUEST_SUCCEEDED or REQUEST_FAILED. */
void request_finish(struct request *request, enum request_state outcome);

/* For an access that has been stopped. Each of its requests lets go of it as soon as its transfer is idle. */
void requests_leave(struct access *access);

/* Whether any request is with the adapter. Only the peer, or the link's end, finishes that. */
bool requests_are_one_sided(const struct rma_lane *lane);
bool requests_lend_buffer_of(const struct access *access);

/* Whether any slice of the access is still under way on a direct path. */
bool requests_are_direct_for(const struct access *access);

/* What the oldest of its requests is waiting for. */
const char *requests_awaited_by(const struct access *access);

void requests_end(struct rma_lane *lane);

#endif
