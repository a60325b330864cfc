/* Moves the messages of the running step.
 *
 * A group runs one collective at a time, so between two ranks the messages are in order and need no matching. Each is
 * a run of PART frames and a LAST, all with the call's signature. What goes beyond EAGER_BYTES waits for the receiver's
 * READY, which bounds what can arrive before its step. The rest is copied or combined straight out of the link.
 *
 * No buffer is ever lent to a link or a peer, so a step can be abandoned at any moment, even if the peer is stopped.
 */
#ifndef UCOMM_GROUP_COLLECTIVE_STEP_IO_H
#define UCOMM_GROUP_COLLECTIVE_STEP_IO_H

#include "group/collective/plan.h"
#include "net/wire_frame.h"

struct peer;

struct step_io {
    struct step step;
    uint64_t signature;
    bool is_active; /* for a collective, even between its steps */

    struct peer *to; /* NULL once all has gone */
    size_t sent;
    bool may_send_all;
    struct peer *from; /* NULL once all has come */
    size_t received;

    struct list early_peers;
    struct peer *borrower; /* whose link has kept our bytes after all, for want of memory; it is being ended */
};

/* These may fail the group. */
void step_io_begin(ucomm_group *group, uint64_t signature);
void step_io_post(ucomm_group *group);

void step_io_stop(struct step_io *io);

/* For the lane. */
bool step_io_take_frame(struct peer *peer, const struct wire_frame *frame);
void step_io_write(struct peer *peer);
void step_io_note_end(struct peer *peer);

static inline bool step_io_is_done(const struct step_io *io)
{
    return io->to == NULL && io->from == NULL;
}

#endif
