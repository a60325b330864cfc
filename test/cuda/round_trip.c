#include "round_trip.h"

typedef struct plan {
    placement at;
    size_t size;
    uint64_t seed;
} plan;

void pair_open_bound(pair *p, const setup *given, int device, void (*body)(pair *p))
{
    setup own_loop = *given;
    own_loop.driver = DRIVER_OWN;
    pair_prepare(p, &own_loop);
    assert_ok(ucomm_worker_destroy(p->loop.worker));
    assert_ok(ucomm_worker_create(NULL, OPTIONS(worker, .flags = UCOMM_WORKER_BIND_DEVICE, .device = device),
                                  &p->loop.worker));
    pair_bind(p, "127.0.0.1:0", NULL);
    pair_connect_remote(p, body);
}

// Returns false once the connection is over.
static bool hear_plan(pair *p, plan *next)
{
    outcome heard;
    start_recv(p->near, next, sizeof *next, OP(.tag = TAG_PLAN), &heard);
    await_count(&p->loop, &heard.calls, 1);
    return heard.status == UCOMM_OK;
}

void round_trip_peer(pair *p)
{
    plan next;
    while (hear_plan(p, &next)) {
        outcome step;
        buffer b = buffer_blank(next.at, next.size);
        start_recv(p->near, b.data, b.size, OP(.tag = TAG_PAYLOAD), &step);
        await(&p->loop, &step, UCOMM_OK);
        assert_int_equal(step.length, b.size);
        assert_true(buffer_matches(&b, next.seed));
        start_send(p->near, b.data, b.size, OP(.tag = TAG_PAYLOAD), &step);
        await(&p->loop, &step, UCOMM_OK);
        buffer_free(&b);
    }
}

void round_trip_prepare(round_trip *trip, pair *p, placement here, placement there, size_t size)
{
    static uint64_t trips;
    plan next;
    memset(&next, 0, sizeof next);
    next.at = there;
    next.size = size;
    next.seed = ++trips;
    outcome told;
    start_send(p->near, &next, sizeof next, OP(.tag = TAG_PLAN), &told);
    await(&p->loop, &told, UCOMM_OK);
    *trip = (round_trip){.pair = p, .seed = next.seed};
    trip->source = buffer_filled(here, size, trip->seed);
    trip->target = buffer_blank(here, size);
}

void *round_trip_run(void *trip)
{
    round_trip *t = trip;
    const ucomm_op_options *options = OP(.tag = TAG_PAYLOAD, .memory = t->stated_memory);
    if (ucomm_recv(t->pair->near, t->target.data, t->target.size, options, record, &t->received) == UCOMM_OK &&
        ucomm_send(t->pair->near, t->source.data, t->source.size, options, record, &t->sent) == UCOMM_OK) {
        loop_run_until(&t->pair->loop, &t->sent.calls, 1, PATIENCE_MS);
        loop_run_until(&t->pair->loop, &t->received.calls, 1, PATIENCE_MS);
    } else {
        fprintf(stderr, "%s\n", ucomm_last_error());
    }
    return NULL;
}

void round_trip_verify(round_trip *trip)
{
    assert_ended(&trip->sent, UCOMM_OK);
    assert_ended(&trip->received, UCOMM_OK);
    assert_int_equal(trip->received.length, trip->source.size);
    if (!buffer_matches(&trip->target, trip->seed)) {
        fail_at(HERE, "%zu bytes came back changed, in memory of kind %d", trip->target.size, trip->target.at.kind);
    }
    buffer_free(&trip->source);
    buffer_free(&trip->target);
}

void assert_round_trip(pair *p, placement here, placement there, size_t size)
{
    round_trip trip;
    round_trip_prepare(&trip, p, here, there, size);
    round_trip_run(&trip);
    round_trip_verify(&trip);
}
