/* The parts of the group protocol that several folders use. No I/O. docs/wire.md specifies the protocol. */
#ifndef UCOMM_GROUP_PROTOCOL_H
#define UCOMM_GROUP_PROTOCOL_H

#include "base/failure.h"
#include "net/wire_frame.h"
#include "ucomm/group.h"
#include "ucomm/listener.h"

#define GROUP_VERSION 2

/* Frame types. The numbers are the wire format. */
enum {
    /* On a bootstrap socket. */
    GROUP_GREETING = 16,
    GROUP_WELCOME = 17,
    GROUP_ADMISSION = 18,
    GROUP_MEMBERSHIP = 19,
    GROUP_OPEN_UP = 25,
    GROUP_RANK_INFO = 26,
    GROUP_PROMISE = 27,
    GROUP_TALLY = 28,
    GROUP_PROPOSAL = 29,
    GROUP_ACCEPTANCE = 38,
    GROUP_CONTACTS = 39,
    GROUP_ROLL_CALL = 40,
    GROUP_NEWCOMER = 41,
    GROUP_MANIFEST_REQUEST = 42,
    GROUP_MANIFEST = 43,

    /* On a bootstrap socket, or on a connection's control socket. */
    GROUP_FAULT = 20,
    GROUP_LEAVE = 21,

    /* On the control socket, where no payload can hold them up. */
    GROUP_ASK = 22,
    GROUP_SUSPECT = 23,
    GROUP_SHRINKING = 24,
    GROUP_PROBE = 30,
    GROUP_ALIVE = 31,

    /* On the link. */
    GROUP_PART = WIRE_STEP_PART,
    GROUP_LAST = WIRE_STEP_LAST,
    GROUP_READY = 114,
    GROUP_OFFER = 115,
    GROUP_READ = 116,
    GROUP_SEAL = 117
};

/* The layout of a *rank info*, which each rank gives the others: whether it can use NCCL, a hash of its GPU, its
 * version of NCCL, a hash of its host, and the worker address of its group listener. */
enum {
    RANK_INFO_AT_NCCL_STATUS = 0,
    RANK_INFO_AT_GPU = 1,
    RANK_INFO_AT_NCCL_VERSION = 9,
    RANK_INFO_NCCL_SIZE = 13,
    RANK_INFO_AT_HOST = RANK_INFO_NCCL_SIZE,
    RANK_INFO_AT_ADDRESS = 21,
    RANK_INFO_MAX = RANK_INFO_AT_ADDRESS + UCOMM_WORKER_ADDRESS_MAX
};

static inline bool rank_info_has_size(size_t size)
{
    return size > RANK_INFO_AT_ADDRESS && size <= RANK_INFO_MAX;
}

enum nccl_status {
    CAN_USE_NCCL,
    NO_NCCL_BY_CHOICE,
    NO_NCCL_WITHOUT_DEVICE,
    NO_NCCL_IF_BLOCKING,
    NO_NCCL_LIBRARY,
    NO_NCCL_IN_CLEAR
};

/* A token identifies a group or a meeting. It is never 0. */
uint64_t token_create(void);

/* A hash of three words, the same on every rank. It is well mixed, so sums of such hashes cancel only by chance. */
uint64_t token_derive(uint64_t parent, uint64_t first, uint64_t second);

/* Why a group has failed, or did not form. */
struct fault {
    struct failure failure;
    int culprit;
};

/* The frame points into the fault. */
struct wire_frame fault_encode(const struct fault *fault);
bool fault_decode(const struct wire_frame *frame, int size, struct fault *fault);

/* How many powers of two are below the size: log2, rounded up. */
static inline int count_doublings(int size)
{
    return size > 1 ? 32 - __builtin_clz((unsigned)size - 1) : 0;
}

/* `number` modulo `size`, for a number from -size to 2 * size - 1. */
static inline int wrap_rank(int number, int size)
{
    if (number < 0) {
        return number + size;
    }
    return number >= size ? number - size : number;
}

/* A rank's *neighbours* are at +1, -1, +2, -2, +4 and so on. `index` is below twice the doublings. Two indices may give
 * the same rank. */
static inline int neighbour_of(int rank, int size, int index)
{
    int distance = 1 << (index / 2);
    return wrap_rank(index % 2 == 0 ? rank + distance : rank - distance, size);
}

#endif
