/* The payloads of the handshake, to and from bytes. See docs/wire.md. */
#ifndef UCOMM_CONNECTION_HELLO_H
#define UCOMM_CONNECTION_HELLO_H

#include "base/failure.h"
#include "net/identity.h"
#include "net/wire_frame.h"

#define WIRE_VERSION 1

#define HELLO_SIZE 92
#define WIRE_STATUS_TEXT_MAX 200
#define WIRE_STATUS_SIZE_MAX (4 + WIRE_STATUS_TEXT_MAX)
#define LINK_ADDRESS_PREFIX_SIZE 16

struct hello {
    bool is_listener;
    uint8_t links; /* UCOMM_LINK_* values that it offers */
    uint16_t ucx_minor_version;
    uint64_t unclaimed_limit;
    uint64_t max_length;
    uint32_t max_frames;
    uint64_t listener_id; /* the one that a client wants, or 0 for any */
    uint32_t partition_timeout_ms;
    uint32_t heartbeat_timeout_ms;
    uint16_t client_port; /* as this side sees it: a relay makes the two differ */
    struct identity identity;
};

/* The encoders return a frame whose payload is `bytes`. */
struct wire_frame hello_encode(const struct hello *hello, uint8_t bytes[HELLO_SIZE]);
struct wire_frame wire_status_encode(enum wire_type type, uint64_t word, int status, const char *text,
                                     uint8_t bytes[WIRE_STATUS_SIZE_MAX]);
struct wire_frame refusal_encode(int status, const char *reason, uint8_t bytes[WIRE_STATUS_SIZE_MAX]);
struct wire_frame link_failure_encode(uint64_t link, const struct failure *failure,
                                      uint8_t bytes[WIRE_STATUS_SIZE_MAX]);

/* Whether a first frame comes from a libucomm at all, of whichever version. */
bool hello_has_magic(const struct wire_frame *frame);

/* Reads a peer's first frame. A refusal is returned as the failure that it carries. */
int hello_decode(const struct wire_frame *frame, struct hello *hello, struct failure *failure);

/* Gives `usual` unless the status is one of `others`, which end with 0, so that a peer cannot make us report success or
 * a cancel. */
int wire_status_decode(const struct wire_frame *frame, int usual, const int *others, const char *lead,
                       struct failure *failure);

/* UCOMM_E_NOT_FOUND means that the listener that was wanted is not there. */
int refusal_decode(const struct wire_frame *frame, struct failure *failure);
void link_failure_decode(const struct wire_frame *frame, struct failure *failure);

/* UCX trusts an address blindly, and two sides with different geometry hang or crash, so both are checked first.
 * `bytes` holds room for the prefix and then UCX's address. */
struct wire_frame link_address_encode(uint64_t link, uint64_t geometry, uint8_t *bytes, size_t size);
int link_address_decode(const struct wire_frame *frame, uint64_t geometry, const uint8_t **address,
                        struct failure *failure);

#endif
