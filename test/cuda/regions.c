// Served remote access with device memory on either side.
#include "kernel.h"
#include "rma/site.h"

#include <cuda_double.h>

#define SIZE (CHUNKS_IN_FLIGHT * CHUNK + SEVERAL_CHUNKS)

static void open_on_device(site *at, const setup *given, size_t size)
{
    setup conditions = *given;
    conditions.size = ON_DEVICE;
    cuda_double_behave();
    site_open(at, &conditions, size);
    assert_placement(at->target.data, DEVICE);
    assert_cuda(cudaMemset(at->target.data, 0, size));
    assert_cuda(cudaDeviceSynchronize());
}

static uint64_t word_of(const site *at)
{
    uint64_t word;
    assert_cuda(cudaMemcpy(&word, at->target.data, sizeof word, cudaMemcpyDefault));
    return word;
}

static void run_until_copying(site *at, const void *data, size_t size)
{
    for (double deadline = now_ms() + PATIENCE_MS; cuda_double_copies_touching(data, size) == 0;) {
        assert_true(now_ms() < deadline);
        stepped_turn(&at->s);
    }
}

// In two interleaved halves, each of more blocks than one request takes.
static void move_halves(site *at, ucomm_remote *remote, bool is_put, const buffer *local)
{
    ucomm_batch *every_other;
    assert_ok(ucomm_batch_create_strided(300, 100, 200, 200, &every_other));
    for (size_t offset = 0; offset <= 100; offset += 100) {
        assert_ok(
            is_put ? ucomm_put_batch(remote, offset, local->data + offset, SIZE - 100, every_other, NULL, NULL, NULL)
                   : ucomm_get_batch(remote, offset, local->data + offset, SIZE - 100, every_other, NULL, NULL, NULL));
    }
    assert_ok(ucomm_batch_destroy(every_other));
    assert_ok(is_put ? ucomm_put(remote, 60000, local->data + 60000, SIZE - 60000, NULL, NULL, NULL)
                     : ucomm_get(remote, 60000, local->data + 60000, SIZE - 60000, NULL, NULL, NULL));
    site_flush(at, UCOMM_OK);
}

static void any_memory_goes_with_any(const setup *given)
{
    const placement pairs[][2] = {{DEVICE, HOST},
                                  {HOST, DEVICE},
                                  {SECOND_DEVICE, DEVICE},
                                  {{.kind = IN_MANAGED}, {.kind = IN_ASYNC, .offset = 3}}};
    site at;
    site_open(&at, given, 8);
    for (size_t i = 0; i < COUNT(pairs); i++) {
        buffer local = buffer_filled(pairs[i][0], SIZE, i);
        buffer exposed = buffer_blank(pairs[i][1], SIZE);
        ucomm_region *region;
        uint8_t key[UCOMM_KEY_SIZE];
        assert_ok(ucomm_region_register(at.s.server.loop.worker, exposed.data, SIZE,
                                        UCOMM_ACCESS_READ | UCOMM_ACCESS_WRITE,
                                        OPTIONS(region, .flags = UCOMM_REGION_DIRECT), &region));
        assert_ok(ucomm_region_export(region, key));
        ucomm_remote *remote = site_import(&at, key, UCOMM_OK);
        move_halves(&at, remote, true, &local);
        assert_true(buffer_matches(&exposed, i));
        buffer_clear(&local);
        move_halves(&at, remote, false, &local);
        assert_true(buffer_matches(&local, i));

        outcome revoked;
        start_revoke(region, NULL, NULL, &revoked);
        site_await(&at, &revoked, UCOMM_OK);
        assert_ok(ucomm_region_destroy(region));
        buffer_free(&local);
        buffer_free(&exposed);
    }
    assert_int_equal(counters_of(at.s.client.near).bytes_staged, 3 * 2 * SIZE);
    assert_int_equal(counters_of(at.s.server.near).bytes_staged, 3 * 2 * SIZE);
    site_close(&at);
    assert_int_equal(cuda_double_count().pinned_bytes, 0);
}

static void a_put_has_not_landed_until_the_device_has_it(const setup *given)
{
    site at;
    outcome put;
    open_on_device(&at, given, 8);
    cuda_double_hold_copies(0);
    start_put(at.remote, 0, &(uint64_t){5}, 8, OP(.flags = UCOMM_RMA_NOTIFY), &put);
    run_until_copying(&at, at.target.data, 8);
    stepped_assert_alive(&at.s);
    assert_true(put.calls == 0 && at.target.notices.count == 0);
    assert_int_equal(counters_of(at.s.client.near).bytes_put + counters_of(at.s.server.near).bytes_served_in, 0);
    cuda_double_behave();
    site_await(&at, &put, UCOMM_OK);
    assert_true(at.target.notices.count == 1 && word_of(&at) == 5);
    site_close(&at);
}

static void accesses_wait_for_their_stream(const setup *given)
{
    site at;
    site_open(&at, given, LARGE_SIZE);
    buffer final = buffer_filled(DEVICE, LARGE_SIZE, 1);
    buffer source = buffer_blank(DEVICE, LARGE_SIZE);
    buffer copy = buffer_blank(HOST, LARGE_SIZE);
    cudaStream_t stream = stream_on(0);
    kernel *slow = kernel_start(stream);
    stream_copy(stream, &source, &final);
    outcome ended[3];
    assert_ok(ucomm_atomic(at.remote, 0, UCOMM_ATOMIC_ADD, 1, 0, NULL, OP(.stream = stream, .timeout_ms = 5), record,
                           fresh(&ended[0])));
    start_put(at.remote, 0, source.data, LARGE_SIZE, OP(.stream = stream), &ended[1]);
    assert_ok(ucomm_endpoint_fence(at.s.client.near));
    start_get(at.remote, 0, copy.data, LARGE_SIZE, NULL, &ended[2]);
    site_await(&at, &ended[0], UCOMM_E_TIMEOUT);
    stepped_assert_alive(&at.s);
    assert_waits(initiator_of(&at), &ended[1], "put", "stream");
    assert_true(ended[1].calls + ended[2].calls == 0 && is_all(at.target.data, LARGE_SIZE, 0));
    kernel_finish(slow);
    site_await(&at, &ended[2], UCOMM_OK);
    assert_true(buffer_matches(&copy, 1));
    site_close(&at);
    assert_cuda(cudaStreamDestroy(stream));
    buffer_free(&final);
    buffer_free(&source);
    buffer_free(&copy);
}

static void atomics_on_a_device_take_turns(const setup *given)
{
    setup conditions = *given;
    conditions.size = ON_DEVICE;
    pair p;
    exported target;
    pair_open(&p, &conditions);
    export_region(&target, &p, 8, ALL_RIGHTS);
    ucomm_remote *remotes[2];
    outcome ended;
    assert_ok(ucomm_remote_import(p.near, target.key, UCOMM_KEY_SIZE, NULL, NULL, NULL, &remotes[0]));
    assert_ok(ucomm_remote_import(p.far, target.key, UCOMM_KEY_SIZE, NULL, NULL, NULL, &remotes[1]));
    assert_ok(ucomm_atomic(remotes[0], 0, UCOMM_ATOMIC_SWAP, 0, 0, NULL, NULL, record, fresh(&ended)));
    await(&p.loop, &ended, UCOMM_OK);
    uint64_t tickets[60];
    for (size_t i = 0; i < COUNT(tickets); i++) {
        assert_ok(ucomm_atomic(remotes[i % 2], 0, UCOMM_ATOMIC_ADD | (i % 3 == 0 ? UCOMM_ATOMIC_32 : 0), 1, 0,
                               &tickets[i], NULL, NULL, NULL));
    }
    assert_ok(ucomm_worker_flush(p.loop.worker, NULL, record, fresh(&ended)));
    await(&p.loop, &ended, UCOMM_OK);
    uint64_t seen = 0;
    for (size_t i = 0; i < COUNT(tickets); i++) {
        seen |= UINT64_C(1) << tickets[i] % 64;
    }
    assert_int_equal(seen, (UINT64_C(1) << COUNT(tickets)) - 1);
    assert_fails(ucomm_atomic(remotes[0], 0, UCOMM_ATOMIC_ADD, 1, 0, (uint64_t *)(void *)target.data, NULL, NULL, NULL),
                 UCOMM_E_INVALID, "CUDA & host");
    pair_close(&p);
}

static void start_kind(site *at, size_t kind, void *data, outcome *ended)
{
    if (kind == 0) {
        start_put(at->remote, 0, data, SIZE, NULL, ended);
    } else if (kind == 1) {
        start_get(at->remote, 0, data, SIZE, NULL, ended);
    } else {
        assert_ok(ucomm_atomic(at->remote, 0, UCOMM_ATOMIC_ADD, 1, 0, NULL, NULL, NULL, NULL));
        start_add(at->remote, 0, 1, NULL, ended);
    }
}

static void a_revoke_waits_for_the_targets_copies(const setup *given)
{
    void *data = allocate(SIZE);
    for (size_t round = 0; round < 6; round++) {
        site at;
        outcome ended;
        outcome revoked;
        outcome closed;
        bool closes = round >= 3;
        open_on_device(&at, given, SIZE);
        cuda_double_hold_copies(0);
        start_kind(&at, round % 3, data, &ended);
        run_until_copying(&at, at.target.data, SIZE);
        start_revoke(at.target.region, NULL, OP(.timeout_ms = 1), &revoked);
        if (closes) {
            start_close(at.s.server.near, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &closed);
        }
        stepped_run_for(&at.s, 5);
        assert_waits(at.s.server.loop.worker, &revoked, "revoke", "CUDA & copy");
        cuda_double_behave();
        site_await(&at, &revoked, UCOMM_OK);
        assert_int_equal(cuda_double_copies_touching(at.target.data, SIZE), 0);
        site_await(&at, &ended, closes ? UCOMM_E_PEER_LOST : UCOMM_E_REVOKED);
        assert_int_equal(word_of(&at), 0);
        site_close(&at);
    }
    free(data);
}

static void a_cancel_or_a_destroy_waits_for_the_initiators_copies(const setup *given)
{
    buffer local = buffer_blank(DEVICE, SIZE);
    for (size_t round = 0; round < 4; round++) {
        site at;
        outcome ended;
        ucomm_op_id id;
        site_open(&at, given, SIZE);
        cuda_double_hold_copies(1);
        assert_ok(round % 2 == 0 ? ucomm_put(at.remote, 0, local.data, SIZE, OP(.id = &id), record, fresh(&ended))
                                 : ucomm_get(at.remote, 0, local.data, SIZE, OP(.id = &id), record, fresh(&ended)));
        run_until_copying(&at, local.data + CHUNK, CHUNK);
        if (round < 2) {
            assert_ok(ucomm_cancel(initiator_of(&at), id));
            stepped_assert_alive(&at.s);
            assert_pending(&ended);
            cuda_double_behave();
            site_await(&at, &ended, UCOMM_E_CANCELED);
            assert_int_equal(cuda_double_copies_touching(local.data, SIZE), 0);
            site_flush(&at, UCOMM_OK);
        }
        cuda_double_release_copies(10);
        site_close(&at);
        assert_ended(&ended, UCOMM_E_CANCELED);
        assert_int_equal(cuda_double_count().copies_in_flight, 0);
    }
    buffer_free(&local);
}

static void a_failed_copy_breaks_the_connection(const setup *given)
{
    buffer here = buffer_blank(DEVICE, SIZE);
    void *data = allocate(SIZE);
    for (size_t round = 0; round < 10; round++) {
        site at;
        outcome ended;
        size_t kind = round / 2 % 3;
        bool is_targets = round < 6;
        if (is_targets) {
            open_on_device(&at, given, SIZE);
        } else {
            site_open(&at, given, SIZE);
        }
        cuda_double_fail_copy(1, round % 2 == 0 ? CUDA_DOUBLE_REFUSE : CUDA_DOUBLE_FAULT);
        start_kind(&at, kind, is_targets ? data : here.data, &ended);
        site_await(&at, &ended, is_targets ? UCOMM_E_PEER_LOST : UCOMM_E_DEVICE);
        site_flush(&at, UCOMM_E_PEER_LOST);
        cuda_double_behave();
        site_close(&at);
    }
    buffer_free(&here);
    free(data);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(any_memory_goes_with_any, EACH_LINK),
        TEST(a_put_has_not_landed_until_the_device_has_it, EACH_LINK),
        EACH_PATH(accesses_wait_for_their_stream),
        TEST(atomics_on_a_device_take_turns, ONCE),
        TEST(a_revoke_waits_for_the_targets_copies, ONCE),
        TEST(a_cancel_or_a_destroy_waits_for_the_initiators_copies, EACH_LINK),
        TEST(a_failed_copy_breaks_the_connection, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
