/* ucomm_send and ucomm_recv: everything that can fail the call itself. */
#include "base/options.h"
#include "endpoint/endpoint.h"
#include "message/receiver.h"
#include "message/sender.h"

/* Spares the hot path a copy when the struct is the one that we were built with. */
static int read_options(const ucomm_op_options **options, ucomm_op_options *copy)
{
    static const ucomm_op_options defaults;
    if (*options == NULL) {
        *options = &defaults;
    } else if ((*options)->struct_size != sizeof **options) {
        int status = OPTIONS_READ(ucomm_op_options, copy, *options);
        *options = copy;
        return status;
    }
    return UCOMM_OK;
}

static inline int reserve_transfer(ucomm_endpoint *endpoint, void *buffer, size_t size, const ucomm_op_options *options,
                                   uint32_t known_flags, struct transfer **transfer)
{
    if ((options->flags & ~known_flags) != 0) {
        return FAIL_UNKNOWN_BITS("flags", options->flags & ~known_flags);
    }
    if (buffer == NULL && size > 0) {
        return FAIL_CALL(UCOMM_E_INVALID, "the buffer is NULL, but its size is %zu", size);
    }
    if (size > PTRDIFF_MAX) {
        return FAIL_CALL(UCOMM_E_INVALID, "no buffer can have the size %zu; was it a negative number?", size);
    }
    struct place place;
    int status = place_of(endpoint->worker, buffer, size, options->memory, &place);
    if (status != UCOMM_OK) {
        return status;
    }
    struct operation *operation = operation_reserve(endpoint->owner.pool);
    if (operation == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    *transfer = transfer_of(operation);
    (*transfer)->buffer = buffer;
    (*transfer)->place = place;
    return UCOMM_OK;
}

HOT_PATH int ucomm_send(ucomm_endpoint *endpoint, const void *buffer, size_t length, const ucomm_op_options *options,
                        ucomm_callback callback, void *arg)
{
    ucomm_op_options copy;
    struct transfer *send = NULL;
    int status = endpoint_check_usable(endpoint);
    if (status == UCOMM_OK) {
        status = read_options(&options, &copy);
    }
    if (status == UCOMM_OK) {
        status = reserve_transfer(endpoint, (void *)buffer, length, options, 0, &send);
    }
    if (status == UCOMM_OK) {
        sender_start(
            &endpoint->channel, send,
            &(struct operation_request){callback, arg, options->timeout_ms, options->id, options->tag, length});
    }
    return status;
}

HOT_PATH int ucomm_recv(ucomm_endpoint *endpoint, void *buffer, size_t capacity, const ucomm_op_options *options,
                        ucomm_callback callback, void *arg)
{
    ucomm_op_options copy;
    struct transfer *receive = NULL;
    int status = endpoint_check_usable(endpoint);
    if (status == UCOMM_OK) {
        status = read_options(&options, &copy);
    }
    if (status == UCOMM_OK) {
        status = reserve_transfer(endpoint, buffer, capacity, options, UCOMM_RECV_DISCARD | UCOMM_RECV_DROP_TOO_LONG,
                                  &receive);
    }
    if (status == UCOMM_OK) {
        receive->discards = (options->flags & UCOMM_RECV_DISCARD) != 0;
        receive->drops_too_long = (options->flags & UCOMM_RECV_DROP_TOO_LONG) != 0;
        receive->entry.tag = options->tag;
        receive->entry.ignore = options->tag_ignore;
        receiver_start(&endpoint->channel, receive, capacity,
                       &(struct operation_request){callback, arg, options->timeout_ms, options->id, options->tag, 0});
    }
    return status;
}
