// Tagged sends: plain, gathered, and with a header and frames.
#include <string.h>

#include "peer.h"

uint64_t make_tag(const struct connection *connection, uint64_t index, uint64_t topic)
{
    return connection->ledger->serial << TAG_SERIAL_SHIFT | index << TAG_INDEX_SHIFT | topic;
}

bool outcome_record(struct outcome *outcome, const struct operation *operation, const ucomm_result *result)
{
    outcome->gave_up = operation_gave_up(operation, result);
    outcome->undelivered = result->undelivered != 0;
    outcome->refused = result->status == UCOMM_E_REFUSED && strstr(result->message, REFUSAL_REASON);
    outcome->status = (int16_t)result->status;
    board->counts[COUNT_UNDELIVERED] += outcome->undelivered;
    board->counts[COUNT_REFUSALS] += outcome->refused;
    return outcome->refused;
}

static bool send_ended(struct operation *operation, const ucomm_result *result)
{
    struct send_entry *entry = &operation->connection->mine->sends[operation->entry];
    CHECK(result->tag == entry->tag, "a send's result has another tag");
    CHECK(result->length == (result->status == UCOMM_OK ? entry->shape.length : 0),
          "a send's result has another length");
    board->counts[COUNT_SENT] += result->status == UCOMM_OK;
    return outcome_record(&entry->outcome, operation, result);
}

static struct operation *prepare_send(struct connection *connection, struct shape shape, uint64_t topic,
                                      uint32_t timeout_ms)
{
    static const struct operation_kind kind = {"send", send_ended, false};
    struct side *mine = connection->mine;
    struct operation *operation = operation_begin(connection, &kind, timeout_ms);
    operation->entry = mine->send_count;
    operation->options.tag = TAG_SENT | make_tag(connection, operation->entry, topic);
    mine->sends[operation->entry] = (struct send_entry){operation->options.tag, shape, {.status = PENDING}};
    mine->send_count++;
    payload_prepare(operation, &shape);
    return operation;
}

static void start_send(struct operation *operation)
{
    ucomm_endpoint *endpoint = operation->connection->endpoint;
    const struct layout *layout = &operation->layout;
    ucomm_op_options *options = &operation->options;
    if (layout->count != 1 || options->flags & UCOMM_SEND_FRAMES || one_in(8)) {
        CALL(ucomm_sendv(endpoint, layout_lend(layout), layout->count, options, operation_ended, operation));
    } else {
        options->memory = layout_lone_kind(layout);
        CALL(ucomm_send(endpoint, layout->pieces->data, layout->pieces->length, options, operation_ended, operation));
    }
}

static bool has_room(const struct connection *connection)
{
    return connection->mine->send_count < MAX_MESSAGES && operations_have_room();
}

void message_send(struct connection *connection)
{
    if (has_room(connection)) {
        struct operation *operation =
            prepare_send(connection, shape_random(connection), random_up_to(TOPICS - 1), random_timeout(connection));
        operation_sometimes_delay(operation);
        ambush_mark(operation, PREY(SENDS));
        start_send(operation);
    }
}

void message_lend(struct connection *connection)
{
    struct shape shape;
    ucomm_allocator *pool;
    bool is_worth_it = ucomm_endpoint_link(connection->endpoint) == UCOMM_LINK_SHARED_MEMORY || one_in(6);
    void *block = is_worth_it && has_room(connection) ? leases_find_block(&shape, &pool) : NULL;
    if (block) {
        shape.header_length = one_in(3) ? 1 + random_up_to(100) : 0;
        struct operation *operation =
            prepare_send(connection, shape, random_up_to(TOPICS - 1), random_timeout(connection));
        operation->options.flags |= UCOMM_SEND_LEND;
        operation->options.host_allocator = pool;
        CALL(ucomm_send(connection->endpoint, block, shape.length, &operation->options, operation_ended, operation));
        count(COUNT_LENT);
    }
}

void message_send_burst(struct connection *connection)
{
    for (uint32_t left = random_burst(); left > 0 && has_room(connection); left--) {
        struct shape shape = shape_plain(random_up_to(UINT32_C(1) << random_up_to(11)));
        start_send(prepare_send(connection, shape, random_up_to(TOPICS - 1), random_timeout(connection)));
    }
}

void greeting_send(struct connection *connection)
{
    struct operation *operation = prepare_send(connection, shape_plain(0), TOPIC_GREETING, 0);
    operation->options.id = NULL; // Without a name it is not canceled.
    start_send(operation);
}
