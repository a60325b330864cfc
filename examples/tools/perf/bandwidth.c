/* A one-way stream with a window of operations in flight, timed until the receiver says that it has everything. */
#include "tests.h"

enum {
    WINDOW_BYTES = 64 << 20 /* Long messages get a narrower window, since --verify needs a buffer for each. */
};

typedef struct stream stream;

/* One place in the window. When its operation ends, it takes the next message. */
typedef struct slot {
    stream *stream;
    buffer *message;
    uint64_t number;
} slot;

struct stream {
    session *run;
    uint64_t started;
    uint64_t received;
    slot slots[MAX_WINDOW];
};

static size_t window(const session *run)
{
    if (run->size <= WINDOW_BYTES / MAX_WINDOW) {
        return MAX_WINDOW;
    }
    return run->size < WINDOW_BYTES / 2 ? WINDOW_BYTES / run->size : 2;
}

/* Unless the data matters, the whole window shares one buffer, as in ucx_perftest. */
static size_t count_buffers(const session *run)
{
    return run->verify ? window(run) : 1;
}

static bool take_next_message(slot *self)
{
    self->number = self->stream->started++;
    return self->number < self->stream->run->iterations;
}

static void on_sent(const ucomm_result *result, void *arg);

static void send_next(slot *self)
{
    if (take_next_message(self)) {
        session_send(self->stream->run, self->message, self->number, on_sent, self);
    }
}

static void on_sent(const ucomm_result *result, void *arg)
{
    slot *self = arg;
    if (session_result_ok(self->stream->run, result)) {
        send_next(self);
    }
}

static void on_received(const ucomm_result *result, void *arg);

static void receive_next(slot *self)
{
    if (take_next_message(self)) {
        session_recv(self->stream->run, self->message, on_received, self);
    }
}

static void on_received(const ucomm_result *result, void *arg)
{
    slot *self = arg;
    session *run = self->stream->run;
    if (!session_received(run, result, self->message, self->number)) {
        return;
    }
    receive_next(self);
    if (++self->stream->received == run->iterations) {
        session_call_ok(run, ucomm_send(run->peer, NULL, 0, NULL, session_on_result, run));
    }
}

static void on_all_received(const ucomm_result *result, void *arg)
{
    session *run = arg;
    run->finished_at = now_seconds();
    session_result_ok(run, result);
}

static void run_window(session *run, void (*start)(slot *self))
{
    stream self = {.run = run};
    for (size_t i = 0; i < window(run); i++) {
        self.slots[i] = (slot){.stream = &self, .message = &run->buffers[run->verify ? i : 0]};
        start(&self.slots[i]);
    }
    session_wait(run);
}

static void run_client(session *run)
{
    session_call_ok(run, ucomm_recv(run->peer, NULL, 0, NULL, on_all_received, run));
    run_window(run, send_next);
}

static void run_listener(session *run)
{
    run_window(run, receive_next);
}

static double messages_per_second(const measurement *measured)
{
    return (double)measured->iterations / measured->seconds;
}

static double bytes_per_second(const measurement *measured)
{
    return messages_per_second(measured) * (double)measured->size;
}

static const metric metrics[] = {{"bytes_per_second", "GB/s", 1e9, 3, bytes_per_second},
                                 {"messages_per_second", "messages/s", 1, 0, messages_per_second},
                                 {0}};

const perf_test bandwidth_test = {
    .name = "bandwidth",
    .summary = "a one-way stream, up to 64 messages in flight, until the receiver has them all",
    .metrics = metrics,
    .count_buffers = count_buffers,
    .run_client = run_client,
    .run_listener = run_listener,
};
