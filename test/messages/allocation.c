// Receiving a message of unknown size into memory that the library asks for.
#include "support/messages.h"

#define ALLOCATING(...) OP(.flags = UCOMM_RECV_ALLOCATE, __VA_ARGS__)

static void by_default_the_memory_comes_from_malloc(const setup *given)
{
    pair p;
    pair_open(&p, given);
    const size_t sizes[] = {0, 1, SMALL_SIZE, LARGE_SIZE};
    for (size_t i = 0; i < 2 * COUNT(sizes); i++) {
        buffer_list source = list_filled(LIST(sizes[i / 2]), i);
        outcome received;
        assert_ok(ucomm_send(p.near, source.buffers[0].data, source.length, OP(.tag = i), NULL, NULL));
        if (i % 2 == 1) { // The message is there before its receive.
            loop_run_until_quiet(&p.loop);
        }
        assert_ok(ucomm_recv(p.far, NULL, 0, ALLOCATING(.tag = i), INTO(&received)));
        await(&p.loop, &received, UCOMM_OK);
        assert_placed(&received, source, i);
        assert_pattern(received.frames[0].data, source.length, i);
        free_blocks(&received, NULL);
    }
    pair_close(&p);
}

static void each_frame_that_is_not_empty_gets_a_block_that_outlives_the_worker(const setup *given)
{
    pair p;
    ledger book;
    pair_open(&p, given);
    ledger_open(&book);
    buffer_list source = list_filled(LIST(given->size, 0, 1, 0, 77), 1);
    outcome received;
    assert_ok(ucomm_sendv(p.near, ALL_OF(source), OP(.flags = UCOMM_SEND_FRAMES), NULL, NULL));
    assert_ok(ucomm_recv(p.far, NULL, 0, ALLOCATING(.host_allocator = book.allocator), INTO(&received)));
    await(&p.loop, &received, UCOMM_OK);
    pair_close(&p);
    assert_placed(&received, source, 1);
    assert_int_equal(book.requests, 3);
    assert_int_equal(book.blocks, 3);
    free_blocks(&received, &book);
    ledger_close(&book);
}

static void a_gathered_message_gets_one_block(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer_list source = list_filled(LIST(5, given->size, 0, 7), 1);
    outcome received;
    assert_ok(ucomm_sendv(p.near, ALL_OF(source), NULL, NULL, NULL));
    // Strictness concerns only device frames.
    assert_ok(ucomm_recv(p.far, NULL, 0, OP(.flags = UCOMM_RECV_ALLOCATE | UCOMM_RECV_STRICT), INTO(&received)));
    await(&p.loop, &received, UCOMM_OK);
    assert_placed(&received, LIST(source.length), 1);
    free_blocks(&received, NULL);
    pair_close(&p);
}

static void a_capacity_limits_what_is_allocated(const setup *given)
{
    pair p;
    ledger book;
    pair_open(&p, given);
    ledger_open(&book);
    outcome received;
    assert_ok(ucomm_send(p.near, scratch_pattern(given->size, 1), given->size, NULL, NULL, NULL));
    assert_ok(ucomm_recv(p.far, NULL, given->size - 1, ALLOCATING(.host_allocator = book.allocator), INTO(&received)));
    await(&p.loop, &received, UCOMM_E_TOO_SMALL);
    assert_int_equal(received.length, given->size);
    assert_int_equal(book.requests, 0);

    assert_ok(ucomm_recv(p.far, NULL, given->size, ALLOCATING(.host_allocator = book.allocator), INTO(&received)));
    await(&p.loop, &received, UCOMM_OK);
    assert_placed(&received, LIST(given->size), 1);
    free_blocks(&received, &book);
    ledger_close(&book);
    pair_close(&p);
}

static void running_out_at_any_frame_leaves_the_message_in_place_and_no_block_out(const setup *given)
{
    pair p;
    ledger book;
    pair_open(&p, given);
    ledger_open(&book);
    buffer_list source = list_filled(LIST(10, given->size, 0, 30, 40), 1);
    outcome sent;
    outcome received;
    assert_ok(ucomm_sendv(p.near, ALL_OF(source), OP(.flags = UCOMM_SEND_FRAMES, HEADER(9, 3)), INTO(&sent)));
    assert_ok(ucomm_send(p.near, scratch_pattern(8, 2), 8, NULL, NULL, NULL));
    for (book.room = 0; book.room < 4; book.room++) {
        assert_ok(ucomm_recv(p.far, NULL, 0, ALLOCATING(.host_allocator = book.allocator), INTO(&received)));
        await(&p.loop, &received, UCOMM_E_NO_RESOURCE);
        assert_contains(received.message, "allocator");
        assert_int_equal(received.length, source.length);
        assert_int_equal(book.blocks, 0);
        assert_int_equal(sent.calls, given->size == SMALL_SIZE);
    }
    assert_ok(ucomm_recv(p.far, NULL, 0, ALLOCATING(.host_allocator = book.allocator), INTO(&received)));
    await(&p.loop, &received, UCOMM_OK);
    await(&p.loop, &sent, UCOMM_OK);
    assert_placed(&received, source, 1);
    assert_header(&received, 9, 3);
    assert_next_message(&p.loop, p.far, 8, 2);
    free_blocks(&received, &book);
    ledger_close(&book);
    pair_close(&p);
}

static void a_message_that_one_receive_has_no_memory_for_goes_to_the_next(const setup *given)
{
    pair p;
    ledger book;
    pair_open(&p, given);
    ledger_open(&book);
    book.room = 0;
    outcome first;
    outcome second;
    assert_ok(ucomm_recv(p.far, NULL, 0, ALLOCATING(.host_allocator = book.allocator), INTO(&first)));
    assert_ok(ucomm_recv(p.far, NULL, 0, ALLOCATING(), INTO(&second)));
    assert_ok(ucomm_send(p.near, scratch_pattern(given->size, 1), given->size, NULL, NULL, NULL));
    await(&p.loop, &first, UCOMM_E_NO_RESOURCE);
    assert_int_equal(first.length, given->size);
    await(&p.loop, &second, UCOMM_OK);
    assert_placed(&second, LIST(given->size), 1);
    free_blocks(&second, NULL);
    ledger_close(&book);
    pair_close(&p);
}

static void the_blocks_of_a_withdrawn_message_go_back(const setup *given)
{
    pair p;
    ledger book;
    pair_open(&p, given);
    ledger_open(&book);
    buffer_list source = LIST(1, LARGE_SIZE);
    ucomm_op_id id;
    outcome received;
    assert_ok(ucomm_sendv(p.near, ALL_OF(source), OP(.flags = UCOMM_SEND_FRAMES, .id = &id), NULL, NULL));
    loop_run_until_quiet(&p.loop);
    assert_ok(ucomm_recv(p.far, NULL, 0, ALLOCATING(.host_allocator = book.allocator), INTO(&received)));
    assert_ok(ucomm_cancel(p.loop.worker, id)); // The acceptance is on its way.
    await(&p.loop, &received, UCOMM_E_CANCELED);
    for (size_t i = 0; i < received.frame_count; i++) {
        assert_null(received.frames[i].data);
    }
    assert_int_equal(book.requests, 2);
    ledger_close(&book);
    pair_close(&p);
}

static void free_and_destroy(const ucomm_result *result, void *allocator)
{
    ucomm_free(*(ucomm_allocator **)allocator, result->frames[0].data, result->length);
    if (ucomm_allocator_destroy(*(ucomm_allocator **)allocator) == UCOMM_OK) {
        *(ucomm_allocator **)allocator = NULL;
    }
}

static void an_allocator_can_be_destroyed_from_the_callback_of_its_last_receive(const setup *given)
{
    pair p;
    pair_open(&p, given);
    ucomm_allocator *pool;
    assert_ok(ucomm_allocator_create(OPTIONS(allocator, .pool_size = MIB), &pool));
    assert_ok(
        ucomm_recv(p.far, NULL, 0, OP(.flags = UCOMM_RECV_ALLOCATE, .host_allocator = pool), free_and_destroy, &pool));
    assert_ok(ucomm_send(p.near, "hello", 5, NULL, NULL, NULL));
    assert_transfer(&p.loop, p.near, p.far, SMALL_SIZE);
    assert_null(pool);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(by_default_the_memory_comes_from_malloc, EACH_LINK),
        TEST(each_frame_that_is_not_empty_gets_a_block_that_outlives_the_worker, EACH_LINK | EACH_SIZE),
        TEST(a_gathered_message_gets_one_block, EACH_SIZE),
        TEST(a_capacity_limits_what_is_allocated, EACH_SIZE),
        TEST(running_out_at_any_frame_leaves_the_message_in_place_and_no_block_out, EACH_LINK | EACH_SIZE),
        TEST(a_message_that_one_receive_has_no_memory_for_goes_to_the_next, EACH_SIZE),
        TEST(the_blocks_of_a_withdrawn_message_go_back, EACH_LINK),
        TEST(an_allocator_can_be_destroyed_from_the_callback_of_its_last_receive, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
