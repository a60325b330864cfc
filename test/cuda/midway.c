#include "midway.h"

#include "kernel.h"

// A receiver asks for no more than its chunks in flight, so a stall on either side keeps the other from finishing.
#define MESSAGE_SIZE ((CHUNKS_IN_FLIGHT + 3) * CHUNK)
// As the size in a setup, it has both processes use frames.
#define FRAME_SIZE (CHUNK / 2)
#define SEED 7
// How long copies stay held after an interruption: the time in which a buffer that came back too early would show.
#define LINGER_MS 30
#define TIMEOUT_MS 250

// One process's part.
typedef struct part {
    placement at;
    bool sending;
    bool held;
} part;

typedef struct side {
    part part;
    buffer buffer;
    ucomm_op_id id;
    outcome ended;
    size_t copies_at_callback;
} side;

typedef struct transfer {
    pair pair;
    side own;
    bool peer_waits;
    cuda_double_counts before;
} transfer;

void assert_nothing_leaked(cuda_double_counts before)
{
    cuda_double_counts after = cuda_double_count();
    assert_int_equal(after.copies_in_flight, 0);
    assert_int_equal(after.streams, before.streams);
    assert_int_equal(after.events, before.events);
    assert_int_equal(after.pinned_bytes, before.pinned_bytes);
    assert_int_equal(after.ipc_mappings, before.ipc_mappings);
    assert_int_equal(after.context_references, before.context_references);
}

void await_copy_of(test_loop *loop, const buffer *b)
{
    await_true(loop, cuda_double_copies_touching(b->data, b->size) > 0);
}

void await_mappings(test_loop *loop, size_t count)
{
    for (double deadline = now_ms() + PATIENCE_MS; cuda_double_count().ipc_mappings != count && now_ms() < deadline;) {
        loop_run_for(loop, 1);
    }
    assert_int_equal(cuda_double_count().ipc_mappings, count);
}

static void record_with_copies(const ucomm_result *result, void *arg)
{
    side *s = arg;
    s->copies_at_callback = cuda_double_copies_touching(s->buffer.data, s->buffer.size);
    record(result, &s->ended);
}

static void side_start(side *s, pair *p, size_t size, uint32_t timeout_ms)
{
    ucomm_op_options *options = OP(.id = &s->id, .timeout_ms = timeout_ms);
    fresh(&s->ended);
    if (p->setup.size == FRAME_SIZE) {
        ucomm_buffer frames[MESSAGE_SIZE / FRAME_SIZE];
        for (size_t i = 0; i < COUNT(frames); i++) {
            frames[i] = (ucomm_buffer){.data = s->buffer.data + i * FRAME_SIZE, .length = FRAME_SIZE};
        }
        options->flags = s->part.sending ? UCOMM_SEND_FRAMES : 0;
        assert_ok((s->part.sending ? ucomm_sendv : ucomm_recvv)(p->near, frames, size / FRAME_SIZE, options,
                                                                record_with_copies, s));
        return;
    }
    assert_ok(s->part.sending ? ucomm_send(p->near, s->buffer.data, size, options, record_with_copies, s)
                              : ucomm_recv(p->near, s->buffer.data, size, options, record_with_copies, s));
}

// A first message sets up whatever device memory needs, so that the next one starts moving at once.
static void side_open(side *s, pair *p, part given)
{
    *s = (side){.part = given};
    s->buffer = given.sending ? buffer_filled(given.at, MESSAGE_SIZE, SEED) : buffer_blank(given.at, MESSAGE_SIZE);
    side_start(s, p, CHUNK, 0);
    await(&p->loop, &s->ended, UCOMM_OK);
    if (!given.sending) {
        buffer_clear(&s->buffer);
    }
    process_meet(&p->peer, &p->loop);
}

// Returns when a copy is held, in whichever process copies.
static void side_stall(side *s, pair *p, uint32_t timeout_ms)
{
    if (s->part.held) {
        cuda_double_hold_copies(0);
    }
    side_start(s, p, MESSAGE_SIZE, timeout_ms);
    if (s->part.held) {
        await_copy_of(&p->loop, &s->buffer);
    }
    process_meet(&p->peer, &p->loop);
}

static void side_close(side *s)
{
    cuda_double_behave();
    assert_int_equal(s->ended.calls, 1);
    assert_int_equal(s->copies_at_callback, 0);
    if (s->ended.status == UCOMM_OK) {
        assert_true(buffer_matches(&s->buffer, SEED));
    }
    buffer_free(&s->buffer);
}

static void play_peer(pair *p)
{
    part given;
    side s;
    process_hear(&p->peer, &given, sizeof given);
    side_open(&s, p, given);
    side_stall(&s, p, 0);
    if (given.held) {
        process_meet(&p->peer, NULL);
        cuda_double_release_copies(LINGER_MS);
    }
    await_count(&p->loop, &s.ended.calls, 1);
    process_meet(&p->peer, &p->loop);
    process_tell(&p->peer, &s.ended.status, sizeof s.ended.status);
    side_close(&s);
    idle_peer(p);
}

static void open_transfer(transfer *t, const setup *given, route path, bool sending, bool stalls)
{
    bool peer_copies = path == BY_IPC && sending;
    cuda_double_behave();
    assert_cuda(cudaSetDevice(0));
    *t = (transfer){.peer_waits = peer_copies, .before = cuda_double_count()};
    pair_open_remote(&t->pair, given, play_peer);
    part other = {.at = path == STAGED ? HOST : DEVICE, .sending = !sending, .held = peer_copies};
    process_tell(&t->pair.peer, &other, sizeof other);
    side_open(&t->own, &t->pair, (part){.at = DEVICE, .sending = sending, .held = stalls && !peer_copies});

    cuda_double_counts warm = cuda_double_count();
    assert_int_equal(warm.staged_bytes - t->before.staged_bytes, path == STAGED ? CHUNK : 0);
    assert_int_equal(warm.direct_bytes - t->before.direct_bytes, path == BY_IPC && !sending ? CHUNK : 0);
}

static void open_stalled(transfer *t, const setup *given, route path, bool sending, uint32_t timeout_ms)
{
    open_transfer(t, given, path, sending, true);
    side_stall(&t->own, &t->pair, timeout_ms);
    assert_pending(&t->own.ended);
}

static void release(transfer *t)
{
    cuda_double_release_copies(0);
    if (t->peer_waits) {
        process_meet(&t->pair.peer, NULL);
        t->peer_waits = false;
    }
}

// The loop is NULL once the worker is destroyed.
static int await_peer_status(transfer *t, test_loop *loop)
{
    int status;
    release(t);
    process_meet(&t->pair.peer, loop);
    process_hear(&t->pair.peer, &status, sizeof status);
    return status;
}

static void assert_peer_gave_up(transfer *t, test_loop *loop)
{
    // Not even a receive whose copy has finished may succeed: the sender has its buffer back, and could have changed
    // it.
    assert_status(await_peer_status(t, loop), UCOMM_E_PEER_LOST);
}

static void close_transfer(transfer *t)
{
    side_close(&t->own);
    pair_close(&t->pair);
    assert_nothing_leaked(t->before);
}

static void finish_transfer(transfer *t)
{
    release(t);
    await(&t->pair.loop, &t->own.ended, UCOMM_OK);
    assert_ok(await_peer_status(t, &t->pair.loop));
}

void play_both_roles(scenario *play, const setup *given, route path)
{
    play(given, path, true);
    play(given, path, false);
}

void play_in_frames(scenario *play, const setup *given, route path)
{
    setup framed = *given;
    framed.size = FRAME_SIZE;
    play_both_roles(play, &framed, path);
}

void stalled_copy_holds_up_nothing_else(const setup *given, route path, bool sending)
{
    transfer t;
    open_stalled(&t, given, path, sending, 0);
    pair_connect(&t.pair);
    assert_transfer(&t.pair.loop, t.pair.near, t.pair.far, LARGE_SIZE);

    // Polling without a pause would take the whole time, or half of it on a core that is shared.
    const double watched_ms = 100;
    double cpu_before = cpu_ms();
    loop_run_for(&t.pair.loop, watched_ms);
    assert_between(cpu_ms() - cpu_before, 0, watched_ms / 4);
    assert_pending(&t.own.ended);
    finish_transfer(&t);
    close_transfer(&t);
}

static void assert_gave_up_alone(transfer *t, int status)
{
    await(&t->pair.loop, &t->own.ended, status);
    assert_int_equal(t->own.copies_at_callback, 0);
    if (t->own.part.sending) {
        assert_status(await_peer_status(t, &t->pair.loop), UCOMM_E_CANCELED);
    } else {
        buffer_clear(&t->own.buffer);
        side_start(&t->own, &t->pair, MESSAGE_SIZE, 0);
        finish_transfer(t);
    }
}

void cancel_ends_it(const setup *given, route path, bool sending)
{
    transfer t;
    open_stalled(&t, given, path, sending, 0);
    assert_ok(ucomm_cancel(t.pair.loop.worker, t.own.id));
    cuda_double_release_copies(LINGER_MS);
    assert_gave_up_alone(&t, UCOMM_E_CANCELED);
    close_transfer(&t);
}

void close_lets_it_finish(const setup *given, route path, bool sending)
{
    transfer t;
    outcome closed;
    open_stalled(&t, given, path, sending, 0);
    start_close(t.pair.near, NULL, &closed);
    loop_run_for(&t.pair.loop, 5);
    assert_pending(&closed);
    finish_transfer(&t);
    await(&t.pair.loop, &closed, UCOMM_OK);
    assert_true(closed.order > t.own.ended.order);
    close_transfer(&t);
}

static void close_by_force(transfer *t)
{
    outcome closed;
    cuda_double_release_copies(LINGER_MS);
    start_close(t->pair.near, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &closed);
    await(&t->pair.loop, &closed, UCOMM_E_CANCELED);
    assert_ended(&t->own.ended, UCOMM_E_CANCELED);
    assert_peer_gave_up(t, &t->pair.loop);
}

void forced_close_ends_it(const setup *given, route path, bool sending)
{
    transfer t;
    open_stalled(&t, given, path, sending, 0);
    close_by_force(&t);
    close_transfer(&t);
}

// A wait for the whole context would fail now, and spoil the capture.
void forced_close_ends_it_during_a_capture(const setup *given, route path, bool sending)
{
    transfer t;
    cudaGraph_t graph = NULL;
    cudaStream_t captured = stream_on(0);
    open_stalled(&t, given, path, sending, 0);
    assert_cuda(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
    close_by_force(&t);
    await_mappings(&t.pair.loop, t.before.ipc_mappings);
    assert_cuda(cudaStreamEndCapture(captured, &graph));
    close_transfer(&t);
    assert_cuda(cudaStreamDestroy(captured));
}

void worker_destroy_ends_it(const setup *given, route path, bool sending)
{
    transfer t;
    open_stalled(&t, given, path, sending, 0);
    cuda_double_release_copies(LINGER_MS);
    loop_close(&t.pair.loop);
    assert_ended(&t.own.ended, UCOMM_E_CANCELED);
    assert_peer_gave_up(&t, NULL);
    assert_int_equal(process_wait(&t.pair.peer), 0);
    side_close(&t.own);
    assert_nothing_leaked(t.before);
}

void timeout_ends_it(const setup *given, route path, bool sending)
{
    transfer t;
    open_stalled(&t, given, path, sending, TIMEOUT_MS);
    cuda_double_release_copies(TIMEOUT_MS + LINGER_MS);
    assert_gave_up_alone(&t, UCOMM_E_TIMEOUT);
    close_transfer(&t);
}

void peer_kill_ends_it(const setup *given, route path, bool sending)
{
    transfer t;
    open_stalled(&t, given, path, sending, 0);
    process_kill(&t.pair.peer);
    cuda_double_release_copies(LINGER_MS);
    await(&t.pair.loop, &t.own.ended, UCOMM_E_PEER_LOST);
    close_transfer(&t);
}

static void failure_ends_it(const setup *given, route path, bool sending, cuda_double_failure failure)
{
    transfer t;
    open_transfer(&t, given, path, sending, false);
    // The delay leaves earlier chunks in flight when a later one fails. A direct transfer is a single copy.
    cuda_double_delay_copies(5000);
    cuda_double_fail_copy(path == STAGED ? 2 : 0, failure);
    side_stall(&t.own, &t.pair, 0);
    await(&t.pair.loop, &t.own.ended, UCOMM_E_DEVICE);
    assert_peer_gave_up(&t, &t.pair.loop);

    pair_connect(&t.pair);
    assert_transfer(&t.pair.loop, t.pair.near, t.pair.far, LARGE_SIZE);
    close_transfer(&t);
}

void refused_copy_ends_it(const setup *given, route path, bool sending)
{
    failure_ends_it(given, path, sending, CUDA_DOUBLE_REFUSE);
}

void device_fault_ends_it(const setup *given, route path, bool sending)
{
    failure_ends_it(given, path, sending, CUDA_DOUBLE_FAULT);
}
