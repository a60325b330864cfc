/*
 * A ping-pong of 8 bytes on an endpoint that also carries a stream of bulk messages, from the client to the listener.
 * The stream has no gaps, and lasts until the last pong. An empty message for each of its slots ends it.
 */
#include "round_trips.h"
#include "rounds.h"

enum {
    TAG_PING = TAG_FAILURE + 1,
    BULK_SLOTS = 2 /* Bulk messages in flight. Each has one of the session's buffers. */
};

enum {
    BULK_MESSAGES = ROUND_TRIP_FINDINGS
};

typedef struct traffic {
    session *run;
    uint64_t bulk_started;
    uint64_t pings_done;
    uint64_t ball;
    double *round_trips;
    double pinged_at;
} traffic;

typedef struct bulk_slot {
    traffic *all;
    buffer *message;
    uint64_t number;
} bulk_slot;

static const ucomm_op_options ping_options = {
    .struct_size = sizeof ping_options, .tag = TAG_PING, .memory = UCOMM_MEMORY_HOST};

static void send_small(session *run)
{
    static const uint64_t ball;
    session_call_ok(run, ucomm_send(run->peer, &ball, sizeof ball, &ping_options, session_on_result, run));
}

static void receive_small(traffic *self, ucomm_callback callback)
{
    session *run = self->run;
    session_call_ok(run, ucomm_recv(run->peer, &self->ball, sizeof self->ball, &ping_options, callback, self));
}

static void on_pong(const ucomm_result *result, void *arg);

static void ping(traffic *self)
{
    self->pinged_at = rounds_now();
    send_small(self->run);
    receive_small(self, on_pong);
}

static void on_pong(const ucomm_result *result, void *arg)
{
    traffic *self = arg;
    if (session_result_ok(self->run, result)) {
        self->round_trips[self->pings_done++] = rounds_now() - self->pinged_at;
        if (self->pings_done < self->run->iterations) {
            ping(self);
        }
    }
}

static void on_ping(const ucomm_result *result, void *arg)
{
    traffic *self = arg;
    if (session_result_ok(self->run, result)) {
        send_small(self->run);
        if (++self->pings_done < self->run->iterations) {
            receive_small(self, on_ping);
        }
    }
}

static void on_bulk_sent(const ucomm_result *result, void *arg);

static void send_bulk(bulk_slot *self)
{
    session_send(self->all->run, self->message, self->all->bulk_started++, on_bulk_sent, self);
}

static void on_bulk_sent(const ucomm_result *result, void *arg)
{
    bulk_slot *self = arg;
    session *run = self->all->run;
    if (!session_result_ok(run, result)) {
        return;
    }
    if (self->all->pings_done < run->iterations) {
        send_bulk(self);
    } else {
        session_call_ok(run, ucomm_send(run->peer, NULL, 0, NULL, session_on_result, run));
    }
}

static void on_bulk_received(const ucomm_result *result, void *arg);

static void receive_bulk(bulk_slot *self)
{
    self->number = self->all->bulk_started++;
    session_recv(self->all->run, self->message, on_bulk_received, self);
}

static void on_bulk_received(const ucomm_result *result, void *arg)
{
    bulk_slot *self = arg;
    session *run = self->all->run;
    if (session_result_ok(run, result) && result->length > 0 &&
        session_received(run, result, self->message, self->number)) {
        receive_bulk(self);
    }
}

static void start_slots(traffic *self, bulk_slot *slots, void (*start)(bulk_slot *self))
{
    for (size_t i = 0; i < BULK_SLOTS; i++) {
        slots[i] = (bulk_slot){self, &self->run->buffers[i], 0};
        start(&slots[i]);
    }
}

static void run_client(session *run)
{
    traffic self = {.run = run, .round_trips = round_trips_create(run)};
    bulk_slot slots[BULK_SLOTS];
    if (!self.round_trips) {
        return;
    }
    start_slots(&self, slots, send_bulk);
    ping(&self);
    session_wait(run);
    session_stop_clock(run, 0);
    round_trips_finish(run, self.round_trips);
    run->findings[BULK_MESSAGES] = (double)self.bulk_started;
}

static void run_listener(session *run)
{
    traffic self = {.run = run};
    bulk_slot slots[BULK_SLOTS];
    start_slots(&self, slots, receive_bulk);
    receive_small(&self, on_ping);
    session_wait(run);
}

static const char *why_unsupported(size_t size, uint32_t memory)
{
    (void)memory;
    return size == 0 ? "the --size of mixed is that of its bulk messages, and cannot be 0" : NULL;
}

static double bulk_bytes_per_second(const measurement *measured)
{
    return measured->findings[BULK_MESSAGES] * (double)measured->size / measured->seconds;
}

static const metric metrics[] = {{"median_us", "median (us)", 1, 1, round_trips_median_us},
                                 {"p99_us", "99% (us)", 1, 1, round_trips_99_us},
                                 {"longest_us", "longest (us)", 1, 1, round_trips_longest_us},
                                 {"bytes_per_second", "bulk GB/s", 1e9, 3, bulk_bytes_per_second},
                                 {0}};

const perf_test mixed_test = {
    .name = "mixed",
    .summary = "round trips of 8 B, while the same endpoint streams messages of --size (default 64 MiB)",
    .metrics = metrics,
    .run_client = run_client,
    .run_listener = run_listener,
    .default_size = 64 << 20,
    .why_unsupported = why_unsupported,
};
