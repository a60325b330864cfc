// What a peer's frames and lengths can make a receiver hold.
#include "support/messages.h"
#include "support/stepped.h"

#define AS_FRAMES(...) OP(.flags = UCOMM_SEND_FRAMES, __VA_ARGS__)
#define HANDLER 1

static void frames_past_the_peers_limit_fail_before_anything_is_allocated(const setup *given)
{
    setup limited = *given;
    limited.endpoint.max_frames = 123;
    pair p;
    ledger book;
    pair_open(&p, &limited);
    ledger_open(&book);
    mailbox *box = mailbox_open(&p, HANDLER, OP(.host_allocator = book.allocator));
    buffer_list source = list_filled(list_even(124, 1), 1);
    outcome sent;
    outcome received;
    assert_ok(ucomm_recv(p.far, NULL, 0, OP(.flags = UCOMM_RECV_ALLOCATE, .host_allocator = book.allocator),
                         INTO(&received)));
    assert_ok(ucomm_sendv(p.near, ALL_OF(source), AS_FRAMES(), INTO(&sent)));
    await(&p.loop, &sent, UCOMM_E_NO_RESOURCE);
    assert_contains(sent.message, "123");
    assert_ok(ucomm_send_to_handler(p.near, HANDLER, ALL_OF(source), AS_FRAMES(), INTO(&sent)));
    await(&p.loop, &sent, UCOMM_E_NO_RESOURCE);
    loop_run_until_quiet(&p.loop);
    assert_int_equal(book.requests + box->count + received.calls, 0);

    // The limit itself is allowed, and does not concern the pieces of a gathered message.
    assert_ok(ucomm_sendv(p.near, source.buffers, 123, AS_FRAMES(), NULL, NULL));
    await(&p.loop, &received, UCOMM_OK);
    assert_placed(&received, list_even(123, 1), 1);
    assert_ok(ucomm_sendv(p.near, ALL_OF(source), NULL, NULL, NULL));
    assert_next_message(&p.loop, p.far, source.length, 1);
    free_blocks(&received, &book);
    pair_close(&p);
    ledger_close(&book);
}

static void a_payload_past_the_peers_limit_fails_before_anything_is_allocated(const setup *given)
{
    setup limited = *given;
    limited.endpoint.max_length = given->size;
    pair p;
    ledger book;
    pair_open(&p, &limited);
    ledger_open(&book);
    mailbox *box = mailbox_open(&p, HANDLER, OP(.host_allocator = book.allocator));
    buffer_list source = LIST(given->size, 1);
    outcome sent[5];
    assert_ok(ucomm_send(p.near, scratch_allocate(source.length), source.length, NULL, INTO(&sent[0])));
    assert_ok(ucomm_sendv(p.near, ALL_OF(source), NULL, INTO(&sent[1])));
    assert_ok(ucomm_sendv(p.near, ALL_OF(source), AS_FRAMES(), INTO(&sent[2])));
    assert_ok(ucomm_send_to_handler(p.near, HANDLER, ALL_OF(source), NULL, INTO(&sent[3])));
    assert_ok(ucomm_call(p.near, HANDLER, ALL_OF(source), NULL, 0, NULL, INTO(&sent[4])));
    char limit[32];
    snprintf(limit, sizeof limit, "%zu", given->size);
    for (size_t i = 0; i < COUNT(sent); i++) {
        await(&p.loop, &sent[i], UCOMM_E_NO_RESOURCE);
        assert_contains(sent[i].message, limit);
    }
    assert_no_message(&p.loop, p.far);
    assert_int_equal(book.requests + box->count, 0);
    assert_transfer(&p.loop, p.near, p.far, given->size);
    pair_close(&p);
    ledger_close(&book);
}

static void a_limit_binds_only_the_other_side_even_before_the_connection_is_up(const setup *given)
{
    setup limited = *given;
    limited.endpoint.max_length = 10;
    pair p;
    pair_listen(&p, &limited);
    p.setup.endpoint.max_length = 0;
    outcome connected;
    outcome sent;
    p.near = start_connect(&p, ucomm_listener_address(p.listener), NULL, &connected);
    start_send(p.near, scratch_allocate(11), 11, NULL, &sent);
    await(&p.loop, &sent, UCOMM_E_NO_RESOURCE);
    await(&p.loop, &connected, UCOMM_OK);
    await_count(&p.loop, &p.accepted.count, 1);
    assert_transfer(&p.loop, p.accepted.last, p.near, LARGE_SIZE);
    assert_transfer(&p.loop, p.near, p.accepted.last, 10);
    pair_close(&p);
}

enum {
    HOARD_MESSAGES = 200,
    HOARD_FRAMES = 10000, // The receiver's lists for all the messages would take 48 MB.
    HOARD_LIMIT = 1 * MIB
};

static void send_hoard(pair *p)
{
    buffer_list source = list_filled(list_even(HOARD_FRAMES, 1), 1);
    tally sent = {0};
    process_meet(&p->peer, &p->loop);
    for (size_t i = 0; i < HOARD_MESSAGES; i++) {
        assert_ok(ucomm_sendv(p->near, ALL_OF(source), AS_FRAMES(.tag = i, HEADER(30 * KIB, i)), count_result, &sent));
    }
    loop_run_for(&p->loop, 50);
    process_meet(&p->peer, &p->loop);
    await_count(&p->loop, &sent.calls, HOARD_MESSAGES);
    assert_ok(sent.last_failure);
    idle_peer(p);
}

static void unclaimed_frame_lists_and_headers_keep_the_receivers_memory_bounded(const setup *given)
{
    setup limited = *given;
    limited.endpoint.unclaimed_limit = HOARD_LIMIT;
    pair p;
    pair_open_remote(&p, &limited, send_hoard);
    size_t before = heap_bytes();
    process_meet(&p.peer, &p.loop);
    process_meet(&p.peer, &p.loop);
    loop_run_until_quiet(&p.loop);
    assert_between(heap_bytes(), 0, before + 4 * HOARD_LIMIT);

    void *target = scratch_allocate(HOARD_FRAMES);
    for (size_t i = 0; i < HOARD_MESSAGES; i++) {
        outcome received;
        start_recv(p.near, target, HOARD_FRAMES, OP(.tag_ignore = UINT64_MAX), &received);
        await(&p.loop, &received, UCOMM_OK);
        assert_int_equal(received.tag, i);
        assert_pattern(target, HOARD_FRAMES, 1);
    }
    outcome closed;
    start_close(p.near, NULL, &closed);
    await(&p.loop, &closed, UCOMM_OK);
    pair_close(&p);
}

static void a_list_longer_than_the_unclaimed_limit_still_arrives(const setup *given)
{
    setup limited = *given;
    limited.endpoint.unclaimed_limit = 1;
    pair p;
    pair_open(&p, &limited);
    buffer_list source = list_filled(list_even(20000, 2), 1);
    for (size_t i = 0; i < 3; i++) {
        assert_ok(ucomm_sendv(p.near, ALL_OF(source), AS_FRAMES(HEADER(UCOMM_HEADER_MAX, 2)), NULL, NULL));
    }
    for (size_t i = 0; i < 3; i++) {
        assert_next_message(&p.loop, p.far, source.length, 1);
    }
    pair_close(&p);
}

static void a_send_is_canceled_at_every_stage_of_its_list(const setup *given)
{
    stepped s;
    stepped_open(&s, given);
    buffer_list source = list_even(300000, 0); // Its description is more than a link takes at once.
    bool has_arrived = false;
    for (size_t turns = 0; !has_arrived; turns += 1 + turns / 2) {
        assert_between(turns, 0, 1e6);
        ucomm_op_id id;
        outcome step;
        assert_ok(ucomm_sendv(s.client.near, ALL_OF(source), AS_FRAMES(.id = &id), INTO(&step)));
        for (size_t i = 0; i < turns; i++) {
            stepped_turn(&s);
        }
        has_arrived = ucomm_try_probe(s.server.near, NULL, NULL, NULL, NULL) == UCOMM_OK;
        assert_ok(ucomm_cancel(s.client.loop.worker, id));
        await(&s.client.loop, &step, UCOMM_E_CANCELED); // It does not need the peer.

        // Once a later message is in, so is the withdrawal.
        assert_ok(ucomm_send(s.client.near, NULL, 0, OP(.tag = 1), NULL, NULL));
        start_recv(s.server.near, NULL, 0, OP(.tag = 1), &step);
        stepped_await(&s, &step, UCOMM_OK);
        assert_status(ucomm_try_probe(s.server.near, NULL, NULL, NULL, NULL), UCOMM_E_NOT_FOUND);
    }
    outcome received;
    assert_ok(ucomm_sendv(s.client.near, ALL_OF(source), AS_FRAMES(), NULL, NULL));
    assert_ok(ucomm_recv(s.server.near, NULL, 0, NULL, INTO(&received)));
    stepped_await(&s, &received, UCOMM_OK);
    assert_described(&received, source);
    stepped_close(&s);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(frames_past_the_peers_limit_fail_before_anything_is_allocated, EACH_LINK),
        TEST(a_payload_past_the_peers_limit_fails_before_anything_is_allocated, EACH_LINK | EACH_SIZE),
        TEST(a_limit_binds_only_the_other_side_even_before_the_connection_is_up, EACH_LINK),
        TEST(unclaimed_frame_lists_and_headers_keep_the_receivers_memory_bounded, EACH_LINK),
        TEST(a_list_longer_than_the_unclaimed_limit_still_arrives, EACH_LINK),
        TEST(a_send_is_canceled_at_every_stage_of_its_list, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
