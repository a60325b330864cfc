/* One attempt to bring up one link, in step with the peer over the control socket.
 *
 * Either side may give up, and says so, until it has said READY. After that only the peer's word settles it, so the two
 * can never disagree on whether the link is up.
 */
#ifndef UCOMM_CONNECTION_LINK_SETUP_H
#define UCOMM_CONNECTION_LINK_SETUP_H

#include "link/ucx_link.h"
#include "net/wire_socket.h"

/* Frames name the attempt by its UCOMM_LINK_* value, or by one of these. */
#define LINK_CUDA_IPC 16
#define LINK_RDMACM 32 /* the RDMA link, set up another way; in a hello, the wish for that */

enum setup_state {
    SETUP_IDLE,
    SETUP_RUNNING,
    SETUP_UP,
    SETUP_FAILED
};

struct link_setup {
    struct wire_socket *socket;
    unsigned id;
    enum setup_state state;
    enum {
        SAID_ADDRESS,
        SAID_FLUSHED,
        SENT_WARM_UP,
        SAID_READY
    } step;
    bool has_peer_address;
    bool peer_is_flushed;
    bool peer_is_ready;
    struct link *link;
    struct timer timer;
    struct failure failure;
};

/* `deadline` may be 0 for none. The socket link uses only the request's client. None of these may be called from a
 * poller while the attempt is running. */
void link_setup_start(struct link_setup *setup, struct wire_socket *socket, unsigned id,
                      const struct ucx_link_request *request, uint64_t deadline);

/* Fails an attempt without making it. */
void link_setup_decline(struct link_setup *setup, struct wire_socket *socket, unsigned id,
                        const struct failure *failure);

/* Takes a WIRE_LINK_* frame. One of another attempt is stale, and ignored. */
void link_setup_take(struct link_setup *setup, const struct wire_frame *frame);

/* Call when the socket's on_change task runs. */
void link_setup_advance(struct link_setup *setup);

/* What to append to a message that the attempt took too long. It may be empty. */
const char *link_setup_delay_hint(const struct link_setup *setup);

/* Destroys the link, if there is one. */
void link_setup_stop(struct link_setup *setup);

#endif
