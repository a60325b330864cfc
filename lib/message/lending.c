#include "message/lending.h"

#include "base/log.h"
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

static bool send_pool(struct channel *channel, const struct shared_pool *pool, struct packed_key key, size_t place)
{
    uint8_t payload[POOL_AT_KEY + LINK_KEY_MAX];
    store_le(payload + POOL_AT_ID, 8, pool->id);
    store_le(payload + POOL_AT_ADDRESS, 8, (uintptr_t)pool->ledger);
    store_le(payload + POOL_AT_SIZE, 8, pool->arena.size);
    memcpy(payload + POOL_AT_DOORBELL, pool->doorbell.name, DOORBELL_NAME_SIZE);
    memcpy(payload + POOL_AT_KEY, key.bytes, key.size);
    return lane_send(&channel->lane, (struct wire_frame){.type = WIRE_POOL,
                                                         .length = (uint32_t)(POOL_AT_KEY + key.size),
                                                         .word = place,
                                                         .payload = payload});
}

bool lending_try_offer(struct message_op *send)
{
    struct channel *channel = send->channel;
    struct link *link = channel_session(channel)->link;
    struct lent_message *message = send->extras.lent;
    if (message->borrower != NULL || !link->capabilities.maps_memory) {
        return true;
    }
    struct shared_pool *pool = message->pool;
    struct packed_key key = link_memory_find_key(&pool->memory, link);
    struct lending *lending = key.bytes != NULL && key.size <= LINK_KEY_MAX ? lending_of(channel) : NULL;
    if (lending == NULL) {
        return true;
    }
    size_t place = find_place(lending, pool);
    if (place == POOLS_PER_CHANNEL) {
        warn_of_copies(channel, "to", "the endpoint lends from too many pools");
        return true;
    }
    struct borrower *former = lending->borrowers[place];
    if (former == NULL || former->pool != pool) {
        struct failure failure;
        struct borrower *borrower =
            borrower_create(pool, lane_connection(&channel->lane)->theirs.identity.pid, &failure);
        if (borrower == NULL) {
            warn_of_copies(channel, "to", failure.cause);
            return true;
        }
        if (!send_pool(channel, pool, key, place)) {
            borrower_disconnect(borrower);
            return false;
        }
        if (former != NULL) {
            borrower_disconnect(former);
        }
        lending->borrowers[place] = borrower;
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

bool lending_take_pool(struct channel *channel, const struct wire_frame *frame)
{
    if (channel->lane.number != LANE_TAGGED || frame->word >= POOLS_PER_CHANNEL || frame->length < POOL_AT_KEY) {
        return false;
    }
    struct session *session = channel_session(channel);
    bool may_map = session->link->capabilities.maps_memory && !session->worker->context->ucx.settings->forbids_mapping;
    struct lending *lending = may_map ? lending_of(channel) : NULL;
    if (lending == NULL) {
        return true;
    }
    const struct pool_description pool = {.id = load_le(frame->payload + POOL_AT_ID, 8),
                                          .address = load_le(frame->payload + POOL_AT_ADDRESS, 8),
                                          .size = load_le(frame->payload + POOL_AT_SIZE, 8),
                                          .doorbell_name = frame->payload + POOL_AT_DOORBELL,
                                          .key = {frame->payload + POOL_AT_KEY, frame->length - POOL_AT_KEY}};
    struct failure failure;
    pool_view_release(lending->views[frame->word]);
    lending->views[frame->word] = pool_view_open(session->link, &pool, &failure);
    if (lending->views[frame->word] == NULL) {
        warn_of_copies(channel, "from", failure.cause);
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
