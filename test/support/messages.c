#include "messages.h"

void record_message(const ucomm_result *result, void *arg)
{
    outcome *seen = arg;
    record(result, seen);
    seen->header = scratch_copy(result->header, result->header_length);
    seen->header_length = result->header_length;
    seen->frames = scratch_copy(result->frames, result->frame_count * sizeof *result->frames);
    seen->frame_count = result->frame_count;
    size_t placed = 0;
    for (size_t i = 0; i < result->frame_count; i++) {
        placed += result->frames[i].data ? result->frames[i].length : 0;
    }
    seen->payload = buffers_joined(result->frames, result->frame_count, placed);
}

void collect_message(const ucomm_result *result, void *arg)
{
    mailbox *box = arg;
    if (box->count < COUNT(box->messages)) {
        record_message(result, &box->messages[box->count]);
    }
    box->count++;
}

mailbox *mailbox_open(pair *p, uint32_t id, const ucomm_op_options *options)
{
    mailbox *box = scratch_allocate(sizeof *box);
    assert_ok(ucomm_worker_set_handler(p->loop.worker, id, options, collect_message, box));
    return box;
}

void *scratch_pattern(size_t length, uint64_t seed)
{
    void *pattern = scratch_allocate(length);
    pattern_fill(pattern, length, seed);
    return pattern;
}

void free_blocks(const outcome *result, ledger *book)
{
    for (size_t i = 0; i < result->frame_count; i++) {
        if (book) {
            assert_ok(ucomm_free(book->allocator, result->frames[i].data, result->frames[i].length));
        } else {
            free(result->frames[i].data);
        }
    }
}

void check_frames(place at, const outcome *result, buffer_list sent, bool are_placed)
{
    if (result->length != sent.length || result->frame_count != sent.count) {
        fail_at(at, "expected %zu bytes in %zu frames but got %zu in %zu", sent.length, sent.count, result->length,
                result->frame_count);
    }
    for (size_t i = 0; i < sent.count; i++) {
        const ucomm_buffer *frame = &result->frames[i];
        if (frame->length != sent.buffers[i].length || frame->memory != UCOMM_MEMORY_HOST ||
            (frame->data != NULL) != (are_placed && frame->length > 0)) {
            fail_at(at, "frame %zu, of %zu bytes, is shown as %zu bytes of kind %u at %p", i, sent.buffers[i].length,
                    frame->length, frame->memory, frame->data);
        }
    }
}

void check_next_message(place at, test_loop *loop, ucomm_endpoint *endpoint, size_t length, uint64_t seed)
{
    void *target = scratch_allocate(length);
    outcome received;
    start_recv(endpoint, target, length, OP(.tag_ignore = UINT64_MAX), &received);
    check_await(at, loop, &received, UCOMM_OK);
    if (received.length != length || !pattern_matches(target, length, seed)) {
        fail_at(at, "the next message, of %zu bytes, is not the expected one of %zu", received.length, length);
    }
}

ucomm_claim *check_claim(place at, test_loop *loop, ucomm_endpoint *endpoint, uint64_t tag)
{
    outcome probed;
    assert_ok(ucomm_probe(endpoint, OP(.tag = tag, .flags = UCOMM_RECV_CLAIM), record, fresh(&probed)));
    check_await(at, loop, &probed, UCOMM_OK);
    assert_non_null(probed.claim);
    return probed.claim;
}
