// Sends and receives. Each message is checked against its sender's entry here, and their order is left to the audit.
#include <inttypes.h>
#include <sys/mman.h>

#include "peer.h"
#include "support/pattern.h"

enum {
    MAX_LENGTH = 3 << 20,
    RANDOM_RECEIVES = MAX_RECEIVES - MAX_MESSAGES - 1, // The rest is kept for draining.
    ANNOUNCEMENT_CAP = 1024
};

static uint32_t random_length(void)
{
    static const uint32_t protocol_changes[] = {1, 64, 96, 1024, 8192, 32768, 65536, 131072};
    if (one_in(200)) {
        return random_up_to(MAX_LENGTH);
    }
    if (one_in(4)) {
        return PICK(protocol_changes) - 1 + random_up_to(2);
    }
    return random_up_to(UINT32_C(1) << random_up_to(18));
}

static uint32_t random_timeout(const struct connection *connection)
{
    return connection->reckless && one_in(4) ? 1 + random_up_to(UINT32_C(1) << random_up_to(7)) : 0;
}

static ucomm_op_options options_of(struct operation *operation, uint64_t tag)
{
    return (ucomm_op_options){.struct_size = sizeof(ucomm_op_options),
                              .timeout_ms = operation->timeout_ms,
                              .tag = tag,
                              .id = &operation->id,
                              .memory = one_in(2) ? UCOMM_MEMORY_HOST : UCOMM_MEMORY_AUTO};
}

static uint64_t make_tag(const struct connection *connection, uint64_t index, uint64_t topic)
{
    return connection->ledger->serial << TAG_SERIAL_SHIFT | index << TAG_INDEX_SHIFT | topic;
}

// The two directions use the same tags, and must not have the same bytes.
static uint64_t pattern_seed(const struct side *sender, uint64_t tag)
{
    return tag * PEERS + (uint64_t)sender->peer;
}

static bool send_ended(struct operation *operation, const ucomm_result *result)
{
    struct connection *connection = operation->connection;
    struct send_entry *entry = &connection->mine->sends[operation->entry];
    CHECK(result->tag == entry->tag, "a send's result has another tag");
    CHECK(result->length == (result->status == UCOMM_OK ? entry->length : 0), "a send's result has another length");
    entry->withdrawn = operation->canceled;
    entry->status = (int16_t)result->status;
    if (result->status == UCOMM_OK) {
        count(COUNT_SENT);
    } else if (result->status == UCOMM_E_TIMEOUT && operation->timeout_ms) {
        connection->ledger->excused = true;
    }
    return false;
}

static const struct operation_kind send_kind = {"send", send_ended, false};

static struct operation *send_one(struct connection *connection, uint32_t length, uint64_t topic, uint32_t timeout_ms)
{
    struct side *mine = connection->mine;
    struct operation *operation = operation_begin(connection, &send_kind, timeout_ms);
    operation->entry = mine->send_count;
    uint64_t tag = TAG_SENT | make_tag(connection, operation->entry, topic);
    mine->sends[operation->entry] = (struct send_entry){.tag = tag, .length = length, .status = PENDING};
    mine->send_count++;

    operation->buffer = buffer_create(length);
    pattern_fill(operation->buffer.data, length, pattern_seed(mine, tag));
    buffer_protect(&operation->buffer, PROT_READ);
    ucomm_op_options options = options_of(operation, tag);
    CALL(ucomm_send(connection->endpoint, operation->buffer.data, length, &options, operation_ended, operation));
    return operation;
}

static void send_if_room(struct connection *connection, uint32_t length)
{
    if (connection->mine->send_count < MAX_MESSAGES && operations_have_room()) {
        send_one(connection, length, random_up_to(TOPICS - 1), random_timeout(connection));
    }
}

void message_send(struct connection *connection)
{
    send_if_room(connection, random_length());
}

static uint32_t random_burst(void)
{
    return one_in(30) ? ANNOUNCEMENT_CAP + 100 : random_up_to(60);
}

void message_send_burst(struct connection *connection)
{
    for (uint32_t left = random_burst(); left > 0; left--) {
        send_if_room(connection, random_up_to(UINT32_C(1) << random_up_to(11)));
    }
}

// Returns the index of the message that the result names.
static int32_t check_message(const struct operation *operation, const ucomm_result *result)
{
    struct connection *connection = operation->connection;
    uint32_t index = (uint32_t)(result->tag % (1 << TAG_SERIAL_SHIFT)) >> TAG_INDEX_SHIFT;
    CHECK(index < connection->theirs->send_count && connection->theirs->sends[index].tag == result->tag,
          "received the tag %" PRIx64 ", which was not sent on this connection", result->tag);
    CHECK(tag_matches(&connection->mine->receives[operation->entry], result->tag),
          "received the tag %" PRIx64 ", which was not asked for", result->tag);

    size_t length = connection->theirs->sends[index].length;
    if (result->status == UCOMM_OK || result->status == UCOMM_E_TOO_SMALL) {
        CHECK(result->length == length, "a message of %zu bytes arrived as %zu", length, result->length);
        bool fits = length <= operation->buffer.length || operation->flags == UCOMM_RECV_DISCARD;
        CHECK(fits == (result->status == UCOMM_OK), "%zu bytes into a buffer of %zu gave: %s", length,
              operation->buffer.length, ucomm_strerror(result->status));
    }
    if (result->status == UCOMM_E_TOO_SMALL) {
        count(COUNT_TOO_SMALL);
    } else if (result->status == UCOMM_OK && operation->flags == UCOMM_RECV_DISCARD) {
        count(COUNT_DISCARDED);
    } else if (result->status == UCOMM_OK) {
        CHECK(pattern_matches(operation->buffer.data, length, pattern_seed(connection->theirs, result->tag)),
              "wrong bytes in a message of %zu over %s", length, ucomm_endpoint_transports(connection->endpoint));
        count(COUNT_RECEIVED);
        board->counts[COUNT_RECEIVED_BYTES] += length;
    }
    return (int32_t)index;
}

static bool receive_ended(struct operation *operation, const ucomm_result *result)
{
    struct connection *connection = operation->connection;
    struct receive_entry *entry = &connection->mine->receives[operation->entry];
    bool matched = result->tag & TAG_SENT;
    if (matched) {
        entry->matched = check_message(operation, result);
        connection->taken += result->status != UCOMM_E_TOO_SMALL;
        connection->ledger->excused |= result->status == UCOMM_E_TIMEOUT && operation->timeout_ms;
    } else {
        CHECK(result->tag == entry->tag && result->status != UCOMM_OK && result->status != UCOMM_E_TOO_SMALL,
              "a receive ended \"%s\" with the tag %" PRIx64, ucomm_strerror(result->status), result->tag);
    }
    entry->status = (int16_t)result->status;
    // Its sender may have withdrawn the message, which the audit checks.
    return matched && result->status == UCOMM_E_CANCELED;
}

static void receive_one(struct operation *operation, uint64_t tag, uint64_t ignore, size_t capacity)
{
    struct connection *connection = operation->connection;
    struct side *mine = connection->mine;
    operation->entry = mine->receive_count;
    mine->receives[operation->entry] =
        (struct receive_entry){tag, ignore, -1, PENDING, operation->flags == UCOMM_RECV_DISCARD};
    mine->receive_count++;

    operation->buffer = buffer_create(capacity);
    if (operation->flags == UCOMM_RECV_DISCARD) {
        buffer_protect(&operation->buffer, PROT_NONE);
    }
    ucomm_op_options options = options_of(operation, tag);
    options.tag_ignore = ignore;
    options.flags = (uint32_t)operation->flags;
    CALL(ucomm_recv(connection->endpoint, operation->buffer.data, capacity, &options, operation_ended, operation));
}

void message_receive(struct connection *connection)
{
    static const struct operation_kind kind = {"receive", receive_ended, false};
    static const uint64_t masks[] = {UINT64_MAX, UINT64_MAX, ~UINT64_C(1), ~UINT64_C(3), ~UINT64_C(3), TAG_SENT};
    if (connection->mine->receive_count >= RANDOM_RECEIVES || !operations_have_room()) {
        return;
    }
    // Aiming at a message that is about to be next makes exact tags match, and buffers fit exactly or just not.
    uint32_t index = connection->taken + random_up_to(2);
    struct send_entry aim = {.tag = make_tag(connection, index, random_up_to(TOPICS - 1)), .length = random_length()};
    if (index < connection->theirs->send_count) {
        aim = connection->theirs->sends[index];
    }
    size_t capacities[] = {MAX_LENGTH, MAX_LENGTH, MAX_LENGTH, aim.length, aim.length, aim.length - (aim.length > 0)};
    struct operation *operation = operation_begin(connection, &kind, random_timeout(connection));
    operation->flags = one_in(12) ? UCOMM_RECV_DISCARD : 0;
    receive_one(operation, aim.tag & ~TAG_SENT, PICK(masks), PICK(capacities));
}

void message_receive_burst(struct connection *connection)
{
    for (uint32_t left = random_burst(); left > 0; left--) {
        message_receive(connection);
    }
}

static bool drain_ended(struct operation *operation, const ucomm_result *result)
{
    bool explained = receive_ended(operation, result);
    if (result->tag & TAG_SENT) {
        messages_drain(operation->connection);
    } else {
        connection_close_at_random(operation->connection);
    }
    return explained;
}

// Receives until there is nothing left, and then closes.
void messages_drain(struct connection *connection)
{
    static const struct operation_kind kind = {"receive", drain_ended, false};
    connection->draining = true;
    if (!connection->closing && !self.destroying) {
        receive_one(operation_begin(connection, &kind, 0), 0, UINT64_MAX, MAX_LENGTH);
    }
}

void greeting_send(struct connection *connection)
{
    send_one(connection, 0, TOPIC_GREETING, 0)->id = 0; // Without a name it is not canceled.
}

static bool greeting_ended(struct operation *operation, const ucomm_result *result)
{
    struct connection *connection = operation->connection;
    if (result->status == UCOMM_OK) {
        CHECK(result->tag % (1 << TAG_SERIAL_SHIFT) == TOPIC_GREETING, "the first message has the tag %" PRIx64,
              result->tag);
        connection_join(connection, (result->tag & ~TAG_SENT) >> TAG_SERIAL_SHIFT);
    }
    if (connection->ledger) {
        connection->mine->receives[0] = (struct receive_entry){0, UINT64_MAX, 0, UCOMM_OK, false};
        connection->mine->receive_count = connection->taken = 1;
    } else {
        connection_close_at_random(connection);
    }
    return false;
}

void greeting_receive(struct connection *connection)
{
    static const struct operation_kind kind = {"receive of the greeting", greeting_ended, false};
    ucomm_op_options options = {.struct_size = sizeof options, .tag_ignore = UINT64_MAX};
    CALL(ucomm_recv(connection->endpoint, NULL, 0, &options, operation_ended, operation_begin(connection, &kind, 0)));
}
