/*
 * A TEST DOUBLE of NCCL, on top of the double of CUDA, and the controls that tests have over it. It proves that
 * libucomm keeps NCCL's documented rules for a nonblocking communicator. It proves nothing about the real NCCL.
 *
 * Making a communicator, and each call on it, stays "in progress" for a few polls, and only then is anything put on the
 * stream. As with the real one, another thread does that, and a collective that a rank does not join never ends until
 * it is aborted. The ranks exchange files in the folder that NCCL_DOUBLE_FOLDER names. Every control affects the
 * calling process alone.
 *
 * It is as awkward as the real one may be. A device runs one of its kernels at a time, so launches in different orders
 * deadlock. Making and aborting a communicator wait for the device. A reduction of misaligned elements faults the
 * context.
 */
#ifndef NCCL_DOUBLE_H
#define NCCL_DOUBLE_H

#include <stddef.h>

typedef struct nccl_double_counts {
    size_t communicators; /* alive now */
    size_t calls;         /* collectives, and groups of sends and receives */
    size_t launches;      /* those of them that were put on a stream */
    size_t overlaps;      /* launches made while the device had a kernel of another launch that had not ended */
} nccl_double_counts;

nccl_double_counts nccl_double_count(void);

typedef enum nccl_double_mishap {
    NCCL_DOUBLE_NONE,
    NCCL_DOUBLE_FAIL_TO_START, /* making a communicator ends in an error */
    NCCL_DOUBLE_FAIL_TO_RUN,   /* a launch ends at once, wrongly, and the communicator reports an error */
    NCCL_DOUBLE_STALL,         /* a launch sends nothing, and never ends */
    NCCL_DOUBLE_BE_OVERTAKEN,  /* a call stays in progress until a later one has been launched, or for 200 ms */
    NCCL_DOUBLE_SEND_LATE      /* a launch ends before its data has left, as over a network; an abort drops the data */
} nccl_double_mishap;

void nccl_double_expect(nccl_double_mishap mishap);

/* The default is 22809, for 2.28.9. */
void nccl_double_be_version(int code);

#endif
