/* A call of a collective, as it waits in its group's queue. */
#ifndef UCOMM_GROUP_COLLECTIVE_COLLECTIVE_H
#define UCOMM_GROUP_COLLECTIVE_COLLECTIVE_H

#include "group/collective/arithmetic.h"
#include "memory/stream_mark.h"

/* The numbers are the wire format. The last three are allgathers that other calls make. */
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
    COLLECTIVE_KINDS
};

/* In bytes. */
struct block {
    size_t offset;
    size_t length;
};

/* The input or the output. One that this rank has no use for is all zeros. */
struct side {
    uint8_t *data;
    size_t extent;
    struct block *blocks;  /* by rank, from malloc; NULL unless they may differ in length */
    struct device *device; /* NULL for host memory */
};

struct collective {
    struct operation operation; /* in the queue through task.node */
    struct side input;
    struct side output;
    size_t length; /* of the vector, of each rank's block, or of this rank's where they differ */
    uint64_t signature;
    struct timer inquiry;     /* runs ahead of the deadline, if there is one */
    uint64_t inquiry_lead;    /* by how much */
    struct stream_mark *mark; /* until the stream has reached the call */
    int root;
    uint8_t kind;
    uint8_t type;
    uint8_t reduction; /* 0 for none */
    bool uses_nccl;
};

_Static_assert(sizeof(struct collective) <= OPERATION_SIZE, "a collective must fit a slot of the operation pool");

/* Of a side that has a block for each rank. */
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

/* Checks and queues a call on a group that has been seated. Failure is recorded as the call's. */
int collective_start(ucomm_group *group, const struct call *call, const ucomm_op_options *options,
                     ucomm_callback callback, void *arg);

/* Frees what it has apart from its slot. */
void collective_release(struct collective *collective);

#endif
