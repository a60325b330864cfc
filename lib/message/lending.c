#include "message/lending.h"

#include "base/log.h"
#include "base/process.h"
#include "connection/descriptors.h"
#include "lend/lease.h"
#include "lend/lender.h"
#include "memory/allocator.h"

struct lending {
    struct borrower *borrowers[POOLS_PER_CHANNEL]; /* the peer, at each of our pools that it has been told of */
    struct pool_view *views[POOLS_PER_CHANNEL];    /* of the peer's pools */
    bool has_warned;
};

/* Returns NULL without memory. */
static struct lending *lending_of(struct channel *channel)
{
    if (channel->lending == NULL) {
        channel->lending = calloc(1, sizeof *channel->lending);
    }
    return channel->lending;
}

static void warn_of_copies(struct channel *channel, const char *direction, const char *cause)
{
    if (!channel->lending->has_warned) {
        channel->lending->has_warned = true;
        log_line(UCOMM_LOG_WARNING, "lent messages %s %s are copied: %s", direction,
                 channel_session(channel)->owner->peer, cause);
    }
}

int lending_prepare_send(struct message_op *send, const ucomm_worker *worker, ucomm_allocator *allocator)
{
    struct shared_pool *pool = shared_pool_of(allocator);
    if (pool == NULL) {
        return FAIL_CALL(UCOMM_E_INVALID, "UCOMM_SEND_LEND needs a host_allocator from ucomm_allocator_create_shared");
    }
    if (pool->context != worker->context) {
        return FAIL_CALL(UCOMM_E_INVALID, "host_allocator is a shared pool of another context");
    }
    message_op_extend(send)->host_allocator = allocator;
    allocator_hold(allocator);
    size_t length = layout_size(&send->layout);
    return length > 0 ? lent_message_create(pool, send->layout.only.bytes, length, &send->extras.lent) : UCOMM_OK;
}

int lending_prepare_receive(struct message_op *receive)
{
    receive->extras.lease = calloc(1, sizeof *receive->extras.lease);
    return receive->extras.lease != NULL ? UCOMM_OK : FAIL_NO_MEMORY(call_failure());
}

/* The place that the pool has, or else one that it can take, or POOLS_PER_CHANNEL. The places fill in order, so that of
 * a destroyed pool comes before any that is empty, and the peer unmaps that pool. */
static size_t find_place(const struct lending *lending, const struct shared_pool *pool)
{
    size_t vacant = POOLS_PER_CHANNEL;
    for (size_t place = 0; place < POOLS_PER_CHANNEL; place++) {
        const struct borrower *borrower = lending->borrowers[place];
        if (borrower != NULL && borrower->pool == pool) {
            return place;
        }
        if (borrower == NULL || borrower->pool->is_destroyed) {
            vacant = smaller(vacant, place);
        }
    }
    return vacant;
}

/* Even if only some descriptors have been passed, a POOL names those, so that the peer closes them. It waits in the
 * lane if the link is full, so none is passed twice. */
static int send_pool(struct channel *channel, const int fds[POOL_PARTS], size_t size, size_t place,
                     struct failure *failure)
{
    uint8_t payload[POOL_SIZE] = {0};
    store_le(payload + POOL_AT_SIZE, 8, size);
    int status = UCOMM_OK;
    for (size_t part = 0; part < POOL_PARTS && status == UCOMM_OK; part++) {
        uint64_t number;
        status = descriptors_pass(channel_session(channel), fds[part], &number, failure);
        store_le(payload + POOL_AT_NUMBERS + 8 * part, 8, number);
    }
    if (load_le(payload + POOL_AT_NUMBERS, 8) != 0) {
        lane_queue_control(
            &channel->lane,
            (struct wire_frame){.type = WIRE_POOL, .length = POOL_SIZE, .word = place, .payload = payload});
    }
    return status;
}

/* Makes the peer a borrower of the pool, at that place. */
static int introduce(struct channel *channel, struct shared_pool *pool, size_t place, struct failure *failure)
{
    TRY(descriptors_check(channel_session(channel), failure));
    int fds[POOL_PARTS] = {[POOL_LEDGER] = pool->ledger_memory.fd, [POOL_BLOCKS] = pool->blocks.fd};
    struct borrower *borrower = borrower_create(pool, &fds[POOL_DOORBELL], failure);
    if (borrower == NULL) {
        return failure_status(failure);
    }
    int status = send_pool(channel, fds, pool->arena.size, place, failure);
    private_close(fds[POOL_DOORBELL]);
    struct borrower *unwanted = borrower;
    if (status == UCOMM_OK) {
        unwanted = channel->lending->borrowers[place];
        channel->lending->borrowers[place] = borrower;
    }
    if (unwanted != NULL) {
        borrower_disconnect(unwanted);
    }
    return status;
}

bool lending_try_offer(struct message_op *send)
{
    struct channel *channel = send->channel;
    struct lent_message *message = send->extras.lent;
    struct shared_pool *pool = message->pool;
    bool may_offer =
        message->borrower == NULL && pool->blocks.is_shared && channel_session(channel)->link->capabilities.maps_memory;
    struct lending *lending = may_offer ? lending_of(channel) : NULL;
    if (lending == NULL) {
        return true;
    }
    size_t place = find_place(lending, pool);
    if (place == POOLS_PER_CHANNEL) {
        warn_of_copies(channel, "to", "the endpoint lends from too many pools");
        return true;
    }
    if (lending->borrowers[place] == NULL || lending->borrowers[place]->pool != pool) {
        struct failure failure;
        if (introduce(channel, pool, place, &failure) != UCOMM_OK) {
            warn_of_copies(channel, "to", failure.cause);
            return true;
        }
        if (!lane_write_control(&channel->lane)) {
            return false;
        }
    }
    if (!lent_message_offer(message, lending->borrowers[place])) {
        warn_of_copies(channel, "to", "the pool has too many messages out");
    }
    return true;
}

bool lending_is_offered(const struct message_op *send)
{
    return send->extras.lent != NULL && send->extras.lent->borrower != NULL;
}

size_t lending_write_offer(const struct message_op *send, uint8_t *to)
{
    const struct lent_message *message = send->extras.lent;
    store_le(to + LENT_AT_TICKET, 8, message->ticket.number);
    store_le(to + LENT_AT_OFFSET, 8, message->offset);
    store_le(to + LENT_AT_SLOT, 2, message->ticket.slot);
    to[LENT_AT_PLACE] = (uint8_t)find_place(send->channel->lending, message->pool);
    return LENT_SIZE;
}

/* The peer needs as long to read or fill these bytes as if they had crossed the link, so they extend its spin too. */
static void count_in_place(struct session *session, size_t length)
{
    session->traffic.bytes_direct += length;
    if (session->link != NULL) {
        session->link->poller.bytes += length;
    }
}

void lending_end_send(struct message_op *send, int status)
{
    struct lent_message *message = send->extras.lent;
    send->extras.lent = NULL;
    if (!lent_message_end_send(message)) {
        return;
    }
    send->extras.is_undelivered = false;
    if (status == UCOMM_OK) {
        session_count_message_out(channel_session(send->channel), send->operation.length);
        count_in_place(channel_session(send->channel), send->operation.length);
    }
}

bool lending_is_possible(uint8_t traits, const uint8_t *offer, size_t size)
{
    return (traits & ~RTS_HAS_ENVELOPE) == RTS_IS_LENT && size == LENT_SIZE && offer[LENT_AT_PLACE] < POOLS_PER_CHANNEL;
}

static void replace_view(struct channel *channel, size_t place, int fds[POOL_PARTS], uint64_t size)
{
    const struct session *session = channel_session(channel);
    bool may_map = session->link->capabilities.maps_memory && !session->worker->context->ucx.settings->forbids_mapping;
    struct lending *lending = may_map ? lending_of(channel) : NULL;
    if (lending == NULL) {
        return;
    }
    struct failure failure;
    bool has_all = fds[POOL_LEDGER] >= 0 && fds[POOL_BLOCKS] >= 0 && fds[POOL_DOORBELL] >= 0;
    pool_view_release(lending->views[place]);
    lending->views[place] = has_all ? pool_view_open(fds, size, &failure) : NULL;
    if (lending->views[place] == NULL) {
        warn_of_copies(channel, "from", has_all ? failure.cause : DESCRIPTOR_IS_MISSING);
    }
}

bool lending_take_pool(struct channel *channel, const struct wire_frame *frame)
{
    if (channel->lane.number != LANE_TAGGED || frame->word >= POOLS_PER_CHANNEL || frame->length != POOL_SIZE) {
        return false;
    }
    int fds[POOL_PARTS];
    for (size_t part = 0; part < POOL_PARTS; part++) {
        fds[part] =
            descriptors_claim(channel_session(channel), load_le(frame->payload + POOL_AT_NUMBERS + 8 * part, 8));
    }
    replace_view(channel, frame->word, fds, load_le(frame->payload + POOL_AT_SIZE, 8));
    for (size_t part = 0; part < POOL_PARTS; part++) {
        if (fds[part] >= 0) {
            private_close(fds[part]);
        }
    }
    return true;
}

/* A probe may still be showing the sender's envelope, so the payload's address goes in another. */
static struct envelope *copy_envelope(struct envelope *sent)
{
    struct envelope *envelope = envelope_create(sent != NULL ? sent->header_length : 0, 1, false);
    if (envelope != NULL && sent != NULL) {
        copy_bytes(envelope_header(envelope), envelope_header(sent), sent->header_length);
    }
    return envelope;
}

bool lending_try_borrow(struct message_op *receive, struct unexpected_message *message)
{
    struct channel *channel = message->channel;
    if ((message->traits & RTS_IS_LENT) == 0 || unexpected_is_whole(message) || channel->lending == NULL) {
        return false;
    }
    const uint8_t *offer = rendezvous_of(message)->offer;
    struct pool_view *view = channel->lending->views[offer[LENT_AT_PLACE]];
    struct envelope *envelope = view != NULL ? copy_envelope(message->envelope) : NULL;
    struct ticket ticket = {load_le(offer + LENT_AT_TICKET, 8), (uint32_t)load_le(offer + LENT_AT_SLOT, 2)};
    size_t length = message->length;
    void *payload = envelope != NULL
                        ? lease_take(receive->extras.lease, view, ticket, load_le(offer + LENT_AT_OFFSET, 8), length)
                        : NULL;
    if (payload == NULL) {
        envelope_release(envelope);
        return false;
    }
    envelope->frames[0] = (ucomm_buffer){.data = payload, .length = length, .memory = UCOMM_MEMORY_HOST};
    receive->extras.envelope = envelope;
    receive->extras.claim = NULL;
    session_count_message_in(channel_session(channel), length);
    count_in_place(channel_session(channel), length);
    credit_note_received(channel_data_credit(channel), length);
    unexpected_drop(message, NULL);
    message_op_finish(receive, UCOMM_OK, NULL);
    return true;
}

void lending_show_lease(struct message_op *receive, ucomm_result *result)
{
    if (result->status == UCOMM_OK) {
        result->lease = receive->extras.lease;
        result->lease->envelope = envelope_hold(receive->extras.envelope);
        receive->extras.lease = NULL;
    }
}

void lending_free_extras(struct message_op *op)
{
    if ((op->flags & UCOMM_RECV_BORROW) != 0) {
        free(op->extras.lease);
    } else {
        lent_message_end_send(op->extras.lent); /* it was never started */
    }
}

void lending_end(struct channel *channel)
{
    struct lending *lending = channel->lending;
    for (size_t place = 0; lending != NULL && place < POOLS_PER_CHANNEL; place++) {
        if (lending->borrowers[place] != NULL) {
            borrower_disconnect(lending->borrowers[place]);
        }
        pool_view_release(lending->views[place]);
    }
    free(lending);
    channel->lending = NULL;
}
