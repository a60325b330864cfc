/* A link carries wire frames, in order, to one peer. This is all that the layers above see of it, whatever its kind.
 * link.c packs small frames into packets; a backend moves the packets.
 *
 * - Sending never delivers: the client is called only from a poller, from link_drain, and while another link that
 *   shares the UCP worker is drained or destroyed.
 * - A failure is recorded in the link, which then sends nothing more and queues its on_change task.
 * - What links differ in is told by `shape`, by `capabilities`, and by which optional members the backend has.
 */
#ifndef UCOMM_LINK_LINK_H
#define UCOMM_LINK_LINK_H

#include "base/assertion.h"
#include "base/byte_queue.h"
#include "link/ring.h"
#include "memory/device.h"
#include "net/wire_frame.h"

/* A payload of at most this size goes out in one piece with its header. */
#define LINK_TINY_PAYLOAD 64

/* The longest payload that link_send_short takes. */
#define LINK_SHORT_PAYLOAD RING_INLINE_MAX

/* The longest key that a peer may send. A control frame must fit the smallest fragment. */
#define LINK_KEY_MAX (4 * KIB)

struct link;

struct link_client {
    void (*take_frame)(struct link_client *client, const struct wire_frame *frame);
    void (*write)(struct link_client *client); /* there is room, after link_want_write or a send that was not taken */
};

/* For ucomm/inspect.h. Each is NULL on a link that UCX does not carry. */
struct link_handles {
    struct ucp_context *context;
    struct ucp_worker *worker;
    struct ucp_ep *endpoint;
};

struct link_backend {
    bool (*progress)(struct link *link); /* passes arrivals to link_take_packet; false if there was no work */
    bool (*arm)(struct link *link);      /* arranges a wake-up (see poller_watch); false if it cannot */

    /* Sends a packet: whole frames in `head`, or one header there and its payload in `body`. Sets is_blocked if no
     * more can go for now. Only with shape.often_holds may it keep the bytes, until it clears is_blocked. */
    void (*transmit)(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size);
    void (*destroy)(struct link *link);

    /* Called once both sides are ready. Adds the link's transports to a comma-separated list. */
    int (*start)(struct link *link, char *transports, size_t capacity, struct failure *failure);

    /* The rest is optional. */
    size_t (*longest_data)(struct link *link); /* that it takes now, if not from the scratch; at least data_fragment */
    struct link_handles (*handles)(struct link *link);
    int (*own_socket)(struct link *link); /* the TCP socket that carries it, or -1; only valid until the next poll */
    const struct setup_backend *setup;    /* see setup.h; without it the link is ready as soon as it is open */
};

struct link_shape {
    size_t fragment;      /* the largest payload of any frame but DATA, and the eager limit; at least 8 KiB */
    size_t data_fragment; /* the largest payload of DATA; at least `fragment` */
    size_t pack_limit;    /* the largest payload that is worth copying into a pack */
    size_t pack_capacity; /* bytes */
    bool calls_kernel;    /* each packet costs a system call, and waits in the kernel's queues */
    bool reads_first;     /* a write to a dead peer discards what is unread, so the link reads before it writes */
    bool often_holds;     /* transmit keeps the bytes whenever the peer is slow, so it is given a copy */
};

/* For what the last permits, see exposure.h and one_sided.h. */
struct link_capabilities {
    bool uses_control_socket; /* its frames arrive there, and the socket's reader must pass them to the client */
    bool may_lag_socket;      /* frames can still arrive after the control socket has ended */
    bool is_rdma;
    bool maps_memory;  /* the peer is on this host, and can map our shared memory and our CUDA memory */
    bool is_one_sided; /* an adapter does puts and gets, and their access ends with the link */
};

struct link {
    struct poller poller;
    const struct link_backend *backend;
    struct link_client *client;
    struct link_shape shape;

    bool is_blocked;
    bool is_muted;    /* sends nothing, for good */
    bool is_dying;    /* it is being destroyed, and reports nothing more */
    bool drops_input; /* after a malformed packet or a lost frame */
    bool wants_write;
    bool has_sent_since_poll;
    bool is_in_burst;
    uint64_t packets_taken;
    uint8_t *scratch; /* this and the pack are kept only while the link is busy */
    uint8_t *pack;
    size_t pack_size;
    struct ring ring;            /* all zeros unless one carries the packets; see ring_link.h */
    struct copy_choice copy_out; /* for the client, which copies long payloads out of the link */
    uint8_t head[WIRE_HEADER_SIZE + LINK_TINY_PAYLOAD];

    /* Frames that link_send had to read (shape.reads_first). They wait for the next poll or link_drain. */
    struct byte_queue backlog;
    struct link_client backlog_client; /* replaces `client` during that read */
    bool is_sending;                   /* kept only for assertions */
    bool is_draining;

    struct link_capabilities capabilities;
    struct task *on_change; /* queued when the link fails, or its set-up advances */
    struct timer trim;      /* of an idle ring */
    uint32_t sent_before_trim;
    struct list keys; /* see remote_key.h */
    struct failure failure;
};

/* Returns false if the link is full: try again when asked to write. The link never keeps the payload, since only the
 * peer could then give it back, and an operation must be able to end without the peer. */
bool link_send(struct link *link, const struct wire_frame *frame);

/* The quick cases of link_send, for a short payload: a pack has room, or this is the first frame since a poll and a
 * ring has a free slot. Otherwise it does nothing, and returns false. */
bool link_send_short(struct link *link, const struct wire_frame *frame);

/* Transmits what is packed now, and not at the next poll. For after a link_send that was taken. */
void link_flush(struct link *link);

/* Returns room for composing one fragment of any kind, or NULL if the link is full or has failed. */
uint8_t *link_scratch(struct link *link);

static inline bool link_has_room(const struct link *link)
{
    return !link->is_blocked && !link->is_muted;
}

static inline bool link_has_failed(const struct link *link)
{
    return link->failure.status != UCOMM_OK;
}

static inline void link_want_write(struct link *link)
{
    link->wants_write = true;
    poller_touch(&link->poller);
}

/* Delivers all that has arrived. Not from a poller. */
void link_drain(struct link *link);

/* Transmits what is packed, waits for nothing, and touches no buffer afterwards. Not from a poller. */
void link_destroy(struct link *link);

/* For backends. */
void link_init(struct link *link, struct engine *engine, const struct link_backend *backend,
               const struct link_shape *shape, struct link_client *client, struct task *on_change);
void link_take_packet(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size);
bool link_poll(struct poller *poller);         /* what `poller.poll` is, unless a backend puts a shortcut before it */
bool link_let_client_write(struct link *link); /* for such a shortcut, if wants_write; false if there is no room */
void link_fail(struct link *link, const struct failure *failure);
void link_run_out_of_memory(struct link *link);
void link_refuse_packet(struct link *link);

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
