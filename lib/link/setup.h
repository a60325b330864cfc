/* The kinds of link, and one attempt to bring one up, in step with the peer over the control socket. Each side sends
 * LINK_ADDRESS, then LINK_FLUSHED once it has connected, then LINK_READY.
 *
 * A side may give up, and sends LINK_FAILED, until it has sent LINK_READY. After that only the peer's frame settles
 * the attempt, so the two sides can never disagree on whether the link is up.
 *
 * A new kind of link is a file with its link_backend and its link_kind, and a row in the table of choice.c.
 */
#ifndef UCOMM_LINK_SETUP_H
#define UCOMM_LINK_SETUP_H

#include "link/link.h"
#include "net/address.h"
#include "net/hello.h"
#include "net/wire_socket.h"

/* What links know of their connection. */
struct link_owner {
    ucomm_worker *worker;
    struct wire_socket *socket; /* its on_change task is the links' too */
    struct link_client *client;
    const ucomm_endpoint_options *settings;
    const struct hello *ours;
    const struct hello *theirs;
    const union socket_address *local;
    const union socket_address *remote;
    const char *peer_text;
};

/* The bits of a hello's links that are no UCOMM_LINK_* value. They are the wire format. */
enum {
    LINK_ID_RDMACM = 32,
    LINK_ID_MEMFD = 64,
    LINK_HAS_NO_PERMIT = 128 /* see link_budget.h */
};

struct link_kind {
    unsigned id;        /* the bit of 8 that names it in hellos and set-up frames; see docs/wire.md */
    unsigned public_id; /* the UCOMM_LINK_* value that permits it, and that it is reported as */
    const char *name;

    /* Returns without waiting for the peer. A failure makes both sides go on to the next kind. */
    int (*open)(const struct link_owner *owner, struct link **link, struct failure *failure);

    /* Optional. Why this process cannot have such a link, or NULL. */
    const char *(*objection)(const ucomm_context *context);

    /* Set only for another way to set up the kind `public_id`, such as rdmacm. It is tried if both sides offer that
     * kind, and either asks for this variant. */
    bool (*is_wanted)(const ucomm_context *context);

    bool needs_ip;          /* it finds its way by the control socket's IP address */
    bool is_private;        /* on a secured context: its data stays on this host, or is in TLS */
    bool is_capped;         /* by max_ucx_links, and by the permits of link_budget.h */
    bool never_stalls;      /* its set-up fails at once or succeeds, so it has no deadline for a slow peer to miss */
    const char *stall_hint; /* optional: appended to the message that its set-up timed out */
};

extern const struct link_kind ucx_shared_memory_kind, memfd_kind, ucx_rdmacm_kind, ucx_rdma_kind, ucx_tcp_kind,
    socket_kind;

/* A backend's steps, in their order. It calls link_report_change when an answer may have changed. Except for `address`
 * they report trouble by failing the link, and `finish` then returns false. Only `is_connected` is required. A backend
 * without `address` swaps no LINK_ADDRESS. */
struct setup_backend {
    bool (*is_open)(struct link *link); /* for a backend whose `open` has only begun the work */
    int (*address)(struct link *link, struct byte_queue *bytes, struct failure *failure); /* appends it to `bytes` */
    void (*connect)(struct link *link, const uint8_t *address, size_t size);
    bool (*is_connected)(struct link *link, bool peer_is_connected);
    bool (*finish)(struct link *link); /* called once both sides are connected, until it returns true */

    /* Optional. Whether it waits behind other set-ups, ours or the peer's. Its time to come up starts after that. */
    bool (*is_queued)(struct link *link);
};

enum setup_state {
    SETUP_IDLE,
    SETUP_OPENING,
    SETUP_OPENED,     /* LINK_ADDRESS is sent */
    SETUP_CONNECTING, /* the peer's has arrived */
    SETUP_CONNECTED,  /* LINK_FLUSHED is sent */
    SETUP_READY,      /* LINK_READY is sent */
    SETUP_UP,         /* the peer's has arrived */
    SETUP_FAILED
};

/* All zeros is idle. */
struct link_setup {
    const struct link_kind *kind;
    struct wire_socket *socket;
    enum setup_state state;
    enum setup_state peer_state; /* SETUP_CONNECTED or SETUP_READY, once the peer has said so */
    struct link *link;
    struct byte_queue peers_address; /* from its arrival until the link is open */
    uint64_t timeout;                /* 0 for none */
    uint64_t handshake_deadline;
    struct timer timer;
    struct failure failure;
};

/* `timeout` may be 0 for none. These calls may destroy the link, and so are not for a poller before SETUP_READY. */
void link_setup_start(struct link_setup *setup, const struct link_kind *kind, const struct link_owner *owner,
                      uint64_t timeout, uint64_t handshake_deadline);

/* Takes a WIRE_LINK_* frame. A frame of another attempt is stale, and is ignored. */
void link_setup_take(struct link_setup *setup, const struct wire_frame *frame);

/* Call when the socket's on_change task runs. */
void link_setup_advance(struct link_setup *setup);

/* Destroys the link, if there is one. */
void link_setup_stop(struct link_setup *setup);

static inline bool link_setup_is_running(const struct link_setup *setup)
{
    return setup->state != SETUP_IDLE && setup->state < SETUP_UP;
}

static inline const char *link_setup_stall_hint(const struct link_setup *setup)
{
    const struct setup_backend *backend = setup->link != NULL ? setup->link->backend->setup : NULL;
    if (backend != NULL && backend->is_queued != NULL && backend->is_queued(setup->link)) {
        return " (it was waiting for the peer, or behind other set-ups)";
    }
    return setup->kind->stall_hint != NULL ? setup->kind->stall_hint : "";
}

/* Checks a LINK_ADDRESS frame, and finds the backend's address in it. */
int link_address_decode(const struct wire_frame *frame, uint64_t geometry, const uint8_t **address,
                        struct failure *failure);

#endif
