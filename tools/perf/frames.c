/* A stream of multi-frame messages. The receiver claims each, and then gives a buffer for every frame. */
#include "stream.h"

#include <stdlib.h>

enum {
    GAP = 64 /* After each frame, on both sides, so that no two can be moved as one. */
};

static size_t buffer_size(const session *run)
{
    size_t size;
    return __builtin_add_overflow(run->size, run->parameter * GAP, &size) ? SIZE_MAX : size;
}

/* Fills in the one list, which the library copies. If the size does not divide, the first frames get a byte more. */
static const ucomm_buffer *lay_out(const slot *self)
{
    const session *run = self->run;
    ucomm_buffer *frames = self->test_data;
    size_t shortest = run->size / run->parameter;
    size_t longer = run->size % run->parameter;
    char *next = self->message->data;
    for (size_t i = 0; i < run->parameter; i++) {
        frames[i] = (ucomm_buffer){.data = next, .length = shortest + (i < longer), .memory = self->message->memory};
        next += frames[i].length + GAP;
    }
    return frames;
}

static void send_frames(slot *self)
{
    session *run = self->run;
    ucomm_op_options options = {.struct_size = sizeof options, .tag = TAG_DATA, .flags = UCOMM_SEND_FRAMES};
    if (session_fill(run, self->message, self->number)) {
        session_call_ok(run, ucomm_sendv(run->peer, lay_out(self), run->parameter, &options, stream_on_sent, self));
    }
}

static void on_received(const ucomm_result *result, void *arg)
{
    slot *self = arg;
    session *run = self->run;
    uint64_t seed = run->first_seed + self->number;
    if (session_length_ok(run, result) &&
        (!run->verify ||
         session_no_problem(run, buffer_check_pieces(self->message, lay_out(self), run->parameter, seed)))) {
        stream_received(self);
    }
}

/* On a failure the session closes the endpoint, which drops the claim. */
static void on_claimed(const ucomm_result *result, void *arg)
{
    slot *self = arg;
    session *run = self->run;
    if (!session_length_ok(run, result)) {
        return;
    }
    const ucomm_buffer *frames = lay_out(self);
    bool as_sent = result->frame_count == run->parameter;
    for (size_t i = 0; as_sent && i < run->parameter; i++) {
        as_sent = result->frames[i].length == frames[i].length;
    }
    if (session_no_problem(run, as_sent ? NULL : "a message has the wrong frames")) {
        session_call_ok(run, ucomm_claim_recv(result->claim, frames, run->parameter, NULL, on_received, self));
    }
}

static void claim_frames(slot *self)
{
    ucomm_op_options options = {.struct_size = sizeof options, .tag = TAG_DATA, .flags = UCOMM_RECV_CLAIM};
    session_call_ok(self->run, ucomm_probe(self->run->peer, &options, on_claimed, self));
}

static void run_half(session *run, void (*half)(session *, void (*)(slot *), void *), void (*start)(slot *))
{
    ucomm_buffer *frames = calloc(run->parameter, sizeof *frames);
    if (session_no_problem(run, frames ? NULL : "out of memory for the list of frames")) {
        half(run, start, frames);
    }
    free(frames);
}

static void run_client(session *run)
{
    run_half(run, stream_send, send_frames);
}

static void run_listener(session *run)
{
    run_half(run, stream_receive, claim_frames);
}

static double message_us(const measurement *measured)
{
    return 1e6 / stream_messages_per_second(measured);
}

static double frames_per_second(const measurement *measured)
{
    return stream_messages_per_second(measured) * (double)measured->parameter;
}

static const metric metrics[] = {{"bytes_per_second", "GB/s", 1e9, 3, stream_bytes_per_second},
                                 {"message_us", "a message (us)", 1, 1, message_us},
                                 {"frames_per_second", "frames/s", 1, 0, frames_per_second},
                                 {0}};

const perf_test frames_test = {
    .name = "frames",
    .summary = "as bandwidth, with each message in frames that lie apart; --size is their total",
    .metrics = metrics,
    .count_buffers = stream_count_buffers,
    .run_client = run_client,
    .run_listener = run_listener,
    .parameter = {"frames", "how many in a message", 1000, UCOMM_BUFFERS_MAX},
    .buffer_size = buffer_size,
};
