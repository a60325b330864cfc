/* NCCL's functions, and the mapping of our collectives to them. */
#ifndef UCOMM_GROUP_NCCL_CALLS_H
#define UCOMM_GROUP_NCCL_CALLS_H

#include "group/group.h"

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

/* Puts the current collective on the stream. */
ncclResult_t nccl_enqueue(const ucomm_group *group, ncclComm_t communicator, cudaStream_t stream);

#endif
