/* NCCL's functions, and our collectives in terms of them. For nccl.c. */
#ifndef UCOMM_GROUP_NCCL_NCCL_CALLS_H
#define UCOMM_GROUP_NCCL_NCCL_CALLS_H

#include "group/nccl/nccl.h"

#include <nccl.h>

#define NCCL_CALLS(X)                                                                                                  \
    X(ncclGetVersion)                                                                                                  \
    X(ncclGetErrorString)                                                                                              \
    X(ncclGetUniqueId)                                                                                                 \
    X(ncclCommInitRankConfig)                                                                                          \
    X(ncclCommGetAsyncError)                                                                                           \
    X(ncclCommAbort)                                                                                                   \
    X(ncclBroadcast)                                                                                                   \
    X(ncclReduce)                                                                                                      \
    X(ncclAllReduce)                                                                                                   \
    X(ncclReduceScatter)                                                                                               \
    X(ncclAllGather)                                                                                                   \
    X(ncclSend)                                                                                                        \
    X(ncclRecv)                                                                                                        \
    X(ncclGroupStart)                                                                                                  \
    X(ncclGroupEnd)

#define NCCL_DECLARE(name) __typeof__(name) *(name);

extern struct nccl_calls {
    NCCL_CALLS(NCCL_DECLARE)
} nccl;

/* What this rank gives the other, and what it takes from it, in a collective that is made of sends and receives. */
struct block nccl_block_given(const ucomm_group *group, int rank);
struct block nccl_block_taken(const ucomm_group *group, int rank);

/* Puts the current collective on the stream. */
ncclResult_t nccl_enqueue(const ucomm_group *group, ncclComm_t communicator, cudaStream_t stream);

#endif
