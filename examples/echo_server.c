/* Sends every message back to the client that it came from, for any number of clients at once. */
#define _POSIX_C_SOURCE 200809L
#include "common/buffer.h"
#include "common/command_line.h"
#include "common/must.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

static size_t size = 1 << 20;
static uint64_t count = UINT64_MAX;
static uint32_t memory = UCOMM_MEMORY_HOST;
static int device;

static const flag flags[] = {
    {"size", "the longest message that it takes (default 1MiB)", .size = &size},
    {"count", "after N messages, stop listening, and exit when the clients have left", .count = &count},
    {"memory", "where this side's buffers are (default host)", .memory = &memory},
    {"device", "the CUDA device (default 0)", .device = &device},
    {0},
};

static ucomm_worker *worker;
static ucomm_listener *listener;
static uint64_t echoed;

static void drop_client(ucomm_endpoint *client, buffer *message, const char *problem)
{
    if (problem) {
        warnx("dropped %s: %s", ucomm_endpoint_peer_address(client), problem);
    }
    ucomm_endpoint_close(client, NULL, NULL, NULL);
    buffer_destroy(message);
    free(message);
}

static void on_echoed(const ucomm_result *result, void *arg);
static void await_message(ucomm_endpoint *client, buffer *message);

static void on_message(const ucomm_result *result, void *arg)
{
    buffer *message = arg;
    ucomm_op_options options = {.struct_size = sizeof options, .tag = result->tag};
    if (result->status == UCOMM_E_CANCELED) { /* The client canceled its send, or we are shutting down. */
        await_message(result->endpoint, message);
    } else if (result->status == UCOMM_E_CLOSED) {
        drop_client(result->endpoint, message, NULL);
    } else if (result->status != UCOMM_OK) {
        drop_client(result->endpoint, message, result->message);
    } else if (ucomm_send(result->endpoint, message->data, result->length, &options, on_echoed, message) != UCOMM_OK) {
        drop_client(result->endpoint, message, ucomm_last_error());
    }
}

static void await_message(ucomm_endpoint *client, buffer *message)
{
    ucomm_op_options any_tag = {.struct_size = sizeof any_tag, .tag_ignore = UINT64_MAX};
    int status = ucomm_recv(client, message->data, message->size, &any_tag, on_message, message);
    if (status != UCOMM_OK) {
        drop_client(client, message, status == UCOMM_E_STATE ? NULL : ucomm_last_error());
    }
}

static void on_echoed(const ucomm_result *result, void *arg)
{
    if (result->status != UCOMM_OK) {
        drop_client(result->endpoint, arg, result->message);
        return;
    }
    if (++echoed == count) {
        ucomm_listener_close(listener);
    }
    await_message(result->endpoint, arg);
}

static void on_accept(ucomm_endpoint *client, void *arg)
{
    (void)arg;
    buffer *message = malloc(sizeof *message);
    if (!message) {
        err(EXIT_FAILURE, "cannot take a client");
    }
    const char *problem = buffer_create(message, size, memory, device);
    if (problem) {
        drop_client(client, message, problem);
    } else {
        await_message(client, message);
    }
}

static void on_signal(int number)
{
    (void)number;
    ucomm_worker_stop(worker);
}

static void handle_interrupts(void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

int main(int argc, char **argv)
{
    const char *address = command_line_parse(argc, argv, flags);

    /* Report a missing GPU now, not when the first client connects. */
    buffer trial;
    const char *problem = buffer_create(&trial, size, memory, device);
    buffer_destroy(&trial);
    must_work(problem);

    must(ucomm_worker_create(NULL, NULL, &worker));
    must(ucomm_listen(worker, address, NULL, on_accept, NULL, &listener));
    handle_interrupts(on_signal);
    printf("listening on %s\n", ucomm_listener_address(listener));
    fflush(stdout);

    must(ucomm_worker_run(worker));
    handle_interrupts(SIG_DFL);
    must(ucomm_worker_destroy(worker));
    printf("echoed %" PRIu64 " messages\n", echoed);
    return EXIT_SUCCESS;
}
