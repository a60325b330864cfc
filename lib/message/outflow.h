/* Moves the payloads of accepted sends, and ends every send. */
#ifndef UCOMM_MESSAGE_OUTFLOW_H
#define UCOMM_MESSAGE_OUTFLOW_H

#include "message/channel.h"

/* These return false if the peer's answer was not a possible one. */
bool outflow_start(struct transfer *send, uint64_t granted);
bool outflow_start_direct(struct transfer *send);

void outflow_write(struct channel *channel, unsigned fragments);

/* For a whole message that the link is holding. */
void outflow_lend_message(struct transfer *send);

/* Call when the link asks for a write, which means that it holds nothing. */
void outflow_take_back_loan(struct channel *channel);

void outflow_end(struct channel *channel);

static inline void outflow_finish(struct transfer *send, int status, const char *cause)
{
    struct channel *channel = send->channel;
    channel->sender.queued_bytes -= send->operation.length;
    channel->connection->farewell.sends_pending--;
    if (status != UCOMM_OK && status != UCOMM_E_CANCELED && send->operation.callback == NULL) {
        channel->sender.unheard_failure = status;
    }
    operation_finish(&send->operation, status, cause);
    connection_counts_changed(channel->connection);
}

/* For a send whose payload has left. */
static inline void outflow_succeed(struct transfer *send)
{
    send->channel->connection->farewell.sent++;
    outflow_finish(send, UCOMM_OK, NULL);
}

#endif
