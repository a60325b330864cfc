// Receives and probes. Each message is checked against its sender's entry here, and their order is left to the audit.
#include <inttypes.h>
#include <sys/mman.h>

#include "peer.h"

enum {
    RANDOM_RECEIVES = MAX_RECEIVES - MAX_MESSAGES - DRAINING_RECEIVES, // The rest is for draining and any endpoint.
    GIVES_WAY_AFTER_MS = 100
};

static const struct operation *from_any_endpoint[MAX_ANY_ENDPOINT_RECEIVES]; // Those that are pending, or NULL.

static struct receive_entry *log_receive(struct connection *connection, const ucomm_op_options *options,
                                         uint64_t posted)
{
    struct side *mine = connection->mine;
    struct receive_entry *entry = &mine->receives[mine->receive_count];
    *entry =
        (struct receive_entry){.tag = options->tag, .ignore = options->tag_ignore, .posted = posted, .status = PENDING};
    mine->receive_count++;
    return entry;
}

// Notes in the entry which message has this tag, and returns its shape.
static const struct shape *identify(const struct connection *connection, struct receive_entry *entry, uint64_t tag)
{
    uint32_t index = (uint32_t)(tag % (1 << TAG_SERIAL_SHIFT)) >> TAG_INDEX_SHIFT;
    CHECK(index < connection->theirs->send_count && connection->theirs->sends[index].tag == tag,
          "received the tag %" PRIx64 ", which was not sent on this connection", tag);
    CHECK(tag_matches(entry, tag), "received the tag %" PRIx64 ", which was not asked for", tag);
    entry->matched = (uint16_t)index;
    return &connection->theirs->sends[index].shape;
}

static enum fate judge_message(const struct operation *operation, const struct shape *sent, const ucomm_result *result)
{
    uint32_t flags = operation->options.flags;
    if (operation->is_probe && result->status == UCOMM_OK) {
        payload_check_outline(operation->connection, sent, result, false);
        CHECK(!result->claim == !(flags & UCOMM_RECV_CLAIM) || operation->connection->closing || self.destroying,
              "a probe's claim is not as asked for");
        count(COUNT_PROBES);
        return flags & UCOMM_RECV_CLAIM ? FATE_HELD : FATE_LEFT;
    }
    if (operation->is_probe) {
        return flags & UCOMM_RECV_CLAIM ? FATE_HELD : FATE_LEFT;
    }
    if (flags & UCOMM_RECV_DISCARD && result->status == UCOMM_OK) {
        CHECK(result->length == sent->length, "a message of %u bytes was dropped as %zu", sent->length, result->length);
        count(COUNT_DISCARDED);
        return FATE_DROPPED;
    }
    CHECK(!(flags & UCOMM_RECV_DISCARD) || result->status != UCOMM_E_TOO_SMALL, "a discard had too little room");
    enum fate fate = landing_judge(operation, sent, result);
    board->counts[COUNT_RECEIVED] += fate == FATE_RECEIVED;
    return flags & UCOMM_RECV_DROP_TOO_LONG && result->status == UCOMM_E_TOO_SMALL ? FATE_DROPPED : fate;
}

static bool judge_match(struct operation *operation, struct receive_entry *entry, const ucomm_result *result)
{
    struct connection *connection = operation->connection;
    const struct shape *sent = identify(connection, entry, result->tag);
    enum fate fate = judge_message(operation, sent, result);
    uint64_t *held_until = &connection->mine->held_until[entry->matched];
    board->counts[COUNT_RECEIVED_AFTER_GIVE_UP] += fate == FATE_RECEIVED && *held_until;
    if (operation_gave_up(operation, result)) {
        *held_until = operations_begun();
    }
    entry->fate = fate;
    entry->status = (int16_t)result->status;
    connection->taken += fate != FATE_LEFT;
    if (result->claim) {
        claim_hold(connection, &(struct claim){.outline = *result, .sent = sent, .fate = &entry->fate});
    }
    // Its sender may have withdrawn the message, which the audit checks.
    return result->status == UCOMM_E_CANCELED || (fate == FATE_LEFT && !operation->is_probe);
}

static void check_unmatched(const struct operation *operation, const ucomm_result *result)
{
    CHECK(result->tag == operation->options.tag && result->status != UCOMM_OK && result->status != UCOMM_E_TOO_SMALL,
          "a receive ended \"%s\" with the tag %" PRIx64, ucomm_strerror(result->status), result->tag);
}

static bool receive_ended(struct operation *operation, const ucomm_result *result)
{
    struct receive_entry *entry = &operation->connection->mine->receives[operation->entry];
    if (result->tag & TAG_SENT) {
        return judge_match(operation, entry, result);
    }
    check_unmatched(operation, result);
    entry->status = (int16_t)result->status;
    return false;
}

static const struct operation_kind receive_kind = {"receive", receive_ended, false};

static void start(struct operation *operation)
{
    struct connection *connection = operation->connection;
    const ucomm_op_options *options = &operation->options;
    const struct layout *layout = &operation->layout;
    if (connection->ledger) {
        operation->entry = connection->mine->receive_count;
        log_receive(connection, options, operation->serial);
    }
    if (operation->is_probe) {
        CALL(ucomm_probe(connection->endpoint, options, operation_ended, operation));
    } else if (layout->count > 1) {
        CALL(
            ucomm_recvv(connection->endpoint, layout_lend(layout), layout->count, options, operation_ended, operation));
    } else {
        CALL(ucomm_recv(connection->endpoint, landing_lone_buffer(operation), operation->capacity, options,
                        operation_ended, operation));
    }
}

static void start_plain(struct operation *operation, uint32_t capacity)
{
    struct shape room = shape_plain(capacity);
    landing_in(operation, &room);
    if (operation->options.flags & UCOMM_RECV_DISCARD) {
        layout_protect(&operation->layout, PROT_NONE);
    }
    operation->options.memory = layout_lone_kind(&operation->layout);
    start(operation);
}

static void start_in_any_way(struct operation *operation, uint32_t capacity)
{
    if (one_in(4)) {
        operation->is_probe = true;
        operation->options.flags = one_in(3) ? 0 : UCOMM_RECV_CLAIM;
        start(operation);
    } else if (one_in(12)) {
        operation->options.flags = UCOMM_RECV_DISCARD;
        start_plain(operation, capacity);
    } else {
        operation->options.flags = one_in(8) ? UCOMM_RECV_DROP_TOO_LONG : 0;
        landing_choose(operation, capacity, LANDING_SCATTERS | LANDING_LIMITS_ALLOCATION | LANDING_BORROWS);
        start(operation);
    }
}

// Aiming at a message that is about to be next makes exact tags match, and buffers fit exactly or just not. Returns
// a capacity.
static uint32_t aim(const struct connection *connection, ucomm_op_options *options)
{
    static const uint64_t masks[] = {UINT64_MAX, UINT64_MAX, ~UINT64_C(1), ~UINT64_C(3), ~UINT64_C(3), TAG_SENT};
    uint32_t index = connection->taken + random_up_to(2);
    bool was_sent = index < connection->theirs->send_count;
    const struct send_entry *send = was_sent ? &connection->theirs->sends[index] : NULL;
    options->tag = was_sent ? send->tag & ~TAG_SENT : make_tag(connection, index, random_up_to(TOPICS - 1));
    options->tag_ignore = PICK(masks);
    return one_in(2) ? MAX_LENGTH : random_capacity(was_sent ? send->shape.length : random_length());
}

static bool has_room(const struct connection *connection)
{
    return connection->mine->receive_count < RANDOM_RECEIVES && operations_have_room();
}

void message_receive(struct connection *connection)
{
    if (has_room(connection)) {
        struct operation *operation = operation_begin(connection, &receive_kind, random_timeout(connection));
        ambush_mark(operation, PREY(RECEIVES));
        start_in_any_way(operation, aim(connection, &operation->options));
    }
}

void message_receive_burst(struct connection *connection)
{
    for (uint32_t left = random_burst(); left > 0 && has_room(connection); left--) {
        struct operation *operation = operation_begin(connection, &receive_kind, random_timeout(connection));
        start_plain(operation, aim(connection, &operation->options));
    }
}

void message_try_probe(struct connection *connection)
{
    if (!has_room(connection)) {
        return;
    }
    ucomm_op_options options = {.struct_size = sizeof options};
    aim(connection, &options);
    size_t length = 0;
    uint64_t tag = 0;
    ucomm_endpoint *from = NULL;
    self.in_call = true;
    int status = ucomm_try_probe(connection->endpoint, &options, &length, &tag, &from);
    self.in_call = false;
    CHECK(status != UCOMM_E_INVALID && status != UCOMM_E_STATE, "a probe for now failed: %s", ucomm_last_error());
    if (status == UCOMM_E_NOT_FOUND) {
        return;
    }
    struct receive_entry *entry = log_receive(connection, &options, operations_begun());
    if (status == UCOMM_OK) {
        CHECK(identify(connection, entry, tag)->length == length && from == connection->endpoint,
              "a probe for now described its message wrongly");
        entry->fate = FATE_LEFT;
        count(COUNT_PROBES_FOR_NOW);
    }
    entry->status = (int16_t)status;
}

static uint64_t serial_in(uint64_t tag)
{
    return (tag & ~TAG_SENT) >> TAG_SERIAL_SHIFT;
}

static const struct operation **place_of(const struct operation *receive)
{
    const struct operation **place = from_any_endpoint;
    while (*place != receive) {
        place++;
    }
    return place;
}

// The clock's milliseconds are rounded down.
static bool may_have_given_way(const struct operation *receive)
{
    return receive && clock_ms() + 1 >= receive->start_ms + GIVES_WAY_AFTER_MS;
}

bool any_endpoint_may_have_given_way(void)
{
    bool may = false;
    for (size_t i = 0; i < MAX_ANY_ENDPOINT_RECEIVES; i++) {
        may |= may_have_given_way(from_any_endpoint[i]);
    }
    return may;
}

// Its entry is made only now that its connection is known, and only if it took the message.
static bool any_endpoint_ended(struct operation *operation, const ucomm_result *result)
{
    *place_of(operation) = NULL;
    if (may_have_given_way(operation)) {
        connections_note_any_held();
    }
    if (!(result->tag & TAG_SENT)) {
        check_unmatched(operation, result);
        CHECK(operation->canceled || self.destroying || (result->status == UCOMM_E_TIMEOUT && operation->timeout_ms),
              "a receive from any endpoint ended without a message: %s", result->message);
        return false;
    }
    struct connection *connection = operation->connection;
    CHECK(connection != &self.any_endpoint, "a receive from any endpoint does not say whose message it got");
    if (!connection_join(connection, serial_in(result->tag))) {
        if (result->status == UCOMM_OK && operation->options.flags & UCOMM_RECV_ALLOCATE) {
            allocators_take_back(&operation->options, result);
        }
        CALL(ucomm_lease_release(result->lease));
        return true;
    }
    struct receive_entry *entry = log_receive(connection, &operation->options, operation->serial);
    entry->from_any_endpoint = true;
    bool explained = judge_match(operation, entry, result);
    connection->mine->receive_count -= entry->fate == FATE_LEFT;
    board->counts[COUNT_FROM_ANY_ENDPOINT] += entry->fate == FATE_RECEIVED;
    return explained;
}

void any_endpoint_act(void)
{
    static const struct operation_kind kind = {"receive from any endpoint", any_endpoint_ended, false};
    struct connection *any = &self.any_endpoint;
    if (one_in(4)) {
        operation_cancel_recent(any);
    } else if (any->pending < MAX_ANY_ENDPOINT_RECEIVES && operations_have_room()) {
        any->is_hasty = one_in(2);
        any->uses_device = HAS_DEVICE && one_in(3);
        struct operation *operation = operation_begin(any, &kind, random_timeout(any));
        *place_of(NULL) = operation;
        operation->options.tag = random_up_to(TOPICS - 1);
        operation->options.tag_ignore = ~(uint64_t)(TOPIC_GREETING | random_up_to(TOPICS - 1));
        start_in_any_way(operation, one_in(4) ? random_length() : MAX_LENGTH);
    }
}

static bool drain_ended(struct operation *operation, const ucomm_result *result)
{
    bool explained = receive_ended(operation, result);
    if (result->tag & TAG_SENT) {
        messages_drain(operation->connection);
    } else {
        connection_drained(operation->connection);
    }
    return explained;
}

void messages_drain(struct connection *connection)
{
    static const struct operation_kind kind = {"receive", drain_ended, false};
    if (connection_is_usable(connection)) {
        struct operation *operation = operation_begin(connection, &kind, 0);
        operation->options.tag_ignore = UINT64_MAX;
        struct shape room = connection->seeks_ipc ? shape_lone(connection, MAX_LENGTH) : shape_plain(MAX_LENGTH);
        landing_in(operation, &room);
        operation->options.memory = layout_lone_kind(&operation->layout);
        start(operation);
    }
}

static bool greeting_ended(struct operation *operation, const ucomm_result *result)
{
    struct connection *connection = operation->connection;
    if (result->status == UCOMM_OK) {
        CHECK(result->tag % (1 << TAG_SERIAL_SHIFT) == TOPIC_GREETING, "the first message has the tag %" PRIx64,
              result->tag);
        connection_join(connection, serial_in(result->tag));
    }
    if (connection->ledger) {
        return receive_ended(operation, result);
    }
    connection_close_at_random(connection);
    return false;
}

// Its entry is the first, which ledger_join() makes.
void greeting_receive(struct connection *connection)
{
    static const struct operation_kind kind = {"receive of the greeting", greeting_ended, false};
    struct operation *operation = operation_begin(connection, &kind, 0);
    operation->options.id = NULL;
    operation->options.tag_ignore = UINT64_MAX;
    start(operation);
}
