/* The closing handshake, on the control socket. Once either side has begun, both do the same:
 *
 *   NOTICE   only from a side whose user has closed: it will match no more messages. It says how many offers it has
 *            answered, since it can overtake the answers.
 *   GOODBYE  when none of its sends is pending: how many messages it sent. It can overtake them.
 *   RECEIPT  when that many have arrived: how many did.
 *
 * A session that ends in any other way while its trunk lives on says RESET, with how many messages it sent.
 */
#ifndef UCOMM_SESSION_FAREWELL_H
#define UCOMM_SESSION_FAREWELL_H

#include "link/frame_socket.h"

struct farewell {
    size_t sends_pending;
    uint64_t sent;     /* messages whose send succeeded, less those that the peer discarded unread */
    uint64_t arrived;  /* messages whose payload is all here */
    uint64_t answered; /* offers of the peer's */
    uint64_t answers;  /* to ours */

    bool has_begun;
    bool is_ours;
    bool said_notice;
    bool said_goodbye;
    bool said_receipt;
    bool has_notice;
    bool has_goodbye;
    bool has_receipt;
    uint64_t peer_answered;
    uint64_t peer_sent;
    uint64_t confirmed;
};

void farewell_take(struct farewell *farewell, const struct frame *frame);
void farewell_advance(struct farewell *farewell, struct frame_socket *socket, uint16_t route);

/* Says what can truthfully be said without waiting, so that a peer who has lost nothing sees a close, not a loss. */
void farewell_cut_short(struct farewell *farewell, struct frame_socket *socket, uint16_t route);

static inline bool farewell_has_everything(const struct farewell *farewell)
{
    return farewell->has_goodbye && farewell->arrived >= farewell->peer_sent;
}

/* Whether a peer that has gone has closed. A goodbye alone is only its library's answer to our own close, and a send
 * that is still pending is one whose payload it accepted and then abandoned. */
static inline bool farewell_excuses_peer(const struct farewell *farewell)
{
    return farewell_has_everything(farewell) && (farewell->has_notice || farewell->has_receipt) &&
           farewell->sends_pending == 0;
}

static inline bool farewell_is_complete(const struct farewell *farewell)
{
    return farewell->said_goodbye && farewell->said_receipt && farewell->has_receipt;
}

#endif
