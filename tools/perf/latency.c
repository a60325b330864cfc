/* A ping-pong with one message in flight. Pings have the even numbers, and pongs the odd ones. */
#include "drive.h"
#include "tests.h"

typedef struct rally {
    session *run;
    buffer *out;
    buffer *in;
    uint64_t done;
} rally;

static void on_pong(const ucomm_result *result, void *arg);

static void ping(rally *self)
{
    session_send(self->run, self->out, 2 * self->done, session_on_result, self->run);
    session_recv(self->run, self->in, on_pong, self);
}

static void on_pong(const ucomm_result *result, void *arg)
{
    rally *self = arg;
    if (!session_received(self->run, result, self->in, 2 * self->done + 1)) {
        return;
    }
    if (++self->done < self->run->iterations) {
        ping(self);
    } else {
        session_stop_clock(self->run, 0);
    }
}

static void on_ping(const ucomm_result *result, void *arg)
{
    rally *self = arg;
    if (!session_received(self->run, result, self->in, 2 * self->done)) {
        return;
    }
    session_send(self->run, self->out, 2 * self->done + 1, session_on_result, self->run);
    if (++self->done < self->run->iterations) {
        session_recv(self->run, self->in, on_ping, self);
    }
}

static void run_client(session *run)
{
    if (run->drive != DRIVE_CALLBACKS) {
        drive_ping_pong(run, true);
        return;
    }
    rally self = {run, &run->buffers[0], &run->buffers[1], 0};
    ping(&self);
    session_wait(run);
}

static void run_listener(session *run)
{
    if (run->drive != DRIVE_CALLBACKS) {
        drive_ping_pong(run, false);
        return;
    }
    rally self = {run, &run->buffers[0], &run->buffers[1], 0};
    session_recv(run, self.in, on_ping, &self);
    session_wait(run);
}

static double round_trip_us(const measurement *measured)
{
    return measured->seconds * 1e6 / (double)measured->iterations;
}

static double half_round_trip_us(const measurement *measured)
{
    return round_trip_us(measured) / 2;
}

const metric round_trip_metrics[] = {{"latency_us", "half round trip (us)", 1, 3, half_round_trip_us},
                                     {"round_trip_us", "round trip (us)", 1, 3, round_trip_us},
                                     {0}};

const perf_test latency_test = {
    .name = "latency",
    .summary = "a ping-pong of tagged messages: the mean round trip, and half of it",
    .metrics = round_trip_metrics,
    .run_client = run_client,
    .run_listener = run_listener,
    .has_live = true,
    .has_drive = true,
};
