/* Linked into the listener of `ucomm-info check`, to show that a check can fail. It spoils each long host message. */
#include <ucomm.h>

__typeof__(ucomm_send) __real_ucomm_send, __wrap_ucomm_send;

int __wrap_ucomm_send(ucomm_endpoint *endpoint, const void *buffer, size_t length, const ucomm_op_options *options,
                      ucomm_callback callback, void *arg)
{
    if (length > 100000) {
        ((unsigned char *)buffer)[length - 1] ^= 1;
    }
    return __real_ucomm_send(endpoint, buffer, length, options, callback, arg);
}
