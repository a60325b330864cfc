/* A one-way stream with a window of operations in flight, timed until the receiver says that it has everything. */
#ifndef PERF_STREAM_H
#define PERF_STREAM_H

#include "tests.h"

/* One place in the window. When its operation ends, it takes the next message. */
typedef struct slot {
    struct stream *stream;
    session *run;
    buffer *message;
    uint64_t number;
    void *test_data;
} slot;

size_t stream_window(const session *run);
size_t stream_count_buffers(const session *run);

/* Runs the client's half. `send` starts a slot's message, with stream_on_sent() as the callback of that slot. */
void stream_send(session *run, void (*send)(slot *self), void *test_data);
void stream_on_sent(const ucomm_result *result, void *arg);

/* Runs the listener's half. `receive` starts on a slot's message, and stream_received() is told once it is in. */
void stream_receive(session *run, void (*receive)(slot *self), void *test_data);
void stream_received(slot *self);

double stream_messages_per_second(const measurement *measured);
double stream_bytes_per_second(const measurement *measured);

#endif
