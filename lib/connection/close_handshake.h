/* The closing handshake, on the control socket. Once either side has begun, both do the same:
 *
 *   CLOSE   only from a side whose user has closed: it will match no more messages. It says how many offers it has
 *            answered, since it can overtake the answers.
 *   FIN  when none of its sends is pending: how many messages it sent. It can overtake them.
 *   FIN_ACK  when that many have arrived: how many did.
 *
 * A session that ends in any other way while its trunk lives on says RESET, with how many messages it sent.
 */
#ifndef UCOMM_CONNECTION_CLOSE_HANDSHAKE_H
#define UCOMM_CONNECTION_CLOSE_HANDSHAKE_H

#include "net/wire_socket.h"

struct close_handshake {
    size_t sends_pending;
    uint64_t sent;     /* messages whose send succeeded, less those that the peer discarded unread */
    uint64_t arrived;  /* messages whose payload is all here */
    uint64_t answered; /* offers of the peer's */
    uint64_t answers;  /* to ours */

    bool has_begun;
    bool is_ours;
    bool said_close;
    bool said_fin;
    bool said_fin_ack;
    bool has_close;
    bool has_fin;
    bool has_fin_ack;
    uint64_t peer_answered;
    uint64_t peer_sent;
    uint64_t confirmed;
};

void close_handshake_take(struct close_handshake *close_handshake, const struct wire_frame *frame);
void close_handshake_advance(struct close_handshake *close_handshake, struct wire_socket *socket, uint16_t route);

/* Says what can truthfully be said without waiting, so that a peer who has lost nothing sees a close, not a loss. */
void close_handshake_cut_short(struct close_handshake *close_handshake, struct wire_socket *socket, uint16_t route);

static inline bool close_handshake_has_everything(const struct close_handshake *close_handshake)
{
    return close_handshake->has_fin && close_handshake->arrived >= close_handshake->peer_sent;
}

/* Whether a peer that has gone has closed. A goodbye alone is only its library's answer to our own close, and a send
 * that is still pending is one whose payload it accepted and then abandoned. */
static inline bool close_handshake_excuses_peer(const struct close_handshake *close_handshake)
{
    return close_handshake_has_everything(close_handshake) &&
           (close_handshake->has_close || close_handshake->has_fin_ack) && close_handshake->sends_pending == 0;
}

static inline bool close_handshake_is_complete(const struct close_handshake *close_handshake)
{
    return close_handshake->said_fin && close_handshake->said_fin_ack && close_handshake->has_fin_ack;
}

#endif
