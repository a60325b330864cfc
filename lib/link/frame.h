/* The frame: a 16-byte header and a payload, alike on the control socket and on every link. See docs/wire.md. */
#ifndef UCOMM_LINK_FRAME_H
#define UCOMM_LINK_FRAME_H

#include "base/bytes.h"

#include <stdbool.h>

#define FRAME_HEADER_SIZE 16
#define FRAME_PAYLOAD_MAX (64 * KIB) /* except for DATA that is a packet of its own */

/* The numbers are the wire format. */
enum frame_type {
    /* Of the connection, on the control socket. */
    FRAME_HELLO = 1,
    FRAME_REFUSAL = 2,
    FRAME_LINK_ADDRESS = 3,
    FRAME_LINK_FLUSHED = 4,
    FRAME_LINK_READY = 5,
    FRAME_LINK_FAILED = 6,
    FRAME_HEARTBEAT = 7,

    /* Of one session, on the control socket. */
    FRAME_NOTICE = 8,
    FRAME_GOODBYE = 9,
    FRAME_RECEIPT = 10,
    FRAME_RESET = 11,
    FRAME_JOIN = 12,
    FRAME_JOINED = 13,
    FRAME_JOIN_REFUSED = 14,

    /* Of one lane, on the control socket, from this to the next. */
    FRAME_FIRST_ASIDE = 16,

    /* Of a link itself. */
    FRAME_SLOTS = 32,

    /* Of messages, on the link. */
    FRAME_MESSAGE = 64,
    FRAME_OFFER = 65,
    FRAME_ACCEPT = 66,
    FRAME_ACCEPT_DIRECT = 67,
    FRAME_GRANT = 68,
    FRAME_DATA = 69,
    FRAME_WITHDRAW = 70,
    FRAME_DISMISS = 71,
    FRAME_CREDIT = 72,
    FRAME_SEAL = 73,
    FRAME_HEADED = 74,
    FRAME_ENVELOPE = 75,
    FRAME_ENVELOPE_PART = 76,
    FRAME_ENVELOPE_ROOM = 77,
    FRAME_REFUSE = 78,
    FRAME_RESUME = 79,
    FRAME_VERDICT = 80,

    /* Of remote access, on the link. It uses FRAME_DATA too. */
    FRAME_PUT = 96,
    FRAME_GET = 97,
    FRAME_ATOMIC = 98,
    FRAME_NOTIFY = 99,
    FRAME_ATTACH = 100,
    FRAME_SHORT_DATA = 101,
    FRAME_CUT = 102,
    FRAME_ANSWER = 103,
    FRAME_RECALL = 104,
    FRAME_DETACH = 105,
};

struct frame {
    uint8_t type;
    uint16_t route;  /* its session and lane */
    uint32_t length; /* of the payload */
    uint64_t word;   /* a tag, an id or a count, as the type has it */
    const uint8_t *payload;
    const uint8_t *input_end; /* of the bytes that it was parsed from, or NULL */
};

static inline bool frame_is_of_link_setup(const struct frame *frame)
{
    return frame->type >= FRAME_LINK_ADDRESS && frame->type <= FRAME_LINK_FAILED;
}

/* In the first header of a packet, this byte gives back slots of the link's window. */
#define FRAME_SLOTS_OFFSET 1

static inline void frame_write_header(uint8_t *header, const struct frame *frame)
{
    store_le(header, 4, (uint32_t)frame->route << 16 | frame->type);
    store_le(header + 4, 4, frame->length);
    store_le(header + 8, 8, frame->word);
}

/* Returns its size. */
static inline size_t frame_write(uint8_t *to, const struct frame *frame)
{
    frame_write_header(to, frame);
    copy_bytes(to + FRAME_HEADER_SIZE, frame->payload, frame->length);
    return FRAME_HEADER_SIZE + (size_t)frame->length;
}

/* Leaves the payload unset. Returns false for what no version of ours would send. */
static inline bool frame_read_header(const uint8_t *header, struct frame *frame)
{
    frame->type = header[0];
    frame->route = (uint16_t)load_le(header + 2, 2);
    frame->length = (uint32_t)load_le(header + 4, 4);
    frame->word = load_le(header + 8, 8);
    return frame->type != 0;
}

/* Returns the size of the frame that `bytes` starts with, or as much as is needed to tell it; 0 if it is malformed.
 * `frame` is complete only if that is at most `size`. */
static inline size_t frame_parse(const uint8_t *bytes, size_t size, struct frame *frame)
{
    if (size < FRAME_HEADER_SIZE) {
        return FRAME_HEADER_SIZE;
    }
    frame->payload = bytes + FRAME_HEADER_SIZE;
    frame->input_end = bytes + size;
    bool is_possible = frame_read_header(bytes, frame) && frame->length <= FRAME_PAYLOAD_MAX;
    return is_possible ? FRAME_HEADER_SIZE + (size_t)frame->length : 0;
}

/* Moves on to the frame that came behind this one. Returns false if there is no whole one. */
static inline bool frame_parse_next(struct frame *frame)
{
    if (frame->input_end == NULL) {
        return false;
    }
    const uint8_t *bytes = frame->payload + frame->length;
    size_t rest = (size_t)(frame->input_end - bytes);
    size_t size = frame_parse(bytes, rest, frame);
    return size != 0 && size <= rest;
}

#endif
