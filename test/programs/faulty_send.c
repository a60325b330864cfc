/*
 * Linked in place of the calls that send, to show that the programs' checks of their data can fail. It spoils the third
 * message that ends in a buffer of FAULT_LENGTH bytes (default 1000, and at most that), as FAULT says: "flip" changes
 * its last bit, and "stale" sends the bytes of the second again. "erase" zeroes a byte in the middle of every such
 * message, in place, as a lent one needs. "print" spoils nothing, and shows how the buffers of each ucomm_sendv() lie.
 * "stop" spoils nothing either, and stops the process just before the third message.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucomm.h>

enum {
    LONGEST = 1000,
    MOST_BUFFERS = 8
};

static const void *spoil(const void *buffer, size_t length)
{
    static unsigned char copy[LONGEST];
    static int seen;
    const char *fault = getenv("FAULT");
    const char *wanted = getenv("FAULT_LENGTH");
    if (!fault || length > LONGEST || length != (wanted ? strtoul(wanted, NULL, 10) : LONGEST)) {
        return buffer;
    }
    if (strcmp(fault, "erase") == 0) {
        ((unsigned char *)buffer)[length / 2] = 0;
        return buffer;
    }
    if (++seen == (strcmp(fault, "stale") == 0 ? 2 : 3)) {
        memcpy(copy, buffer, length);
    }
    if (seen != 3) {
        return buffer;
    }
    if (strcmp(fault, "stop") == 0) {
        raise(SIGSTOP);
        return buffer;
    }
    copy[length - 1] ^= strcmp(fault, "flip") == 0;
    return copy;
}

static const ucomm_buffer *spoil_list(const ucomm_buffer *buffers, size_t count)
{
    static ucomm_buffer copy[MOST_BUFFERS];
    if (count == 0 || count > MOST_BUFFERS) {
        return buffers;
    }
    memcpy(copy, buffers, count * sizeof *copy);
    ucomm_buffer *last = &copy[count - 1];
    while (last > copy && last->length == 0) {
        last--;
    }
    last->data = (void *)spoil(last->data, last->length);
    return copy;
}

__typeof__(ucomm_send) __real_ucomm_send, __wrap_ucomm_send;
__typeof__(ucomm_sendv) __real_ucomm_sendv, __wrap_ucomm_sendv;
__typeof__(ucomm_call) __real_ucomm_call, __wrap_ucomm_call;
__typeof__(ucomm_reply) __real_ucomm_reply, __wrap_ucomm_reply;
__typeof__(ucomm_allreduce) __real_ucomm_allreduce, __wrap_ucomm_allreduce;
__typeof__(ucomm_alltoall) __real_ucomm_alltoall, __wrap_ucomm_alltoall;

int __wrap_ucomm_send(ucomm_endpoint *endpoint, const void *buffer, size_t length, const ucomm_op_options *options,
                      ucomm_callback callback, void *arg)
{
    return __real_ucomm_send(endpoint, spoil(buffer, length), length, options, callback, arg);
}

int __wrap_ucomm_sendv(ucomm_endpoint *endpoint, const ucomm_buffer *buffers, size_t count,
                       const ucomm_op_options *options, ucomm_callback callback, void *arg)
{
    const char *fault = getenv("FAULT");
    for (size_t i = 1; fault && strcmp(fault, "print") == 0 && i < count; i++) {
        fprintf(stderr, "%td %zu\n", (char *)buffers[i].data - (char *)buffers[i - 1].data, buffers[i].length);
    }
    return __real_ucomm_sendv(endpoint, spoil_list(buffers, count), count, options, callback, arg);
}

int __wrap_ucomm_call(ucomm_endpoint *endpoint, uint32_t id, const ucomm_buffer *request, size_t count, void *reply,
                      size_t capacity, const ucomm_op_options *options, ucomm_callback callback, void *arg)
{
    return __real_ucomm_call(endpoint, id, spoil_list(request, count), count, reply, capacity, options, callback, arg);
}

int __wrap_ucomm_reply(ucomm_worker *worker, ucomm_call_id call, const ucomm_buffer *buffers, size_t count,
                       const ucomm_op_options *options, ucomm_callback callback, void *arg)
{
    return __real_ucomm_reply(worker, call, spoil_list(buffers, count), count, options, callback, arg);
}

int __wrap_ucomm_allreduce(ucomm_group *group, const void *input, void *output, size_t count, int type, int reduction,
                           const ucomm_op_options *options, ucomm_callback callback, void *arg)
{
    const void *given = type == UCOMM_TYPE_UINT32 ? spoil(input, count * sizeof(uint32_t)) : input;
    return __real_ucomm_allreduce(group, given, output, count, type, reduction, options, callback, arg);
}

int __wrap_ucomm_alltoall(ucomm_group *group, const void *input, void *output, size_t count, int type,
                          const ucomm_op_options *options, ucomm_callback callback, void *arg)
{
    return __real_ucomm_alltoall(group, spoil(input, count * (size_t)ucomm_group_size(group)), output, count, type,
                                 options, callback, arg);
}
