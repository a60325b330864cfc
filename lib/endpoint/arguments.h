/* Turns the arguments of a call that moves data into a message_op: everything that can fail the call itself. Failure is
 * recorded as the call's, and leaves nothing to undo. */
#ifndef UCOMM_ENDPOINT_ARGUMENTS_H
#define UCOMM_ENDPOINT_ARGUMENTS_H

#include "base/options.h"
#include "endpoint/endpoint.h"

#define ALLOCATING_FLAGS (UCOMM_RECV_ALLOCATE | UCOMM_RECV_STRICT)
#define RECEIVING_FLAGS (UCOMM_RECV_DISCARD | UCOMM_RECV_DROP_TOO_LONG | ALLOCATING_FLAGS)

/* Points `options` at a struct of our own size, and spares the hot path a copy when it is one already. */
static inline int arguments_read_options(const ucomm_op_options **options, ucomm_op_options *copy, uint32_t known_flags)
{
    static const ucomm_op_options defaults;
    if (*options == NULL) {
        *options = &defaults;
    } else if ((*options)->struct_size != sizeof **options) {
        TRY(OPTIONS_READ(ucomm_op_options, copy, *options));
        *options = copy;
    }
    if (((*options)->flags & ~known_flags) != 0) {
        return FAIL_CALL(UCOMM_E_INVALID, "flags has the bits %#x set, which are unknown or not for this call",
                         (*options)->flags & ~known_flags);
    }
    return UCOMM_OK;
}

static inline struct operation_request arguments_request(const ucomm_op_options *options, ucomm_callback callback,
                                                         void *arg, size_t length)
{
    return (struct operation_request){callback, arg, options->timeout_ms, options->id, options->tag, length};
}

/* For calls that take a list: checks that each buffer is of the kind `memory`, and nothing else. */
int arguments_check_memory(const ucomm_buffer *buffers, size_t count, uint32_t memory);

/* For a header whose length is not 0. */
int arguments_check_header(const ucomm_op_options *options);
int arguments_check_allocators(const ucomm_op_options *options);

/* Each of these reserves an operation, and gives it its flags, its layout and what extras it needs. */
int arguments_to_send(ucomm_endpoint *endpoint, const ucomm_buffer *buffers, size_t count,
                      const ucomm_op_options *options, struct message_op **send);
int arguments_to_op(ucomm_endpoint *endpoint, const ucomm_buffer *buffers, size_t count, uint32_t flags,
                    struct message_op **op);

/* This also sets its capacity, tag and mask. When it allocates, a lone NULL buffer's length is the limit. */
int arguments_to_receive(ucomm_endpoint *endpoint, const ucomm_buffer *buffers, size_t count,
                         const ucomm_op_options *options, ucomm_callback callback, struct message_op **receive);

/* Makes a reserved operation wait for the CUDA work that may be using those buffers. On failure it is discarded. */
int arguments_mark_stream(ucomm_endpoint *endpoint, struct message_op *op, const struct layout *layout,
                          const ucomm_op_options *options, stream_reached reached);

#endif
