// Puts and gets, notifications, flushes and fences, when nothing goes wrong.
#include "landings.h"

static void assert_round_trip(site *at, ucomm_remote *remote, uint8_t *region, size_t offset, size_t size)
{
    size_t length = ucomm_remote_length(remote);
    uint8_t *buffer = pattern_new(size, size);
    outcome done;
    memset(region, 0, length);
    start_put(remote, offset, buffer, size, NULL, &done);
    site_await(at, &done, UCOMM_OK);
    assert_int_equal(done.length, size);
    assert_ptr_equal(done.endpoint, at->s.client.near);
    assert_pattern(region + offset, size, size);
    assert_true(is_all(region, offset, 0) && is_all(region + offset + size, length - offset - size, 0));

    pattern_fill(region + offset, size, size + 1);
    start_get(remote, offset, buffer, size, NULL, &done);
    site_await(at, &done, UCOMM_OK);
    assert_pattern(buffer, size, size + 1);
    free(buffer);
}

static void every_size_lands_at_its_offset(const setup *given)
{
    const size_t sizes[] = {
        0, 1, 8, 65, 4 * KIB, 16 * KIB + 1, 32 * KIB, 64 * KIB + 1, 508 * KIB + 1, 512 * KIB, 512 * KIB + 1};
    const size_t length = WINDOW + MIB + 3;
    site at;
    site_open(&at, given, length);
    assert_true(is_all(at.target.data, length, 0));
    for (size_t i = 0; i < COUNT(sizes); i++) {
        assert_round_trip(&at, at.remote, at.target.data, i % 2 == 0 ? length - sizes[i] : i, sizes[i]);
    }
    assert_round_trip(&at, at.remote, at.target.data, 0, length);
    site_close(&at);
}

// On one host, only memory that the library has allocated can be mapped.
static void the_users_own_memory_is_served(const setup *given)
{
    site at;
    site_open(&at, given, 8);
    uint8_t *memory = allocate(LARGE_SIZE + 1);
    ucomm_region *region;
    ucomm_buffer whole;
    uint8_t key[UCOMM_KEY_SIZE];
    assert_ok(ucomm_region_register(at.s.server.loop.worker, memory + 1, LARGE_SIZE,
                                    UCOMM_ACCESS_READ | UCOMM_ACCESS_WRITE,
                                    OPTIONS(region, .flags = UCOMM_REGION_DIRECT), &region));
    assert_ok(ucomm_region_buffer(region, &whole));
    assert_true(whole.data == memory + 1 && whole.length == LARGE_SIZE && whole.memory == UCOMM_MEMORY_HOST);
    assert_ok(ucomm_region_export(region, key));
    ucomm_remote *remote = site_import(&at, key, UCOMM_OK);
    assert_int_equal(ucomm_remote_direct(remote), 0);
    assert_round_trip(&at, remote, memory + 1, 0, LARGE_SIZE);
    assert_round_trip(&at, remote, memory + 1, 100, 1000);
    site_close(&at);
    free(memory);
}

static void strict_buffers_on_either_side_forbid_a_mapping(const setup *given)
{
    setup conditions = *given;
    conditions.spin_us = UCOMM_SPIN_NONE;
    conditions.max_ucx_links = 8; // So each side has a context of its own, which reads the environment.
    for (int is_target_strict = 0; is_target_strict < 2; is_target_strict++) {
        site at;
        outcome connected;
        setenv("UCOMM_STRICT_BUFFERS", is_target_strict ? "true" : "false", 1);
        pair_listen(&at.s.server, &conditions);
        setenv("UCOMM_STRICT_BUFFERS", is_target_strict ? "false" : "true", 1);
        pair_prepare(&at.s.client, &conditions);
        at.s.client.near = start_connect(&at.s.client, ucomm_listener_address(at.s.server.listener), NULL, &connected);
        site_await(&at, &connected, UCOMM_OK);
        assert_int_equal(ucomm_endpoint_link(at.s.client.near), UCOMM_LINK_SHARED_MEMORY);
        export_region(&at.target, &at.s.server, 8, ALL_RIGHTS);
        ucomm_remote *remote = site_import(&at, at.target.key, UCOMM_OK);
        assert_int_equal(ucomm_remote_direct(remote), 0);
        assert_round_trip(&at, remote, at.target.data, 0, 8);
        site_close(&at);
    }
}

static void accesses_wait_for_the_connect_and_the_close_for_them(const setup *given)
{
    stepped s;
    exported target;
    stepped_listen(&s, given);
    export_region(&target, &s.server, LONG_SIZE, ALL_RIGHTS);
    outcome connected;
    outcome put;
    outcome closed;
    ucomm_remote *remote;
    void *source = pattern_new(LONG_SIZE, 1);
    ucomm_endpoint *endpoint = start_connect(&s.client, ucomm_listener_address(s.server.listener), NULL, &connected);
    assert_ok(ucomm_remote_import(endpoint, target.key, UCOMM_KEY_SIZE, NULL, NULL, NULL, &remote));
    start_put(remote, 0, source, LONG_SIZE, OP(.flags = UCOMM_PUT_SOURCE_FREE | UCOMM_RMA_NOTIFY), &put);
    start_close(endpoint, NULL, &closed);
    assert_fails(ucomm_put(remote, 0, source, 1, NULL, NULL, NULL), UCOMM_E_STATE, "closed");
    assert_ok(ucomm_remote_destroy(remote));
    stepped_await(&s, &closed, UCOMM_OK);
    assert_ended(&put, UCOMM_OK);
    assert_pattern(target.data, LONG_SIZE, 1);
    assert_int_equal(target.notices.count, 1);
    assert_ptr_equal(target.notices.last.endpoint, s.server.accepted.last);
    stepped_close(&s);
    free(source);
}

static void a_free_source_comes_before_the_landing(const setup *given)
{
    site at;
    site_open(&at, given, 4 * KIB);
    uint8_t *source = pattern_new(4 * KIB, 1);
    outcome freed;
    outcome landed;
    outcome flushed;
    outcome all_flushed;
    start_put(at.remote, 0, source, 4 * KIB, OP(.flags = UCOMM_PUT_SOURCE_FREE), &freed);
    start_flush(at.s.client.near, NULL, &flushed);
    assert_ok(ucomm_worker_flush(initiator_of(&at), NULL, record, fresh(&all_flushed)));
    start_put(at.remote, 0, NULL, 0, NULL, &landed);
    await(&at.s.client.loop, &freed, UCOMM_OK);
    free(source);
    run_alone(&at.s.client);
    assert_waits(initiator_of(&at), &landed, "put", "target");
    assert_waits(initiator_of(&at), &flushed, "flush", "earlier");
    assert_waits(initiator_of(&at), &all_flushed, "flush", "accesses & endpoints");

    site_await(&at, &flushed, UCOMM_OK);
    assert_pattern(at.target.data, 4 * KIB, 1);
    site_await(&at, &all_flushed, UCOMM_OK);
    site_await(&at, &landed, UCOMM_OK);
    site_close(&at);
}

// Without the fence, the put would overtake the end of the get.
static void a_fence_keeps_a_put_behind_a_get(const setup *given)
{
    site at;
    site_open(&at, given, MIB);
    pattern_fill(at.target.data, MIB, 1);
    uint8_t *copy = allocate(MIB);
    outcome got;
    outcome put;
    start_get(at.remote, 0, copy, MIB, NULL, &got);
    assert_ok(ucomm_endpoint_fence(at.s.client.near));
    start_put(at.remote, MIB - 8, "changed", 8, NULL, &put);
    site_await(&at, &put, UCOMM_OK);
    assert_ended(&got, UCOMM_OK);
    assert_pattern(copy, MIB, 1);
    assert_string_equal((char *)at.target.data + MIB - 8, "changed");
    site_close(&at);
    free(copy);
}

static bool spoil_region(void *target)
{
    memset(((exported *)target)->data, 0, ((exported *)target)->size);
    return true;
}

static void a_gets_notification_frees_the_region(const setup *given)
{
    site at;
    site_open(&at, given, LONG_SIZE);
    pattern_fill(at.target.data, LONG_SIZE, 1);
    notices *heard = &at.target.notices;
    *heard = (notices){.check = spoil_region, .arg = &at.target};
    uint8_t *copy = allocate(LONG_SIZE);
    uint8_t *header = pattern_new(UCOMM_NOTIFY_MAX, 2);
    outcome got;
    start_get(at.remote, 0, copy, LONG_SIZE,
              OP(.flags = UCOMM_RMA_NOTIFY, .tag = 9, .header = header, .header_length = UCOMM_NOTIFY_MAX), &got);
    free(header);
    site_await(&at, &got, UCOMM_OK);
    assert_pattern(copy, LONG_SIZE, 1);
    assert_true(heard->count == 1 && heard->last.tag == 9 && heard->last.rank == UCOMM_NO_RANK &&
                got.rank == UCOMM_NO_RANK && heard->last.length == LONG_SIZE);
    assert_int_equal(heard->header_length, UCOMM_NOTIFY_MAX);
    assert_pattern(heard->header, UCOMM_NOTIFY_MAX, 2);
    site_close(&at);
    free(copy);
}

static void many_small_accesses_pass_through_the_window(const setup *given)
{
    const size_t count = 5000;
    site at;
    site_open(&at, given, count * 8);
    uint8_t *source = pattern_new(count * 8, 1);
    tally puts = {0};
    for (size_t i = 0; i < count; i++) {
        assert_ok(ucomm_put(at.remote, i * 8, source + i * 8, 8,
                            OP(.flags = i % 2 * UCOMM_RMA_NOTIFY, .tag = i % 2 * i), count_result, &puts));
    }
    assert_int_equal(puts.calls, 0);
    site_flush(&at, UCOMM_OK);
    assert_true(puts.calls == count && puts.failures == 0);
    assert_pattern(at.target.data, count * 8, 1);
    stepped_turn(&at.s);
    assert_true(at.target.notices.count == count / 2 && at.target.notices.last.tag == count - 1);
    site_close(&at);
    free(source);
}

static void both_ends_put_and_get_at_once(const setup *given)
{
    pair p;
    exported target;
    pair_open(&p, given);
    export_region(&target, &p, 4 * WINDOW, ALL_RIGHTS);
    uint8_t *local = allocate(4 * WINDOW);
    tally ended = {0};
    for (size_t i = 0; i < 4; i++) {
        ucomm_remote *remote;
        size_t offset = i * WINDOW;
        assert_ok(ucomm_remote_import(i < 2 ? p.near : p.far, target.key, UCOMM_KEY_SIZE, NULL, NULL, NULL, &remote));
        pattern_fill((i % 2 == 0 ? local : target.data) + offset, WINDOW, i);
        assert_ok(i % 2 == 0 ? ucomm_put(remote, offset, local + offset, WINDOW, NULL, count_result, &ended)
                             : ucomm_get(remote, offset, local + offset, WINDOW, NULL, count_result, &ended));
    }
    await_count(&p.loop, &ended.calls, 4);
    assert_int_equal(ended.failures, 0);
    for (size_t i = 0; i < 4; i++) {
        assert_pattern((i % 2 == 0 ? target.data : local) + i * WINDOW, WINDOW, i);
    }
    pair_close(&p);
    free(local);
}

static void a_message_gets_past_a_long_transfer(const setup *given)
{
    site at;
    site_open(&at, given, 4 * LONG_SIZE);
    guarded put;
    guarded_access(&put, true, at.remote, 4 * LONG_SIZE, 0);
    site_run_until_moving(&at, put.id);
    stepped_assert_alive(&at.s);
    assert_pending(&put.result);
    site_close(&at);
    guarded_free(&put);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        EACH_PATH(every_size_lands_at_its_offset),
        TEST(the_users_own_memory_is_served, EACH_LINK),
        DIRECT(strict_buffers_on_either_side_forbid_a_mapping),
        EACH_PATH(accesses_wait_for_the_connect_and_the_close_for_them),
        TEST(a_free_source_comes_before_the_landing, EACH_LINK),
        EACH_PATH(a_worker_flush_waits_for_every_endpoint),
        EACH_PATH(a_fence_keeps_a_put_behind_a_get),
        EACH_PATH(a_gets_notification_frees_the_region),
        EACH_PATH(many_small_accesses_pass_through_the_window),
        EACH_PATH(both_ends_put_and_get_at_once),
        EACH_PATH(a_message_gets_past_a_long_transfer),
    };
    return RUN_TESTS(tests, argc, argv);
}
