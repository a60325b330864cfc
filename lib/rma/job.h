/* A job is a request at its target, from its arrival until it is answered.
 *
 * It holds its key for as long as it may touch the region. Once its answer is other than ANSWER_DONE it starts nothing
 * more, and lets go as soon as the link and the device have.
 */
#ifndef UCOMM_RMA_JOB_H
#define UCOMM_RMA_JOB_H

#include "rma/atomic.h"
#include "rma/rma_lane.h"
#include "rma/slice.h"

struct job {
    struct list node;
    struct rma_lane *lane;
    struct hold hold;
    uint8_t type; /* of its frame */
    enum answer answer;
    struct slice slice;
    uint8_t ways; /* of an attach */

    struct atomic atomic;
    uint64_t previous;
    struct list turn; /* of an atomic on a device, until it is done */
    bool has_read;

    size_t notice_size;
    uint8_t notice[];
};

static inline struct job *job_at(struct list *node)
{
    return CONTAINER_OF(node, struct job, node);
}

/* Returns false if the frame breaks the protocol. Without memory it breaks the session, and `job` is NULL. */
bool job_read(struct rma_lane *lane, const struct frame *frame, struct job **job);

/* Does what needs nothing more from the initiator. For a put, call it again when its data is in. */
void job_start(struct job *job);
void job_stop(struct job *job, enum answer answer);

/* Lets go of the region, unless the link or the device still has it. */
void job_let_go(struct job *job);

static inline bool job_is_working(const struct job *job)
{
    return slice_is_in_use(&job->slice) || list_is_linked(&job->turn);
}

void job_free(struct job *job);

#endif
