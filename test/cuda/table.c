#include "table.h"

table table_blank(const column *columns, size_t count)
{
    table t = {.count = count};
    assert_true(count <= COLUMNS_MAX);
    for (size_t i = 0; i < count; i++) {
        t.owners[i] = buffer_blank(columns[i].at, columns[i].size);
        t.buffers[i] = (ucomm_buffer){.data = t.owners[i].data, .length = columns[i].size};
        t.length += columns[i].size;
    }
    return t;
}

table table_mixed(placement device)
{
    return TABLE({HOST, 13}, {device, 1}, {device, 0}, {device, 4099}, {HOST, 0}, {device, CHUNK + 1}, {HOST, 70 * KIB},
                 {PINNED, 300}, {device, 100 * KIB}, {device, 7}, {HOST, 1});
}

table table_like(const table *model, placement at)
{
    column columns[COLUMNS_MAX] = {0};
    for (size_t i = 0; i < model->count; i++) {
        columns[i] = (column){at, model->buffers[i].length};
    }
    return table_blank(columns, model->count);
}

void table_fill(const table *t, uint64_t seed)
{
    char *pattern = pattern_new(t->length, seed);
    const char *next = pattern;
    for (size_t i = 0; i < t->count; next += t->buffers[i++].length) {
        assert_cuda(cudaSetDevice(t->owners[i].at.device));
        assert_cuda(cudaMemcpy(t->buffers[i].data, next, t->buffers[i].length, cudaMemcpyDefault));
        assert_cuda(cudaDeviceSynchronize());
    }
    free(pattern);
}

bool frames_hold(const ucomm_buffer *frames, size_t count, uint64_t seed)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++) {
        length += frames[i].length;
    }
    char *joined = allocate(length);
    char *next = joined;
    bool is_read = true;
    for (size_t i = 0; i < count && is_read; next += frames[i++].length) {
        is_read = frames[i].length == 0 || (frames[i].data && cudaMemcpy(next, frames[i].data, frames[i].length,
                                                                         cudaMemcpyDefault) == cudaSuccess);
    }
    bool holds = is_read && pattern_matches(joined, length, seed);
    free(joined);
    return holds;
}

bool table_holds(const table *t, uint64_t seed)
{
    for (size_t i = 0; i < t->count; i++) {
        if (!buffer_margins_are_blank(&t->owners[i])) {
            return false;
        }
    }
    return frames_hold(t->buffers, t->count, seed);
}

void table_free(const table *t)
{
    for (size_t i = 0; i < t->count; i++) {
        buffer_free(&t->owners[i]);
    }
}

void record_delivery(const ucomm_result *result, void *arg)
{
    delivery *d = arg;
    d->count = result->frame_count;
    for (size_t i = 0; i < d->count && i < COLUMNS_MAX; i++) {
        d->frames[i] = result->frames[i];
    }
    d->is_intact = result->status == UCOMM_OK && frames_hold(result->frames, result->frame_count, d->seed);
    record(result, &d->ended);
}

void start_delivery(delivery *d, ucomm_endpoint *endpoint, ucomm_op_options *options, uint64_t seed)
{
    *d = (delivery){.seed = seed};
    options->flags |= UCOMM_RECV_ALLOCATE;
    assert_ok(ucomm_recv(endpoint, NULL, 0, options, record_delivery, d));
}

void check_delivered(place at, const delivery *d, const table *sent, placement host, placement device)
{
    check_ended(at, &d->ended, UCOMM_OK);
    if (d->count != sent->count || !d->is_intact) {
        fail_at(at, "%zu frames were sent and %zu came, %s", sent->count, d->count,
                d->is_intact ? "intact" : "changed");
    }
    for (size_t i = 0; i < d->count; i++) {
        const ucomm_buffer *frame = &d->frames[i];
        placement expected = sent->owners[i].at.kind <= IN_PINNED ? host : device;
        uint32_t memory = expected.kind <= IN_PINNED ? UCOMM_MEMORY_HOST : UCOMM_MEMORY_CUDA;
        if (frame->length != sent->buffers[i].length || (frame->length > 0 ? frame->memory != memory : !!frame->data)) {
            fail_at(at, "frame %zu is shown as %zu bytes of kind %u at %p", i, frame->length, frame->memory,
                    frame->data);
        }
        if (frame->length > 0) {
            check_placement(at, frame->data, expected);
        }
    }
}

void free_frames(const ucomm_buffer *frames, size_t count, const ucomm_op_options *options)
{
    for (size_t i = 0; i < count; i++) {
        ucomm_allocator *from =
            frames[i].memory == UCOMM_MEMORY_CUDA ? options->device_allocator : options->host_allocator;
        if (from != NULL) {
            assert_ok(ucomm_free(from, frames[i].data, frames[i].length));
        } else {
            free(frames[i].data);
        }
    }
}

void start_table(ucomm_endpoint *endpoint, const table *t, outcome *result)
{
    assert_ok(ucomm_sendv(endpoint, t->buffers, t->count, OP(.flags = UCOMM_SEND_FRAMES), record, fresh(result)));
}

void table_echo_peer(pair *p)
{
    ucomm_op_options *options = OP(.device_allocator = pool_in(DEVICE, 16 * MIB));
    for (;;) {
        delivery d;
        outcome sent;
        start_delivery(&d, p->near, options, 0);
        await_count(&p->loop, &d.ended.calls, 1);
        if (d.ended.status != UCOMM_OK) {
            break;
        }
        assert_ok(ucomm_sendv(p->near, d.frames, d.count, OP(.flags = UCOMM_SEND_FRAMES), record, fresh(&sent)));
        await_count(&p->loop, &sent.calls, 1);
        free_frames(d.frames, d.count, options);
    }
    assert_ok(ucomm_allocator_destroy(options->device_allocator));
}

void assert_table_echo(pair *p, const table *source, const table *target)
{
    static uint64_t seed;
    outcome sent;
    outcome received;
    table_fill(source, ++seed);
    start_table(p->near, source, &sent);
    assert_ok(ucomm_recvv(p->near, target->buffers, target->count, NULL, record, fresh(&received)));
    await(&p->loop, &sent, UCOMM_OK);
    await(&p->loop, &received, UCOMM_OK);
    assert_int_equal(received.length, source->length);
    assert_true(table_holds(target, seed));
}
