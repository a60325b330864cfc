/* Moves a control socket from TCP to a Unix socket, which can pass descriptors. The connection then still takes one
 * descriptor on each side.
 *
 *   Client    listens under a random name, and sends MOVE_OFFER with that name and two secrets
 *   Listener  connects, sends the first secret there in a MOVE_PROOF, sends MOVED over TCP, and closes that
 *   Client    closes TCP, accepts the caller that has the first secret, and sends the second in a MOVE_PROOF
 *
 * A side that cannot take its first step sends MOVE_FAILED instead, and the socket stays on TCP.
 *
 * Any process can see the name and call it, or take it once the client has gone. Hence the secrets.
 *
 * TLS ends with TCP. It has carried the name and the secrets, so the new socket joins the same two processes directly.
 *
 * A client has a second descriptor while it listens, so the moves of a worker's connects take turns.
 */
#ifndef UCOMM_NET_MOVE_H
#define UCOMM_NET_MOVE_H

#include "core/worker.h"
#include "net/hello.h"
#include "net/wire_socket.h"

#define MOVE_RANDOM_SIZE 16

enum move_state {
    MOVE_IDLE,
    MOVE_AWAITS_OFFER,
    MOVE_AWAITS_TURN,
    MOVE_AWAITS_CALL,
    MOVE_AWAITS_PROOF,
    MOVE_DONE,
    MOVE_STAYED, /* on TCP */
    MOVE_BROKEN  /* the connection cannot go on */
};

/* All zeros is idle. */
struct move {
    enum move_state state;
    struct move_turns *turns;
    struct list node;      /* in MOVE_AWAITS_TURN */
    struct timer patience; /* runs while the move waits for a descriptor, or counts as prompt */
    struct wire_socket *socket;
    bool is_abstract; /* otherwise the name is a file's, in SHM_FOLDER */
    int listener;     /* in MOVE_AWAITS_CALL */
    struct move_offer {
        uint8_t name[MOVE_RANDOM_SIZE];
        uint8_t listeners_secret[MOVE_RANDOM_SIZE];
        uint8_t clients_secret[MOVE_RANDOM_SIZE];
    } offer;
};

/* Why a TCP connection between the two cannot move, or NULL. */
const char *move_objection(const struct hello *ours, const struct hello *theirs);

/* These three record a failure as they enter one of the last two states. Call the second when the socket's on_change
 * task runs. */
void move_start(struct move *move, ucomm_worker *worker, struct wire_socket *socket, const struct hello *ours,
                const struct hello *theirs, struct failure *failure);
void move_advance(struct move *move, struct failure *failure);
void move_take(struct move *move, const struct wire_frame *frame, struct failure *failure);

void move_stop(struct move *move);

#endif
