/* Answers the offers that receives have matched, and gets payloads into their buffers. */
#ifndef UCOMM_MESSAGE_INFLOW_H
#define UCOMM_MESSAGE_INFLOW_H

#include "message/channel.h"

/* A message that has not been received. */
struct arrival {
    struct match_entry entry;
    size_t length;
    bool is_offer;
};

/* One that came with its bytes. */
struct parcel {
    struct arrival arrival;
    uint8_t bytes[];
};

void inflow_answer(struct transfer *receive, uint64_t offer_id, bool may_be_direct);
void inflow_dismiss(struct channel *channel, uint64_t offer_id);

/* Answers for the receives that were waiting to learn whether they can be direct. */
void inflow_decide(struct channel *channel);

/* Takes over a parcel that is not queued, and copies it to the receive's device. */
void inflow_land_parcel(struct transfer *receive, struct parcel *parcel);
void inflow_free_parcel(struct channel *channel, struct parcel *parcel);

/* These two return false if the frame breaks the protocol. */
bool inflow_take_data(struct channel *channel, const struct frame *frame);
bool inflow_take_seal(struct channel *channel, uint64_t id);

void inflow_take_withdrawal(struct channel *channel, uint64_t id);
struct direct_move *inflow_claim_move(struct channel *channel, uint64_t id, size_t length);

/* Receives that have all their bytes go on to succeed. */
void inflow_end(struct channel *channel, bool is_withdrawn);

/* Its status is still UCOMM_OK if it was meant to discard, and UCOMM_E_TOO_SMALL if it came to. */
static inline void inflow_finish_discard(struct transfer *receive)
{
    operation_finish(&receive->operation, receive->operation.status,
                     "the buffer is too small, so the message was dropped");
}

static inline void inflow_release_credit(struct channel *channel, size_t length)
{
    credit_release(&channel->receiver.credit, length);
    if (credit_is_due(&channel->receiver.credit)) {
        channel_want_write(channel);
    }
}

static inline void inflow_count_arrival(struct channel *channel)
{
    channel->connection->farewell.arrived++;
    connection_counts_changed(channel->connection);
}

#endif
