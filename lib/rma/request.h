/* A request is one step of an access that does not end at once: a slice, an atomic, a notification or an attach. It
 * counts against the window until it has landed or failed, even if its access has ended before. */
#ifndef UCOMM_RMA_REQUEST_H
#define UCOMM_RMA_REQUEST_H

#include "rma/initiator.h"
#include "rma/slice.h"

struct request {
    struct list node;   /* among the issued */
    struct list served; /* among the unsent or the unanswered */
    struct rma_lane *lane;
    struct access *access; /* NULL once it has no more use for this */
    ucomm_remote *remote;
    uint64_t serial;
    enum direct_path path;
    uint8_t type; /* of its frame */
    bool counts_as_chunk;
    bool has_begun;        /* its frame has gone */
    bool is_over;          /* but for a copy that may be in flight */
    ucomm_op_id freed_put; /* the put that it left by freeing the source, unless that has ended in failure; or 0 */
    struct slice slice;
    struct one_sided_batch one_sided; /* over RDMA */
    bool is_flushing;                 /* likewise */
    uint32_t size;
    uint8_t payload[];
};

static inline struct request *request_at(struct list *node)
{
    return CONTAINER_OF(node, struct request, node);
}

/* Whether the window has room for the access's next request. */
bool requests_have_room(const struct access *access, enum direct_path path);

/* With room for a payload of that size. Returns NULL without memory. */
struct request *request_create(size_t size, size_t pieces);
void request_enlist(struct request *request, struct access *access, enum direct_path path);

/* Both of those, for blocks of the access's buffer. Returns NULL if it has stopped the access. */
struct request *request_for_blocks(struct access *access, enum direct_path path, const ucomm_block *blocks,
                                   size_t count, size_t size);

/* Gives it a chunk. Returns false if it stopped the access, which frees the request. */
bool request_stage(struct request *request);

/* Ends a put at the point where its source is free, if that was asked for. */
void request_free_source(struct request *request);

/* For one that has failed after that. Stops its put if that is pending, and otherwise leaves it to the next flush. */
void request_fail_freed_put(const struct request *request, int status, const char *cause);

/* For a put that ends in failure, so that what it leaves behind does not report another. */
void requests_forget_put(const struct access *access);

void request_succeed(struct request *request);

/* Frees it once its copy, if one is in flight, has finished. */
void request_retire(struct request *request);

/* For a request whose access has been stopped, and for all of that access's. Call it again when a loan is back. */
void request_leave(struct request *request);
void requests_leave(struct access *access);

/* Whether the link has any user's buffer, or this one's. Only the peer, or the link's end, gives that back. */
bool requests_are_lent(const struct rma_lane *lane);
bool requests_lend_buffer_of(const struct access *access);

/* What the oldest of its requests is waiting for. */
const char *requests_awaited_by(const struct access *access);

void requests_end(struct rma_lane *lane);

#endif
