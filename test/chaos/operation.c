// The rules that hold for every operation, whatever its kind.
#include "peer.h"

enum {
    OPERATIONS = 8192,
    MOST_PENDING = 4096 // The rest keeps an ended operation's place free for long, so a second callback shows.
};

static struct operation operations[OPERATIONS];
static int pending;

void call_returned(int status, const char *call)
{
    self.in_call = false;
    CHECK(status == UCOMM_OK, "%s: %s", call, ucomm_last_error());
}

bool operations_have_room(void)
{
    return pending < MOST_PENDING;
}

struct operation *operation_begin(struct connection *connection, const struct operation_kind *kind, uint32_t timeout_ms)
{
    static size_t next;
    while (operations[next % OPERATIONS].kind) {
        next++;
    }
    struct operation *operation = &operations[next++ % OPERATIONS];
    *operation =
        (struct operation){.kind = kind, .connection = connection, .start_ms = clock_ms(), .timeout_ms = timeout_ms};
    pending++;
    connection->pending++;
    connection->recent[random_up_to(RECENT_OPERATIONS - 1)] = operation;
    return operation;
}

static void judge(struct operation *operation, const ucomm_result *result)
{
    struct connection *connection = operation->connection;
    int status = result->status;
    CHECK(!operation->canceled || status == UCOMM_E_CANCELED, "a canceled %s ended: %s", operation->kind->name,
          ucomm_strerror(status));
    CHECK(status == UCOMM_OK || result->message[0], "a failed %s has no message", operation->kind->name);

    bool asked_for = operation->canceled;
    if (status == UCOMM_E_TIMEOUT) {
        // The clock's milliseconds are rounded down.
        asked_for = operation->timeout_ms && clock_ms() + 1 >= operation->start_ms + operation->timeout_ms;
        count(COUNT_TIMEOUTS);
    }
    bool was_closing = connection->closing;
    bool explained = operation->kind->ended(operation, result) || asked_for;
    switch (status) {
    case UCOMM_OK:
    case UCOMM_E_TOO_SMALL:
    case UCOMM_E_CLOSED:
        break;
    case UCOMM_E_CANCELED:
    case UCOMM_E_TIMEOUT:
        if (!explained && !(was_closing && status == UCOMM_E_CANCELED)) {
            connection_note_trouble(connection, status, result->message);
        }
        break;
    case UCOMM_E_PEER_LOST:
    case UCOMM_E_REFUSED:
    case UCOMM_E_UNREACHABLE:
        connection_note_trouble(connection, status, result->message);
        break;
    default:
        chaos_fail("a %s ended with \"%s\": %s", operation->kind->name, ucomm_strerror(status), result->message);
    }
}

void operation_ended(const ucomm_result *result, void *arg)
{
    struct operation *operation = arg;
    struct connection *connection = operation->connection;
    CHECK(operation->kind, "a second callback for one operation: %s", result->message);
    CHECK(!self.in_call && !self.in_callback, "the callback of a %s ran inside a call", operation->kind->name);
    CHECK(result->endpoint == connection->endpoint, "the callback of a %s names another endpoint",
          operation->kind->name);
    self.in_callback = true;
    pending--;
    connection->pending--;
    judge(operation, result);
    buffer_give_up(&operation->buffer);
    operation->kind = NULL;
    if (one_in(3)) {
        act_at_random(connection);
    }
    self.in_callback = false;
}

void operation_cancel_recent(struct connection *connection)
{
    struct operation *operation = connection->recent[random_up_to(RECENT_OPERATIONS - 1)];
    if (!operation || !operation->id || operation->connection != connection) {
        return;
    }
    bool waiting = operation->kind && !operation->canceled;
    bool breaks = waiting && operation->kind->cancel_breaks;
    if (breaks && !connection->reckless) {
        return;
    }
    self.in_call = true;
    int status = ucomm_cancel(self.worker, operation->id);
    self.in_call = false;
    CHECK(status == UCOMM_E_NOT_FOUND || (waiting && (status == UCOMM_OK || status == UCOMM_E_BUSY)),
          "the cancel of an operation that %s gave: %s", waiting ? "waits" : "has ended", ucomm_strerror(status));
    if (status == UCOMM_OK) {
        operation->canceled = true;
        connection->ledger->excused |= breaks;
        count(COUNT_CANCELS);
    } else if (status == UCOMM_E_BUSY) {
        count(COUNT_BUSY_CANCELS);
    }
}

void operations_check_deadlines(void)
{
    int64_t now = clock_ms();
    for (const struct operation *operation = operations; operation < operations + OPERATIONS; operation++) {
        CHECK(!operation->kind || !operation->timeout_ms || now < operation->start_ms + operation->timeout_ms + HANG_MS,
              "hang: a %s is long past its deadline of %u ms", operation->kind->name, operation->timeout_ms);
    }
}
