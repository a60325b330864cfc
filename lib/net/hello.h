/* The hello is each side's first frame on a control socket: its wire version, its limits, and what the two sides need
 * to choose a link. A release speaks one version, and refuses every other. See docs/wire.md. */
#ifndef UCOMM_NET_HELLO_H
#define UCOMM_NET_HELLO_H

#include "net/identity.h"
#include "net/wire_status.h"

#define WIRE_VERSION 2
#define HELLO_SIZE 100 /* without the credentials that follow in a client's */

struct hello {
    bool is_listener;
    uint8_t links; /* the ids of the kinds of link that this side offers */
    uint16_t ucx_minor_version;
    uint64_t unclaimed_limit;
    uint64_t first_credit; /* of the first session's tagged messages; see credit.h */
    uint64_t max_length;
    uint32_t max_frames;
    uint64_t listener_id; /* of the listener that a client wants, or 0 for any */
    uint32_t partition_timeout_ms;
    uint32_t heartbeat_timeout_ms;
    uint16_t client_port; /* as this side sees it; the two sides' values differ behind a relay */
    struct identity identity;
};

static inline bool hellos_show_relay(const struct hello *ours, const struct hello *theirs)
{
    return ours->client_port != theirs->client_port;
}

/* Returns a frame whose payload is `bytes`. */
struct wire_frame hello_encode(const struct hello *hello, uint8_t bytes[HELLO_SIZE]);

/* Reads a peer's first frame. For a refusal it returns the failure that the refusal carries. */
int hello_decode(const struct wire_frame *frame, struct hello *hello, struct failure *failure);

/* Whether a first frame comes from a libucomm of any version. */
static inline bool hello_has_magic(const struct wire_frame *frame)
{
    return frame->word == WIRE_MAGIC && (frame->type == WIRE_HELLO || frame->type == WIRE_REFUSAL);
}

#endif
