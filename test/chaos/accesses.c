// The initiator's side of remote access. A region is a counter, a half that is only read, and a half that is only
// written. What belongs at each place follows from the loan's seed, so accesses may overlap and land in any order.
#include <string.h>
#include <sys/mman.h>

#include "peer.h"

static struct loan_entry *loan_of(const struct operation *operation)
{
    return &operation->connection->theirs->loans[operation->entry];
}

// Returns whether it explains a failure.
static bool judge_access(struct operation *operation, const ucomm_result *result)
{
    operation_excuse_timeout(operation, result);
    CHECK(result->status != UCOMM_OK || !operation->came_too_late, "a %s that began after its revoke succeeded",
          operation->kind->name);
    board->counts[COUNT_REVOKED_ACCESSES] += result->status == UCOMM_E_REVOKED;
    return result->status == UCOMM_E_REVOKED && loan_of(operation)->recalled;
}

// Few connections live long, so the accesses that can now be direct do not wait for their turn.
static bool imported(struct operation *operation, const ucomm_result *result)
{
    static void (*const accesses[])(struct connection * connection) = {access_put, access_get, access_add};
    struct connection *connection = operation->connection;
    bool is_direct = connection_is_usable(connection) && ucomm_remote_direct(connection->remote) != 0;
    for (int left = is_direct && !connection->draining ? 10 : 0; left > 0; left--) {
        PICK(accesses)(connection);
    }
    return judge_access(operation, result);
}

// Returns NULL if there is no region to access.
static struct operation *begin(struct connection *connection, const struct operation_kind *kind)
{
    static const struct operation_kind import_kind = {"import", imported, false};
    uint32_t loans = connection->theirs->loan_count;
    if (loans == 0 || !operations_have_room()) {
        return NULL;
    }
    struct loan_entry *loan = &connection->theirs->loans[loans - 1];
    if (connection->loans_seen != loans) {
        if (connection->remote) {
            CALL(ucomm_remote_destroy(connection->remote));
        }
        struct operation *import = operation_begin(connection, &import_kind, random_timeout(connection));
        import->entry = loans - 1;
        CALL(ucomm_remote_import(connection->endpoint, loan->key, sizeof loan->key, &import->options, operation_ended,
                                 import, &connection->remote));
        connection->loans_seen = loans;
    }
    if (loan->revoked && !one_in(10)) {
        return NULL;
    }
    board->counts[COUNT_DIRECT_ACCESSES] += ucomm_remote_direct(connection->remote) != 0;
    struct operation *operation = operation_begin(connection, kind, random_timeout(connection));
    operation->entry = loans - 1;
    operation->came_too_late = loan->revoked;
    return operation;
}

static void choose_range(struct operation *operation)
{
    uint32_t half = loan_of(operation)->half;
    uint32_t length = random_up_to(half >> random_up_to(6));
    struct shape shape = shape_lone(operation->connection, length);
    operation->range = (uint64_t)random_up_to(half - length) << 32 | length;
    layout_create(&operation->layout, &shape);
    operation->options.memory = layout_lone_kind(&operation->layout);
}

// As one piece, or as a batch of blocks from the last to the first.
static void start_transfer(struct operation *operation, bool is_put, uint64_t base)
{
    static ucomm_block blocks[600];
    ucomm_remote *remote = operation->connection->remote;
    uint64_t offset = base + (operation->range >> 32);
    uint32_t length = (uint32_t)operation->range;
    void *data = operation->layout.pieces->data;
    operation->options.tag = operation->options.flags & UCOMM_RMA_NOTIFY ? operation->range : 0;
    operation_sometimes_delay(operation);
    if (one_in(2)) {
        CALL(is_put ? ucomm_put(remote, offset, data, length, &operation->options, operation_ended, operation)
                    : ucomm_get(remote, offset, data, length, &operation->options, operation_ended, operation));
        return;
    }
    uint32_t count = 1 + random_up_to(one_in(10) ? 599 : 10);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t start = length * i / count;
        blocks[count - 1 - i] = (ucomm_block){start, start, length * (i + 1) / count - start};
    }
    ucomm_batch *batch;
    CALL(ucomm_batch_create(blocks, count, &batch));
    CALL(is_put
             ? ucomm_put_batch(remote, offset, data, length, batch, &operation->options, operation_ended, operation)
             : ucomm_get_batch(remote, offset, data, length, batch, &operation->options, operation_ended, operation));
    CALL(ucomm_batch_destroy(batch));
}

static bool put_ended(struct operation *operation, const ucomm_result *result)
{
    if ((operation->options.flags & UCOMM_PUT_SOURCE_FREE) != 0) {
        operation->came_too_late = false;
    } else if (result->status == UCOMM_OK) {
        loan_of(operation)->last_landed = operation->range;
        count(COUNT_PUTS);
    }
    return judge_access(operation, result);
}

void access_put(struct connection *connection)
{
    static const struct operation_kind kind = {"put", put_ended, false};
    struct operation *operation = begin(connection, &kind);
    if (operation) {
        const struct loan_entry *loan = loan_of(operation);
        choose_range(operation);
        layout_write(&operation->layout, region_image(loan->seed + 1, loan->half) + (operation->range >> 32));
        layout_protect(&operation->layout, PROT_READ);
        operation->options.flags = (one_in(3) ? UCOMM_RMA_NOTIFY : 0) | (one_in(3) ? UCOMM_PUT_SOURCE_FREE : 0);
        connection->may_hear_of_revoke |= (operation->options.flags & UCOMM_PUT_SOURCE_FREE) != 0;
        start_transfer(operation, true, sizeof(uint64_t) + loan->half);
    }
}

static bool get_ended(struct operation *operation, const ucomm_result *result)
{
    const struct loan_entry *loan = loan_of(operation);
    if (result->status == UCOMM_OK) {
        CHECK(result->length == (uint32_t)operation->range &&
                  memcmp(pieces_read(operation->layout.pieces, 1, result->length),
                         region_image(loan->seed, loan->half) + (operation->range >> 32), result->length) == 0,
              "a get of %zu bytes brought the wrong ones", result->length);
        count(COUNT_GETS);
    }
    return judge_access(operation, result);
}

void access_get(struct connection *connection)
{
    static const struct operation_kind kind = {"get", get_ended, false};
    struct operation *operation = begin(connection, &kind);
    if (operation) {
        choose_range(operation);
        start_transfer(operation, false, sizeof(uint64_t));
    }
}

static bool add_ended(struct operation *operation, const ucomm_result *result)
{
    struct loan_entry *loan = loan_of(operation);
    if (result->status == UCOMM_OK) {
        uint64_t previous;
        memcpy(&previous, operation->layout.pieces->data, sizeof previous);
        CHECK(previous < loan->adds_started, "an add fetched %ju after %u adds", (uintmax_t)previous,
              loan->adds_started);
        loan->adds_done++;
        count(COUNT_ATOMICS);
    }
    return judge_access(operation, result);
}

void access_add(struct connection *connection)
{
    static const struct operation_kind kind = {"atomic", add_ended, false};
    struct operation *operation = begin(connection, &kind);
    if (operation) {
        struct shape word = shape_plain(sizeof(uint64_t));
        layout_create(&operation->layout, &word);
        loan_of(operation)->adds_started++;
        CALL(ucomm_atomic(connection->remote, 0, UCOMM_ATOMIC_ADD, 1, 0, operation->layout.pieces->data,
                          &operation->options, operation_ended, operation));
    }
}

static bool flushed(struct operation *operation, const ucomm_result *result)
{
    board->counts[COUNT_FLUSHES] += result->status == UCOMM_OK;
    return result->status == UCOMM_E_REVOKED && operation->connection->may_hear_of_revoke;
}

void access_flush_or_fence(struct connection *connection)
{
    static const struct operation_kind kind = {"flush", flushed, false};
    if (connection->remote && one_in(2)) {
        CALL(ucomm_endpoint_fence(connection->endpoint));
    } else if (connection->remote && operations_have_room()) {
        struct operation *operation = operation_begin(connection, &kind, random_timeout(connection));
        CALL(ucomm_endpoint_flush(connection->endpoint, &operation->options, operation_ended, operation));
    }
}
