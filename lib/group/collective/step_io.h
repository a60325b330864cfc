/* Sends and receives the messages of a collective's running step.
 *
 * A group runs one collective at a time, so between two ranks the messages are in order and need no matching. Each is
 * a run of PART frames and a LAST, all with the collective's signature. The first EAGER_BYTES go at once. The rest
 * waits for the receiver's READY, which bounds what can arrive before its step. As with an eager message, one that is a
 * single frame needs no transfer.
 *
 * The link copies these frames, so a step can be aborted at any moment, even if the peer is stopped. Over RDMA a
 * long message is read instead: see step_read.h.
 */
#ifndef UCOMM_GROUP_COLLECTIVE_STEP_IO_H
#define UCOMM_GROUP_COLLECTIVE_STEP_IO_H

#include "group/collective/step_read.h"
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
    enum {
        SEND_UNDECIDED, /* until the lane is clear, and so has a link */
        SEND_IN_FRAGMENTS,
        SEND_OFFERED,
        SEND_OWES_SEAL
    } send_stage;
    bool awaits_seal;
    struct transfer_queue incoming;
    struct copy_choice copy_out; /* not a link's, since a frame that came early can outlive its link */
    struct list early_peers;     /* those with frames that no step has asked for yet */
    struct step_reader reader;
};

void step_io_init(struct step_io *io);

/* These two may fail the group. */
void step_io_begin(ucomm_group *group, uint64_t signature);
void step_io_post(ucomm_group *group);

void step_io_stop(struct step_io *io);

/* Combines what has arrived with the step's operand, into that part of the stretch that it receives. */
void step_io_combine(const struct step_io *io, uint8_t *to, const uint8_t *theirs, size_t size);

/* For the peer's lane. */
bool step_io_take_frame(struct peer *peer, const struct wire_frame *frame);
void step_io_write(struct peer *peer);
void step_io_note_end(struct peer *peer);

static inline bool step_io_is_done(const struct step_io *io)
{
    return io->send.peer == NULL && io->receive.peer == NULL;
}

#endif
