/* Pacing: holds back the grants of host payloads where the link is a TCP connection.
 *
 * The kernel would queue many megabytes of DATA, and every small message would wait behind them. So the bytes that have
 * been granted on a channel, and have yet to come, are kept to what the path needs to stay full. The
 * transfers take turns at getting more.
 */
#ifndef UCOMM_MESSAGE_PACING_H
#define UCOMM_MESSAGE_PACING_H

#include "message/channel.h"

/* Sets `granted` for a transfer into host memory that has just started. Its CTS or RESUME tells the sender. */
void pacing_start(struct channel *channel, struct transfer *transfer);

/* Call these for any incoming transfer: before it takes in that many bytes, and before it is aborted. */
void pacing_count(struct channel *channel, const struct transfer *transfer, size_t size);
void pacing_stop(struct channel *channel, const struct transfer *transfer);

/* Call whenever an incoming transfer has moved on or has ended. */
void pacing_grant_more(struct channel *channel);

#endif
