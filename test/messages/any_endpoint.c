// Receiving from whichever endpoint of a worker has a message.
#include "support/messages.h"

#define PEERS 4

// The clients are on the same worker, and nothing is sent to them.
typedef struct hub {
    pair p;
    ucomm_endpoint *any;
    ucomm_endpoint *clients[PEERS];
    ucomm_endpoint *accepted[PEERS];
} hub;

static void hub_open(hub *h, const setup *given)
{
    pair_listen(&h->p, given);
    h->any = ucomm_worker_any_endpoint(h->p.loop.worker);
    for (size_t i = 0; i < PEERS; i++) {
        pair_connect(&h->p);
        h->clients[i] = h->p.near;
        h->accepted[i] = h->p.far;
    }
}

static size_t peer_of(const hub *h, const outcome *result)
{
    for (size_t peer = 0; peer < PEERS; peer++) {
        if (h->accepted[peer] == result->endpoint) {
            return peer;
        }
    }
    fail_at(HERE, "the result names no accepted endpoint");
}

static void take_turns(const setup *given, const ucomm_op_options *options)
{
    enum {
        ROUNDS = 5
    };
    hub h;
    hub_open(&h, given);
    for (size_t peer = 0; peer < PEERS; peer++) { // Each peer's messages all arrive before the next peer's.
        for (size_t round = 0; round < ROUNDS; round++) {
            void *source = scratch_pattern(given->size, peer * ROUNDS + round);
            assert_ok(ucomm_send(h.clients[peer], source, given->size, OP(.tag = 3), NULL, NULL));
        }
        loop_run_until_quiet(&h.p.loop);
    }
    size_t served[PEERS] = {0};
    void *target = scratch_allocate(given->size);
    for (size_t i = 0; i < PEERS * ROUNDS; i++) {
        outcome received;
        start_recv(h.any, target, given->size, options, &received);
        await(&h.p.loop, &received, UCOMM_OK);
        size_t peer = peer_of(&h, &received);
        assert_int_equal(served[peer]++, i / PEERS);
        assert_pattern(target, given->size, peer * ROUNDS + i / PEERS);
    }
    assert_no_message(&h.p.loop, h.any);
    pair_close(&h.p);
}

static void endpoints_with_messages_take_turns(const setup *given)
{
    take_turns(given, OP(.tag = 3));
    take_turns(given, OP(.tag_ignore = UINT64_MAX));
}

static void turns_are_fair_for_each_of_two_tags_received_alternately(const setup *given)
{
    hub h;
    hub_open(&h, given);
    for (size_t i = 0; i < PEERS * 2 * PEERS; i++) {
        assert_ok(ucomm_send(h.clients[i / (2 * PEERS)], NULL, 0, OP(.tag = i % 2), NULL, NULL));
    }
    loop_run_until_quiet(&h.p.loop);
    size_t served[PEERS] = {0};
    for (size_t i = 0; i < 2 * PEERS; i++) {
        outcome received;
        start_recv(h.any, NULL, 0, OP(.tag = i % 2), &received);
        await(&h.p.loop, &received, UCOMM_OK);
        served[peer_of(&h, &received)]++;
    }
    for (size_t peer = 0; peer < PEERS; peer++) {
        assert_int_equal(served[peer], 2);
    }
    pair_close(&h.p);
}

static void waiting_receives_match_by_tag_even_on_an_endpoint_that_is_newer(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    ucomm_endpoint *any = ucomm_worker_any_endpoint(p.loop.worker);
    assert_ptr_equal(any, ucomm_worker_any_endpoint(p.loop.worker));
    buffer_list target = LIST(9, given->size);
    outcome scattered;
    outcome allocated;
    assert_ok(ucomm_recvv(any, ALL_OF(target), OP(.tag = 1), INTO(&scattered)));
    assert_ok(ucomm_recv(any, NULL, 0, OP(.tag = 2, .flags = UCOMM_RECV_ALLOCATE), INTO(&allocated)));
    pair_connect(&p);

    assert_ok(ucomm_send(p.far, scratch_pattern(given->size, 2), given->size, OP(.tag = 2), NULL, NULL));
    await(&p.loop, &allocated, UCOMM_OK);
    assert_ptr_equal(allocated.endpoint, p.near);
    assert_placed(&allocated, LIST(given->size), 2);
    free_blocks(&allocated, NULL);
    assert_pending(&scattered);

    assert_ok(ucomm_send(p.near, scratch_pattern(given->size, 1), given->size, OP(.tag = 1), NULL, NULL));
    await(&p.loop, &scattered, UCOMM_OK);
    assert_ptr_equal(scattered.endpoint, p.far);
    assert_list_holds(target, given->size, 1);
    pair_close(&p);
}

static void an_endpoints_own_receives_come_first(const setup *given)
{
    pair p;
    pair_open(&p, given);
    outcome from_any;
    outcome own;
    start_recv(ucomm_worker_any_endpoint(p.loop.worker), scratch_allocate(given->size), given->size, NULL, &from_any);
    start_recv(p.far, scratch_allocate(given->size), given->size, NULL, &own);
    assert_ok(ucomm_send(p.near, scratch_allocate(given->size), given->size, NULL, NULL, NULL));
    assert_ok(ucomm_send(p.near, "x", 1, NULL, NULL, NULL));
    await(&p.loop, &own, UCOMM_OK);
    await(&p.loop, &from_any, UCOMM_OK);
    assert_int_equal(own.length, given->size);
    assert_int_equal(from_any.length, 1);
    pair_close(&p);
}

static void probes_and_a_short_receive_tell_whose_message_it_is(const setup *given)
{
    hub h;
    hub_open(&h, given);
    outcome step;
    assert_ok(ucomm_probe(h.any, NULL, INTO(&step)));
    assert_ok(ucomm_send(h.clients[2], scratch_pattern(given->size, 1), given->size, NULL, NULL, NULL));
    await(&h.p.loop, &step, UCOMM_OK);
    assert_int_equal(peer_of(&h, &step), 2);

    ucomm_endpoint *from;
    assert_ok(ucomm_try_probe(h.any, NULL, NULL, NULL, &from));
    assert_ptr_equal(from, h.accepted[2]);

    start_recv(h.any, NULL, 0, NULL, &step);
    await(&h.p.loop, &step, UCOMM_E_TOO_SMALL);
    assert_int_equal(peer_of(&h, &step), 2);

    buffer_list target = LIST(given->size);
    assert_ok(ucomm_claim_recv(await_claim(&h.p.loop, h.any, 0), ALL_OF(target), NULL, INTO(&step)));
    await(&h.p.loop, &step, UCOMM_OK);
    assert_int_equal(peer_of(&h, &step), 2);
    assert_list_holds(target, given->size, 1);
    pair_close(&h.p);
}

static void a_receive_after_a_probe_gets_the_message_that_was_probed(const setup *given)
{
    hub h;
    hub_open(&h, given);
    for (size_t peer = 0; peer < PEERS; peer++) {
        assert_ok(ucomm_send(h.clients[peer], scratch_pattern(peer + 1, peer), peer + 1, NULL, NULL, NULL));
    }
    loop_run_until_quiet(&h.p.loop);
    for (size_t i = 0; i < PEERS; i++) {
        size_t length;
        assert_ok(ucomm_try_probe(h.any, NULL, &length, NULL, NULL));
        assert_next_message(&h.p.loop, h.any, length, length - 1);
    }
    pair_close(&h.p);
}

static void no_endpoints_end_ends_a_receive_that_has_not_matched(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, idle_peer);
    ucomm_endpoint *any = ucomm_worker_any_endpoint(p.loop.worker);
    outcome received;
    outcome step;
    start_recv(any, NULL, 0, NULL, &received);
    watch_close(p.near, &step);
    process_kill(&p.peer);
    await(&p.loop, &step, UCOMM_E_PEER_LOST);
    start_close(p.near, NULL, &step);
    await(&p.loop, &step, UCOMM_E_PEER_LOST);
    assert_no_message(&p.loop, any);
    assert_pending(&received);

    pair_connect(&p);
    assert_ok(ucomm_send(p.near, NULL, 0, NULL, NULL, NULL));
    await(&p.loop, &received, UCOMM_OK);
    pair_close(&p);
}

static void messages_stay_when_the_peer_closes_and_go_with_their_own_endpoint(const setup *given)
{
    hub h;
    hub_open(&h, given);
    for (size_t peer = 0; peer < 2; peer++) {
        outcome closed;
        assert_ok(ucomm_send(h.clients[peer], scratch_pattern(8, peer), 8, NULL, NULL, NULL));
        start_close(h.clients[peer], NULL, &closed);
        await(&h.p.loop, &closed, UCOMM_OK);
    }
    assert_ok(ucomm_endpoint_close(h.accepted[0], NULL, NULL, NULL));
    assert_next_message(&h.p.loop, h.any, 8, 1);
    assert_no_message(&h.p.loop, h.any);
    pair_close(&h.p);
}

static void a_receive_from_any_keeps_its_worker_active_until_it_ends(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    ucomm_endpoint *any = ucomm_worker_any_endpoint(p.loop.worker);
    assert_false(ucomm_worker_is_active(p.loop.worker));
    outcome step;
    start_recv(any, NULL, 0, OP(.timeout_ms = 5), &step);
    assert_true(ucomm_worker_is_active(p.loop.worker));
    await(&p.loop, &step, UCOMM_E_TIMEOUT);

    ucomm_op_id id;
    assert_ok(ucomm_probe(any, OP(.id = &id), INTO(&step)));
    assert_ok(ucomm_cancel(p.loop.worker, id));
    await(&p.loop, &step, UCOMM_E_CANCELED);
    assert_false(ucomm_worker_is_active(p.loop.worker));

    start_recv(any, NULL, 0, NULL, &step);
    pair_close(&p);
    assert_ended(&step, UCOMM_E_CANCELED);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(endpoints_with_messages_take_turns, EACH_LINK | EACH_SIZE),
        TEST(turns_are_fair_for_each_of_two_tags_received_alternately, ONCE),
        TEST(waiting_receives_match_by_tag_even_on_an_endpoint_that_is_newer, EACH_LINK | EACH_SIZE),
        TEST(an_endpoints_own_receives_come_first, EACH_SIZE),
        TEST(probes_and_a_short_receive_tell_whose_message_it_is, EACH_SIZE),
        TEST(a_receive_after_a_probe_gets_the_message_that_was_probed, ONCE),
        TEST(no_endpoints_end_ends_a_receive_that_has_not_matched, EACH_LINK),
        TEST(messages_stay_when_the_peer_closes_and_go_with_their_own_endpoint, EACH_LINK),
        TEST(a_receive_from_any_keeps_its_worker_active_until_it_ends, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
