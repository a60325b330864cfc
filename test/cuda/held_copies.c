// Reads, writes, allocated blocks and lists whose staged copies the test double holds or fails. No memory may go back
// to its owner while a copy is using it.
#include "midway.h"
#include "table.h"

enum {
    ID = 7,
    SEED = 5,
    LINGER_MS = 10 // How long copies stay held after an interruption.
};

typedef struct watched {
    table table;
    outcome ended;
    size_t copies_at_callback;
} watched;

static size_t copies_touching(const table *t)
{
    size_t copies = 0;
    for (size_t i = 0; i < t->count; i++) {
        copies += cuda_double_copies_touching(t->buffers[i].data, t->buffers[i].length);
    }
    return copies;
}

static void record_watched(const ucomm_result *result, void *arg)
{
    watched *w = arg;
    w->copies_at_callback = copies_touching(&w->table);
    record(result, &w->ended);
}

static void await_a_held_copy(pair *p)
{
    await_true(&p->loop, cuda_double_count().copies_in_flight > 0);
}

static void close_by_force(ucomm_endpoint *endpoint)
{
    assert_ok(ucomm_endpoint_close(endpoint, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), NULL, NULL));
}

static void watched_close(watched *w, pair *p)
{
    cuda_double_behave();
    assert_int_equal(w->copies_at_callback, 0);
    pair_close(p);
    table_free(&w->table);
}

static void a_canceled_read_reports_the_bytes_of_its_held_copy(const setup *given)
{
    pair p;
    pair_open(&p, given);
    watched w = {.table = TABLE({DEVICE, 2 * SMALL_SIZE})};
    char *sent = pattern_new(w.table.length, SEED);
    char *data = w.table.owners->data;
    ucomm_op_id id;
    cuda_double_hold_copies(0);
    assert_ok(ucomm_read(p.far, data, w.table.length, OP(.flags = UCOMM_READ_EXACT, .id = &id), record_watched, &w));
    assert_ok(ucomm_write(p.near, sent, SMALL_SIZE, NULL, NULL, NULL));
    await_a_held_copy(&p);
    assert_ok(ucomm_cancel(p.loop.worker, id));
    cuda_double_release_copies(LINGER_MS);
    await(&p.loop, &w.ended, UCOMM_E_CANCELED);
    assert_int_equal(w.ended.length, SMALL_SIZE);

    outcome rest;
    assert_ok(ucomm_write(p.near, sent + SMALL_SIZE, SMALL_SIZE, NULL, NULL, NULL));
    assert_ok(ucomm_read(p.far, data + SMALL_SIZE, SMALL_SIZE, OP(.flags = UCOMM_READ_EXACT), record, fresh(&rest)));
    await(&p.loop, &rest, UCOMM_OK);
    assert_true(table_holds(&w.table, SEED));
    watched_close(&w, &p);
    free(sent);
}

static void a_write_follows_one_that_was_canceled_in_a_held_copy(const setup *given)
{
    setup limited = *given;
    limited.endpoint.unclaimed_limit = SMALL_SIZE; // So that credit which the first write kept would be missed.
    pair p;
    pair_open(&p, &limited);
    watched w = {.table = TABLE({DEVICE, CHUNK})};
    ucomm_op_id id;
    char word[sizeof "second"];
    outcome read;
    cuda_double_hold_copies(0);
    assert_ok(ucomm_write(p.near, w.table.owners->data, CHUNK, OP(.id = &id), record_watched, &w));
    assert_ok(ucomm_write(p.near, "second", sizeof word, NULL, NULL, NULL));
    assert_ok(ucomm_read(p.far, word, sizeof word, OP(.flags = UCOMM_READ_EXACT), record, fresh(&read)));
    await_a_held_copy(&p);
    assert_ok(ucomm_cancel(p.loop.worker, id));
    cuda_double_release_copies(LINGER_MS);
    await(&p.loop, &read, UCOMM_OK);
    assert_string_equal(word, "second");
    assert_ended(&w.ended, UCOMM_E_CANCELED);
    assert_int_equal(w.ended.length, 0);
    watched_close(&w, &p);
}

// One side of the byte stream is the watched device buffer. Returns that side's endpoint.
static ucomm_endpoint *start_bytes(pair *p, watched *w, char *host, bool is_write)
{
    const ucomm_buffer *device = w->table.buffers;
    const ucomm_op_options *exact = OP(.flags = UCOMM_READ_EXACT);
    if (is_write) {
        assert_ok(ucomm_write(p->near, device->data, device->length, NULL, record_watched, w));
        assert_ok(ucomm_read(p->far, host, device->length, exact, NULL, NULL));
        return p->near;
    }
    assert_ok(ucomm_write(p->near, host, device->length, NULL, NULL, NULL));
    assert_ok(ucomm_read(p->far, device->data, device->length, exact, record_watched, w));
    return p->far;
}

static void a_forced_close_or_a_fault_ends_a_read_or_a_write(const setup *given)
{
    char *host = allocate(8 * CHUNK);
    for (unsigned i = 0; i < 4; i++) {
        bool faults = (i & 2) != 0;
        pair p;
        pair_open(&p, given);
        watched w = {.table = TABLE({DEVICE, 8 * CHUNK})};
        cuda_double_hold_copies(0);
        if (faults) {
            cuda_double_fail_copy(0, CUDA_DOUBLE_FAULT);
        }
        ucomm_endpoint *own = start_bytes(&p, &w, host, (i & 1) != 0);
        await_a_held_copy(&p);
        if (!faults) {
            close_by_force(own);
        }
        cuda_double_release_copies(LINGER_MS);
        await(&p.loop, &w.ended, faults ? UCOMM_E_DEVICE : UCOMM_E_CANCELED);
        watched_close(&w, &p);
    }
    free(host);
}

// The frames share a chunk, so the first copy is in flight when the second is refused.
static void a_refused_copy_waits_for_those_of_the_frames_before_it(const setup *given)
{
    for (int is_sending = 0; is_sending < 2; is_sending++) {
        pair p;
        pair_open(&p, given);
        watched w = {.table = TABLE({DEVICE, 100}, {HOST, 100}, {DEVICE, 100})};
        table host = table_like(&w.table, HOST);
        cuda_double_delay_copies(LINGER_MS * 1000);
        cuda_double_fail_copy(1, CUDA_DOUBLE_REFUSE);
        assert_ok((is_sending ? ucomm_sendv : ucomm_recvv)(p.near, w.table.buffers, 3, NULL, record_watched, &w));
        assert_ok((is_sending ? ucomm_recvv : ucomm_sendv)(p.far, host.buffers, 3, NULL, NULL, NULL));
        await(&p.loop, &w.ended, UCOMM_E_DEVICE);
        watched_close(&w, &p);
        table_free(&host);
    }
}

// Hooks that lend one block, since cudaFree() would itself wait for the copies.
typedef struct lender {
    buffer block;
    ucomm_op_options options;
    size_t lent;
    size_t returned;
    size_t copies_at_return;
} lender;

static void *lend(size_t size, void *arg)
{
    lender *self = arg;
    return size <= self->block.size && self->lent++ == 0 ? self->block.data : NULL;
}

static void take_back(void *data, size_t size, void *arg)
{
    lender *self = arg;
    self->copies_at_return += cuda_double_copies_touching(data, size);
    self->returned++;
}

typedef enum ending {
    RECEIVER_CLOSES,
    SENDER_CLOSES,
    WORKER_ENDS,
    ENDINGS
} ending;

static void interrupt_a_message_in_a_block(const setup *given, bool is_for_handler, ending how)
{
    lender l = {.block = buffer_blank(DEVICE, 8 * CHUNK), .options = *OP(.memory = UCOMM_MEMORY_CUDA)};
    assert_ok(ucomm_allocator_create(
        OPTIONS(allocator, .memory = UCOMM_MEMORY_CUDA, .allocate = lend, .free = take_back, .arg = &l),
        &l.options.device_allocator));
    ucomm_buffer source = {.data = allocate(l.block.size), .length = l.block.size};
    delivery d = {0};
    pair p;
    pair_open(&p, given);
    cuda_double_hold_copies(0);
    if (is_for_handler) {
        assert_ok(ucomm_worker_set_handler(p.loop.worker, ID, &l.options, record_delivery, &d));
        assert_ok(ucomm_send_to_handler(p.near, ID, &source, 1, NULL, NULL, NULL));
    } else {
        start_delivery(&d, p.far, &l.options, SEED);
        assert_ok(ucomm_sendv(p.near, &source, 1, NULL, NULL, NULL));
    }
    await_a_held_copy(&p);
    if (how != WORKER_ENDS) {
        close_by_force(how == RECEIVER_CLOSES ? p.far : p.near);
    }
    cuda_double_release_copies(LINGER_MS);
    if (how != WORKER_ENDS) {
        await_count(&p.loop, &l.returned, 1);
    }
    pair_close(&p);
    cuda_double_behave();
    assert_int_equal(l.returned, 1);
    assert_int_equal(l.copies_at_return, 0);
    if (is_for_handler) {
        assert_pending(&d.ended);
    } else {
        assert_ended(&d.ended, how == SENDER_CLOSES ? UCOMM_E_PEER_LOST : UCOMM_E_CANCELED);
    }
    assert_ok(ucomm_allocator_destroy(l.options.device_allocator));
    buffer_free(&l.block);
    free(source.data);
}

static void the_block_of_a_broken_message_goes_back_after_its_copies(const setup *given)
{
    for (ending how = RECEIVER_CLOSES; how < ENDINGS; how++) {
        interrupt_a_message_in_a_block(given, false, how);
        interrupt_a_message_in_a_block(given, true, how);
    }
}

// No frame of an eager reply has gone while it is copied to host memory, so its caller needs telling.
static void a_reply_that_is_canceled_in_its_copy_ends_the_call(const setup *given)
{
    pair p;
    outcome handled;
    outcome called;
    ucomm_op_id id;
    char answer[SMALL_SIZE];
    pair_open(&p, given);
    watched w = {.table = TABLE({DEVICE, sizeof answer})};
    table_fill(&w.table, SEED);
    assert_ok(ucomm_worker_set_handler(p.loop.worker, ID, NULL, record, fresh(&handled)));
    assert_ok(ucomm_call(p.near, ID, &(ucomm_buffer){.data = answer, .length = 1}, 1, answer, sizeof answer, NULL,
                         record, fresh(&called)));
    await(&p.loop, &handled, UCOMM_OK);
    cuda_double_hold_copies(0);
    assert_ok(ucomm_reply(p.loop.worker, handled.call, w.table.buffers, 1, OP(.id = &id), record_watched, &w));
    await_a_held_copy(&p);
    assert_ok(ucomm_cancel(p.loop.worker, id));
    cuda_double_release_copies(0);
    await(&p.loop, &w.ended, UCOMM_E_CANCELED);
    await(&p.loop, &called, UCOMM_E_CANCELED);
    assert_contains(called.message, "reply failed");
    watched_close(&w, &p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_canceled_read_reports_the_bytes_of_its_held_copy, EACH_LINK),
        TEST(a_write_follows_one_that_was_canceled_in_a_held_copy, EACH_LINK),
        TEST(a_forced_close_or_a_fault_ends_a_read_or_a_write, EACH_LINK),
        TEST(a_reply_that_is_canceled_in_its_copy_ends_the_call, ONCE),
        TEST(a_refused_copy_waits_for_those_of_the_frames_before_it, ONCE),
        TEST(the_block_of_a_broken_message_goes_back_after_its_copies, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
