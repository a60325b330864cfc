/* A channel is a lane that matches messages by tag. RPC requests and replies use one each, and the byte stream uses
 * only the sending side and the credit of one.
 *
 * Eager: a small host message is sent at once as EAGER or EAGER_WITH_HEADER, and costs credit until it is received.
 *
 * Rendezvous: any other message is announced by an RTS, behind its envelope if it has a header or
 * UCOMM_SEND_FRAMES. Each RTS gets exactly one answer:
 *
 *   CTS            A receive has matched. DATA follows, as far as the receiver has granted.
 *   CTS_ZERO_COPY  The link moves the message's frames that are named. The sender may then owe a SEAL, which says that
 *                  its buffers stayed valid. Any other frames follow as DATA, after a RESUME.
 *   REFUSE         The receiver has refused its claim.
 *   DISMISS        The message was discarded, or the sender's WITHDRAW came first.
 *
 * The payloads of one channel go one after another, in the order of their CTS.
 */
#ifndef UCOMM_MESSAGE_CHANNEL_H
#define UCOMM_MESSAGE_CHANNEL_H

#include "message/credit.h"
#include "message/message_op.h"

struct sender {
    struct list waiting;
    struct tx_credit credit;
    size_t eager_limit;

    struct list awaiting_cts;
    unsigned unanswered;         /* RTS frames, including those of sends that have been withdrawn */
    struct list zero_copy_ready; /* sends whose parts go to the link in the lane's next turn */
    struct transfer_queue transfers;

    struct message_op *describing; /* whose envelope has begun to go */
    size_t described;              /* bytes of its header, and then frames, that have gone */
    uint64_t envelope_room_used;
};

/* Receives that have not matched: those of one channel, or of an inbox. */
struct receive_queue {
    struct match_queue posted;
    struct list held;
};

struct receiver {
    struct receive_queue receives; /* no posted receive matches any of the messages */
    struct rx_credit credit;
    struct match_queue messages; /* the unexpected ones */
    uint64_t shown_tag_bits;
    struct inbox *inbox;    /* optional */
    struct list inbox_node; /* linked while it has an inbox and messages */
    struct list claims;
    struct list rendezvous_messages; /* those among the messages and claims whose RTS has had no answer */
    unsigned unanswered;
    struct list undecided;
    struct transfer_queue transfers;
    struct transfer_queue local_transfers; /* apart, so that bytes which are here already never wait for the peer */

    struct envelope *incoming; /* for the next RTS */
    size_t incoming_parts;     /* bytes of its header, and then frames, that have come */
    uint64_t envelope_room_used;
};

struct channel {
    struct lane lane;
    struct sender sender;
    struct receiver receiver;
};

/* What differs between the channels of tagged messages, of requests, of replies and of the byte stream. */
struct channel_kind {
    struct lane_kind lane;    /* the functions below, or others that end in them */
    uint64_t hidden_tag_bits; /* on the wire, but not in a result */

    /* Optional. Told of each message that no posted receive has taken. */
    void (*unmatched)(struct unexpected_message *message);

    /* Optional. Takes the place of the REFUSE that would tell the sender. */
    void (*refuse)(struct unexpected_message *message, int status, const char *reason);
};

extern const struct channel_kind tagged_channel_kind;
bool channel_take_frame(struct lane *lane, const struct wire_frame *frame);
void channel_write(struct lane *lane);
struct zero_copy_part *channel_find_part(struct lane *lane, const struct zero_copy_name *name, size_t length);
void channel_on_event(struct lane *lane, enum lane_event event);
bool channel_is_lending(const struct lane *lane);
void channel_clear(struct lane *lane); /* frees all but the channel itself */

void channel_init(struct channel *channel, const struct channel_kind *kind, struct session *session,
                  enum lane_number number);

static inline struct channel *channel_of(const struct lane *lane)
{
    return CONTAINER_OF(lane, struct channel, lane);
}

static inline const struct channel_kind *channel_kind_of(const struct channel *channel)
{
    return CONTAINER_OF(channel->lane.kind, struct channel_kind, lane);
}

static inline struct session *channel_session(const struct channel *channel)
{
    return channel->lane.session;
}

/* Queues a control frame. CTS, RESUME and GRANT carry `granted`; the others have no payload. */
void channel_queue_control(struct channel *channel, enum wire_type type, uint64_t word, uint64_t granted);

/* Owes the sender credit that was held, and has it sent back once there is enough. */
static inline void channel_release_credit(struct channel *channel, uint64_t cost)
{
    credit_release(&channel->receiver.credit, cost);
    if (credit_is_due(&channel->receiver.credit)) {
        lane_want_write(&channel->lane);
    }
}

/* The cause of a receive that is canceled by the endpoint's closing. */
const char *channel_closing_cause(const struct channel *channel);

/* The payload of an RTS. */
enum {
    RTS_AT_ID = 0,
    RTS_AT_LENGTH = 8,
    RTS_AT_TRAITS = 16,
    RTS_SIZE = 17,
    RTS_MAY_BE_ZERO_COPY = 1,
    RTS_IS_ON_DEVICE = 2,
    RTS_HAS_ENVELOPE = 4
};

/* The payload of an EAGER_WITH_HEADER starts with its header's length. */
#define HEADER_LENGTH_SIZE 4

#endif
