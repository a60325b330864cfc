/* A request at its target, from its arrival until it is answered.
 *
 * It holds its key for as long as it may touch the region. Once its answer is other than ANSWER_DONE it starts nothing
 * more, and lets go as soon as its transfer is idle.
 */
#ifndef UCOMM_RMA_TARGET_REQUEST_H
#define UCOMM_RMA_TARGET_REQUEST_H

#include "rma/atomic.h"
#include "rma/rma_lane.h"

struct target_request {
    struct list node;
    struct rma_lane *lane;
    struct hold hold;
    uint8_t type;       /* of its frame */
    uint8_t paths;      /* of an attach */
    bool outlives_lane; /* its session has ended during a copy, and it frees itself */
    enum answer answer;
    struct layout layout; /* its part of the region; empty if it was refused */
    struct transfer transfer;

    struct atomic atomic;
    uint64_t previous;
    uint64_t word;    /* the host's copy of a word in device memory */
    struct list turn; /* among the worker's atomics on device memory, until it is done */

    size_t notification_size;
    uint8_t notification[];
};

static inline struct target_request *target_request_at(struct list *node)
{
    return CONTAINER_OF(node, struct target_request, node);
}

/* Returns false if the frame breaks the protocol. Without memory it breaks the session, and `request` is NULL. */
bool target_request_read(struct rma_lane *lane, const struct wire_frame *frame, struct target_request **request);

/* A get's data is held back until its transfer is granted. */
void target_request_start(struct target_request *request);

void target_request_stop(struct target_request *request, enum answer answer);

static inline bool target_request_is_working(const struct target_request *request)
{
    return !transfer_is_idle(&request->transfer) || list_is_linked(&request->turn);
}

/* Frees one that is not working. */
void target_request_free(struct target_request *request);

/* For LANE_ENDED. Frees it, now or when its copy has finished. */
void target_request_end(struct target_request *request);

#endif
