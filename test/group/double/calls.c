#include "internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define POLLS_IN_PROGRESS 3
#define OVERTAKING_MS 200

/* nccl.h declares them in the way of C++. */
ncclResult_t ncclGroupStart(void); /* NOLINT(readability-redundant-declaration) */
ncclResult_t ncclGroupEnd(void);   /* NOLINT(readability-redundant-declaration) */

static atomic_size_t communicators;
static atomic_size_t calls;
static atomic_size_t launches;
static _Atomic nccl_double_mishap next_mishap;
static int version_code = NCCL_VERSION(2, 28, 9);
static _Thread_local bool is_grouping;
static _Thread_local launch *grouped;

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

nccl_double_counts nccl_double_count(void)
{
    return (nccl_double_counts){communicators, calls, launches, nccl_double_overlaps};
}

void nccl_double_expect(nccl_double_mishap mishap)
{
    next_mishap = mishap;
}

void nccl_double_be_version(int code)
{
    version_code = code;
}

ncclResult_t ncclGetVersion(int *version)
{
    *version = version_code;
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    return result == ncclSystemError ? "a mishap of the test double's" : "misuse of the test double";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId)
{
    static atomic_uint made;
    memset(uniqueId, 'x', sizeof *uniqueId); /* to its very end, so that all of it must travel */
    uniqueId->internal[snprintf(uniqueId->internal, sizeof *uniqueId, "%d.%u", getpid(), made++)] = '.';
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank, ncclConfig_t *config)
{
    const ncclConfig_t defaults = NCCL_CONFIG_INITIALIZER;
    if (config->size != defaults.size || config->magic != defaults.magic || config->blocking != 0 ||
        nranks > RANKS_MAX || rank < 0 || rank >= nranks || commId.internal[sizeof commId - 1] != 'x') {
        return ncclInvalidArgument;
    }
    struct ncclComm *made = calloc(1, sizeof *made);
    if (!made) {
        return ncclSystemError;
    }
    if (cuCtxGetDevice(&made->device) != CUDA_SUCCESS || cudaDeviceSynchronize() != cudaSuccess ||
        cudaMallocHost((void **)&made->arena, ARENA_BYTES) != cudaSuccess) {
        free(made);
        return ncclUnhandledCudaError;
    }
    memcpy(made->name, commId.internal, sizeof made->name - 1);
    made->rank = rank;
    made->size = nranks;
    cuCtxGetCurrent(&made->context);
    made->polls_left = POLLS_IN_PROGRESS;
    made->error = next_mishap == NCCL_DOUBLE_FAIL_TO_START ? ncclSystemError : ncclSuccess;
    for (int other = 0; other < nranks && made->error == ncclSuccess; other++) {
        file_put(made, other, 0, "", 0);
    }
    communicators++;
    *comm = made;
    return ncclInProgress;
}

static bool waits_to_be_overtaken(const launch *pending)
{
    return pending->mishap == NCCL_DOUBLE_BE_OVERTAKEN && launches == pending->launches_before &&
           now_ms() - pending->called_at_ms < OVERTAKING_MS;
}

static void get_on(struct ncclComm *comm)
{
    char nothing;
    int arrived = 0;
    while (!comm->has_started && arrived < comm->size && file_take(comm, arrived, 0, &nothing, 0)) {
        arrived++;
    }
    comm->has_started |= arrived == comm->size;
    if (comm->pending && !waits_to_be_overtaken(comm->pending)) {
        comm->pending->earlier = comm->launched;
        comm->launched = comm->pending;
        comm->pending = NULL;
        launch_enqueue(comm->launched);
        launches++;
    }
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError)
{
    if (comm->polls_left > 0) {
        comm->polls_left--;
    } else {
        get_on(comm);
    }
    *asyncError = (ncclResult_t)comm->error;
    if (*asyncError == ncclSuccess && (!comm->has_started || comm->pending)) {
        *asyncError = ncclInProgress;
    }
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    comm->is_aborted = true;
    cudaDeviceSynchronize();
    launch_free_all(comm->launched);
    cudaFreeHost(comm->arena);
    free(comm->pending);
    free(comm);
    communicators--;
    return ncclSuccess;
}

/* Returns NULL if the communicator cannot take a call now. */
static launch *begin(ncclComm_t comm, cudaStream_t stream)
{
    if (grouped || !comm->has_started || comm->pending) {
        return grouped;
    }
    launch *made = calloc(1, sizeof *made);
    if (made) {
        *made = (launch){.communicator = comm,
                         .stream = stream,
                         .mishap = next_mishap,
                         .launches_before = launches,
                         .called_at_ms = now_ms()};
        calls++;
        comm->pending = made;
        comm->polls_left = POLLS_IN_PROGRESS;
        grouped = is_grouping ? made : NULL;
    }
    return made;
}

static ncclResult_t outcome(const launch *made)
{
    if (!made) {
        return ncclInvalidUsage;
    }
    return is_grouping ? ncclSuccess : ncclInProgress;
}

ncclResult_t ncclGroupStart(void)
{
    is_grouping = true;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    bool has_calls = grouped != NULL;
    is_grouping = false;
    grouped = NULL;
    return has_calls ? ncclInProgress : ncclSuccess;
}

static parcel block(const void *buffer, size_t count, ncclDataType_t type, int index)
{
    size_t size = count * type_size(type);
    return (parcel){.device = (char *)buffer + (size_t)index * size, .size = size};
}

ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    launch *made = begin(comm, stream);
    if (made) {
        made->out[peer] = block(sendbuff, count, datatype, 0);
    }
    return outcome(made);
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer, ncclComm_t comm,
                      cudaStream_t stream)
{
    launch *made = begin(comm, stream);
    if (made) {
        made->in[peer] = block(recvbuff, count, datatype, 0);
    }
    return outcome(made);
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype, int root,
                           ncclComm_t comm, cudaStream_t stream)
{
    launch *made = begin(comm, stream);
    for (int rank = 0; made && rank < comm->size; rank++) {
        made->out[rank] = comm->rank == root ? block(sendbuff, count, datatype, 0) : (parcel){0};
        made->in[rank] = rank == root ? block(recvbuff, count, datatype, 0) : (parcel){0};
    }
    return outcome(made);
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount, ncclDataType_t datatype,
                           ncclComm_t comm, cudaStream_t stream)
{
    launch *made = begin(comm, stream);
    for (int rank = 0; made && rank < comm->size; rank++) {
        made->out[rank] = block(sendbuff, sendcount, datatype, 0);
        made->in[rank] = block(recvbuff, sendcount, datatype, rank);
    }
    return outcome(made);
}

enum {
    TO_ALL = -1,
    SCATTERED = -2
};

static ncclResult_t reduce(const void *input, void *output, size_t count, ncclDataType_t type, ncclRedOp_t reduction,
                           int root, ncclComm_t comm, cudaStream_t stream)
{
    launch *made = begin(comm, stream);
    for (int rank = 0; made && rank < comm->size; rank++) {
        made->reduces = true;
        made->type = type;
        made->reduction = reduction;
        made->out[rank] =
            root < 0 || rank == root ? block(input, count, type, root == SCATTERED ? rank : 0) : (parcel){0};
        made->in[rank] = root < 0 || comm->rank == root ? block(output, count, type, 0) : (parcel){0};
    }
    return outcome(made);
}

ncclResult_t ncclReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype, ncclRedOp_t op,
                        int root, ncclComm_t comm, cudaStream_t stream)
{
    return reduce(sendbuff, recvbuff, count, datatype, op, root, comm, stream);
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream)
{
    return reduce(sendbuff, recvbuff, count, datatype, op, TO_ALL, comm, stream);
}

ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff, size_t recvcount, ncclDataType_t datatype,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
    return reduce(sendbuff, recvbuff, recvcount, datatype, op, SCATTERED, comm, stream);
}
