/*
 * A ping now and then on a quiet connection, while a ping-pong without gaps keeps the same two workers busy on another.
 * The busy one lasts until the last quiet pong, and an empty message ends it.
 */
#include "round_trips.h"
#include "rounds.h"

enum {
    BUSY_ROUND_TRIPS = ROUND_TRIP_FINDINGS,
    PAUSE_STEPS = 61 /* The pauses vary, so that the pings cannot fall into step with anything in the worker. */
};

typedef struct traffic {
    session *run;
    uint64_t busy_done;
    uint64_t quiet_done;
    uint64_t quiet_ball;
    double *round_trips;
    double pinged_at; /* 0 unless a quiet ping is on its way. */
    double ping_due_at;
} traffic;

static void send_quiet(session *run)
{
    static const uint64_t ball;
    session_call_ok(run, ucomm_send(run->second_peer, &ball, sizeof ball, NULL, session_on_result, run));
}

static void receive_quiet(traffic *self, ucomm_callback callback)
{
    session *run = self->run;
    session_call_ok(run,
                    ucomm_recv(run->second_peer, &self->quiet_ball, sizeof self->quiet_ball, NULL, callback, self));
}

static void plan_quiet_ping(traffic *self, double now)
{
    double share = 1 + (double)(self->quiet_done * 37 % PAUSE_STEPS) / PAUSE_STEPS;
    self->pinged_at = 0;
    self->ping_due_at = now + share * (double)self->run->parameter / 1e6;
}

static void on_quiet_pong(const ucomm_result *result, void *arg)
{
    traffic *self = arg;
    if (session_result_ok(self->run, result)) {
        double now = rounds_now();
        self->round_trips[self->quiet_done++] = now - self->pinged_at;
        plan_quiet_ping(self, now);
    }
}

static void on_quiet_ping(const ucomm_result *result, void *arg)
{
    traffic *self = arg;
    if (session_result_ok(self->run, result)) {
        send_quiet(self->run);
        if (++self->quiet_done < self->run->iterations) {
            receive_quiet(self, on_quiet_ping);
        }
    }
}

static void on_busy_pong(const ucomm_result *result, void *arg);

static void send_busy_ping(traffic *self)
{
    session_send(self->run, &self->run->buffers[0], 2 * self->busy_done, session_on_result, self->run);
    session_recv(self->run, &self->run->buffers[1], on_busy_pong, self);
}

static void on_busy_pong(const ucomm_result *result, void *arg)
{
    traffic *self = arg;
    session *run = self->run;
    if (!session_received(run, result, &run->buffers[1], 2 * self->busy_done++ + 1)) {
        return;
    }
    if (self->quiet_done == run->iterations) {
        session_stop_clock(run, 0);
        session_call_ok(run, ucomm_send(run->peer, NULL, 0, NULL, session_on_result, run));
        return;
    }
    send_busy_ping(self);
    double now = rounds_now();
    if (self->pinged_at == 0 && now >= self->ping_due_at) {
        self->pinged_at = now;
        send_quiet(run);
        receive_quiet(self, on_quiet_pong);
    }
}

static void on_busy_ping(const ucomm_result *result, void *arg)
{
    traffic *self = arg;
    session *run = self->run;
    if (session_result_ok(run, result) && result->length > 0 &&
        session_received(run, result, &run->buffers[1], 2 * self->busy_done)) {
        session_send(run, &run->buffers[0], 2 * self->busy_done++ + 1, session_on_result, run);
        session_recv(run, &run->buffers[1], on_busy_ping, self);
    }
}

static void run_client(session *run)
{
    traffic self = {.run = run, .round_trips = round_trips_create(run)};
    if (self.round_trips) {
        plan_quiet_ping(&self, rounds_now());
        send_busy_ping(&self);
        session_wait(run);
        round_trips_finish(run, self.round_trips);
        run->findings[BUSY_ROUND_TRIPS] = (double)self.busy_done;
    }
}

static void run_listener(session *run)
{
    traffic self = {.run = run};
    receive_quiet(&self, on_quiet_ping);
    session_recv(run, &run->buffers[1], on_busy_ping, &self);
    session_wait(run);
}

static const char *why_unsupported(size_t size, uint32_t memory)
{
    (void)memory;
    return size == 0 ? "the --size of quiet is that of the busy peer's messages, and cannot be 0" : NULL;
}

static double busy_round_trip_us(const measurement *measured)
{
    return measured->seconds * 1e6 / measured->findings[BUSY_ROUND_TRIPS];
}

static const metric metrics[] = {{"median_us", "median (us)", 1, 2, round_trips_median_us},
                                 {"p99_us", "99% (us)", 1, 2, round_trips_99_us},
                                 {"longest_us", "longest (us)", 1, 2, round_trips_longest_us},
                                 {"busy_round_trip_us", "busy peer (us)", 1, 2, busy_round_trip_us},
                                 {0}};

const perf_test quiet_test = {
    .name = "quiet",
    .summary = "round trips of 8 B on a quiet connection, while another plays ping-pong with --size (default 8 B)",
    .metrics = metrics,
    .run_client = run_client,
    .run_listener = run_listener,
    .parameter = {"pause", "the microseconds before a ping: from N to twice that", 300, 1000000},
    .default_size = 8,
    .why_unsupported = why_unsupported,
    .has_second_peer = true,
};
