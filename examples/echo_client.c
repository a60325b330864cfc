/* Sends messages to echo_server, one at a time, and checks every byte that comes back. */
#include "common/buffer.h"
#include "common/command_line.h"
#include "common/must.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

static size_t size = 1 << 20;
static uint64_t count = 10;
static uint32_t memory = UCOMM_MEMORY_HOST;
static int device;

static const flag flags[] = {
    {"size", "the length of each message (default 1MiB)", .size = &size},
    {"count", "how many to send (default 10)", .count = &count},
    {"memory", "where this side's buffers are (default host)", .memory = &memory},
    {"device", "the CUDA device (default 0)", .device = &device},
    {0},
};

static bool failed;

/* Prints the first problem, since later ones follow from it. Returns true while there has been none. */
static bool check(const char *problem)
{
    if (problem && !failed) {
        warnx("%s", problem);
        failed = true;
    }
    return !failed;
}

static void on_done(const ucomm_result *result, void *arg)
{
    (void)arg;
    check(result->status == UCOMM_OK ? NULL : result->message);
}

static void on_echo(const ucomm_result *result, void *arg)
{
    buffer *echo = arg;
    if (check(result->status == UCOMM_OK ? NULL : result->message)) {
        check(result->length == echo->size ? buffer_check(echo, result->tag) : "the echo is shorter than the message");
    }
}

static void talk(ucomm_worker *worker, const char *address, buffer *message, buffer *echo)
{
    ucomm_endpoint *server;
    must(ucomm_connect(worker, address, NULL, on_done, NULL, &server));
    must(ucomm_worker_run(worker)); /* It returns when nothing is pending. */
    if (!failed) {
        printf("connected to %s over %s\n", ucomm_endpoint_peer_address(server), ucomm_endpoint_transports(server));
        fflush(stdout);
    }

    for (uint64_t round = 0; round < count && check(buffer_fill(message, round)); round++) {
        ucomm_op_options options = {.struct_size = sizeof options, .tag = round, .timeout_ms = 30000};
        must(ucomm_send(server, message->data, message->size, &options, on_done, NULL));
        must(ucomm_recv(server, echo->data, echo->size, &options, on_echo, echo));
        must(ucomm_worker_run(worker));
    }

    must(ucomm_endpoint_close(server, NULL, on_done, NULL));
    must(ucomm_worker_run(worker));
}

int main(int argc, char **argv)
{
    const char *address = command_line_parse(argc, argv, flags);
    buffer message = {0};
    buffer echo = {0};
    if (check(buffer_create(&message, size, memory, device)) && check(buffer_create(&echo, size, memory, device))) {
        ucomm_worker *worker;
        must(ucomm_worker_create(NULL, NULL, &worker));
        talk(worker, address, &message, &echo);
        must(ucomm_worker_destroy(worker));
    }
    buffer_destroy(&message);
    buffer_destroy(&echo);

    if (failed) {
        return EXIT_FAILURE;
    }
    printf("%" PRIu64 " echoes of %zu bytes in %s memory came back intact\n", count, size,
           memory == UCOMM_MEMORY_CUDA ? "cuda" : "host");
    return EXIT_SUCCESS;
}
