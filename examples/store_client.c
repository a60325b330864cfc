/* Puts values in store_server, then gets each one back and checks it. The daemon may restart at any point. */
#define _DEFAULT_SOURCE
#include "common/command_line.h"
#include "common/must.h"
#include "common/store.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_ATTEMPTS = 10
};

static const char *user = "guest";
static uint64_t count = 1000;
static uint64_t length = 64;
static uint64_t timeout_ms = 30000;

static const flag flags[] = {
    {"user", "admin or guest (default guest); run one client at a time for each", .text = &user},
    {"count", "how many keys (default 1000)", .count = &count},
    {"length", "how many bytes each value has (default 64)", .count = &length, .most = STORE_VALUE_MAX},
    {"timeout-ms", "how long to wait for the daemon (default 30000)", .count = &timeout_ms, .most = INT32_MAX},
    {0},
};

static const char *address;
static ucomm_worker *worker;
static ucomm_waiter *waiter;
static ucomm_endpoint *server; /* NULL while there is no connection. */

static int connect_to_server(void)
{
    ucomm_connect_options options = {.struct_size = sizeof options,
                                     .timeout_ms = (uint32_t)timeout_ms,
                                     .flags = UCOMM_CONNECT_RETRY,
                                     .credentials = user,
                                     .credentials_length = strlen(user)};
    must(ucomm_connect(worker, address, &options, ucomm_waiter_callback, waiter, &server));
    return ucomm_wait(waiter, 0, NULL);
}

/*
 * Makes a call, and repeats it on a new connection if the daemon drains or dies. Returns the length of the reply.
 *
 * A call that fails may still have run. Running it twice is harmless here, because each key gets only one value. Repeat
 * a call such as an increment only if ucomm_result::undelivered is set, as it is for a call that a drain turns away.
 */
static size_t call(uint32_t handler, const char *key, ucomm_buffer request, ucomm_buffer reply)
{
    ucomm_op_options options = {
        .struct_size = sizeof options, .timeout_ms = (uint32_t)timeout_ms, .header = key, .header_length = strlen(key)};
    for (int attempt = 1;; attempt++) {
        const ucomm_result *result;
        int status = server ? UCOMM_OK : connect_to_server();
        if (status == UCOMM_OK) {
            must(ucomm_call(server, handler, &request, 1, reply.data, reply.length, &options, ucomm_waiter_callback,
                            waiter));
            status = ucomm_wait(waiter, 0, &result);
        }
        if (status == UCOMM_OK) {
            return result->length;
        }
        /* A wrong secret (UCOMM_E_DENIED) or a refusal would be the same next time, and a timeout has had its wait. */
        bool has_gone = status == UCOMM_E_CLOSED || status == UCOMM_E_PEER_LOST;
        if (!has_gone || attempt == MAX_ATTEMPTS) {
            errx(EXIT_FAILURE, "%s: %s", key, ucomm_last_error());
        }
        warnx("%s: %s; reconnecting", key, ucomm_last_error());
        must(ucomm_endpoint_close(server, NULL, NULL, NULL));
        server = NULL;
    }
}

/* The process id is in the value, so that what an earlier run has left cannot pass for a put that was lost. */
static void make_entry(uint64_t number, char key[STORE_KEY_MAX], char value[STORE_VALUE_MAX])
{
    snprintf(key, STORE_KEY_MAX, "%.32s/%" PRIu64, user, number);
    uint64_t seed = number << 32 | (uint32_t)getpid();
    for (size_t i = 0; i < length; i++) {
        value[i] = (char)((seed >> (i % 8 * 8)) + i);
    }
}

int main(int argc, char **argv)
{
    address = command_line_parse(argc, argv, flags);
    must(ucomm_worker_create(NULL, NULL, &worker)); /* This reads UCOMM_SECRET or UCOMM_SECRET_FILE. */
    must(ucomm_waiter_create(worker, &waiter));

    char key[STORE_KEY_MAX];
    char value[STORE_VALUE_MAX];
    char reply[STORE_VALUE_MAX];
    for (uint64_t i = 0; i < count; i++) {
        make_entry(i, key, value);
        call(STORE_PUT, key, (ucomm_buffer){.data = value, .length = length}, (ucomm_buffer){0});
    }
    for (uint64_t i = 0; i < count; i++) {
        make_entry(i, key, value);
        size_t got = call(STORE_GET, key, (ucomm_buffer){0}, (ucomm_buffer){.data = reply, .length = sizeof reply});
        if (got != length || memcmp(reply, value, length) != 0) {
            errx(EXIT_FAILURE, "%s: wrong value", key);
        }
    }
    printf("%" PRIu64 " values came back intact\n", count);

    must(ucomm_endpoint_close(server, NULL, ucomm_waiter_callback, waiter));
    ucomm_wait(waiter, 0, NULL); /* Every call has its reply, so it does not matter how the close ends. */
    must(ucomm_worker_destroy(worker));
    must(ucomm_waiter_destroy(waiter));
    return EXIT_SUCCESS;
}
