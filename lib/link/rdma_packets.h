/* The packets of an RDMA link.
 *
 * A packet goes as *segments*, each of which fits one of UCX's buffers. A DATA fragment of more than RDMA_FRAGMENT is
 * left in a bounce buffer instead, for the peer to fetch with one read. The link is blocked until the peer has
 * answered, which keeps the packets in order. If either side has no bounce buffer, that fragment goes as segments too.
 *
 * A sender has a window of segments, and asks for an answer when half of it is used. UCX's own flow control is off:
 * while that waits for a stopped peer, it also holds up the flush on which a direct put depends.
 */
#ifndef UCOMM_LINK_RDMA_PACKETS_H
#define UCOMM_LINK_RDMA_PACKETS_H

#include "link/rdma_worker.h"

/* The active messages, which are part of the wire format. Each starts with the id of the receiver's link. */
enum {
    RDMA_AM_SEGMENT = 0,
    RDMA_AM_WARM_UP = 1,
    RDMA_AM_FETCH = 2,
    RDMA_AM_ANSWER = 3,
    RDMA_LINK_ID_SIZE = 8,

    SEGMENT_AT_PACKET_SIZE = RDMA_LINK_ID_SIZE,
    SEGMENT_AT_WANTS_ANSWER = SEGMENT_AT_PACKET_SIZE + 3,
    SEGMENT_AT_BYTES = SEGMENT_AT_WANTS_ANSWER + 1,

    FETCH_AT_HEADER = RDMA_LINK_ID_SIZE,
    FETCH_AT_ADDRESS = FETCH_AT_HEADER + WIRE_HEADER_SIZE,
    FETCH_AT_KEY = FETCH_AT_ADDRESS + 8,

    ANSWER_AT_SEGMENTS = RDMA_LINK_ID_SIZE,
    ANSWER_AT_FETCH = ANSWER_AT_SEGMENTS + 1,
    RDMA_ANSWER_SIZE = ANSWER_AT_FETCH + 1
};

enum fetch_outcome {
    FETCH_NONE = 0,
    FETCH_DONE = 1,
    FETCH_DECLINED = 2
};

#define RDMA_FRAGMENT (64 * KIB)

/* What an active message is made of: a prefix, and then bytes from elsewhere. */
struct rdma_segment {
    uint8_t prefix[SEGMENT_AT_BYTES + WIRE_HEADER_SIZE + LINK_TINY_PAYLOAD];
    size_t prefix_size;
    const uint8_t *bytes;
    size_t size;
};

struct rdma_sender {
    struct link_request request;
    struct rdma_segment segment;
    unsigned unanswered; /* segments */
    bool awaits_answer;
    unsigned unflushed; /* those whose buffers UCX may still hold: an answer can come before their completions */

    /* What is left of the packet. */
    size_t packet_size;
    uint8_t head[WIRE_HEADER_SIZE + LINK_TINY_PAYLOAD];
    size_t head_size;
    const uint8_t *rest;
    size_t rest_size;
    uint8_t *copy; /* of the caller's bytes, once the packet has had to wait */

    struct bounce bounce;
    bool awaits_fetch;
};

struct rdma_receiver {
    uint8_t *packet; /* that is being put together from segments */
    size_t packet_size;
    size_t filled;

    struct one_sided_batch fetch;
    struct link_rkey *key;
    struct bounce bounce;
    uint8_t header[WIRE_HEADER_SIZE];
    size_t bounced_size;

    unsigned unanswered;
    bool owes_segments;
    enum fetch_outcome owed_outcome;
    struct link_request answer;
    uint8_t answer_message[RDMA_ANSWER_SIZE];
};

typedef ucs_status_t rdma_handler(void *worker, const void *header, size_t header_size, void *data, size_t size,
                                  const ucp_am_recv_param_t *param);

/* In rdma_sending.c. The `advance` functions, here and below, return whether they did anything. */
extern const ucp_generic_dt_ops_t rdma_segment_ops;
rdma_handler rdma_answer_arrived;
void rdma_sender_init(struct rdma_sender *sender);
void rdma_transmit(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size);
bool rdma_sender_advance(struct rdma_link *self);
void rdma_sender_free(struct rdma_sender *sender);

/* In rdma_receiving.c. */
rdma_handler rdma_segment_arrived, rdma_fetch_arrived;
void rdma_receiver_init(struct rdma_link *self);
bool rdma_receiver_advance(struct rdma_link *self);
void rdma_receiver_free(struct rdma_receiver *receiver);

#endif
