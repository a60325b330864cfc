/* The kinds of collective, and a call of one as it waits in its group's queue.
 *
 * A call passes through calls.c (the public functions), collective.c (checks its arguments) and runner.c (the queue).
 * The runner takes steps from plan.c, and step_io.c moves their bytes. To add a collective:
 *
 *   1. Give it a number in enum collective_kind. Every frame carries the kind in its signature, so raise
 *      GROUP_VERSION.
 *   2. In calls.c, write its entry point and its row of collective_traits. The argument checks, the staging of device
 *      buffers and the error messages all follow from that row. If it reduces a whole vector, see segments.c.
 *   3. In plan.c, list its phases (phases.h) as an ALGORITHM, and choose that in plan_begin. plan.h has the rules.
 *      If ranks that share a host can combine their data, do the same in by_host.c.
 *   4. In nccl/calls.c, map it to NCCL's call in nccl_enqueue. Without a case there, its blocks go as ncclSend and
 *      ncclRecv, which suits only a collective that does not reduce. If NCCL cannot do it, have goes_to_nccl in
 *      collective.c say so: device buffers are then staged.
 */
#ifndef UCOMM_GROUP_COLLECTIVE_COLLECTIVE_H
#define UCOMM_GROUP_COLLECTIVE_COLLECTIVE_H

#include "group/collective/arithmetic.h"
#include "memory/stream_mark.h"

/* The numbers are the wire format. The last four are made by other calls: three allgathers and a barrier. */
enum collective_kind {
    BARRIER,
    BROADCAST,
    REDUCE,
    ALLREDUCE,
    REDUCE_SCATTER,
    GATHER,
    GATHERV,
    ALLGATHER,
    ALLGATHERV,
    SCATTER,
    SCATTERV,
    ALLTOALL,
    ALLTOALLV,
    FORMATION,
    SPLIT,
    WINDOW,
    GROWTH,
    COLLECTIVE_KINDS
};

/* What a collective's input or output holds. */
enum shape {
    UNUSED,
    ONE_BLOCK,  /* the vector, or this rank's block */
    EACH_BLOCK, /* a block for each rank, all of one length */
    EACH_LISTED /* a block for each rank, with counts and offsets from the caller */
};

/* Which ranks pass that buffer. */
enum holder {
    ON_ALL,
    ON_ROOT,
    ON_OTHERS
};

struct side_traits {
    enum shape shape;
    enum holder holder;
};

struct traits {
    const char *name;
    struct operation_kind operation;
    struct side_traits input;
    struct side_traits output;
    bool reduces;
};

extern const struct traits collective_traits[COLLECTIVE_KINDS];

static inline bool traits_have_root(const struct traits *traits)
{
    return traits->input.holder != ON_ALL || traits->output.holder != ON_ALL;
}

/* Whether only the sender and the receiver of a block know its length. */
static inline bool kind_has_private_counts(enum collective_kind kind)
{
    return kind == GATHERV || kind == SCATTERV || kind == ALLTOALLV;
}

/* In bytes. */
struct block {
    size_t offset;
    size_t length;
};

/* The input or the output of a call. It is all zeros if this rank does not use it. */
struct side {
    uint8_t *data;
    size_t extent;         /* from `data` to the end of the last block */
    struct block *blocks;  /* by rank, from malloc; NULL unless they may differ in length */
    struct device *device; /* NULL for host memory */
};

struct collective {
    struct operation operation; /* in the queue through task.node */
    struct side input;
    struct side output;
    size_t length; /* of the vector, of each rank's block, or of this rank's where they differ */
    uint64_t signature;
    struct timer search;      /* for blame.c: expires before the deadline, if there is one */
    uint64_t search_lead;     /* how long before */
    struct stream_mark *mark; /* until the stream has reached the call */
    int root;
    uint8_t kind;
    uint8_t type;
    uint8_t reduction; /* 0 for none */
    bool uses_nccl;
};

_Static_assert(sizeof(struct collective) <= OPERATION_SIZE, "a collective must fit a slot of the operation pool");

static inline bool collective_has_device_buffer(const struct collective *collective)
{
    return collective->input.device != NULL || collective->output.device != NULL;
}

/* One rank's block, in a side that has a block for each rank. */
static inline struct block block_of(const struct collective *collective, const struct side *side, int rank)
{
    return side->blocks != NULL ? side->blocks[rank]
                                : (struct block){(size_t)rank * collective->length, collective->length};
}

/* The buffer may be NULL if the block is empty. */
static inline uint8_t *block_start(uint8_t *buffer, struct block block)
{
    return block.length > 0 ? buffer + block.offset : NULL;
}

/* A call as the user makes it. */
struct call {
    enum collective_kind kind;
    const void *input;
    void *output;
    size_t count;
    int type;
    int reduction;
    int root;
    const size_t *input_counts;
    const size_t *input_offsets;
    const size_t *output_counts;
    const size_t *output_offsets;
};

/* Checks and queues a call. The group must have a rank, but need not have formed. A failure is recorded as the
 * call's. */
int collective_start(ucomm_group *group, const struct call *call, const ucomm_op_options *options,
                     ucomm_callback callback, void *arg);

/* Frees what the collective owns, but not its slot in the operation pool. */
void collective_release(struct collective *collective);

#endif
