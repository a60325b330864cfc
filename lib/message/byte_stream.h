/* A session's byte stream. Writes are sends that flow with no offer, against credit that counts bytes. What no read is
 * waiting for stays in a backlog, so a read can end at any point and lose nothing. */
#ifndef UCOMM_MESSAGE_BYTE_STREAM_H
#define UCOMM_MESSAGE_BYTE_STREAM_H

#include "message/channel.h"

/* Makes the session's LANE_BYTES, unless there is no memory. */
void byte_stream_open_lane(struct session *session);

/* `read` is reserved, and has its flags and layout. */
void byte_stream_read(struct channel *channel, struct message_op *read, const struct operation_request *request);

/* What a read's stream mark calls. */
void byte_stream_reached(void *read, const struct failure *failure);

#endif
