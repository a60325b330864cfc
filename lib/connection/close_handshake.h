/* The close handshake of one session, on the control socket. Once either side has begun it, both do the same:
 *
 *   CLOSE    Sent only by a side whose user has closed, and so will match no more messages. It carries the number of
 *            RTS frames answered on each lane, and the serial number of the last request that a handler got.
 *   FIN      Sent when none of the side's sends is pending. It carries the number of messages sent.
 *   FIN_ACK  Sent when the peer's FIN, and that many messages, have arrived. It carries the number that arrived.
 *
 * In a drain (see goaway.h) neither user has closed, so there is no CLOSE, and the listener begins with its FIN.
 *
 * The numbers are needed because the socket can overtake the link. A session that ends in any other way while its
 * connection lives on sends RESET, which counts the messages sent. Outside this folder, use the session_* functions of
 * session.h.
 */
#ifndef UCOMM_CONNECTION_CLOSE_HANDSHAKE_H
#define UCOMM_CONNECTION_CLOSE_HANDSHAKE_H

#include "net/wire_socket.h"

/* The first lanes, which are channels. Each has its own count of answers to RTS frames: on a full link, one that is
 * given after the CLOSE can overtake an earlier one of another lane. */
#define ANSWERING_LANES 4

enum close_state {
    CLOSE_NOT_BEGUN,
    CLOSE_BY_PEER, /* or by a drain */
    CLOSE_BY_US    /* whatever the peer has done */
};

struct close_handshake {
    size_t sends_pending;
    uint64_t sent; /* messages whose send succeeded with no word from the peer */
    uint64_t arrived;
    uint64_t answered[ANSWERING_LANES]; /* RTS frames of the peer's */
    uint64_t answers[ANSWERING_LANES];  /* to our RTS frames */
    uint64_t last_handled;

    enum close_state state;
    bool takes_no_sends;  /* though our user has not closed */
    uint16_t frames_sent; /* sets of wire types, as bits */
    uint16_t frames_received;

    /* The counts in the peer's CLOSE, FIN, FIN_ACK and RESET. */
    uint64_t peer_answered[ANSWERING_LANES];
    uint64_t peer_last_handled;
    uint64_t peer_sent;
    uint64_t confirmed;
    uint64_t sent_before_reset;
};

void close_handshake_take(struct close_handshake *handshake, const struct wire_frame *frame);

/* Sends the frames that have become due. */
void close_handshake_advance(struct close_handshake *handshake, struct wire_socket *socket, uint16_t route);

/* Sends all three at once if no send is pending, so that a peer that has lost nothing sees a close, not a loss. */
void close_handshake_cut_short(struct close_handshake *handshake, struct wire_socket *socket, uint16_t route);

static inline bool close_handshake_has_sent(const struct close_handshake *handshake, enum wire_type type)
{
    return (handshake->frames_sent & 1U << type) != 0;
}

static inline bool close_handshake_has_received(const struct close_handshake *handshake, enum wire_type type)
{
    return (handshake->frames_received & 1U << type) != 0;
}

static inline bool close_handshake_has_sent_all(const struct close_handshake *handshake)
{
    return close_handshake_has_sent(handshake, WIRE_FIN) && close_handshake_has_sent(handshake, WIRE_FIN_ACK);
}

/* The peer's FIN is tested too, because close_handshake_cut_short sends FIN_ACK without waiting for it. */
static inline bool close_handshake_is_complete(const struct close_handshake *handshake)
{
    return close_handshake_has_sent_all(handshake) && close_handshake_has_received(handshake, WIRE_FIN) &&
           close_handshake_has_received(handshake, WIRE_FIN_ACK);
}

/* Whether a peer that has gone counts as having closed, and not as lost. */
bool close_handshake_excuses_peer(const struct close_handshake *handshake);

#endif
