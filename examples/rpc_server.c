/* Answers calls on several threads, until interrupted. Each thread has a worker, and all listen on the same port. */
#define _POSIX_C_SOURCE 200809L
#include "common/command_line.h"
#include "common/must.h"
#include "common/procedures.h"

#include <ctype.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_THREADS = 256
};

static uint64_t threads = 4;

static const flag flags[] = {
    {"threads", "how many workers (default 4); give 1 at a Unix address", .count = &threads, .most = MAX_THREADS}, {0}};

/* While the server runs, only the shard's own thread touches it, so nothing here needs a lock. */
typedef struct shard {
    ucomm_worker *worker;
    uint64_t calls;
} shard;

/* The library frees the payload when this returns. A reply's header is copied at once, so it can be on the stack. */
static void on_sum(const ucomm_result *request, void *arg)
{
    shard *self = arg;
    self->calls++;
    uint64_t sum = 0;
    for (const ucomm_buffer *frame = request->frames; frame < request->frames + request->frame_count; frame++) {
        for (size_t i = 0; i < frame->length / sizeof sum; i++) {
            uint64_t number;
            memcpy(&number, (char *)frame->data + i * sizeof number, sizeof number);
            sum += number;
        }
    }
    ucomm_op_options options = {.struct_size = sizeof options, .header = &sum, .header_length = sizeof sum};
    if (ucomm_reply(self->worker, request->call, NULL, 0, &options, NULL, NULL) != UCOMM_OK) {
        ucomm_call_refuse(self->worker, request->call, ucomm_last_error());
    }
}

static void on_replied(const ucomm_result *result, void *text)
{
    (void)result;
    free(text);
}

/* This handler has UCOMM_RECV_ALLOCATE, so we own the payload: we change it, and free it once the reply is sent. */
static void on_upper(const ucomm_result *request, void *arg)
{
    shard *self = arg;
    self->calls++;
    ucomm_buffer text = request->frame_count ? request->frames[0] : (ucomm_buffer){0};
    for (size_t i = 0; i < text.length; i++) {
        ((char *)text.data)[i] = (char)toupper(((unsigned char *)text.data)[i]);
    }
    if (ucomm_reply(self->worker, request->call, &text, 1, NULL, on_replied, text.data) != UCOMM_OK) {
        ucomm_call_refuse(self->worker, request->call, ucomm_last_error());
        free(text.data);
    }
}

static void on_client_gone(const ucomm_result *result, void *arg)
{
    (void)arg;
    ucomm_endpoint_close(result->endpoint, NULL, NULL, NULL);
}

static void on_accept(ucomm_endpoint *client, void *arg)
{
    must(ucomm_endpoint_on_close(client, on_client_gone, arg));
}

/* Returns the bound address, so that the other shards can listen on the same port even if the system picked it. */
static const char *open_shard(shard *self, ucomm_context *context, const char *address)
{
    ucomm_op_options keep = {.struct_size = sizeof keep, .flags = UCOMM_RECV_ALLOCATE};
    ucomm_endpoint_options limits = {.struct_size = sizeof limits, .max_frames = 1, .max_length = 1 << 20};
    ucomm_listen_options shared = {
        .struct_size = sizeof shared, .endpoint = &limits, .flags = threads > 1 ? UCOMM_LISTEN_SHARED : 0};
    ucomm_listener *listener;
    must(ucomm_worker_create(context, NULL, &self->worker));
    must(ucomm_worker_set_handler(self->worker, PROCEDURE_SUM, NULL, on_sum, self));
    must(ucomm_worker_set_handler(self->worker, PROCEDURE_UPPER, &keep, on_upper, self));
    must(ucomm_listen(self->worker, address, &shared, on_accept, NULL, &listener));
    return ucomm_listener_address(listener);
}

int main(int argc, char **argv)
{
    const char *address = command_line_parse(argc, argv, flags);
    sigset_t interrupts;
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGINT);
    sigaddset(&interrupts, SIGTERM);
    sigprocmask(SIG_BLOCK, &interrupts, NULL);

    static shard shards[MAX_THREADS];
    ucomm_context *context;
    must(ucomm_context_create(NULL, &context));
    for (size_t i = 0; i < threads; i++) {
        address = open_shard(&shards[i], context, address);
        must(ucomm_worker_start_thread(shards[i].worker));
    }
    printf("listening on %s\n", address);
    fflush(stdout);

    sigwait(&interrupts, &(int){0});
    for (size_t i = 0; i < threads; i++) {
        must(ucomm_worker_destroy(shards[i].worker)); /* This stops its thread first. */
        printf("thread %zu answered %" PRIu64 " calls\n", i, shards[i].calls);
    }
    must(ucomm_context_destroy(context));
    return EXIT_SUCCESS;
}
