/* A channel is a lane that matches messages by tag. RPC requests and replies use one each, and the byte stream uses
 * only the sending side and the credit of one.
 *
 * Eager: a small message is sent at once as EAGER or EAGER_WITH_ENVELOPE, and costs credit until it is received.
 *
 * Rendezvous: any other message is announced by an RTS, behind its envelope if it has a header or UCOMM_SEND_FRAMES.
 * That costs credit of its own. The receiver gives one of these answers:
 *
 *   CTS            A receive has matched. DATA follows, as far as the receiver has granted.
 *   CTS_RDMA       The receiver will read the sender's buffers. See rdma.h.
 *   CTS_IPC        The receiver will copy from the sender's device memory. See ipc.h.
 *   REFUSE         The receiver has refused its claim.
 *   DISMISS        The message was discarded, or borrowed. See lending.h.
 *
 * The send lasts until RECEIVED has come, because until then its receive may give up and need the bytes again. Neither
 * side waits for the other to give up:
 *
 *   WITHDRAW       The sender has given up, and sends nothing more of the message.
 *   REWIND         The receive has given up, and the message is announced and unanswered again. The receiver drops DATA
 *                  until REWOUND says that no more is on its way, and answers again only then.
 *
 * A small message that was announced only for lack of credit is sent by PUSH once there is credit, unless a CTS has
 * come first. It is an eager one from then on. A receiver would otherwise fetch each of a burst with a round trip.
 */
#ifndef UCOMM_MESSAGE_CHANNEL_H
#define UCOMM_MESSAGE_CHANNEL_H

#include "message/credit.h"
#include "message/inbox_index.h"
#include "message/message_op.h"

struct sender {
    struct list waiting;
    struct tx_credit credit[CREDIT_KINDS];
    size_t eager_limit;

    struct list awaiting_cts;
    struct list awaiting_credit; /* as those, but they may be pushed */
    struct list awaiting_receipt;
    struct transfer_queue transfers;

    struct message_op *describing; /* whose envelope has begun to go */
    size_t described;              /* bytes of its header, and then frames, that have gone */

    uint64_t rewinds; /* REWIND frames that have come */
    uint64_t rewinds_confirmed;
    unsigned rewinding; /* sends whose transfers have yet to stop for one */
};

/* Receives that have not matched: those of one channel, or of an inbox. */
struct receive_queue {
    struct match_queue posted;
    struct list held;
};

struct receiver {
    struct receive_queue receives; /* no posted receive matches any of the messages */
    struct rx_credit credit[CREDIT_KINDS];
    struct match_queue messages; /* the unexpected ones */
    uint64_t shown_tag_bits;
    struct inbox *inbox; /* optional */
    uint64_t rewinds;    /* REWIND frames that have been queued */
    uint64_t rewinds_confirmed;
    struct inbox_member member;
    struct list claims;
    struct list announced;    /* those among the messages whose payload is at the sender, in order */
    struct match_queue by_id; /* all whose payload is at the sender: queued, claimed or being received */
    uint64_t last_serial;
    size_t offered_bytes; /* that those have kept of the offers in their RTS */
    struct list undecided;
    struct transfer_queue transfers;
    size_t granted_ahead;     /* see pacing.h */
    uint32_t fragments_taken; /* see stall.h */

    struct envelope *incoming; /* for the next RTS */
    size_t incoming_parts;     /* bytes of its header, and then frames, that have come */
};

struct channel {
    struct lane lane;
    struct sender sender;
    struct receiver receiver;
    struct transfer_queue
        local_transfers;     /* between a device and host memory; apart, so that none waits for the peer */
    struct lending *lending; /* NULL until either side lends */
};

/* What differs between the channels of tagged messages, of requests, of replies and of the byte stream. */
struct channel_kind {
    struct lane_kind lane;    /* the functions below, or others that end in them */
    uint64_t hidden_tag_bits; /* on the wire, but not in a result */
    bool keeps_no_message;    /* `unmatched` drops each, so eager ones need no credit */

    /* Optional. Told of each message that no posted receive has taken, and again if its payload is pushed. */
    void (*unmatched)(struct unexpected_message *message);

    /* Optional. Told when a claim has been withdrawn, and when the peer has confirmed a REWIND. */
    void (*changed)(struct channel *channel);

    /* Optional. Takes the place of the REFUSE that would tell the sender. */
    void (*refuse)(struct unexpected_message *message, int status, const char *reason);
};

extern const struct channel_kind tagged_channel_kind;
bool channel_take_frame(struct lane *lane, const struct wire_frame *frame);
void channel_write(struct lane *lane);
void channel_on_event(struct lane *lane, enum lane_event event);
bool channel_is_lending(const struct lane *lane);
void channel_clear(struct lane *lane); /* frees all but the channel itself */

void channel_init(struct channel *channel, const struct channel_kind *kind, struct session *session,
                  enum lane_number number);

/* Sets the session's unclaimed limit, and takes the first credit of its tagged messages from the budget. Call it once,
 * before the session has any other lane. */
void channel_give_first_credit(struct channel *tagged, uint64_t unclaimed_limit);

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

static inline struct link_set *channel_links(const struct channel *channel)
{
    return &lane_connection(&channel->lane)->links;
}

/* Queues a control frame that has no payload. */
void channel_queue_control(struct channel *channel, enum wire_type type, uint64_t word);

/* Queues a CTS, a RESUME or a GRANT for an incoming transfer. */
void channel_queue_grant(struct channel *channel, enum wire_type type, const struct transfer *transfer);

/* The accounts for data: ours to spend, and the peer's. */
static inline struct tx_credit *channel_sending_credit(struct channel *channel)
{
    return &channel->sender.credit[CREDIT_FOR_DATA];
}

static inline struct rx_credit *channel_data_credit(struct channel *channel)
{
    return &channel->receiver.credit[CREDIT_FOR_DATA];
}

/* Whether the peer has yet to confirm a REWIND. Until it does, it may have stalled. */
static inline bool channel_awaits_peer(const struct channel *channel)
{
    return channel->receiver.rewinds != channel->receiver.rewinds_confirmed;
}

/* Queues a REWIND, and returns its number. With the id 0 it only asks the peer for a sign of life. */
uint64_t channel_rewind(struct channel *channel, uint64_t id);

static inline void channel_report_change(struct channel *channel)
{
    if (channel_kind_of(channel)->changed != NULL) {
        channel_kind_of(channel)->changed(channel);
    }
}

/* The cause of a receive that is canceled by the endpoint's closing. */
const char *channel_closing_cause(const struct channel *channel);

/* The payload of an RTS. An offer may follow: see rdma.h and lending.h. */
enum {
    RTS_AT_ID = 0,
    RTS_AT_LENGTH = 8,
    RTS_AT_TRAITS = 16,
    RTS_AT_TIMEOUT = 17,
    RTS_SIZE = 21,
    RTS_MAY_USE_RDMA = 1,
    RTS_IS_ON_DEVICE = 2,
    RTS_HAS_ENVELOPE = 4,
    RTS_MAY_USE_IPC = 8,
    RTS_IS_LENT = 16
};

/* The payload of a CTS, a RESUME or a GRANT. */
enum {
    GRANT_AT_CLASS = 8,
    GRANT_SIZE = 9
};

#endif
