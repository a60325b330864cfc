/* What an EAGER_WITH_ENVELOPE has ahead of its message: a request's timeout, the list of frames, and the header. */
#ifndef UCOMM_MESSAGE_EAGER_CODEC_H
#define UCOMM_MESSAGE_EAGER_CODEC_H

#include "message/channel.h"

/* 0 if a plain EAGER will do. */
size_t eager_prefix_size(const struct message_op *send);
void eager_write_prefix(const struct message_op *send, uint8_t *to);

/* The credit that the send takes if it goes eagerly. */
uint64_t eager_cost(const struct message_op *send);

/* It points into the wire frame. */
struct eager_parts {
    const uint8_t *bytes;
    size_t length;
    const uint8_t *header;
    size_t header_length;
    const uint8_t *entries; /* NULL unless the sender chose the frames */
    size_t frame_count;     /* likewise 0 */
    bool is_from_device;    /* any of its bytes */
    uint32_t timeout_ms;
};

/* For either type of eager frame. Returns false if it is malformed. */
bool eager_parse(const struct wire_frame *frame, struct eager_parts *parts);

/* Returns NULL without memory. */
struct envelope *eager_envelope(const struct eager_parts *parts);

#endif
