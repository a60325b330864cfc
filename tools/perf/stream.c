#include "stream.h"

#include "common/live.h"

_Static_assert((int)LIVE_WINDOW_MAX <= (int)MAX_WINDOW, "each message of a live stream needs a buffer");

enum {
    WINDOW_BYTES = 64 << 20 /* Long messages get a narrower window, since --verify needs a buffer for each. */
};

typedef struct stream {
    void (*start)(slot *self);
    uint64_t started;
    uint64_t received;
    slot slots[MAX_WINDOW];
} stream;

size_t stream_window(const session *run)
{
    if (run->live) {
        return live_window(run->size);
    }
    if (run->buffer_size <= WINDOW_BYTES / MAX_WINDOW) {
        return MAX_WINDOW;
    }
    return run->buffer_size < WINDOW_BYTES / 2 ? WINDOW_BYTES / run->buffer_size : 2;
}

/* Unless the data matters, the whole window shares one buffer, as in ucx_perftest. */
size_t stream_count_buffers(const session *run)
{
    return run->verify || run->live || run->lend ? stream_window(run) : 1;
}

static void start_next(slot *self)
{
    self->number = self->stream->started++;
    if (self->number < self->run->iterations) {
        self->stream->start(self);
    }
}

static void run_window(session *run, void (*start)(slot *self), void *test_data)
{
    stream self = {.start = start};
    for (size_t i = 0; i < stream_window(run); i++) {
        self.slots[i] = (slot){&self, run, &run->buffers[i % stream_count_buffers(run)], 0, test_data};
        start_next(&self.slots[i]);
    }
    session_wait(run);
}

static void on_all_received(const ucomm_result *result, void *run)
{
    session_stop_clock(run, 0);
    session_result_ok(run, result);
}

void stream_send(session *run, void (*send)(slot *self), void *test_data)
{
    session_call_ok(run, ucomm_recv(run->peer, NULL, 0, NULL, on_all_received, run));
    run_window(run, send, test_data);
}

void stream_on_sent(const ucomm_result *result, void *arg)
{
    slot *self = arg;
    if (session_result_ok(self->run, result)) {
        start_next(self);
    }
}

void stream_receive(session *run, void (*receive)(slot *self), void *test_data)
{
    run_window(run, receive, test_data);
}

void stream_received(slot *self)
{
    session *run = self->run;
    if (++self->stream->received < run->iterations) {
        start_next(self);
    } else {
        session_call_ok(run, ucomm_send(run->peer, NULL, 0, NULL, session_on_result, run));
    }
}

double stream_messages_per_second(const measurement *measured)
{
    return (double)measured->iterations / measured->seconds;
}

double stream_bytes_per_second(const measurement *measured)
{
    return stream_messages_per_second(measured) * (double)measured->size;
}
