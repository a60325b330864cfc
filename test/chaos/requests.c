// Messages to the peer's handlers, and calls. The caller chooses what the reply is to be.
#include <string.h>

#include "peer.h"

static struct request_entry *entry_of(const struct operation *operation)
{
    return &operation->connection->mine->requests[operation->entry];
}

// The audit checks that the handler then did not run.
static bool was_turned_away(const struct request_entry *entry, const ucomm_result *result)
{
    CHECK(entry->handler != HANDLER_NONE || result->status != UCOMM_OK, "a request without a handler succeeded");
    if (result->status == UCOMM_E_NOT_FOUND) {
        count(COUNT_UNHANDLED);
        return entry->handler == HANDLER_NONE;
    }
    return result->status == UCOMM_E_NO_RESOURCE &&
           (entry->handler == HANDLER_GUARDED || entry->handler == HANDLER_POOLED);
}

static bool request_ended(struct operation *operation, const ucomm_result *result)
{
    struct request_entry *entry = entry_of(operation);
    entry->turned_away = was_turned_away(entry, result);
    board->counts[COUNT_SENT_TO_HANDLERS] += result->status == UCOMM_OK;
    return outcome_record(&entry->outcome, operation, result) || entry->turned_away;
}

static bool call_ended(struct operation *operation, const ucomm_result *result)
{
    struct request_entry *entry = entry_of(operation);
    const struct served_entry *served = &operation->connection->theirs->served[operation->entry];
    bool explained = false;
    if (result->status == UCOMM_E_REFUSED && strstr(result->message, CALL_REFUSAL_REASON)) {
        CHECK(served->refused_call, "a call got a refusal that was not meant for it");
        CHECK(result->code == served->code, "a call was failed with the code %d, and got %d", served->code,
              result->code);
        count(result->code ? COUNT_FAILED_CALLS : COUNT_REFUSED_CALLS);
        explained = true;
    } else if (served->replied) {
        explained = landing_judge(operation, &entry->reply, result) == FATE_LEFT;
        // The handler's side may have withdrawn its reply, which the audit checks.
        explained |= result->status == UCOMM_E_CANCELED;
    } else {
        CHECK(result->status != UCOMM_OK && result->status != UCOMM_E_TOO_SMALL, "a call got a reply that none sent");
        explained = entry->turned_away = was_turned_away(entry, result);
    }
    board->counts[COUNT_CALLS] += result->status == UCOMM_OK;
    entry->gave_up = operation_gave_up(operation, result) || !connection_is_usable(operation->connection);
    return outcome_record(&entry->outcome, operation, result) || explained;
}

static struct operation *prepare_request(struct connection *connection, const struct operation_kind *kind, bool is_call)
{
    struct side *mine = connection->mine;
    if (mine->request_count == MAX_REQUESTS || !operations_have_room()) {
        return NULL;
    }
    struct operation *operation = operation_begin(connection, kind, random_timeout(connection));
    operation->entry = mine->request_count;
    struct request_entry *entry = entry_of(operation);
    *entry = (struct request_entry){.shape = one_in(3) ? shape_plain(random_up_to(64)) : shape_random(connection),
                                    .reply = one_in(3) ? shape_plain(random_up_to(64)) : shape_random(connection),
                                    .handler = (uint8_t)(one_in(12) ? HANDLER_NONE : random_up_to(HANDLER_NONE - 1)),
                                    .is_call = is_call,
                                    .outcome.status = PENDING};
    if (!connection->theirs->up && entry->shape.header_length < sizeof(uint64_t)) {
        entry->shape.header_length = sizeof(uint64_t); // For the ledger's serial number.
    }
    payload_prepare(operation, &entry->shape);
    entry->start_ms = operation->start_ms;
    entry->timeout_ms = operation->timeout_ms;
    operation->cancel_tried = &entry->cancel_tried;
    mine->request_count++;
    ambush_mark(operation, PREY(SENDS));
    return operation;
}

static uint32_t id_of(const struct operation *operation)
{
    return entry_of(operation)->handler * MAX_REQUESTS + operation->entry;
}

void request_send(struct connection *connection)
{
    static const struct operation_kind kind = {"send to a handler", request_ended, false};
    struct operation *operation = prepare_request(connection, &kind, false);
    if (operation) {
        operation_sometimes_delay(operation);
        CALL(ucomm_send_to_handler(connection->endpoint, id_of(operation), layout_lend(&operation->layout),
                                   operation->layout.count, &operation->options, operation_ended, operation));
    }
}

void request_call(struct connection *connection)
{
    static const struct operation_kind kind = {"call", call_ended, false};
    struct operation *operation = prepare_request(connection, &kind, true);
    if (!operation) {
        return;
    }
    operation->request = operation->layout;
    operation->layout = (struct layout){0};
    landing_choose(operation, random_capacity(entry_of(operation)->reply.length), LANDING_LIMITS_ALLOCATION);
    CALL(ucomm_call(connection->endpoint, id_of(operation), layout_lend(&operation->request), operation->request.count,
                    landing_lone_buffer(operation), operation->capacity, &operation->options, operation_ended,
                    operation));
}
