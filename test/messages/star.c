#include "star.h"

#include "support/settings.h"

static ucomm_endpoint *connect_with(star *s, size_t client, const ucomm_connect_options *options)
{
    outcome connected;
    size_t before = s->server.accepted.count;
    ucomm_endpoint *endpoint =
        start_connect(&s->clients[client], ucomm_listener_address(s->server.listener), options, &connected);
    for (double deadline = now_ms() + PATIENCE_MS; connected.calls == 0 || s->server.accepted.count == before;) {
        assert_true(now_ms() < deadline);
        assert_ok(ucomm_worker_progress(s->clients[client].loop.worker));
        assert_ok(ucomm_worker_progress(s->server.loop.worker));
    }
    assert_ended(&connected, UCOMM_OK);
    return endpoint;
}

ucomm_endpoint *star_connect(star *s, size_t client)
{
    return connect_with(s, client, NULL);
}

void star_connect_many(star *s, size_t client, ucomm_endpoint **near, ucomm_endpoint **far, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        near[i] = connect_with(s, client, OPTIONS(connect, .flags = UCOMM_CONNECT_REUSE));
        far[i] = s->server.accepted.last;
    }
}

void star_open(star *s, const setup *given, const char *memory_limit)
{
    setup quiet = *given;
    quiet.endpoint.partition_timeout_ms = UCOMM_TIMEOUT_NONE; // So that a test can tell that no alarm is set.
    pair_prepare_with(&s->server, &quiet, WITH({"memory-limit", memory_limit}));
    pair_bind(&s->server, "127.0.0.1:0", NULL);
    s->any = ucomm_worker_any_endpoint(s->server.loop.worker);
    for (size_t i = 0; i < STAR_CLIENTS; i++) {
        pair_prepare(&s->clients[i], &quiet);
        s->clients[i].near = star_connect(s, i);
        s->accepted[i] = s->server.accepted.last;
    }
    mock_clock_stop();
}

void star_close(star *s)
{
    mock_clock_resume();
    for (size_t i = 0; i < STAR_CLIENTS; i++) {
        pair_close(&s->clients[i]);
    }
    pair_close(&s->server);
}

static uint64_t run(star *s, unsigned clients, const size_t *count, uint64_t limit)
{
    test_loop *loops[STAR_CLIENTS + 2] = {&s->server.loop};
    for (size_t i = 0, used = 1; i < STAR_CLIENTS; i++) {
        if ((clients & CLIENT(i)) != 0) {
            loops[used++] = &s->clients[i].loop;
        }
    }
    // The kernel may hold back bytes of a TCP connection for a delayed ack, which takes real time.
    uint64_t passed = 0;
    while (*count == 0 && passed < limit) {
        passed += run_clock_until(loops, count, limit - passed < MS(5) ? limit - passed : MS(5));
        usleep(*count == 0 ? 5000 : 0);
    }
    return passed;
}

uint64_t star_run_until(star *s, unsigned clients, const size_t *count)
{
    uint64_t passed = run(s, clients, count, MS(PATIENCE_MS / 2));
    assert_true(*count > 0);
    return passed;
}

void star_run_for(star *s, unsigned clients, uint64_t span)
{
    run(s, clients, &(size_t){0}, span);
}

void star_run_client(star *s, size_t client)
{
    run_clock_for(LOOPS(&s->clients[client].loop), 0);
}

ucomm_counters star_counters(const star *s)
{
    ucomm_counters counters = {.struct_size = sizeof counters};
    assert_ok(ucomm_worker_counters(s->server.loop.worker, &counters));
    return counters;
}
