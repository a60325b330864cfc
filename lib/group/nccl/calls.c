#include "group/nccl/calls.h"

#include "base/library.h"

#define LOOK_UP(name) is_loaded = library_look_up(library, #name, &nccl.name) && is_loaded;

/* In older versions a nonblocking call keeps its work in the calling thread's storage. Another call on that thread
 * overwrites the work, and an abort from another thread frees it while it is in use. */
#define OLDEST_VERSION NCCL_VERSION(2, 27, 0)

struct nccl_calls nccl;
static int version;

static void load(void)
{
    void *library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        return;
    }
    bool is_loaded = true;
    NCCL_CALLS(LOOK_UP)
    if (is_loaded) {
        nccl.ncclGetVersion(&version);
    }
}

uint32_t nccl_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return version >= OLDEST_VERSION ? (uint32_t)version : 0;
}

static struct block block_for(const ucomm_group *group, bool is_input, int rank)
{
    const struct collective *collective = group->runner.current;
    const struct traits *traits = &collective_traits[collective->kind];
    const struct side *side = is_input ? &collective->input : &collective->output;
    struct side_traits ours = is_input ? traits->input : traits->output;
    struct side_traits theirs = is_input ? traits->output : traits->input;
    if (side->extent == 0 || (theirs.holder == ON_ROOT && rank != collective->root)) {
        return (struct block){0};
    }
    return ours.shape == ONE_BLOCK ? (struct block){0, side->extent} : block_of(collective, side, rank);
}

uint64_t nccl_count_balance(const ucomm_group *group)
{
    uint64_t balance = 0;
    uint64_t self = (uint64_t)group->rank;
    for (int rank = 0; rank < group->size; rank++) {
        size_t sent = block_for(group, true, rank).length;
        size_t received = block_for(group, false, rank).length;
        balance += token_derive(self, sent, (uint64_t)rank) - token_derive((uint64_t)rank, received, self);
    }
    return balance;
}

static bool is_error(ncclResult_t result)
{
    return result != ncclSuccess && result != ncclInProgress;
}

static ncclResult_t exchange_blocks(const ucomm_group *group, ncclComm_t communicator, cudaStream_t stream)
{
    const struct collective *collective = group->runner.current;
    ncclResult_t result = nccl.ncclGroupStart();
    if (is_error(result)) {
        return result;
    }
    for (int rank = 0; rank < group->size && !is_error(result); rank++) {
        struct block sent = block_for(group, true, rank);
        struct block received = block_for(group, false, rank);
        const uint8_t *from = block_start(collective->input.data, sent);
        uint8_t *to = block_start(collective->output.data, received);
        bool is_in_place = rank == group->rank && from == to;
        if (sent.length > 0 && !is_in_place) {
            result = nccl.ncclSend(from, sent.length, ncclUint8, rank, communicator, stream);
        }
        if (received.length > 0 && !is_in_place && !is_error(result)) {
            result = nccl.ncclRecv(to, received.length, ncclUint8, rank, communicator, stream);
        }
    }
    ncclResult_t end = nccl.ncclGroupEnd();
    return is_error(result) ? result : end;
}

ncclResult_t nccl_enqueue(const ucomm_group *group, ncclComm_t communicator, cudaStream_t stream)
{
    static const ncclDataType_t types[] = {
        [UCOMM_TYPE_INT8] = ncclInt8,        [UCOMM_TYPE_UINT8] = ncclUint8,    [UCOMM_TYPE_INT32] = ncclInt32,
        [UCOMM_TYPE_UINT32] = ncclUint32,    [UCOMM_TYPE_INT64] = ncclInt64,    [UCOMM_TYPE_UINT64] = ncclUint64,
        [UCOMM_TYPE_FLOAT] = ncclFloat32,    [UCOMM_TYPE_DOUBLE] = ncclFloat64, [UCOMM_TYPE_FLOAT16] = ncclFloat16,
        [UCOMM_TYPE_BFLOAT16] = ncclBfloat16};
    static const ncclRedOp_t reductions[] = {[REDUCTION_INDEX(UCOMM_REDUCE_SUM)] = ncclSum,
                                             [REDUCTION_INDEX(UCOMM_REDUCE_PRODUCT)] = ncclProd,
                                             [REDUCTION_INDEX(UCOMM_REDUCE_MIN)] = ncclMin,
                                             [REDUCTION_INDEX(UCOMM_REDUCE_MAX)] = ncclMax,
                                             [REDUCTION_INDEX(UCOMM_REDUCE_AVG)] = ncclAvg};

    const struct collective *collective = group->runner.current;
    uint8_t *input = collective->input.data;
    uint8_t *output = collective->output.data;
    size_t count = collective->length / type_width(collective->type);
    ncclDataType_t type = types[collective->type];
    ncclRedOp_t reduction = reductions[collective->reduction];
    switch (collective->kind) {
    case BROADCAST:
        output = group->rank == collective->root ? input : output;
        return nccl.ncclBroadcast(output, output, collective->length, ncclUint8, collective->root, communicator,
                                  stream);
    case REDUCE:
        return nccl.ncclReduce(input, output, count, type, reduction, collective->root, communicator, stream);
    case ALLREDUCE:
        return nccl.ncclAllReduce(input, output, count, type, reduction, communicator, stream);
    case REDUCE_SCATTER:
        return nccl.ncclReduceScatter(input, output, count, type, reduction, communicator, stream);
    case ALLGATHER:
        return nccl.ncclAllGather(input, output, collective->length, ncclUint8, communicator, stream);
    default:
        return exchange_blocks(group, communicator, stream);
    }
}
