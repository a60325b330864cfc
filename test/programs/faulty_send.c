/*
 * Linked in place of ucomm_send(), to show that the programs' checks of their data can fail. It spoils the third
 * message of 1000 bytes, as FAULT says: "flip" changes its last bit, and "stale" sends the bytes of the second again.
 */
#include <stdlib.h>
#include <string.h>
#include <ucomm.h>

__typeof__(ucomm_send) __real_ucomm_send, __wrap_ucomm_send;

int __wrap_ucomm_send(ucomm_endpoint *endpoint, const void *buffer, size_t length, const ucomm_op_options *options,
                      ucomm_callback callback, void *arg)
{
    static unsigned char copy[1000];
    static int seen;
    const char *fault = getenv("FAULT");
    if (fault && length == sizeof copy) {
        seen++;
        if (seen == (strcmp(fault, "stale") == 0 ? 2 : 3)) {
            memcpy(copy, buffer, length);
        }
        if (seen == 3) {
            copy[length - 1] ^= strcmp(fault, "flip") == 0;
            buffer = copy;
        }
    }
    return __real_ucomm_send(endpoint, buffer, length, options, callback, arg);
}
