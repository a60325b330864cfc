/* ucomm_write and ucomm_read. */
#include "endpoint/arguments.h"
#include "message/byte_stream.h"
#include "message/sender.h"

static int prepare(ucomm_endpoint *endpoint, void *buffer, size_t size, const ucomm_op_options **options,
                   ucomm_op_options *copy, bool is_read, struct message_op **op)
{
    TRY(endpoint_check_usable(endpoint));
    if (is_read) {
        TRY(endpoint_check_receiving(endpoint));
    }
    TRY(arguments_read_options(options, copy, UCOMM_BUFFER_READY | (is_read ? UCOMM_READ_EXACT : 0)));
    TRY(options_check_bare(*options));
    if (endpoint_lane(endpoint, LANE_BYTES) == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    TRY(arguments_to_op(endpoint, &(ucomm_buffer){buffer, size, (*options)->memory, 0}, 1, (*options)->flags, op));
    message_op_extend(*op);
    return arguments_mark_stream(endpoint, *op, &(*op)->layout, *options,
                                 is_read ? byte_stream_reached : sender_stream_reached);
}

int ucomm_write(ucomm_endpoint *endpoint, const void *buffer, size_t length, const ucomm_op_options *options,
                ucomm_callback callback, void *arg)
{
    ucomm_op_options copy;
    struct message_op *write = NULL;
    TRY(prepare(endpoint, (void *)buffer, length, &options, &copy, false, &write));
    struct operation_request request = arguments_request(options, callback, arg, length);
    byte_stream_write(channel_of(endpoint->session.lanes[LANE_BYTES]), write, &request);
    return UCOMM_OK;
}

int ucomm_read(ucomm_endpoint *endpoint, void *buffer, size_t capacity, const ucomm_op_options *options,
               ucomm_callback callback, void *arg)
{
    ucomm_op_options copy;
    struct message_op *read = NULL;
    TRY(prepare(endpoint, buffer, capacity, &options, &copy, true, &read));
    struct operation_request request = arguments_request(options, callback, arg, 0);
    byte_stream_read(channel_of(endpoint->session.lanes[LANE_BYTES]), read, &request);
    return UCOMM_OK;
}
