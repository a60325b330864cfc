/* A step's long message by RDMA. The receiver reads it from the sender's buffer: straight into its own or, if it is to
 * be combined, into a bounce buffer.
 *
 *   Sender    OFFER, in place of the first PART
 *   Receiver  READ, which says whether it has read the message. If not, the message follows as usual
 *   Sender    SEAL: its buffer was unchanged until now
 *
 * So a sender can still abort at any moment. A receiver has to wait, but only for its own adapter.
 */
#ifndef UCOMM_GROUP_COLLECTIVE_STEP_READ_H
#define UCOMM_GROUP_COLLECTIVE_STEP_READ_H

#include "group/collective/plan.h"
#include "link/offer.h"

struct peer;

struct step_reader {
    struct peer *peer; /* NULL unless the adapter may be writing */
    struct offer *offer;
    struct one_sided_batch reads;
    struct registration *registrations[2];
    struct bounce bounce;
    size_t combined;
    size_t issued;
    bool is_halted;
    struct timer patience;
};

/* Offers the stretch, on a lane that is clear. Returns false if it is to go as fragments. */
bool step_read_offer(struct peer *peer, const struct stretch *sent, uint64_t signature);

/* The length of the message that an OFFER is for. */
uint64_t step_read_offered_length(const struct wire_frame *offer);

/* Starts to read the running step's message, or declines to. Returns false if the frame breaks the protocol. */
bool step_read_start(struct peer *peer, const struct wire_frame *offer);

/* Reads no more. The runner is woken once the adapter has finished, or the connection has been broken for that. */
void step_read_halt(struct step_reader *reader);

/* For LANE_ENDED. */
void step_read_note_end(struct peer *peer);

static inline bool step_read_is_busy(const struct step_reader *reader)
{
    return reader->peer != NULL;
}

#endif
