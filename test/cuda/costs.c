// How many calls to the driver a message or a batch takes, and how soon a finished copy is noticed.
#include "midway.h"
#include "rma/site.h"
#include "support/mock_clock.h"

#define FRAME (4 * KIB)
#define MICROSECOND UINT64_C(1000)

enum {
    FRAMES = 1000,
    SEED = 2
};

typedef struct costs {
    size_t copy_calls;
    size_t events;
    size_t lookups;
    size_t others; // All the rest, except for what depends on how long the device takes.
} costs;

static costs costs_since(costs before)
{
    costs now = {.copy_calls = cuda_double_calls("cuMemcpyAsync") + cuda_double_calls("cuMemcpyBatchAsync"),
                 .events = cuda_double_calls("cuEventRecord"),
                 .lookups = cuda_double_calls("cuPointerGetAttributes")};
    size_t polling = 3 * cuda_double_calls("cuEventQuery");
    now.others = cuda_double_calls(NULL) - now.copy_calls - now.events - now.lookups - polling;
    return (costs){now.copy_calls - before.copy_calls, now.events - before.events, now.lookups - before.lookups,
                   now.others - before.others};
}

// `bytes` has room for gaps, so that no two frames touch.
static void scatter(ucomm_buffer *frames, const buffer *bytes)
{
    for (size_t i = 0; i < FRAMES; i++) {
        frames[i] = (ucomm_buffer){.data = bytes->data + (i * 7 % FRAMES) * 2 * FRAME, .length = FRAME};
    }
}

// Until then the copies are pageable ones, each made alone.
static void await_pinned_memory(pair *p)
{
    buffer both = buffer_blank(DEVICE, 2);
    size_t unpinned;
    double deadline = now_ms() + PATIENCE_MS;
    do {
        outcome received;
        assert_true(now_ms() < deadline);
        unpinned = cuda_double_count().unpinned_copies;
        assert_ok(ucomm_send(p->near, both.data, 1, NULL, NULL, NULL));
        start_recv(p->far, both.data + 1, 1, NULL, &received);
        await(&p->loop, &received, UCOMM_OK);
    } while (cuda_double_count().unpinned_copies > unpinned);
    buffer_free(&both);
}

static costs cost_of_small_messages(const setup *given, size_t count, uint32_t flags)
{
    pair p;
    tally ended = {0};
    pair_open(&p, given);
    await_pinned_memory(&p);
    buffer source = buffer_filled(DEVICE, 8 * count, SEED);
    buffer target = buffer_blank(DEVICE, 8 * count);
    size_t pinned = cuda_double_count().pinned_bytes;
    costs before = costs_since((costs){0});
    for (size_t i = 0; i < count; i++) {
        assert_ok(ucomm_recv(p.far, target.data + 8 * i, 8, OP(.flags = flags), count_result, &ended));
        assert_ok(ucomm_send(p.near, source.data + 8 * i, 8, OP(.flags = flags), count_result, &ended));
    }
    await_count(&p.loop, &ended.calls, 2 * count);
    costs spent = costs_since(before);
    assert_ok(ended.last_failure);
    assert_int_equal(cuda_double_count().pinned_bytes, pinned);
    assert_true(buffer_matches(&target, SEED));
    pair_close(&p);
    buffer_free(&source);
    buffer_free(&target);
    return spent;
}

// Entering and leaving the context takes four calls.
static void a_small_message_takes_one_copy_and_one_event_on_each_side(const setup *given)
{
    costs ready = cost_of_small_messages(given, 1, UCOMM_BUFFER_READY);
    assert_int_equal(ready.copy_calls, 2);
    assert_int_equal(ready.events, 2);
    assert_int_equal(ready.lookups, 2);
    assert_between(ready.others, 0, 2 * 5);

    costs ordered = cost_of_small_messages(given, 1, 0);
    assert_int_equal(ordered.copy_calls, 2);
    assert_int_equal(ordered.events, 2);
    assert_between(ordered.others, 0, 2 * (5 + 6));
}

static void a_burst_of_small_messages_shares_its_copies(const setup *given)
{
    costs spent = cost_of_small_messages(given, FRAMES, UCOMM_BUFFER_READY);
    assert_between(spent.copy_calls, 2, FRAMES / 20.0);
    assert_int_equal(spent.events, spent.copy_calls);
    assert_int_equal(spent.lookups, 2 * FRAMES);
}

static costs move_frames(pair *p, bool sends, const buffer *bytes)
{
    static ucomm_buffer frames[FRAMES];
    outcome ended;
    scatter(frames, bytes);
    costs before = costs_since((costs){0});
    assert_ok((sends ? ucomm_sendv : ucomm_recvv)(p->near, frames, FRAMES,
                                                  OP(.flags = UCOMM_BUFFER_READY | (sends ? UCOMM_SEND_FRAMES : 0)),
                                                  record, fresh(&ended)));
    await(&p->loop, &ended, UCOMM_OK);
    return costs_since(before);
}

static void echo_frames(pair *p)
{
    buffer bytes = buffer_blank(DEVICE, 2 * FRAMES * FRAME);
    for (size_t i = 0; i < 4; i++) {
        move_frames(p, i % 2 != 0, &bytes);
    }
    idle_peer(p);
    buffer_free(&bytes);
}

// The second echo finds the mapping open. The gaps are the same in both buffers, so that all must match.
static costs cost_of_echoed_frames(const setup *given, costs *of_send)
{
    pair p;
    pair_open_remote(&p, given, echo_frames);
    buffer source = buffer_filled(DEVICE, 2 * FRAMES * FRAME, SEED);
    buffer target = buffer_filled(DEVICE, source.size, SEED);
    costs of_receive;
    for (size_t round = 0; round < 2; round++) {
        for (size_t i = 0; i < FRAMES; i++) {
            assert_cuda(cudaMemset(target.data + 2 * i * FRAME, 0, FRAME));
        }
        assert_cuda(cudaDeviceSynchronize());
        *of_send = move_frames(&p, true, &source);
        of_receive = move_frames(&p, false, &target);
        assert_true(buffer_matches(&target, SEED));
    }
    assert_int_equal(counters_of(p.near).bytes_direct, (size_t)4 * FRAMES * FRAME);
    pair_close(&p);
    buffer_free(&source);
    buffer_free(&target);
    return of_receive;
}

static void a_thousand_frames_by_ipc_take_one_copy(const setup *given)
{
    costs sent;
    costs received = cost_of_echoed_frames(given, &sent);
    assert_int_equal(sent.copy_calls + sent.events + sent.others, 0);
    assert_int_equal(sent.lookups, 2);
    assert_int_equal(received.copy_calls, 1);
    assert_int_equal(received.events, 1);
    assert_int_equal(received.lookups, 1);
    assert_between(received.others, 0, 4);
}

static void echo_on_an_old_driver(process *parent)
{
    (void)parent;
    costs sent;
    costs received = cost_of_echoed_frames(&(setup){0}, &sent);
    assert_int_equal(received.copy_calls, FRAMES);
    assert_int_equal(received.events, 1);
}

static void a_driver_without_batches_takes_a_copy_for_each_frame(const setup *given)
{
    (void)given;
    process child;
    setenv("CUDA_DOUBLE_NO_BATCH", "1", 1);
    process_start(&child, echo_on_an_old_driver);
    assert_int_equal(process_wait(&child), 0);
}

static void staged_frames_take_one_copy_for_each_chunk(const setup *given)
{
    pair p;
    outcome received;
    pair_open(&p, given);
    await_pinned_memory(&p);
    buffer source = buffer_blank(DEVICE, 2 * FRAMES * FRAME);
    buffer target = buffer_blank(HOST, FRAMES * FRAME);
    start_recv(p.far, target.data, target.size, NULL, &received);
    costs spent = move_frames(&p, true, &source);
    await(&p.loop, &received, UCOMM_OK);
    assert_between(spent.copy_calls, 1, 2 * ((double)target.size / CHUNK + 1));
    assert_int_equal(spent.lookups, 1);
    pair_close(&p);
    buffer_free(&source);
    buffer_free(&target);
}

static void expose_device_memory(pair *p)
{
    ucomm_region *region;
    uint8_t key[UCOMM_KEY_SIZE];
    buffer exposed = buffer_filled(DEVICE, 2 * FRAMES * FRAME, SEED);
    assert_ok(ucomm_region_register(p->loop.worker, exposed.data, exposed.size, ALL_RIGHTS,
                                    OPTIONS(region, .flags = UCOMM_REGION_DIRECT), &region));
    assert_ok(ucomm_region_export(region, key));
    share_key(p, key);
    idle_peer(p);
    buffer_free(&exposed);
}

static void a_thousand_blocks_by_ipc_take_one_copy(const setup *given)
{
    pair p;
    ucomm_batch *batch;
    buffer target = buffer_blank(DEVICE, 2 * FRAMES * FRAME);
    pair_open_remote(&p, given, expose_device_memory);
    ucomm_remote *remote = import_shared_key(&p);
    assert_ok(ucomm_batch_create_strided(FRAMES, FRAME, 2 * FRAME, 2 * FRAME, &batch));
    for (size_t offset = 0; offset <= FRAME; offset += FRAME) {
        outcome got;
        costs before = costs_since((costs){0});
        assert_ok(ucomm_get_batch(remote, offset, target.data + offset, target.size - offset, batch,
                                  OP(.flags = UCOMM_BUFFER_READY), record, fresh(&got)));
        await(&p.loop, &got, UCOMM_OK);
        assert_int_equal(costs_since(before).copy_calls, 1);
        assert_int_equal(costs_since(before).events, 1);
    }
    assert_true(buffer_matches(&target, SEED));
    assert_ok(ucomm_batch_destroy(batch));
    pair_close(&p);
    buffer_free(&target);
}

// The worker's next alarm is when it will look at the copy again. A part of the promised delay is left for waking.
static void a_copy_is_polled_often_enough_and_no_more(const setup *given)
{
    pair p;
    outcome sent;
    pair_open(&p, given);
    await_pinned_memory(&p);
    buffer source = buffer_blank(DEVICE, 8);
    cuda_double_hold_copies(0);
    mock_clock_stop();
    uint64_t began = mock_clock_now();
    size_t queries = cuda_double_count().event_queries;
    start_send(p.near, source.data, source.size, OP(.flags = UCOMM_BUFFER_READY), &sent);
    for (uint64_t waited = 0; waited < 100000 * MICROSECOND; waited = mock_clock_now() - began) {
        loop_run_until_quiet(&p.loop);
        uint64_t pause = mock_clock_next_alarm() - mock_clock_now();
        assert_between(pause, 1, waited / 15 > 50 * MICROSECOND ? waited / 15 : 50 * MICROSECOND);
        mock_clock_advance(pause);
    }
    assert_between(cuda_double_count().event_queries - queries, 100, 600);
    mock_clock_resume();
    cuda_double_behave();
    await(&p.loop, &sent, UCOMM_OK);
    pair_close(&p);
    buffer_free(&source);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_small_message_takes_one_copy_and_one_event_on_each_side, ONCE),
        TEST(a_burst_of_small_messages_shares_its_copies, ONCE),
        TEST(a_thousand_frames_by_ipc_take_one_copy, ONCE),
        TEST(a_driver_without_batches_takes_a_copy_for_each_frame, ONCE),
        TEST(staged_frames_take_one_copy_for_each_chunk, ONCE),
        TEST(a_thousand_blocks_by_ipc_take_one_copy, ONCE),
        TEST(a_copy_is_polled_often_enough_and_no_more, NO_SPIN),
    };
    return RUN_TESTS(tests, argc, argv);
}
