#include "messages.h"

#include "fixture.h"

#define HEADER "what the frames are"
#define HANDLER_ID 7
#define STREAM_SIZE (6 * MIB + 5) // More than the reader has room for.
#define LARGE_BYTES (MIB - 2)     // Of the frames that are longer than a fragment.

static const size_t frame_sizes[] = {128 * KIB, 0, 100, 600 * KIB + 1, 40 * KIB, 1, FRAGMENT, 0, 17, 256 * KIB - 3};

enum {
    FRAMES = COUNT(frame_sizes),
    WAYS_TO_RECEIVE = 3
};

static void make_frames(ucomm_buffer *frames, uint64_t first_seed)
{
    for (size_t i = 0; i < FRAMES; i++) {
        frames[i] = (ucomm_buffer){.data = pattern_new(frame_sizes[i], first_seed + i), .length = frame_sizes[i]};
    }
}

static void assert_frames(const ucomm_buffer *frames)
{
    for (size_t i = 0; i < FRAMES; i++) {
        assert_int_equal(frames[i].length, frame_sizes[i]);
        assert_pattern(frames[i].data, frames[i].length, i);
    }
}

static void free_frames(const ucomm_buffer *frames)
{
    for (size_t i = 0; i < FRAMES; i++) {
        free(frames[i].data);
    }
}

static void framing_peer(pair *p)
{
    ucomm_buffer frames[FRAMES];
    outcome sent;
    make_frames(frames, 0);
    for (int way = 0; way <= WAYS_TO_RECEIVE; way++) {
        assert_ok(ucomm_sendv(p->near, frames, FRAMES,
                              OP(.flags = UCOMM_SEND_FRAMES, .header = HEADER, .header_length = sizeof HEADER), record,
                              fresh(&sent)));
        await(&p->loop, &sent, way < WAYS_TO_RECEIVE ? UCOMM_OK : UCOMM_E_REFUSED);
    }
    free_frames(frames);
    close_in_order(p);
}

static const ucomm_result *await_frames(ucomm_waiter *waiter)
{
    const ucomm_result *result;
    assert_ok(ucomm_wait(waiter, PATIENCE_MS, &result));
    assert_int_equal(result->frame_count, FRAMES);
    assert_int_equal(result->header_length, sizeof HEADER);
    assert_memory_equal(result->header, HEADER, sizeof HEADER);
    return result;
}

static ucomm_claim *claim_frames(pair *p, ucomm_waiter *waiter)
{
    assert_ok(ucomm_probe(p->near, OP(.flags = UCOMM_RECV_CLAIM), ucomm_waiter_callback, waiter));
    return await_frames(waiter)->claim;
}

// The cut is in the middle of the first large frame, which therefore cannot move as one.
static void receive_across_a_cut(pair *p, ucomm_waiter *waiter)
{
    size_t cut = frame_sizes[0] / 2;
    char *whole = allocate(2 * MIB);
    char *rest = allocate(2 * MIB);
    ucomm_buffer halves[] = {{.data = whole, .length = cut}, {.data = rest, .length = 2 * MIB}};
    assert_ok(ucomm_recvv(p->near, halves, COUNT(halves), NULL, ucomm_waiter_callback, waiter));
    memcpy(whole + cut, rest, await_frames(waiter)->length - cut);
    for (size_t i = 0, offset = 0; i < FRAMES; offset += frame_sizes[i++]) {
        assert_pattern(whole + offset, frame_sizes[i], i);
    }
    free(whole);
    free(rest);
}

void large_frames_go_by_rendezvous_among_small_ones(const setup *given)
{
    (void)given;
    pair p;
    ucomm_waiter *waiter;
    open_on(&p, UCOMM_LINK_RDMA, framing_peer);
    assert_ok(ucomm_waiter_create(p.loop.worker, &waiter));

    ucomm_buffer frames[FRAMES];
    make_frames(frames, FRAMES);
    assert_ok(ucomm_claim_recv(claim_frames(&p, waiter), frames, FRAMES, NULL, ucomm_waiter_callback, waiter));
    await_frames(waiter);
    assert_frames(frames);
    free_frames(frames);
    assert_int_equal(counters_of(p.near).bytes_direct, LARGE_BYTES);

    assert_ok(ucomm_recv(p.near, NULL, 0, OP(.flags = UCOMM_RECV_ALLOCATE), ucomm_waiter_callback, waiter));
    const ucomm_buffer *allocated = await_frames(waiter)->frames;
    assert_frames(allocated);
    free_frames(allocated);
    assert_int_equal(counters_of(p.near).bytes_direct, 2 * LARGE_BYTES);

    receive_across_a_cut(&p, waiter);
    assert_ok(ucomm_claim_refuse(claim_frames(&p, waiter), NULL));
    assert_int_equal(counters_of(p.near).bytes_direct, 3 * LARGE_BYTES - frame_sizes[0]);

    outcome over;
    watch_close(p.near, &over);
    await(&p.loop, &over, UCOMM_E_CLOSED);
    pair_close(&p);
    assert_ok(ucomm_waiter_destroy(waiter));
}

static void free_reply(const ucomm_result *result, void *data)
{
    (void)result;
    free(data);
}

// The caller's check of the reply is the check of this too.
static void send_back(const ucomm_result *result, void *unused)
{
    (void)unused;
    ucomm_reply(ucomm_endpoint_worker(result->endpoint), result->call, result->frames, 1, NULL, free_reply,
                result->frames->data);
}

static void answering_peer(pair *p)
{
    assert_ok(ucomm_worker_set_handler(p->loop.worker, HANDLER_ID, OP(.flags = UCOMM_RECV_ALLOCATE), send_back, NULL));
    process_meet(&p->peer, &p->loop);
    idle_peer(p);
}

void a_call_is_answered(const setup *given)
{
    (void)given;
    static const size_t sizes[] = {0, 8, FRAGMENT + 1, 2 * MIB + 3};
    pair p;
    outcome called;
    open_on(&p, UCOMM_LINK_RDMA, answering_peer);
    process_meet(&p.peer, &p.loop);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        ucomm_buffer request = {.data = pattern_new(sizes[i], i), .length = sizes[i]};
        void *reply = allocate(sizes[i]);
        assert_ok(ucomm_call(p.near, HANDLER_ID, &request, 1, reply, sizes[i], NULL, record, fresh(&called)));
        await(&p.loop, &called, UCOMM_OK);
        assert_int_equal(called.length, sizes[i]);
        assert_pattern(reply, sizes[i], i);
        free(request.data);
        free(reply);
    }
    assert_ok(ucomm_call(p.near, HANDLER_ID + 1, NULL, 0, NULL, 0, NULL, record, fresh(&called)));
    await(&p.loop, &called, UCOMM_E_NOT_FOUND);
    close_in_order(&p);
    pair_close(&p);
}

// Each write is three times as long as the last. It closes without waiting for them.
static void writing_peer(pair *p)
{
    char *bytes = pattern_new(STREAM_SIZE, 1);
    for (size_t done = 0, length = 1; done < STREAM_SIZE; done += length, length *= 3) {
        length = length < STREAM_SIZE - done ? length : STREAM_SIZE - done;
        assert_ok(ucomm_write(p->near, bytes + done, length, NULL, NULL, NULL));
    }
    outcome closed;
    start_close(p->near, OPTIONS(close, .timeout_ms = PATIENCE_MS), &closed);
    await(&p->loop, &closed, UCOMM_OK);
    free(bytes);
}

void the_byte_stream_arrives_in_order(const setup *given)
{
    (void)given;
    pair p;
    outcome got;
    char *bytes = allocate(STREAM_SIZE + 1);
    open_on(&p, UCOMM_LINK_RDMA, writing_peer);
    assert_ok(ucomm_read(p.near, bytes, MIB + 1, OP(.flags = UCOMM_READ_EXACT), record, fresh(&got)));
    await(&p.loop, &got, UCOMM_OK);
    assert_int_equal(got.length, MIB + 1);
    size_t done = got.length;
    for (; done < STREAM_SIZE; done += got.length) {
        assert_ok(ucomm_read(p.near, bytes + done, STREAM_SIZE + 1 - done, NULL, record, fresh(&got)));
        await(&p.loop, &got, UCOMM_OK);
        assert_true(got.length > 0);
    }
    assert_int_equal(done, STREAM_SIZE);
    assert_pattern(bytes, STREAM_SIZE, 1);
    assert_ok(ucomm_read(p.near, bytes, 1, NULL, record, fresh(&got)));
    await(&p.loop, &got, UCOMM_E_CLOSED);
    free(bytes);
    pair_close(&p);
}
