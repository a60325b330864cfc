/* How a session gets onto a trunk that has one already. For trunk.c and session.c. */
#ifndef UCOMM_CONNECTION_JOINING_H
#define UCOMM_CONNECTION_JOINING_H

#include "connection/trunk.h"

void joining_ask(struct session *session);

/* These return false if the frame breaks the protocol. */
bool joining_take_request(struct trunk *trunk, const struct wire_frame *frame);
bool joining_take_answer(struct session *session, const struct wire_frame *frame);

/* UCOMM_E_NOT_FOUND tells the peer to dial afresh. */
void joining_refuse(struct session *session, int status, const char *reason);

/* Whether the listener has, as far as we know, never heard of it. The trunk may end just as it asks. */
static inline bool joining_may_move(const struct session *session)
{
    return session->route != 0 && session->state <= SESSION_ASKING;
}

#endif
