// Flushes of an endpoint and of the worker, and fences.
#include "peer.h"

enum {
    MAX_WORKER_FLUSHES = 2 // That are pending.
};

// Its callback may overtake theirs, but they must have ended.
static void check_nothing_is_left(const struct operation *flush)
{
    for (const struct operation *access = NULL; (access = operations_next_covered(flush, access));) {
        CHECK(ucomm_cancel(self.worker, access->id) == UCOMM_E_NOT_FOUND,
              "a %s succeeded before an earlier %s had ended", flush->kind->name, access->kind->name);
    }
}

static bool endpoint_flushed(struct operation *operation, const ucomm_result *result)
{
    if (result->status == UCOMM_OK) {
        check_nothing_is_left(operation);
        count(COUNT_FLUSHES);
    }
    return result->status == UCOMM_E_REVOKED && operation->connection->may_hear_of_revoke;
}

void flush_or_fence(struct connection *connection)
{
    static const struct operation_kind kind = {"flush", endpoint_flushed, false};
    if (connection->remote && one_in(2)) {
        CALL(ucomm_endpoint_fence(connection->endpoint));
    } else if (connection->remote && operations_have_room()) {
        struct operation *operation = operation_begin(connection, &kind, random_timeout(connection));
        CALL(ucomm_endpoint_flush(connection->endpoint, &operation->options, operation_ended, operation));
    }
}

// It tells the failure of any connection. Whether that had a cause is for the connection's own audit.
static bool worker_flushed(struct operation *operation, const ucomm_result *result)
{
    if (result->status == UCOMM_OK) {
        check_nothing_is_left(operation);
        board->counts[COUNT_WORKER_FLUSHES] += operation->had_work;
    }
    return result->status == UCOMM_E_REVOKED;
}

void flush_worker(struct connection *unused)
{
    static const struct operation_kind kind = {"worker flush", worker_flushed, false};
    (void)unused;
    struct connection *whole = &self.whole_worker;
    if (one_in(4)) {
        operation_cancel_recent(whole);
    } else if (whole->pending < MAX_WORKER_FLUSHES && operations_have_room()) {
        whole->is_hasty = true;
        struct operation *operation = operation_begin(whole, &kind, random_timeout(whole));
        operation->had_work = operations_next_covered(operation, NULL) != NULL;
        CALL(ucomm_worker_flush(self.worker, &operation->options, operation_ended, operation));
    }
}
