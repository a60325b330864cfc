#include "message/placement.h"

#include "memory/allocator.h"

void placement_set_allocators(struct message_op *receive, uint32_t memory, ucomm_allocator *host_allocator,
                              ucomm_allocator *device_allocator)
{
    struct extras *extras = message_op_extend(receive);
    extras->memory = (uint8_t)memory;
    extras->host_allocator = host_allocator;
    extras->device_allocator = device_allocator;
    allocator_hold(host_allocator);
    allocator_hold(device_allocator);
}

void placement_free_blocks(const ucomm_buffer *frames, size_t count, ucomm_allocator *host_allocator,
                           ucomm_allocator *device_allocator)
{
    for (size_t i = 0; i < count; i++) {
        if (frames[i].data != NULL) {
            allocator_give_back(frames[i].memory == UCOMM_MEMORY_CUDA ? device_allocator : host_allocator,
                                frames[i].data, frames[i].length);
        }
    }
}

static void give_back(struct message_op *receive, size_t count)
{
    struct extras *extras = &receive->extras;
    placement_free_blocks(extras->envelope->frames, count, extras->host_allocator, extras->device_allocator);
    envelope_release(extras->envelope);
    extras->envelope = NULL;
}

void placement_undo(struct message_op *receive)
{
    give_back(receive, receive->extras.envelope->frame_count);
}

/* Keeps ucomm_last_error() intact, which place_of would overwrite although no call of the user's is in progress. */
static int find_device(ucomm_worker *worker, const ucomm_buffer *frame, struct place *place, struct failure *failure)
{
    struct failure of_last_call = *call_failure();
    int status = place_of(worker, frame->data, frame->length, UCOMM_MEMORY_CUDA, place);
    if (status != UCOMM_OK) {
        failure_record(failure, status, "the device allocator's block cannot be used: %s", call_failure()->cause);
        *call_failure() = of_last_call;
    }
    return status;
}

/* `frame` has the sender's length and kind of memory, and gets a block. */
static int place_frame(struct message_op *receive, ucomm_buffer *frame, struct failure *failure)
{
    const struct extras *extras = &receive->extras;
    if (extras->memory != UCOMM_MEMORY_AUTO) {
        frame->memory = extras->memory;
    }
    if (frame->memory == UCOMM_MEMORY_CUDA && extras->device_allocator == NULL) {
        if ((receive->flags & UCOMM_RECV_STRICT) != 0) {
            return FAIL(failure, UCOMM_E_UNSUPPORTED,
                        "the message has device memory, and there is no device allocator");
        }
        frame->memory = UCOMM_MEMORY_HOST;
    }
    if (frame->length == 0) {
        return UCOMM_OK;
    }
    bool is_on_device = frame->memory == UCOMM_MEMORY_CUDA;
    frame->data = allocator_take(is_on_device ? extras->device_allocator : extras->host_allocator, frame->length);
    if (frame->data == NULL) {
        return FAIL(failure, UCOMM_E_NO_RESOURCE, "the %s allocator has no room for %zu bytes",
                    is_on_device ? "device" : "host", frame->length);
    }
    struct place place = {0};
    int status =
        is_on_device ? find_device(channel_session(receive->channel)->worker, frame, &place, failure) : UCOMM_OK;
    layout_add(&receive->layout, frame->data, frame->length, place);
    return status;
}

int placement_allocate(struct message_op *receive, struct unexpected_message *message, struct failure *failure)
{
    /* A probe may still be showing the sender's envelope, so the blocks go in another. */
    struct envelope *sent = unexpected_envelope(message);
    struct envelope *landed =
        sent != NULL ? envelope_create(sent->header_length, sent->frame_count, sent->is_framed) : NULL;
    if (landed == NULL || !layout_open(&receive->layout, sent->frame_count)) {
        envelope_release(landed);
        return FAIL_NO_MEMORY(failure);
    }
    receive->extras.envelope = landed;
    copy_bytes(envelope_header(landed), envelope_header(sent), sent->header_length);
    for (size_t i = 0; i < sent->frame_count; i++) {
        landed->frames[i] = sent->frames[i];
        int status = place_frame(receive, &landed->frames[i], failure);
        if (status != UCOMM_OK) {
            give_back(receive, i + 1);
            return status;
        }
    }
    return UCOMM_OK;
}
