#include "endpoint/arguments.h"

#include "memory/allocator.h"
#include "message/lending.h"
#include "message/placement.h"
#include "message/sender.h"

OFF_HOT_PATH static int read_list(struct message_op *op, ucomm_worker *worker, const ucomm_buffer *buffers,
                                  size_t count)
{
    message_op_extend(op);
    return layout_read(&op->layout, worker, buffers, count);
}

int arguments_to_op(ucomm_endpoint *endpoint, const ucomm_buffer *buffers, size_t count, uint32_t flags,
                    struct message_op **op)
{
    static const ucomm_buffer nothing;
    struct operation *operation = operation_reserve(endpoint->owner.pool);
    if (operation == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    *op = message_op_of(operation);
    (*op)->flags = flags;
    const ucomm_buffer *lone = count == 0 ? &nothing : buffers;
    int status = count <= 1 && lone != NULL && lone->reserved == 0 && (flags & UCOMM_SEND_FRAMES) == 0
                     ? layout_read_one(&(*op)->layout, endpoint->worker, lone->data, lone->length, lone->memory)
                     : read_list(*op, endpoint->worker, buffers, count);
    if (status != UCOMM_OK) {
        operation_unreserve(endpoint->owner.pool, operation);
    }
    return status;
}

OFF_HOT_PATH static int mark_stream(ucomm_endpoint *endpoint, struct message_op *op, const struct layout *layout,
                                    const ucomm_op_options *options, stream_reached reached)
{
    struct stream_mark **mark = &message_op_extend(op)->mark;
    int status = stream_mark_for_buffer(endpoint->worker, options, layout->device, reached, op, mark);
    for (size_t i = 1; i < layout->count && status == UCOMM_OK; i++) {
        struct device *device = layout->pieces[i].place.device;
        if (device != NULL && device != layout->device && device != layout->pieces[i - 1].place.device) {
            status = stream_mark_for_buffer(endpoint->worker, options, device, reached, op, mark);
        }
    }
    if (status != UCOMM_OK) {
        message_op_discard(endpoint->owner.pool, op);
    }
    return status;
}

int arguments_mark_stream(ucomm_endpoint *endpoint, struct message_op *op, const struct layout *layout,
                          const ucomm_op_options *options, stream_reached reached)
{
    bool may_wait = ((uintptr_t)options->stream | (uintptr_t)layout->device) != 0; /* one branch, on the hot path */
    return may_wait ? mark_stream(endpoint, op, layout, options, reached) : UCOMM_OK;
}

OFF_HOT_PATH static int add_envelope(ucomm_endpoint *endpoint, struct message_op *send, const ucomm_op_options *options)
{
    struct envelope *envelope = envelope_create(options->header_length, 0, (options->flags & UCOMM_SEND_FRAMES) != 0);
    if (envelope == NULL) {
        message_op_discard(endpoint->owner.pool, send);
        return FAIL_NO_MEMORY(call_failure());
    }
    copy_bytes(envelope_header(envelope), options->header, options->header_length);
    message_op_extend(send)->envelope = envelope;
    return UCOMM_OK;
}

OFF_HOT_PATH static int add_extras(ucomm_endpoint *endpoint, struct message_op *send, const ucomm_op_options *options)
{
    if ((options->flags & UCOMM_SEND_FRAMES) != 0 || options->header_length > 0) {
        TRY(add_envelope(endpoint, send, options));
    }
    int status = (options->flags & UCOMM_SEND_LEND) != 0
                     ? lending_prepare_send(send, endpoint->worker, options->host_allocator)
                     : UCOMM_OK;
    if (status != UCOMM_OK) {
        message_op_discard(endpoint->owner.pool, send);
    }
    return status;
}

OFF_HOT_PATH int arguments_check_header(const ucomm_op_options *options)
{
    struct cuda_allocation allocation;
    if (options->header_length > UCOMM_HEADER_MAX) {
        return FAIL_CALL(UCOMM_E_NO_RESOURCE, "the header has %zu bytes, and the limit is %d (UCOMM_HEADER_MAX)",
                         options->header_length, UCOMM_HEADER_MAX);
    }
    if (options->header == NULL) {
        return FAIL_CALL(UCOMM_E_INVALID, "the header is NULL, but its length is %zu", options->header_length);
    }
    if (cuda_absence == NULL && cuda_find_allocation(options->header, &allocation)) {
        return FAIL_CALL(UCOMM_E_INVALID, "the header is CUDA memory, and must be host memory");
    }
    return UCOMM_OK;
}

static uint32_t kind_of_buffer(const ucomm_buffer *buffer)
{
    struct cuda_allocation allocation;
    if (buffer->memory != UCOMM_MEMORY_AUTO) {
        return buffer->memory;
    }
    return cuda_absence == NULL && cuda_find_allocation(buffer->data, &allocation) ? UCOMM_MEMORY_CUDA
                                                                                   : UCOMM_MEMORY_HOST;
}

int arguments_check_memory(const ucomm_buffer *buffers, size_t count, uint32_t memory)
{
    if (options_check_memory(memory) != UCOMM_OK) {
        return UCOMM_E_INVALID;
    }
    for (size_t i = 0; memory != UCOMM_MEMORY_AUTO && buffers != NULL && count <= UCOMM_BUFFERS_MAX && i < count; i++) {
        if (buffers[i].length > 0 && kind_of_buffer(&buffers[i]) != memory) {
            return FAIL_CALL(UCOMM_E_INVALID, "memory is UCOMM_MEMORY_%s, but buffer %zu of the list is not",
                             memory == UCOMM_MEMORY_CUDA ? "CUDA" : "HOST", i);
        }
    }
    return UCOMM_OK;
}

int arguments_to_send(ucomm_endpoint *endpoint, const ucomm_buffer *buffers, size_t count,
                      const ucomm_op_options *options, struct message_op **send)
{
    uint32_t flags = options->flags & (UCOMM_SEND_FRAMES | UCOMM_SEND_LEND);
    TRY(options->header_length > 0 ? arguments_check_header(options) : UCOMM_OK);
    TRY(arguments_to_op(endpoint, buffers, count, flags, send));
    if (flags != 0 || options->header_length > 0) {
        TRY(add_extras(endpoint, *send, options));
    }
    return arguments_mark_stream(endpoint, *send, &(*send)->layout, options, sender_stream_reached);
}

int arguments_check_allocators(const ucomm_op_options *options)
{
    if (options_check_memory(options->memory) != UCOMM_OK) {
        return UCOMM_E_INVALID;
    }
    if (allocator_memory(options->host_allocator) != UCOMM_MEMORY_HOST) {
        return FAIL_CALL(UCOMM_E_INVALID, "host_allocator is an allocator of CUDA memory");
    }
    if (options->device_allocator != NULL && allocator_memory(options->device_allocator) != UCOMM_MEMORY_CUDA) {
        return FAIL_CALL(UCOMM_E_INVALID, "device_allocator is an allocator of host memory");
    }
    if (options->device_allocator == NULL && options->memory == UCOMM_MEMORY_CUDA) {
        return FAIL_CALL(UCOMM_E_INVALID, "memory is UCOMM_MEMORY_CUDA, but there is no device_allocator");
    }
    return UCOMM_OK;
}

static int check_allocating(const ucomm_op_options *options, ucomm_callback callback)
{
    if ((options->flags & UCOMM_RECV_DISCARD) != 0) {
        return FAIL_CALL(UCOMM_E_INVALID, "flags has both UCOMM_RECV_ALLOCATE and UCOMM_RECV_DISCARD");
    }
    return callback != NULL ? arguments_check_allocators(options)
                            : FAIL_NULL("the callback of a receive that allocates");
}

static int check_borrowing(const ucomm_op_options *options, ucomm_callback callback)
{
    if ((options->flags & (UCOMM_RECV_DISCARD | ALLOCATING_FLAGS)) != 0) {
        return FAIL_CALL(UCOMM_E_INVALID,
                         "UCOMM_RECV_BORROW excludes UCOMM_RECV_DISCARD, UCOMM_RECV_ALLOCATE and UCOMM_RECV_STRICT");
    }
    if (options->memory == UCOMM_MEMORY_CUDA) {
        return FAIL_CALL(UCOMM_E_INVALID, "memory is UCOMM_MEMORY_CUDA, but UCOMM_RECV_BORROW gives host memory");
    }
    return callback != NULL ? options_check_memory(options->memory)
                            : FAIL_NULL("the callback of a receive that borrows");
}

/* One that borrows also allocates, from malloc, if its message is not in a shared pool. */
OFF_HOT_PATH static int to_allocating_receive(ucomm_endpoint *endpoint, const ucomm_buffer *buffers, size_t count,
                                              const ucomm_op_options *options, ucomm_callback callback,
                                              struct message_op **receive)
{
    bool borrows = (options->flags & UCOMM_RECV_BORROW) != 0;
    if (count > 1 || (count == 1 && (buffers == NULL || buffers->data != NULL))) {
        return FAIL_CALL(UCOMM_E_INVALID, "UCOMM_RECV_%s takes no buffer", borrows ? "BORROW" : "ALLOCATE");
    }
    TRY(borrows ? check_borrowing(options, callback) : check_allocating(options, callback));
    uint32_t flags = (options->flags & (RECEIVING_FLAGS | UCOMM_RECV_BORROW)) | UCOMM_RECV_ALLOCATE;
    TRY(arguments_to_op(endpoint, NULL, 0, flags, receive));
    (*receive)->operation.capacity = count == 1 && buffers->length > 0 ? buffers->length : SIZE_MAX;
    if (!borrows) {
        placement_set_allocators(*receive, options->memory, options->host_allocator, options->device_allocator);
        return UCOMM_OK;
    }
    placement_set_allocators(*receive, UCOMM_MEMORY_HOST, NULL, NULL);
    int status = lending_prepare_receive(*receive);
    if (status != UCOMM_OK) {
        message_op_discard(endpoint->owner.pool, *receive);
    }
    return status;
}

int arguments_to_receive(ucomm_endpoint *endpoint, const ucomm_buffer *buffers, size_t count,
                         const ucomm_op_options *options, ucomm_callback callback, struct message_op **receive)
{
    uint32_t flags = options->flags & RECEIVING_FLAGS;
    bool allocates = (options->flags & (UCOMM_RECV_ALLOCATE | UCOMM_RECV_BORROW)) != 0;
    TRY(allocates ? to_allocating_receive(endpoint, buffers, count, options, callback, receive)
                  : arguments_to_op(endpoint, buffers, count, flags, receive));
    if (!allocates) {
        (*receive)->operation.capacity = layout_size(&(*receive)->layout);
    }
    if ((flags & UCOMM_RECV_DISCARD) != 0) {
        message_op_extend(*receive);
    }
    (*receive)->entry.tag = options->tag;
    (*receive)->entry.ignore = options->tag_ignore;
    return UCOMM_OK;
}
