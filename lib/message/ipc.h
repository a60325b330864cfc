/* Messages by CUDA IPC. The receiver maps the sender's allocations, and copies from them.
 *
 *   Receiver  CTS_IPC
 *   Sender    EXTENTS, one or more: where each of its buffers that can be mapped is
 *   Receiver  COPIED, once it has copied those that it can: which they were
 *   Sender    SEAL: its buffers were unchanged until now
 *   Receiver  RECEIVED; or RESUME, and the other buffers follow as if they were the whole payload
 *
 * Either side can give up at any point. A sender that does has its buffers back at once, and the receiver may still be
 * reading them. It then gets WITHDRAW in place of the SEAL, so what it has read counts for nothing.
 */
#ifndef UCOMM_MESSAGE_IPC_H
#define UCOMM_MESSAGE_IPC_H

#include "message/channel.h"

/* These are the wire format. Later buffers of a list are staged. */
#define IPC_BUFFERS_MAX 65000

/* EXTENTS: a byte that is 1 in the last frame, and then nothing, or an allocation and the extents that are in it. */
enum {
    EXTENTS_AT_EXPORT = 1,
    EXTENTS_AT_FIRST = EXTENTS_AT_EXPORT + EXPORT_SIZE,

    EXTENT_AT_INDEX = 0,  /* of the buffer, in the sender's list */
    EXTENT_AT_OFFSET = 2, /* in the payload */
    EXTENT_AT_LENGTH = 10,
    EXTENT_AT_ADDRESS = 18, /* at the sender */
    EXTENT_SIZE = 26
};

/* COPIED: a byte that is 1 if a mapping was refused, and then a bit for each of the sender's buffers, lowest first.
 * Those past the end are 0. */
enum {
    COPIED_AT_BITS = 1,
    COPIED_SIZE_MAX = COPIED_AT_BITS + IPC_BUFFERS_MAX / 8
};

/* In ipc_sender.c. Whether the send's RTS offers it. */
bool ipc_suits_send(const struct message_op *send);

/* These, and the two below that take a frame, return false if the frame breaks the protocol. */
bool ipc_take_cts(struct message_op *send);
bool ipc_take_copied(struct message_op *send, const struct wire_frame *frame);

/* In ipc_receiver.c. For a receive that has matched an RTS. Returns true if it has started the transfer and answered.
 */
bool ipc_accept(struct message_op *receive);

bool ipc_take_extents(struct message_op *receive, const struct wire_frame *frame);
bool ipc_take_seal(struct message_op *receive);

/* The transfer kind's `copied`. */
void ipc_copy_more(struct transfer *transfer);

/* For a receive whose transfer is idle. It does nothing if CUDA IPC was not used. */
void ipc_end(struct message_op *receive);

/* What a receive in the transfer's zero-copy state waits for. */
const char *ipc_awaited_by(const struct message_op *receive);

#endif
