/* What the two halves of the lane say to each other. All the numbers are the wire format; see docs/wire.md.
 *
 * The initiator sends requests, and the target answers each, in order. Each request carries its key and the end
 * offset of its whole access. So it is checked alone, and yet all those of one access pass or fail together.
 */
#ifndef UCOMM_RMA_PROTOCOL_H
#define UCOMM_RMA_PROTOCOL_H

#include "base/bytes.h"

/* A put or a get is cut into slices, one to a request. A slice fits in a chunk, and its table of blocks in one
 * frame on any link. */
#define SLICE_BYTES_MAX (512 * KIB)
#define SLICE_BLOCKS_MAX 256

/* The window: how much an initiator may have in flight. Of those requests, CHUNKS_IN_FLIGHT may move device memory. */
#define WINDOW_REQUESTS 256
#define WINDOW_BYTES (2 * MIB)

/* The answer to each attach on one host may pass a descriptor. So many fit the control socket, and a usual ulimit -n.
 */
#define WINDOW_MAPPING_ATTACHES 16

/* The word of a data frame. */
enum flow {
    FLOW_TO_TARGET = 0,
    FLOW_TO_INITIATOR = 1
};

/* How a region is reached without its target. The initiator names those that it could use, or-ed. */
enum direct_path {
    DIRECT_NONE = 0,
    DIRECT_MAPPED = 1,
    DIRECT_CUDA_IPC = 2,
    DIRECT_RDMA = 4
};

/* The word of an answer. */
enum answer {
    ANSWER_DONE = 0,
    ANSWER_REVOKED = 1,
    ANSWER_OUT_OF_RANGE = 2,
    ANSWER_DENIED = 3,
    ANSWER_NO_ON_NOTIFY = 4,
    ANSWER_CUT = 5,
    ANSWERS
};

/* Every request's payload starts with this. */
struct request_head {
    uint64_t reach;
    uint8_t rights; /* that the access needs */
    uint8_t detail; /* of an atomic, its operation; of an attach, the direct paths */
};

enum {
    HEAD_SIZE = 10,
    TABLE_ENTRY_SIZE = 12,  /* after the head of a put or a get: an offset and a length */
    ATOMIC_SIZE = 16,       /* after an atomic's: the operand and the expected value. Its word ends at the reach. */
    NOTIFICATION_SIZE = 16, /* after a notification's: the tag and the length, and then the header */
    EXPOSURE_SIZE = 9,      /* in the answer to an attach: the direct path and an address, and then that path's key */
    MAPPED_KEY_SIZE = 8     /* the key of DIRECT_MAPPED: the number of a descriptor */
};

static inline void head_write(uint8_t *to, struct request_head head)
{
    store_le(to, 8, head.reach);
    to[8] = head.rights;
    to[9] = head.detail;
}

static inline struct request_head head_read(const uint8_t *from)
{
    return (struct request_head){load_le(from, 8), from[8], from[9]};
}

#endif
