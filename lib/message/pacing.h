/* Holds back the grants of host payloads where the link is a TCP connection.
 *
 * The kernel would queue many megabytes of DATA, and every small message would wait behind them. So all that has been
 * granted on a channel and has yet to come is kept to what the path needs to stay full.
 */
#ifndef UCOMM_MESSAGE_PACING_H
#define UCOMM_MESSAGE_PACING_H

#include "message/message_op.h"

/* For a receive into host memory that has just become the last to flow. */
size_t pacing_first_grant(struct message_op *receive);

/* Call whenever a payload has moved on, or has left the flowing ones. */
void pacing_grant_more(struct channel *channel);

#endif
