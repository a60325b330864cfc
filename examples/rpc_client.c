/* Calls rpc_server from several threads, each with its own worker and connection, and checks the replies. */
#include "common/command_line.h"
#include "common/must.h"
#include "common/procedures.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_THREADS = 256
};

static uint64_t threads = 4;
static uint64_t count = 1000;

static const flag flags[] = {
    {"threads", "how many workers (default 4)", .count = &threads, .most = MAX_THREADS},
    {"count", "how many times each calls each procedure (default 1000)", .count = &count},
    {0},
};

static const char *address;
static ucomm_context *context;

static void on_sum(const ucomm_result *reply, void *expected)
{
    must_succeed(reply, NULL);
    if (reply->header_length != sizeof(uint64_t) || memcmp(reply->header, expected, sizeof(uint64_t)) != 0) {
        errx(EXIT_FAILURE, "wrong sum");
    }
}

/* Both calls are in flight at once, and the library matches each reply to its call. */
static void call_both(ucomm_worker *worker, ucomm_endpoint *server, uint64_t round)
{
    ucomm_op_options options = {.struct_size = sizeof options, .timeout_ms = 30000};
    uint64_t numbers[] = {round, 2 * round, 7};
    uint64_t sum = 3 * round + 7;
    ucomm_buffer request = {.data = numbers, .length = sizeof numbers};
    must(ucomm_call(server, PROCEDURE_SUM, &request, 1, NULL, 0, &options, on_sum, &sum));

    char text[32];
    char expected[32];
    char reply[32] = "";
    snprintf(expected, sizeof expected, "ROUND %" PRIu64, round);
    request = (ucomm_buffer){.data = text, .length = (size_t)snprintf(text, sizeof text, "round %" PRIu64, round)};
    must(ucomm_call(server, PROCEDURE_UPPER, &request, 1, reply, sizeof reply - 1, &options, must_succeed, NULL));

    must(ucomm_worker_run(worker)); /* It returns when nothing is pending. */
    if (strcmp(reply, expected) != 0) {
        errx(EXIT_FAILURE, "wrong reply to \"%s\"", text);
    }
}

static void *run_thread(void *unused)
{
    ucomm_worker *worker;
    ucomm_endpoint *server;
    must(ucomm_worker_create(context, NULL, &worker));
    must(ucomm_connect(worker, address, NULL, must_succeed, NULL, &server));
    for (uint64_t round = 0; round < count; round++) {
        call_both(worker, server, round);
    }
    must(ucomm_endpoint_close(server, NULL, must_succeed, NULL));
    must(ucomm_worker_run(worker));
    must(ucomm_worker_destroy(worker));
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t running[MAX_THREADS];
    address = command_line_parse(argc, argv, flags);
    must(ucomm_context_create(NULL, &context));
    for (size_t i = 0; i < threads; i++) {
        int error = pthread_create(&running[i], NULL, run_thread, NULL);
        if (error) {
            errx(EXIT_FAILURE, "cannot start a thread: %s", strerror(error));
        }
    }
    for (size_t i = 0; i < threads; i++) {
        pthread_join(running[i], NULL);
    }
    must(ucomm_context_destroy(context));
    printf("%" PRIu64 " calls from %" PRIu64 " threads got the right replies\n", 2 * count * threads, threads);
    return EXIT_SUCCESS;
}
