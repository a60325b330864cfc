/*
 * A ping-pong in which each side holds its message back until the other's worker has gone to sleep. It keeps its core
 * busy meanwhile, so that only the receiver's wake-up is timed. The pauses are taken off the result.
 */
#include "rounds.h"

#include <sys/resource.h>

enum {
    SLEEPS
};

typedef struct rally {
    session *run;
    bool sends_first; /* This side sends first, and has the even numbers. */
    uint64_t received;
} rally;

static void send_late(const rally *self, uint64_t number)
{
    double until = rounds_now() + (double)self->run->parameter / 1e6;
    while (rounds_now() < until) {
    }
    session_send(self->run, &self->run->buffers[0], number, session_on_result, self->run);
}

static void on_message(const ucomm_result *result, void *arg)
{
    rally *self = arg;
    session *run = self->run;
    uint64_t number = 2 * self->received + self->sends_first;
    if (!session_received(run, result, &run->buffers[1], number)) {
        return;
    }
    bool more = ++self->received < run->iterations;
    if (more) {
        session_recv(run, &run->buffers[1], on_message, self);
    }
    if (more || !self->sends_first) {
        send_late(self, number + 1);
    } else {
        session_stop_clock(run, 0);
    }
}

static long count_sleeps(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static void run_client(session *run)
{
    rally self = {run, true, 0};
    long before = count_sleeps();
    session_recv(run, &run->buffers[1], on_message, &self);
    send_late(&self, 0);
    session_wait(run);
    run->findings[SLEEPS] = (double)(count_sleeps() - before);
}

static void run_listener(session *run)
{
    rally self = {run, false, 0};
    session_recv(run, &run->buffers[1], on_message, &self);
    session_wait(run);
}

static double wake_up_us(const measurement *measured)
{
    return measured->seconds * 1e6 / (double)measured->iterations / 2 - (double)measured->parameter;
}

static double sleeps_per_message(const measurement *measured)
{
    return measured->findings[SLEEPS] / (double)measured->iterations;
}

static const metric metrics[] = {{"latency_us", "one way (us)", 1, 3, wake_up_us},
                                 {"sleeps_per_message", "sleeps/message", 1, 2, sleeps_per_message},
                                 {0}};

const perf_test wake_test = {
    .name = "wake",
    .summary = "the time that a message (default 8 B) takes to a sleeping worker, and how often it did sleep",
    .metrics = metrics,
    .run_client = run_client,
    .run_listener = run_listener,
    .parameter = {"pause", "the microseconds before each send, which must outlast the worker's spin", 100, 1000000},
    .default_size = 8,
};
