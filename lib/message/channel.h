/* Tagged messages over one connection.
 *
 * A small host message goes at once as MESSAGE, against credit. Any other is an OFFER, which gets exactly one answer:
 * ACCEPT (DATA follows, as far as the receiver has granted), ACCEPT_DIRECT (UCX moves it), or DISMISS (it was
 * discarded, or its WITHDRAW came first). Accepted payloads flow one after another, in the order accepted.
 *
 * sender.c and receiver.c take a transfer as far as the answer; outflow.c and inflow.c move the payload.
 */
#ifndef UCOMM_MESSAGE_CHANNEL_H
#define UCOMM_MESSAGE_CHANNEL_H

#include "connection/connection.h"
#include "message/credit.h"
#include "message/pipeline.h"

struct sender {
    struct list waiting;
    struct list offered;
    struct list flowing;
    struct list accepted_direct;
    struct list direct;
    struct transfer *lender; /* whose bytes the link still holds */
    size_t lent;
    struct pipeline pipeline;
    struct credit_purse credit;
    unsigned unanswered;
    uint64_t answers;
    uint64_t queued_bytes;
    int unheard_failure; /* the status of a send that failed with no callback to tell */
};

struct receiver {
    struct match_queue receives; /* none matches any of the messages */
    struct match_queue messages;
    struct list offers; /* those among the messages */
    struct list undecided;
    struct list flowing;
    struct list direct;
    struct list landing;
    struct pipeline pipeline;
    struct pipeline parcels; /* apart, so that what is already here never waits for the peer */
    struct credit_ledger credit;
    unsigned unanswered;
};

struct channel {
    struct link_client client;
    struct connection *connection;
    struct operation_owner *owner;
    struct byte_queue notes; /* small frames that wait for room on the link, and go before all else */
    struct sender sender;
    struct receiver receiver;
};

void channel_init(struct channel *channel, struct connection *connection, struct operation_owner *owner,
                  uint64_t unclaimed_limit);

/* For the connection's events of the same names. */
void channel_opened(struct channel *channel);
void channel_ended(struct channel *channel);

/* After channel_ended, and once no transfer is pending. */
void channel_free(struct channel *channel);

/* Queues a frame. ACCEPT and GRANT carry `granted`; the others have no payload. */
void channel_note(struct channel *channel, enum frame_type type, uint64_t word, uint64_t granted);

static inline void channel_want_write(struct channel *channel)
{
    if (channel->connection->link != NULL) {
        link_want_write(channel->connection->link);
    }
}

/* An OFFER's payload. */
enum {
    OFFER_AT_ID = 0,
    OFFER_AT_LENGTH = 8,
    OFFER_AT_MAY_BE_DIRECT = 16,
    OFFER_SIZE = 17
};

#endif
