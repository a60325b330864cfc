// The initiator's side of remote access. A region is words for atomics, a half that is only read, and a half that is
// only written. What belongs at each place follows from the loan's seed, so accesses may overlap and land in any order.
#include <string.h>

#include "peer.h"

struct loan_entry *loan_of(const struct operation *access)
{
    return &access->connection->theirs->loans[access->entry];
}

bool access_judge(struct operation *access, const ucomm_result *result)
{
    CHECK(result->status != UCOMM_OK || !access->came_too_late, "a %s that began after its revoke succeeded",
          access->kind->name);
    board->counts[COUNT_REVOKED_ACCESSES] += result->status == UCOMM_E_REVOKED;
    return result->status == UCOMM_E_REVOKED && loan_of(access)->recalled;
}

// Few connections live long, so the accesses that can now be direct do not wait for their turn.
static bool imported(struct operation *operation, const ucomm_result *result)
{
    static void (*const accesses[])(struct connection * connection) = {access_put, access_get, atomic_add_to_counter,
                                                                       atomic_change_cell};
    struct connection *connection = operation->connection;
    bool is_direct = connection_is_usable(connection) && ucomm_remote_direct(connection->remote) != 0;
    for (int left = is_direct && !connection->draining ? 10 : 0; left > 0; left--) {
        PICK(accesses)(connection);
    }
    return access_judge(operation, result);
}

struct operation *access_begin(struct connection *connection, const struct operation_kind *kind)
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
    operation->is_access = true;
    operation->came_too_late = loan->revoked;
    return operation;
}

static void choose_range(struct operation *operation)
{
    uint32_t half = loan_of(operation)->half;
    uint32_t span = random_up_to(half >> random_up_to(6));
    uint32_t count = one_in(4) ? 2 + random_up_to(one_in(10) ? SHORT_FIELD_MAX - 2 : 10) : 1;
    uint32_t stride = span / count;
    uint32_t gap = count > 1 ? random_up_to(stride < SHORT_FIELD_MAX ? stride : SHORT_FIELD_MAX) : 0;
    operation->range = (union range){.offset = random_up_to(half - span) & LONG_FIELD_MAX,
                                     .count = count & SHORT_FIELD_MAX,
                                     .block = (stride - gap) & LONG_FIELD_MAX,
                                     .gap = gap & SHORT_FIELD_MAX};
    struct shape shape = shape_lone(operation->connection, range_length(operation->range));
    layout_create(&operation->layout, &shape);
    operation->options.memory = layout_lone_kind(&operation->layout);
}

// A range of one block is cut into a list, from its end to its start.
static ucomm_batch *make_batch(union range range)
{
    static ucomm_block blocks[600];
    ucomm_batch *batch;
    uint64_t length = range.block;
    if (range.count > 1) {
        CALL(ucomm_batch_create_strided(range.count, length, length, length + range.gap, &batch));
        return batch;
    }
    uint32_t count = 1 + random_up_to(one_in(10) ? 599 : 10);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t start = length * i / count;
        blocks[count - 1 - i] = (ucomm_block){start, start, length * (i + 1) / count - start};
    }
    CALL(ucomm_batch_create(blocks, count, &batch));
    return batch;
}

static void start_transfer(struct operation *operation, bool is_put, uint64_t base)
{
    ucomm_remote *remote = operation->connection->remote;
    uint64_t offset = base + operation->range.offset;
    uint32_t length = range_length(operation->range);
    void *data = operation->layout.pieces->data;
    operation->options.tag = operation->options.flags & UCOMM_RMA_NOTIFY ? operation->range.tag : 0;
    operation->connection->newest_transfer = operation;
    operation_sometimes_delay(operation);
    if (operation->range.count == 1 && one_in(2)) {
        CALL(is_put ? ucomm_put(remote, offset, data, length, &operation->options, operation_ended, operation)
                    : ucomm_get(remote, offset, data, length, &operation->options, operation_ended, operation));
        return;
    }
    ucomm_batch *batch = make_batch(operation->range);
    CALL(is_put
             ? ucomm_put_batch(remote, offset, data, length, batch, &operation->options, operation_ended, operation)
             : ucomm_get_batch(remote, offset, data, length, batch, &operation->options, operation_ended, operation));
    CALL(ucomm_batch_destroy(batch));
}

void access_watch_newest(struct connection *connection)
{
    struct operation *transfer = connection->newest_transfer;
    if (!transfer) {
        return;
    }
    size_t moved;
    uint32_t length = range_length(transfer->range);
    int status = ucomm_bytes_moved(self.worker, transfer->id, &moved);
    if (status == UCOMM_E_NOT_FOUND) { // Its callback is on its way.
        transfer->moved = SIZE_MAX;
        return;
    }
    CHECK(status == UCOMM_OK, "ucomm_bytes_moved: %s", ucomm_last_error());
    CHECK(moved >= transfer->moved && moved <= length, "a %s of %u bytes had moved %zu, and then %zu",
          transfer->kind->name, length, transfer->moved, moved);
    count(COUNT_WATCHED);
    board->counts[COUNT_PARTLY_MOVED] += moved > transfer->moved && moved < length;
    transfer->moved = moved;
}

static bool judge_transfer(struct operation *operation, const ucomm_result *result)
{
    CHECK(ucomm_bytes_moved(self.worker, operation->id, &(size_t){0}) == UCOMM_E_NOT_FOUND,
          "a %s is still moving in its callback", operation->kind->name);
    if (operation->connection->newest_transfer == operation) {
        operation->connection->newest_transfer = NULL;
    }
    board->counts[COUNT_STRIDED] += result->status == UCOMM_OK && operation->range.count > 1;
    return access_judge(operation, result);
}

static bool put_ended(struct operation *operation, const ucomm_result *result)
{
    if ((operation->options.flags & UCOMM_PUT_SOURCE_FREE) != 0) {
        operation->came_too_late = false;
    } else if (result->status == UCOMM_OK) {
        loan_of(operation)->last_landed = operation->range.tag;
        count(COUNT_PUTS);
    }
    return judge_transfer(operation, result);
}

void access_put(struct connection *connection)
{
    static const struct operation_kind kind = {"put", put_ended, false};
    struct operation *operation = access_begin(connection, &kind);
    if (operation) {
        const struct loan_entry *loan = loan_of(operation);
        choose_range(operation);
        layout_write(&operation->layout, range_image(loan->seed + 1, loan->half, operation->range));
        rdma_protect_source(&operation->layout);
        operation->options.flags = (one_in(3) ? UCOMM_RMA_NOTIFY : 0) | (one_in(3) ? UCOMM_PUT_SOURCE_FREE : 0);
        connection->may_hear_of_revoke |= (operation->options.flags & UCOMM_PUT_SOURCE_FREE) != 0;
        start_transfer(operation, true, sizeof(struct words) + loan->half);
    }
}

static bool get_ended(struct operation *operation, const ucomm_result *result)
{
    const struct loan_entry *loan = loan_of(operation);
    if (result->status == UCOMM_OK) {
        CHECK(result->length == range_length(operation->range) &&
                  memcmp(pieces_read(operation->layout.pieces, 1, result->length),
                         range_image(loan->seed, loan->half, operation->range), result->length) == 0,
              "a get of %zu bytes brought the wrong ones", result->length);
        count(COUNT_GETS);
    }
    return judge_transfer(operation, result);
}

void access_get(struct connection *connection)
{
    static const struct operation_kind kind = {"get", get_ended, false};
    struct operation *operation = access_begin(connection, &kind);
    if (operation) {
        choose_range(operation);
        start_transfer(operation, false, sizeof(struct words));
    }
}
