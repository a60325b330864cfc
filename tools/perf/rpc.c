/* Calls to a handler that replies, one at a time. Requests have the even numbers, and replies the odd ones. */
#include "tests.h"

enum {
    HANDLER_ID = 1,
    POOL_MARGIN = 256 /* A pool rounds its blocks up. */
};

typedef struct exchange {
    session *run;
    buffer *out;
    buffer *in;
    uint64_t done;
} exchange;

static ucomm_buffer whole(const buffer *message)
{
    return (ucomm_buffer){.data = message->data, .length = message->size, .memory = message->memory};
}

static void on_reply(const ucomm_result *result, void *arg);

static void call(exchange *self)
{
    session *run = self->run;
    ucomm_buffer request = whole(self->out);
    ucomm_op_options options = {
        .struct_size = sizeof options, .memory = run->data_options.memory, .flags = run->data_options.flags};
    if (session_fill(run, self->out, 2 * self->done)) {
        session_call_ok(
            run, ucomm_call(run->peer, HANDLER_ID, &request, 1, self->in->data, run->size, &options, on_reply, self));
    }
}

static void on_reply(const ucomm_result *result, void *arg)
{
    exchange *self = arg;
    if (!session_received(self->run, result, self->in, 2 * self->done + 1)) {
        return;
    }
    if (++self->done < self->run->iterations) {
        call(self);
    } else {
        session_stop_clock(self->run, 0);
        session_tell(self->run, self->run->peer, NULL, 0);
    }
}

static void run_client(session *run)
{
    exchange self = {run, &run->buffers[0], &run->buffers[1], 0};
    call(&self);
    session_wait(run);
}

static void on_request(const ucomm_result *result, void *arg)
{
    exchange *self = arg;
    session *run = self->run;
    uint64_t number = 2 * self->done++;
    ucomm_buffer reply = whole(self->out);
    ucomm_op_options ready = {.struct_size = sizeof ready, .flags = run->data_options.flags};
    if (session_length_ok(run, result) &&
        (!run->verify || session_no_problem(run, buffer_check_frame(result->frames, run->first_seed + number))) &&
        session_fill(run, self->out, number + 1)) {
        session_call_ok(run, ucomm_reply(ucomm_endpoint_worker(result->endpoint), result->call, &reply, 1, &ready,
                                         session_on_result, run));
    }
}

/* The library finds the room for each request: by default on the host, and from a pool on a device. */
static void run_listener(session *run)
{
    exchange self = {run, &run->buffers[0], NULL, 0};
    ucomm_op_options placement = {.struct_size = sizeof placement, .memory = self.out->memory};
    ucomm_allocator_options pool = {.struct_size = sizeof pool,
                                    .memory = UCOMM_MEMORY_CUDA,
                                    .pool_size = run->size + POOL_MARGIN,
                                    .device = run->options->device};
    if (placement.memory == UCOMM_MEMORY_CUDA &&
        !session_call_ok(run, ucomm_allocator_create(&pool, &placement.device_allocator))) {
        return;
    }

    /* A handler does not keep the worker running. The receive of the client's final message does. */
    ucomm_op_options control = {.struct_size = sizeof control, .tag = TAG_CONTROL};
    if (session_call_ok(run, ucomm_worker_set_handler(run->worker, HANDLER_ID, &placement, on_request, &self))) {
        session_call_ok(run, ucomm_recv(run->peer, NULL, 0, &control, session_on_result, run));
    }
    session_wait(run);
    session_call_ok(run, ucomm_worker_set_handler(run->worker, HANDLER_ID, NULL, NULL, NULL));
    if (placement.device_allocator) {
        session_call_ok(run, ucomm_allocator_destroy(placement.device_allocator));
    }
}

const perf_test rpc_test = {
    .name = "rpc",
    .summary = "as latency, with a call to a handler and its reply, each of --size",
    .metrics = round_trip_metrics,
    .run_client = run_client,
    .run_listener = run_listener,
};
