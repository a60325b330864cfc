/* Lent messages. Such a message is announced like any other, and its RTS also says where in a shared pool it is.
 *
 *   Sender    POOL, before the first message from that pool: its descriptors, and its place in the channel
 *   Sender    RTS, with the place, the offset and the ticket
 *   Receiver  DISMISS, once a borrowing receive has taken the ticket
 *
 * Any other receive answers with a CTS, as does one that cannot take the ticket, and the payload is copied. The release
 * is not a frame: see lend/ledger.h.
 */
#ifndef UCOMM_MESSAGE_LENDING_H
#define UCOMM_MESSAGE_LENDING_H

#include "message/unexpected.h"

/* These are the wire format. */
enum {
    POOLS_PER_CHANNEL = 16,

    /* The payload of POOL, whose word is the place. */
    POOL_AT_SIZE = 0,
    POOL_AT_NUMBERS = 8, /* of a descriptor for each pool_part; 0 for one that could not be passed */
    POOL_SIZE = 32,

    /* What follows an RTS that has RTS_IS_LENT. */
    LENT_AT_TICKET = 0,
    LENT_AT_OFFSET = 8,
    LENT_AT_SLOT = 16,
    LENT_AT_PLACE = 18,
    LENT_SIZE = 19
};

/* For a send or a receive that is reserved; the receive has extras. Failure is recorded as the call's. */
int lending_prepare_send(struct message_op *send, const ucomm_worker *worker, ucomm_allocator *allocator);
int lending_prepare_receive(struct message_op *receive);

/* For a send that has a `lent`, and whose turn has come. Offers it, if the peer can borrow it. Returns false if the
 * link is full. */
bool lending_try_offer(struct message_op *send);
bool lending_is_offered(const struct message_op *send);

/* Returns its size. */
size_t lending_write_offer(const struct message_op *send, uint8_t *to);

/* For a send that has a `lent`, as it finishes. */
void lending_end_send(struct message_op *send, int status);

/* These return false if the frame breaks the protocol. The first is for an RTS that has RTS_IS_LENT. */
bool lending_is_possible(uint8_t traits, const uint8_t *offer, size_t size);
bool lending_take_pool(struct channel *channel, const struct wire_frame *frame);

/* For a borrowing receive that has matched. Returns true if it has taken the message in place, and finished. */
bool lending_try_borrow(struct message_op *receive, struct unexpected_message *message);

/* Just before the callback of a borrowing receive. */
void lending_show_lease(struct message_op *receive, ucomm_result *result);

/* For an operation that still has its `lent` or its `lease`. */
void lending_free_extras(struct message_op *op);

/* For LANE_ENDED. */
void lending_end(struct channel *channel);

#endif
