/* A job is a request at its target, from its arrival until it is answered.
 *
 * It holds its key for as long as it may touch the region. Once its answer is other than ANSWER_DONE it starts nothing
 * more, and lets go as soon as the link and the device have.
 */
#ifndef UCOMM_RMA_TARGET_REQUEST_H
#define UCOMM_RMA_TARGET_REQUEST_H

#include "rma/atomic.h"
#include "rma/rma_lane.h"
#include "rma/slice.h"

struct target_request {
    struct list node;
    struct rma_lane *lane;
    struct hold hold;
    uint8_t type; /* of its frame */
    enum answer answer;
    struct slice slice;
    uint8_t paths; /* of an attach */

    struct atomic atomic;
    uint64_t previous;
    struct list turn; /* of an atomic on a device, until it is done */
    bool has_read;

    size_t notification_size;
    uint8_t notification[];
};

static inline struct target_request *target_request_at(struct list *node)
{
    return CONTAINER_OF(node, struct target_request, node);
}

/* Returns false if the frame breaks the protocol. Without memory it breaks the session, and `job` is NULL. */
bool target_request_read(struct rma_lane *lane, const struct wire_frame *frame, struct target_request **request);

/* Does what needs nothing more from the initiator. For a put, call it again when its data is in. */
void target_request_start(struct target_request *request);
void target_request_stop(struct target_request *request, enum answer answer);

/* Lets go of the region, unless the link or the device still has it. */
void target_request_let_go(struct target_request *request);

static inline bool target_request_is_working(const struct target_request *request)
{
    return slice_is_in_use(&request->slice) || list_is_linked(&request->turn);
}

void target_request_free(struct target_request *request);

#endif
