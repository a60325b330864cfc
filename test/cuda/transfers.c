// Device messages arrive intact. This is built twice: against the test double, and for a real GPU.
#include "round_trip.h"

static void close_in_good_order(pair *p)
{
    outcome closed;
    start_close(p->near, NULL, &closed);
    await(&p->loop, &closed, UCOMM_OK);
    pair_close(p);
}

// A round trip goes both ways, so device to host is part of host to device.
static void every_size_in_every_mix(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, round_trip_peer);
    size_t fragment = ucomm_endpoint_link(p.near) == UCOMM_LINK_SHARED_MEMORY ? 32 * KIB : 64 * KIB;
    const size_t edges[] = {1, fragment, CHUNK, CHUNKS_IN_FLIGHT * CHUNK};
    for (size_t i = 0; i < COUNT(edges); i++) {
        for (size_t size = edges[i] - 1; size <= edges[i] + 1; size++) {
            assert_round_trip(&p, HOST, DEVICE, size);
            assert_round_trip(&p, DEVICE, DEVICE, size);
        }
    }
    close_in_good_order(&p);
}

static void round_trip_of_64_mib(const setup *given, placement here)
{
    pair p;
    pair_open_remote(&p, given, round_trip_peer);
    assert_round_trip(&p, here, DEVICE, 64 * MIB);
    close_in_good_order(&p);
}

static void device_to_device_at_64_mib(const setup *given)
{
    round_trip_of_64_mib(given, DEVICE);
}

static void host_to_device_at_64_mib(const setup *given)
{
    round_trip_of_64_mib(given, HOST);
}

// Each round frees its buffers, so an address comes back as another kind of memory.
static void every_kind_of_memory_at_odd_offsets(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, round_trip_peer);
    for (buffer_kind here = IN_HOST; here <= IN_MANAGED; here++) {
        for (buffer_kind there = here; there <= IN_MANAGED; there++) {
            size_t size = given->size == SMALL_SIZE ? SMALL_SIZE : SEVERAL_CHUNKS;
            assert_round_trip(&p, (placement){here, .offset = 1}, (placement){there, .offset = 4093}, size);
        }
    }
    close_in_good_order(&p);
}

static void a_thread_without_a_context_can_move_device_memory(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, round_trip_peer);
    for (buffer_kind kind = IN_DEVICE; kind <= IN_MANAGED; kind++) {
        round_trip trip;
        pthread_t thread;
        round_trip_prepare(&trip, &p, (placement){.kind = kind}, DEVICE, SEVERAL_CHUNKS);
        assert_int_equal(pthread_create(&thread, NULL, round_trip_run, &trip), 0);
        assert_int_equal(pthread_join(thread, NULL), 0);
        round_trip_verify(&trip);
    }
    close_in_good_order(&p);
}

static void one_endpoint_serves_two_devices(const setup *given)
{
    skip_without_gpus(2);
    pair p;
    pair_open_remote(&p, given, round_trip_peer);
    for (int i = 0; i < 8; i++) {
        placement here = {.kind = i & 4 ? IN_ASYNC : IN_DEVICE, .device = i & 1};
        placement there = {.kind = IN_DEVICE, .device = (i >> 1) & 1};
        round_trip trip;
        round_trip_prepare(&trip, &p, here, there, SEVERAL_CHUNKS);
        assert_cuda(cudaSetDevice(!here.device));
        round_trip_run(&trip);
        round_trip_verify(&trip);
    }
    close_in_good_order(&p);
}

static void a_rightly_stated_kind_is_accepted(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, round_trip_peer);
    for (buffer_kind kind = IN_HOST; kind <= IN_MANAGED; kind++) {
        round_trip trip;
        round_trip_prepare(&trip, &p, (placement){.kind = kind}, DEVICE, given->size);
        trip.stated_memory = kind <= IN_PINNED ? UCOMM_MEMORY_HOST : UCOMM_MEMORY_CUDA;
        round_trip_run(&trip);
        round_trip_verify(&trip);
    }
    close_in_good_order(&p);
}

static void host_memory_stated_as_cuda_is_refused(const setup *given)
{
    pair p;
    pair_open(&p, given);
    outcome never = {0};
    const ucomm_op_options *as_cuda = OP(.memory = UCOMM_MEMORY_CUDA);
    for (buffer_kind kind = IN_HOST; kind <= IN_PINNED; kind++) {
        buffer b = buffer_blank((placement){.kind = kind}, given->size);
        assert_fails(ucomm_send(p.near, b.data, b.size, as_cuda, record, &never), UCOMM_E_INVALID, "memory");
        assert_fails(ucomm_recv(p.far, b.data, b.size, as_cuda, record, &never), UCOMM_E_INVALID, "memory");
        buffer_free(&b);
    }
    assert_transfer(&p.loop, p.near, p.far, given->size);
    pair_close(&p);
    assert_pending(&never);
}

enum {
    CROWD = 48
};

// All messages share a tag, so only the order of matching brings each to the receive that expects it.
static void exchange_a_crowd(pair *p)
{
    static const size_t sizes[] = {0, 1, 200, 3000, 40 * KIB, 100 * KIB, CHUNK + 1, SEVERAL_CHUNKS};
    uint64_t shared_state = 1;
    uint64_t own_state = p->listener ? 2 : 3;
    buffer sources[CROWD];
    buffer targets[CROWD];
    for (size_t i = 0; i < CROWD; i++) {
        size_t size = sizes[random_next(&shared_state) % COUNT(sizes)];
        sources[i] = buffer_filled(random_next(&own_state) % 3 ? DEVICE : HOST, size, i);
        targets[i] = buffer_blank(random_next(&own_state) % 3 ? DEVICE : HOST, size);
    }
    tally ended = {0};
    for (size_t i = 0; i < CROWD; i++) {
        assert_ok(ucomm_send(p->near, sources[i].data, sources[i].size, NULL, count_result, &ended));
    }
    for (size_t i = 0; i < CROWD; i++) {
        if (i == CROWD / 2) {
            process_meet(&p->peer, &p->loop); // The later receives find their messages waiting.
        }
        assert_ok(ucomm_recv(p->near, targets[i].data, targets[i].size, NULL, count_result, &ended));
    }
    await_count(&p->loop, &ended.calls, 2 * CROWD);
    assert_ok(ended.last_failure);
    process_meet(&p->peer, &p->loop);
    for (size_t i = 0; i < CROWD; i++) {
        assert_true(buffer_matches(&targets[i], i));
        buffer_free(&sources[i]);
        buffer_free(&targets[i]);
    }
}

static void mixed_messages_in_both_directions_match_in_order(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, exchange_a_crowd);
    exchange_a_crowd(&p);
    pair_close(&p);
}

static void queued_messages_reach_the_device_after_their_sender_has_closed(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer sources[CROWD];
    buffer targets[CROWD];
    for (size_t i = 0; i < CROWD; i++) {
        sources[i] = buffer_filled(HOST, i * 601, i);
        targets[i] = buffer_blank(DEVICE, sources[i].size);
        assert_ok(ucomm_send(p.near, sources[i].data, sources[i].size, NULL, NULL, NULL));
    }
    outcome closed;
    start_close(p.near, NULL, &closed);
    await(&p.loop, &closed, UCOMM_OK);

    tally received = {0};
    for (size_t i = 0; i < CROWD; i++) {
        assert_ok(ucomm_recv(p.far, targets[i].data, targets[i].size, NULL, count_result, &received));
    }
    await_count(&p.loop, &received.calls, CROWD);
    assert_ok(received.last_failure);
    for (size_t i = 0; i < CROWD; i++) {
        assert_true(buffer_matches(&targets[i], i));
        buffer_free(&sources[i]);
        buffer_free(&targets[i]);
    }
    pair_close(&p);
}

static void a_device_message_can_be_withdrawn_discarded_or_too_long(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer unwanted = buffer_filled(DEVICE, given->size, 1);
    buffer source = buffer_filled(DEVICE, given->size, 2);
    buffer target = buffer_blank(DEVICE, given->size);
    outcome sent;
    outcome received;

    if (given->size > ucomm_endpoint_eager_limit(p.near)) {
        start_send(p.near, unwanted.data, unwanted.size, OP(.tag = 1, .timeout_ms = 10), &sent);
        await(&p.loop, &sent, UCOMM_E_TIMEOUT);
    }

    start_send(p.near, unwanted.data, unwanted.size, NULL, &sent);
    start_recv(p.far, NULL, 0, OP(.flags = UCOMM_RECV_DISCARD), &received);
    await(&p.loop, &received, UCOMM_OK);
    await(&p.loop, &sent, UCOMM_OK);

    start_send(p.near, source.data, source.size, NULL, &sent);
    start_recv(p.far, target.data, target.size - 1, NULL, &received);
    await(&p.loop, &received, UCOMM_E_TOO_SMALL);
    assert_int_equal(received.length, target.size);
    start_recv(p.far, target.data, target.size, NULL, &received);
    await(&p.loop, &received, UCOMM_OK);
    await(&p.loop, &sent, UCOMM_OK);
    assert_true(buffer_matches(&target, 2));
    pair_close(&p);
    buffer_free(&unwanted);
    buffer_free(&source);
    buffer_free(&target);
}

int main(int argc, char **argv)
{
    process_run_if_child();
    skip_without_gpus(1);
    const test_case tests[] = {
        TEST(every_size_in_every_mix, EACH_LINK | EACH_DRIVER),
        TEST(device_to_device_at_64_mib, EACH_LINK | EACH_DRIVER),
        TEST(host_to_device_at_64_mib, EACH_LINK),
        TEST(every_kind_of_memory_at_odd_offsets, EACH_LINK | EACH_SIZE),
        TEST(a_thread_without_a_context_can_move_device_memory, EACH_LINK),
        TEST(one_endpoint_serves_two_devices, EACH_LINK),
        TEST(a_rightly_stated_kind_is_accepted, EACH_SIZE),
        TEST(host_memory_stated_as_cuda_is_refused, EACH_SIZE),
        TEST(mixed_messages_in_both_directions_match_in_order, EACH_LINK),
        TEST(queued_messages_reach_the_device_after_their_sender_has_closed, EACH_LINK),
        TEST(a_device_message_can_be_withdrawn_discarded_or_too_long, EACH_LINK | EACH_SIZE),
    };
    return RUN_TESTS(tests, argc, argv);
}
