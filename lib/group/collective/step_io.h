/* Sends and receives the messages of a collective's running step.
 *
 * A group runs one collective at a time, so between two ranks the messages are in order and need no matching. Each is
 * a run of PART frames and a LAST, all with the collective's signature. The first EAGER_BYTES go at once. The rest
 * waits for the receiver's READY, which bounds what can arrive before its step. As with an eager message, one that is a
 * single frame needs no transfer.
 *
 * The link copies these frames, so a step can be aborted at any moment, even if the peer is stopped.
 */
#ifndef UCOMM_GROUP_COLLECTIVE_STEP_IO_H
#define UCOMM_GROUP_COLLECTIVE_STEP_IO_H

#include "group/collective/plan.h"
#include "transfer/transfer.h"

struct peer;

/* The send or the receive of a step. */
struct step_message {
    struct peer *peer; /* NULL once all has moved */
    struct transfer transfer;
    struct layout layout;
    struct piece pieces[2]; /* a stretch may wrap round */
};

struct step_io {
    struct step step;
    uint64_t signature;
    bool is_active; /* for a collective, even between its steps */
    struct step_message send;
    struct step_message receive;
    struct transfer_queue incoming;
    struct list early_peers; /* those with frames that no step has asked for yet */
};

void step_io_init(struct step_io *io);

/* These two may fail the group. */
void step_io_begin(ucomm_group *group, uint64_t signature);
void step_io_post(ucomm_group *group);

void step_io_stop(struct step_io *io);

/* For the peer's lane. */
bool step_io_take_frame(struct peer *peer, const struct wire_frame *frame);
void step_io_write(struct peer *peer);
void step_io_note_end(struct peer *peer);

static inline bool step_io_is_done(const struct step_io *io)
{
    return io->send.peer == NULL && io->receive.peer == NULL;
}

#endif
