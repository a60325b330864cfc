/* Messages by RDMA. The receiver reads the ranges that the sender offers, straight into its own buffers.
 *
 *   Sender    RTS, with the offer in it if it can be
 *   Receiver  CTS_RDMA. If it has the offer, it starts to read at once
 *   Sender    OFFER, one or more, if the receiver has asked; and SEAL: it will not give up from now on
 *   Receiver  RECEIVED; or READ, which says what it has read, and RESUME, for the rest as if that were the whole
 * payload
 *
 * The SEAL crosses the reads, so delivery takes three trips, as with UCX's rendezvous. Until it has sent the SEAL a
 * sender can give up alone, though the receiver may be reading. The receiver then gets WITHDRAW instead, so what it has
 * read counts for nothing, and it answers RELEASE once it reads no more.
 */
#ifndef UCOMM_MESSAGE_RDMA_H
#define UCOMM_MESSAGE_RDMA_H

#include "link/offer.h"
#include "message/channel.h"

/* The wire format: the longest payload of an OFFER, and of an RTS. */
#define OFFER_FRAME_MAX (8 * KIB)

/* A shorter buffer is copied in less time than it takes to read. */
#define WORTH_READING (8 * KIB + 1)

/* In rdma_sender.c. Whether the send's RTS offers it. */
bool rdma_suits_send(const struct message_op *send);

/* Registers the buffers and encodes the offer, for an RTS. Returns its size, or 0 if it must wait for the CTS_RDMA. */
size_t rdma_offer_in_rts(struct message_op *send, uint8_t *to, size_t capacity);

/* These, and the two below that take a frame or an offer, return false if it breaks the protocol. */
bool rdma_take_cts(struct message_op *send, const struct wire_frame *frame);
bool rdma_take_read(struct message_op *send, const struct wire_frame *frame);

/* For any frame that names the send. Ends its loan if the frame says that the receiver reads no more. The send may then
 * finish, but only if it has been settled. */
void rdma_note_frame(struct message_op *send, enum wire_type type);

/* For a send that gives up or ends. Returns whether the receiver may be reading, and so must answer with RELEASE. */
bool rdma_withdraw(struct message_op *send);

/* In rdma_receiver.c. For a receive that has matched an RTS. Returns true if it has started the transfer and answered.
 */
bool rdma_answer_rts(struct message_op *receive);

bool rdma_take_offer(struct message_op *receive, const struct wire_frame *frame);
bool rdma_take_seal(struct message_op *receive);

/* Sends RELEASE for the message, as soon as nothing reads it. Call it before the message is withdrawn. */
void rdma_release(struct channel *channel, uint64_t id);

/* For a receive whose transfer is idle. It does nothing if RDMA was not used. */
void rdma_end(struct message_op *receive);

/* In rdma_sender.c, for both sides. Leaves to the transfer the bytes that have not been read, and counts the others.
 * Returns false once it has failed the transfer. */
bool rdma_leave_rest(struct message_op *op, const struct offer *offer);

#endif
