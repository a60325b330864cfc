/* The start of a secured socket, on either side: the TLS handshake, and then the listener's PROVEN. Dialling and
 * accepting both include it, so nothing above them ever meets a peer that has not proved itself.
 *
 * PROVEN is needed because TLS lets a client finish before the listener has checked it.
 *
 * Until then either side may give up with one frame in clear, whose word is WIRE_MAGIC. The listener's is a REFUSAL.
 * The client's is a NOTE, for a listener whose loop is not running, and has a proof of its own.
 */
#ifndef UCOMM_NET_AUTHENTICATION_H
#define UCOMM_NET_AUTHENTICATION_H

#include "core/engine.h"
#include "net/wire_frame.h"
#include "tls/tls.h"

struct authentication {
    struct engine *engine;
    struct watch watch; /* on a private socket */
    struct tls_context *context;
    const char *dialled_host; /* NULL on the listener's side */

    /* Takes the other side's frame in clear, and returns the failure that it means. */
    int (*take_last_frame)(struct authentication *self, const struct wire_frame *frame, struct failure *failure);

    struct tls *tls; /* made at the first step */
    struct byte_queue output;
    bool has_shaken_hands;
};

/* Call it when the socket is ready. The fields up to `take_last_frame` must be set. Returns UCOMM_E_BUSY while it goes
 * on, and the socket is then watched. A peer that hangs up is UCOMM_E_PEER_LOST. */
int authentication_step(struct authentication *self, struct failure *failure);

/* Returns the socket, and gives the TLS session. What the peer has sent since is still in the socket. */
int authentication_finish(struct authentication *self, struct tls **tls);

/* Closes the socket. The frame may be NULL, and is otherwise the last that is sent. */
void authentication_stop(struct authentication *self, const struct wire_frame *last);

#endif
