/* The wire frame: a 16-byte header and a payload, alike on the control socket and on every link. See docs/wire.md. */
#ifndef UCOMM_NET_WIRE_FRAME_H
#define UCOMM_NET_WIRE_FRAME_H

#include "base/bytes.h"

#include <stdbool.h>

#define WIRE_HEADER_SIZE 16
#define WIRE_PAYLOAD_MAX (64 * KIB)    /* except for DATA that is a packet of its own, or on the socket link */
#define WIRE_LONG_DATA_MAX (512 * KIB) /* on the socket link */

/* The credit that each frame of a message costs, for its entry in the receiver's list. */
#define WIRE_CREDIT_PER_FRAME 32

/* The numbers are the wire format. */
enum wire_type {
    /* Of the connection, on the control socket. */
    WIRE_HELLO = 1,
    WIRE_REFUSAL = 2,
    WIRE_LINK_ADDRESS = 3,
    WIRE_LINK_FLUSHED = 4,
    WIRE_LINK_READY = 5,
    WIRE_LINK_FAILED = 6,
    WIRE_LINK_LOST = 48,
    WIRE_HEARTBEAT = 7,
    WIRE_MOVE_OFFER = 32,
    WIRE_MOVE_FAILED = 33,
    WIRE_MOVED = 34,
    WIRE_MOVE_PROOF = 35,
    WIRE_DESCRIPTOR = 36,
    WIRE_DOORBELL = 37,
    WIRE_PROVEN = 49,
    WIRE_NOTE = 50,

    /* Of one session, on the control socket. */
    WIRE_CLOSE = 8,
    WIRE_FIN = 9,
    WIRE_FIN_ACK = 10,
    WIRE_RESET = 11,
    WIRE_JOIN = 12,
    WIRE_JOINED = 13,
    WIRE_JOIN_REFUSED = 14,
    WIRE_GOAWAY = 15,

    /* Of one lane, on the control socket: the types from this up to WIRE_LAST_OUT_OF_BAND. */
    WIRE_FIRST_OUT_OF_BAND = 16,
    WIRE_LAST_OUT_OF_BAND = 31,

    /* Of messages, on the link. */
    WIRE_EAGER = 64,
    WIRE_RTS = 65,
    WIRE_CTS = 66,
    WIRE_CTS_RDMA = 67,
    WIRE_GRANT = 68,
    WIRE_DATA = 69,
    WIRE_WITHDRAW = 70,
    WIRE_DISMISS = 71,
    WIRE_CREDIT = 72,
    WIRE_SEAL = 73,
    WIRE_EAGER_WITH_ENVELOPE = 74,
    WIRE_ENVELOPE = 75,
    WIRE_ENVELOPE_PART = 76,
    WIRE_PUSH = 77,
    WIRE_REFUSE = 78,
    WIRE_RESUME = 79,
    WIRE_RPC_ACK = 80,
    WIRE_RPC_CANCEL = 81,
    WIRE_RECEIVED = 82,
    WIRE_REWIND = 83,
    WIRE_REWOUND = 84,
    WIRE_CREDIT_REQUEST = 85,
    WIRE_CREDIT_RECALL = 86,
    WIRE_CREDIT_RETURN = 87,
    WIRE_CTS_IPC = 88,
    WIRE_EXTENTS = 89,
    WIRE_COPIED = 90,
    WIRE_OFFER = 91,
    WIRE_READ = 92,
    WIRE_RELEASE = 93,
    WIRE_POOL = 94,

    /* Of remote access, on the link. It uses WIRE_DATA too. */
    WIRE_PUT = 96,
    WIRE_GET = 97,
    WIRE_ATOMIC = 98,
    WIRE_NOTIFY = 99,
    WIRE_ATTACH = 100,
    WIRE_SHORT_DATA = 101,
    WIRE_CUT = 102,
    WIRE_ANSWER = 103,
    WIRE_RECALL = 104,
    WIRE_DETACH = 105,

    /* Of collectives, on the link. group/protocol.h has the others. */
    WIRE_STEP_PART = 112,
    WIRE_STEP_LAST = 113,
};

struct wire_frame {
    uint8_t type;
    uint16_t route;  /* its session and lane */
    uint32_t length; /* of the payload */
    uint64_t word;   /* a tag, an id or a count, depending on the type */
    const uint8_t *payload;
};

static inline bool wire_is_of_link_setup(const struct wire_frame *frame)
{
    return frame->type >= WIRE_LINK_ADDRESS && frame->type <= WIRE_LINK_FAILED;
}

/* Whether the payload is only users' bytes, which the library copies and never interprets. */
static inline bool wire_is_opaque(const struct wire_frame *frame)
{
    uint8_t type = frame->type;
    return type == WIRE_EAGER || type == WIRE_DATA || type == WIRE_PUSH || type == WIRE_SHORT_DATA ||
           type == WIRE_STEP_PART || type == WIRE_STEP_LAST;
}

static inline void wire_write_header(uint8_t *header, const struct wire_frame *frame)
{
    store_le(header, 4, (uint32_t)frame->route << 16 | frame->type);
    store_le(header + 4, 4, frame->length);
    store_le(header + 8, 8, frame->word);
}

/* Returns its size. */
static inline size_t wire_write(uint8_t *to, const struct wire_frame *frame)
{
    wire_write_header(to, frame);
    copy_bytes(to + WIRE_HEADER_SIZE, frame->payload, frame->length);
    return WIRE_HEADER_SIZE + (size_t)frame->length;
}

/* Leaves the payload unset. Returns false for type 0, which is never sent. */
static inline bool wire_read_header(const uint8_t *header, struct wire_frame *frame)
{
    frame->type = header[0];
    frame->route = (uint16_t)load_le(header + 2, 2);
    frame->length = (uint32_t)load_le(header + 4, 4);
    frame->word = load_le(header + 8, 8);
    return frame->type != 0;
}

/* Returns the size of the frame that `bytes` starts with, or as much as is needed to tell it; 0 if it is malformed.
 * `frame` is complete only if that is at most `size`. */
static inline size_t wire_parse(const uint8_t *bytes, size_t size, struct wire_frame *frame)
{
    if (size < WIRE_HEADER_SIZE) {
        return WIRE_HEADER_SIZE;
    }
    frame->payload = bytes + WIRE_HEADER_SIZE;
    bool is_possible = wire_read_header(bytes, frame) && frame->length <= WIRE_PAYLOAD_MAX;
    return is_possible ? WIRE_HEADER_SIZE + (size_t)frame->length : 0;
}

#endif
