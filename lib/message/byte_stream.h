/* A session's byte stream. A write is a send with no RTS, whose fragments go as far as the credit does, and stay in the
 * stream if it gives up. Bytes that no read is waiting for stay in a backlog, so a read can finish at any point and
 * lose nothing. */
#ifndef UCOMM_MESSAGE_BYTE_STREAM_H
#define UCOMM_MESSAGE_BYTE_STREAM_H

#include "message/channel.h"

/* Makes the session's LANE_BYTES, unless there is no memory. */
void byte_stream_open_lane(struct session *session);

/* The operation is reserved, and has its flags, layout and extras. */
void byte_stream_write(struct channel *channel, struct message_op *write, const struct operation_request *request);
void byte_stream_read(struct channel *channel, struct message_op *read, const struct operation_request *request);

/* What a read's stream mark calls. */
void byte_stream_reached(void *read, const struct failure *failure);

#endif
