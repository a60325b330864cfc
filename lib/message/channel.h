/* A lane of tagged messages.
 *
 * A small host message goes at once as MESSAGE or HEADED, against credit. Any other is an RTS, behind its envelope if
 * it has a header or frames. An offer gets exactly one answer: CTS (DATA follows, as far as the receiver has
 * granted), CTS_ZERO_COPY (UCX moves the frames that it names, and any rest flows after a RESUME), REFUSE, or DISMISS
 * (it was discarded, or its WITHDRAW came first). Accepted payloads flow one after another, in the order accepted.
 *
 * sender.c and receiver.c take a transfer as far as the answer; outflow.c, inflow.c and zero_copy.c move the payload.
 */
#ifndef UCOMM_MESSAGE_CHANNEL_H
#define UCOMM_MESSAGE_CHANNEL_H

#include "connection/lane.h"
#include "message/credit.h"
#include "message/pipeline.h"

struct sender {
    struct list waiting;
    struct tx_credit credit;
    size_t eager_limit;
    struct list awaiting_cts;
    struct list flowing;
    struct list accepted_direct;
    struct list direct;
    struct message_op *lender; /* whose bytes the link still holds */
    size_t lent;
    struct pipeline pipeline;
    unsigned unanswered;
    struct message_op *describing; /* whose envelope has begun to go */
    uint64_t envelope_room_used;
};

/* Receives that have not matched: those of one channel, or of an inbox. */
struct receive_queue {
    struct match_queue posted;
    struct list held;
};

struct lookahead {
    struct list batch; /* receives that are newer than all in the queue */
    unsigned batched;
    struct task posting;
    struct forecast *forecast; /* NULL until the queue of receives has been long */
};

struct receiver {
    struct receive_queue receives; /* none that is posted matches any of the messages */
    struct rx_credit credit;
    struct match_queue messages;
    struct lookahead lookahead;
    uint64_t shown_tag_bits;
    struct inbox *inbox;                                   /* optional */
    struct list inbox_node;                                /* linked while it has an inbox and messages */
    void (*unmatched)(struct unexpected_message *message); /* optional: told of each message that has been queued */

    struct list claims;
    struct list rendezvous_messages; /* those among the messages and claims that have had no answer */
    struct list undecided;
    struct list flowing;
    struct list direct;
    struct pipeline pipeline;
    struct pipeline eager_staging; /* apart, so that what is already here never waits for the peer */
    unsigned unanswered;

    struct envelope *incoming; /* for the next offer */
    size_t incoming_parts;     /* bytes of its header, and then frames, that have come */
    uint64_t envelope_room_used;
};

struct channel {
    struct lane lane;
    struct sender sender;
    struct receiver receiver;
};

/* Kinds of channel with more to them than this have a lane_kind of their own, which ends in these functions. */
extern const struct lane_kind channel_kind;
bool channel_take_frame(struct lane *lane, const struct wire_frame *frame);
void channel_write(struct lane *lane);
struct zero_copy_part *channel_claim_part(struct lane *lane, const struct zero_copy_name *name, size_t length);
void channel_on_event(struct lane *lane, enum lane_event event);
bool channel_is_lending(const struct lane *lane);
void channel_clear(struct lane *lane); /* frees all but the channel itself */

void channel_init(struct channel *channel, const struct lane_kind *kind, struct session *session,
                  enum lane_number number);

static inline struct channel *channel_of(struct lane *lane)
{
    return CONTAINER_OF(lane, struct channel, lane);
}

static inline struct session *channel_session(const struct channel *channel)
{
    return channel->lane.session;
}

/* Queues a frame. CTS, RESUME and GRANT carry `granted`; the others have no payload. */
void channel_queue_control(struct channel *channel, enum wire_type type, uint64_t word, uint64_t granted);

/* For an operation that has been holding up the goodbye, as it ends. */
void channel_count_send_out(struct message_op *op, int status);

/* What a receive that is canceled by the endpoint's closing reports. */
const char *channel_closing_cause(const struct channel *channel);

/* An RTS's payload. */
enum {
    RTS_AT_ID = 0,
    RTS_AT_LENGTH = 8,
    RTS_AT_TRAITS = 16,
    RTS_SIZE = 17,

    RTS_MAY_BE_ZERO_COPY = 1,
    RTS_IS_ON_DEVICE = 2,
    RTS_HAS_ENVELOPE = 4
};

/* A HEADED message starts with its header's length. */
#define HEADED_PREFIX_SIZE 4

#endif
