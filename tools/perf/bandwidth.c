/* A stream of plain tagged messages. */
#include "stream.h"

static void send_message(slot *self)
{
    session_send(self->run, self->message, self->number, stream_on_sent, self);
}

static void on_received(const ucomm_result *result, void *arg)
{
    slot *self = arg;
    if (session_received(self->run, result, self->message, self->number)) {
        stream_received(self);
    }
}

static void receive_message(slot *self)
{
    session_recv(self->run, self->message, on_received, self);
}

static void run_client(session *run)
{
    stream_send(run, send_message, NULL);
}

static void run_listener(session *run)
{
    stream_receive(run, receive_message, NULL);
}

static const metric metrics[] = {{"bytes_per_second", "GB/s", 1e9, 3, stream_bytes_per_second},
                                 {"messages_per_second", "messages/s", 1, 0, stream_messages_per_second},
                                 {0}};

const perf_test bandwidth_test = {
    .name = "bandwidth",
    .summary = "a one-way stream, up to 64 messages in flight, until the receiver has them all",
    .metrics = metrics,
    .count_buffers = stream_count_buffers,
    .run_client = run_client,
    .run_listener = run_listener,
    .has_live = true,
};
