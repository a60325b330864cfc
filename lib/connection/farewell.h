/* The closing handshake, on the control socket. Once either side has begun, both do the same:
 *
 *   NOTICE   only from a side whose user has closed: it will match no more messages.
 *   GOODBYE  when none of its sends is pending: how many messages it sent. It can overtake them.
 *   RECEIPT  when that many have arrived: how many did.
 */
#ifndef UCOMM_CONNECTION_FAREWELL_H
#define UCOMM_CONNECTION_FAREWELL_H

#include "link/frame_socket.h"

struct farewell {
    size_t sends_pending;
    uint64_t sent;    /* messages whose send succeeded, less those that the peer discarded unread */
    uint64_t arrived; /* messages whose payload is all here */

    bool has_begun;
    bool is_ours;
    bool said_notice;
    bool said_goodbye;
    bool said_receipt;
    bool has_notice;
    bool has_goodbye;
    bool has_receipt;
    uint64_t peer_sent;
    uint64_t confirmed;
};

void farewell_take(struct farewell *farewell, const struct frame *frame);
void farewell_advance(struct farewell *farewell, struct frame_socket *socket);

/* Says what can truthfully be said without waiting, so that a peer who has lost nothing sees a close, not a loss. */
void farewell_cut_short(struct farewell *farewell, struct frame_socket *socket);

static inline bool farewell_has_everything(const struct farewell *farewell)
{
    return farewell->has_goodbye && farewell->arrived >= farewell->peer_sent;
}

/* A goodbye alone is only the library's answer to our own close: it does not excuse a peer that then disappears. */
static inline bool farewell_excuses_peer(const struct farewell *farewell)
{
    return farewell_has_everything(farewell) && (farewell->has_notice || farewell->has_receipt);
}

static inline bool farewell_is_complete(const struct farewell *farewell)
{
    return farewell->said_goodbye && farewell->said_receipt && farewell->has_receipt;
}

#endif
