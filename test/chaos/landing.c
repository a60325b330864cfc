// Where a receive, a claim or a call's reply lands, and whether it did so rightly.
#include "device.h"
#include "peer.h"

enum {
    MOST_ON_DEVICE = 300000 // More room than that would only cost the double time.
};

void landing_in(struct operation *operation, const struct shape *room)
{
    operation->receives = true;
    layout_create(&operation->layout, room);
    operation->capacity = room->length;
}

static void choose_allocators(struct operation *operation, uint32_t capacity)
{
    ucomm_op_options *options = &operation->options;
    options->flags |= UCOMM_RECV_ALLOCATE;
    options->host_allocator = one_in(3) ? NULL : one_in(2) ? allocators.guarded : allocators.host_pool;
    options->device_allocator = operation->connection->uses_device && one_in(2) ? allocators.device_pool : NULL;
    if (one_in(3)) {
        options->memory = options->device_allocator && one_in(2) ? UCOMM_MEMORY_CUDA : UCOMM_MEMORY_HOST;
    } else if (!one_in(3)) {
        options->flags |= UCOMM_RECV_STRICT;
    }
    operation->capacity = capacity;
    operation->refusals_before = allocators.refusals;
}

void landing_choose(struct operation *operation, uint32_t capacity, unsigned ways)
{
    operation->receives = true;
    struct connection *connection = operation->connection;
    bool is_shared = ucomm_endpoint_link(connection->endpoint) == UCOMM_LINK_SHARED_MEMORY;
    if (ways & LANDING_BORROWS && one_in(is_shared ? 2 : 3)) {
        operation->options.flags |= UCOMM_RECV_BORROW;
        operation->capacity = ways & LANDING_LIMITS_ALLOCATION && one_in(2) ? capacity : 0;
    } else if (one_in(4)) {
        choose_allocators(operation, ways & LANDING_LIMITS_ALLOCATION && one_in(2) ? capacity : 0);
    } else {
        bool scatters = ways & LANDING_SCATTERS && one_in(3);
        struct shape room = scatters ? shape_list(connection, capacity) : shape_lone(connection, capacity);
        room.length = room.device_stores && capacity > MOST_ON_DEVICE ? MOST_ON_DEVICE : capacity;
        landing_in(operation, &room);
        operation->options.memory = room.pieces == 1 ? layout_lone_kind(&operation->layout) : UCOMM_MEMORY_AUTO;
    }
    operation_sometimes_delay(operation);
}

void *landing_lone_buffer(const struct operation *operation)
{
    return operation->layout.count ? operation->layout.pieces->data : NULL;
}

static bool has_device_frame(const struct shape *sent, bool for_sure)
{
    const ucomm_buffer *pieces = shape_pieces(sent);
    bool found = false;
    for (size_t i = 0; i < sent->pieces; i++) {
        found |= pieces[i].memory == UCOMM_MEMORY_CUDA;
    }
    return found && (!for_sure || sent->framed || payload_sent_kind(sent, pieces, 0) == UCOMM_MEMORY_CUDA);
}

static bool is_strict_about_device(const ucomm_op_options *options)
{
    return options->flags & UCOMM_RECV_STRICT && !options->device_allocator;
}

void landing_check_allocated(const struct connection *connection, const ucomm_op_options *options,
                             const struct shape *sent, const ucomm_result *result)
{
    payload_check_outline(connection, sent, result, true);
    CHECK(!is_strict_about_device(options) || !has_device_frame(sent, true), "a strict receive spilled to the host");
    const ucomm_buffer *pieces = shape_pieces(sent);
    for (size_t i = 0; i < result->frame_count; i++) {
        const ucomm_buffer *frame = &result->frames[i];
        uint32_t as_sent = payload_sent_kind(sent, pieces, i);
        uint32_t due = !options->device_allocator ? UCOMM_MEMORY_HOST : options->memory ? options->memory : as_sent;
        CHECK(!frame->length || (frame->data && (!due || frame->memory == due)), "frame %zu is in the wrong memory", i);
        CHECK(frame->length || !frame->data || !(options->flags & UCOMM_RECV_ALLOCATE), "an empty frame has a block");
        device_check_untouched(frame->data, frame->length);
        if (frame->length) {
            bool on_device = frame->memory == UCOMM_MEMORY_CUDA;
            board->counts[COUNT_DEVICE_POOL_BLOCKS] += on_device;
            board->counts[COUNT_HOST_POOL_BLOCKS] += !on_device && options->host_allocator == allocators.host_pool;
            board->counts[COUNT_SPILLED] += !on_device && as_sent == UCOMM_MEMORY_CUDA;
        }
    }
    payload_check_bytes(connection, sent, result->frames, result->frame_count);
}

static void check_landed(const struct operation *operation, const struct shape *sent, const ucomm_result *result)
{
    const struct layout *layout = &operation->layout;
    if (operation->options.flags & UCOMM_RECV_BORROW) {
        landing_check_allocated(operation->connection, &operation->options, sent, result);
        lease_keep(operation->connection, sent, result);
        return;
    }
    if (operation->options.flags & UCOMM_RECV_ALLOCATE) {
        landing_check_allocated(operation->connection, &operation->options, sent, result);
        allocators_take_back(&operation->options, result);
        count(COUNT_ALLOCATED);
        return;
    }
    if (sent->framed || sent->header_length) {
        payload_check_outline(operation->connection, sent, result, false);
    }
    payload_check_bytes(operation->connection, sent, layout->pieces, layout->count);
    board->counts[COUNT_SCATTERED] += layout->count > 1;
    board->counts[COUNT_TO_DEVICE] += layout->on_device;
}

static bool may_run_out(const struct operation *operation)
{
    const ucomm_op_options *options = &operation->options;
    return options->device_allocator || options->host_allocator == allocators.host_pool ||
           (options->host_allocator == allocators.guarded && allocators.refusals > operation->refusals_before);
}

enum fate landing_judge(const struct operation *operation, const struct shape *sent, const ucomm_result *result)
{
    int status = result->status;
    bool fits = sent->length <= operation->capacity ||
                (operation->options.flags & (UCOMM_RECV_ALLOCATE | UCOMM_RECV_BORROW) && operation->capacity == 0);
    bool lacks_room = status == UCOMM_E_TOO_SMALL || status == UCOMM_E_NO_RESOURCE;
    CHECK((status != UCOMM_OK && !lacks_room) || result->length == sent->length, "a message of %u bytes arrived as %zu",
          sent->length, result->length);
    CHECK(status != (fits ? UCOMM_E_TOO_SMALL : UCOMM_OK), "%u bytes into room for %u gave: %s", sent->length,
          operation->capacity, ucomm_strerror(status));
    switch (status) {
    case UCOMM_OK:
        check_landed(operation, sent, result);
        return FATE_RECEIVED;
    case UCOMM_E_TOO_SMALL:
        count(COUNT_TOO_SMALL);
        return FATE_LEFT;
    case UCOMM_E_NO_RESOURCE:
        CHECK(may_run_out(operation), "no allocator had run out, and yet: %s", result->message);
        count(COUNT_EXHAUSTED);
        return FATE_LEFT;
    case UCOMM_E_UNSUPPORTED:
        CHECK(is_strict_about_device(&operation->options) && has_device_frame(sent, false), "%s", result->message);
        count(COUNT_STRICT);
        return FATE_LEFT;
    default:
        return operation_gave_up(operation, result) ? FATE_LEFT : FATE_FAILED;
    }
}
