/* Sends messages to echo_server, one at a time, and checks every byte that comes back. */
#include "common/buffer.h"
#include "common/echo_flags.h"
#include "common/must.h"

#include <inttypes.h>
#include <stdio.h>

static const char help[] = "Usage: echo_client [ADDRESS] [FLAGS]\n"
                           "  --size SIZE         the length of each message (default 1MiB)\n"
                           "  --count N           how many to send (default 10)\n";

static void exit_on(const char *problem)
{
    if (problem) {
        errx(EXIT_FAILURE, "%s", problem);
    }
}

static void on_echo(const ucomm_result *result, void *arg)
{
    buffer *echo = arg;
    must_succeed(result, NULL);
    exit_on(result->length == echo->size ? buffer_check(echo, result->tag) : "the echo is shorter than the message");
}

int main(int argc, char **argv)
{
    echo_flags flags = echo_flags_parse(argc, argv, 10, help);
    buffer message;
    buffer echo;
    exit_on(buffer_create(&message, flags.size, flags.memory, flags.device));
    exit_on(buffer_create(&echo, flags.size, flags.memory, flags.device));

    ucomm_worker *worker;
    ucomm_endpoint *server;
    must(ucomm_worker_create(NULL, NULL, &worker));
    must(ucomm_connect(worker, flags.address, NULL, must_succeed, NULL, &server));
    must(ucomm_worker_run(worker)); /* It returns when nothing is pending. */
    printf("connected to %s over %s\n", ucomm_endpoint_peer_address(server), ucomm_endpoint_transports(server));
    fflush(stdout);

    for (uint64_t round = 0; round < flags.count; round++) {
        ucomm_op_options options = {.struct_size = sizeof options, .tag = round, .timeout_ms = 30000};
        exit_on(buffer_fill(&message, round));
        must(ucomm_send(server, message.data, message.size, &options, must_succeed, NULL));
        must(ucomm_recv(server, echo.data, echo.size, &options, on_echo, &echo));
        must(ucomm_worker_run(worker));
    }
    printf("%" PRIu64 " echoes of %zu bytes in %s memory came back intact\n", flags.count, flags.size,
           flags.memory == UCOMM_MEMORY_CUDA ? "cuda" : "host");

    must(ucomm_endpoint_close(server, NULL, must_succeed, NULL));
    must(ucomm_worker_run(worker));
    must(ucomm_worker_destroy(worker));
    buffer_destroy(&message);
    buffer_destroy(&echo);
    return EXIT_SUCCESS;
}
