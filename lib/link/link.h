/* A link carries frames in order to one peer. This part is common to all kinds: packing small frames into packets, and
 * a window of packets. The client is called only from the link's poller and from link_drain, never from link_send. */
#ifndef UCOMM_LINK_LINK_H
#define UCOMM_LINK_LINK_H

#include "base/assertion.h"
#include "base/byte_queue.h"
#include "memory/device.h"
#include "net/wire_frame.h"

/* A payload of at most this size is always copied, so it may live on the stack. */
#define LINK_TINY_PAYLOAD 64

/* A request of UCX's, as the link tracks it. */
struct link_request {
    struct link *link;
    void *handle;
    bool is_over;
    void (*succeeded)(struct link_request *request); /* a failure fails the whole link instead */
};

struct zero_copy_name {
    uint16_t route;
    uint16_t part;
    uint64_t send_id;
};

#define ZERO_COPY_NAME_SIZE 12

/* A payload, or one part of it, that UCX moves by itself, straight between the users' buffers. */
struct zero_copy_part {
    struct link_request request;
    uint8_t name[ZERO_COPY_NAME_SIZE]; /* UCX reads it after the call */
    void *buffer;
    size_t length;
    bool is_on_device;
};

struct link_client {
    void (*take_frame)(struct link_client *client, const struct wire_frame *frame);
    void (*write)(struct link_client *client); /* there is room, after link_want_write or a send that was not taken */

    /* Returns NULL if it is unknown. */
    struct zero_copy_part *(*claim_part)(struct link_client *client, const struct zero_copy_name *name, size_t length);
};

struct link_backend {
    bool (*progress)(struct link *link);
    bool (*arm)(struct link *link);

    /* Sends a packet: whole frames in `head`, or one header there and its payload in `body`. Sets is_blocked if no
     * more can go for now. Returns true if it has finished with the bytes, and otherwise does so when it unblocks. */
    bool (*transmit)(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size);
    void (*destroy)(struct link *link);
};

struct link_shape {
    size_t fragment;      /* the largest payload, except of DATA */
    size_t data_fragment; /* no less than that */
    size_t pack_limit;    /* the largest payload that is worth copying into a pack */
    size_t pack_capacity; /* bytes */
    unsigned window;      /* packets that the peer has not taken yet; 0 where the transport pushes back by itself */
    bool calls_kernel;    /* for each packet, and lets the kernel queue them */
    bool reads_first;     /* a write that fails discards what has not been read, so a dead peer's last words go first */
    bool often_holds;     /* transmit keeps the bytes whenever the peer is slow, so only DATA is lent to it */
};

struct link {
    struct poller poller;
    const struct link_backend *backend;
    struct link_client *client;
    struct link_shape shape;

    bool is_blocked;
    bool is_muted; /* for good */
    bool wants_write;
    bool has_sent_since_poll;
    bool expects_crowd;
    unsigned free_slots;
    unsigned slots_owed;
    uint64_t packets_taken;
    uint8_t *scratch; /* this and the pack are kept only while the link is busy */
    uint8_t *pack;
    size_t pack_size;
    uint8_t head[WIRE_HEADER_SIZE + LINK_TINY_PAYLOAD];

    /* Frames that link_send had to read (shape.reads_first). They wait for the next poll or link_drain. */
    struct byte_queue backlog;
    struct link_client backlog_client; /* replaces `client` during that read */
    bool is_sending;                   /* only kept for assertions */
    bool is_draining;
    bool drops_input; /* after a malformed packet or a lost frame */

    struct task *on_change; /* queued when the link fails, or gets on with its set-up */
    struct failure failure;
};

enum link_outcome {
    LINK_FULL,  /* not taken; try again when asked to write */
    LINK_TAKEN, /* the payload is free */
    LINK_HELD   /* the payload is in use until the client is next asked to write, or the link is destroyed */
};

enum link_outcome link_send(struct link *link, const struct wire_frame *frame);

/* Room for one fragment of any kind, which may be sent and is then LINK_TAKEN or LINK_FULL. NULL if the link is full or
 * failed. */
uint8_t *link_scratch(struct link *link);

static inline bool link_can_transmit(const struct link *link)
{
    return !link->is_blocked && !link->is_muted;
}

static inline bool link_has_room(const struct link *link)
{
    return link_can_transmit(link) && (link->free_slots > 0 || link->shape.window == 0);
}

static inline void link_want_write(struct link *link)
{
    link->wants_write = true;
    poller_touch(&link->poller);
}

/* Takes in all that has arrived. Not from a poller. */
void link_drain(struct link *link);

/* Hands over what is packed, waits for nothing, and touches no buffer afterwards. Not from a poller. */
void link_destroy(struct link *link);

/* For backends. */
void link_init(struct link *link, struct engine *engine, const struct link_backend *backend,
               const struct link_shape *shape, struct link_client *client, struct task *on_change);
void link_take_packet(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size);
void link_fail(struct link *link, const struct failure *failure);

/* Every call of the client goes through this. */
static inline struct link_client *link_client_of(const struct link *link)
{
    ASSERT(!link->is_sending || link->client == &link->backlog_client);
    return link->client;
}

static inline void link_report_change(struct link *link)
{
    task_queue(link->poller.engine, link->on_change);
}

#endif
