// A peer whose loop stands still is reported after 1 to 1.4 times heartbeat_timeout_ms, and no other peer is.
#include "support/stepped.h"
#include "support/timing.h"

#define HEARTBEAT_MS 400
#define HEARTBEAT MS(HEARTBEAT_MS)

// Only the listener asks for the heartbeat, and it must get it from the other side.
static void listen_with_heartbeat(pair *p, const setup *given, uint32_t timeout_ms)
{
    pair_prepare(p, given);
    p->setup.endpoint.heartbeat_timeout_ms = timeout_ms;
    pair_bind(p, "127.0.0.1:0", NULL);
    p->setup.endpoint.heartbeat_timeout_ms = 0;
}

static void open_with_heartbeat(stepped *s, const setup *given, outcome *over)
{
    pair_prepare(&s->client, given);
    listen_with_heartbeat(&s->server, given, HEARTBEAT_MS);
    stepped_connect(s);
    watch_close(s->server.near, over);
    mock_clock_stop();
}

// Returns how long the report took.
static uint64_t await_report(test_loop *loop, const outcome *over, uint64_t limit)
{
    uint64_t silence = run_clock_until(LOOPS(loop), &over->calls, limit);
    assert_ended(over, UCOMM_E_PEER_LOST);
    assert_contains(over->message, "heartbeat");
    return silence;
}

// The peer idles for well over the timeout, and stalls when the clock is `phase` past a multiple of it.
static void check_stall(const setup *given, uint64_t phase, bool is_peer_first)
{
    stepped s;
    outcome over;
    open_with_heartbeat(&s, given, &over);
    test_loop *peer = &s.client.loop;
    test_loop *watcher = &s.server.loop;
    run_clock_for(is_peer_first ? LOOPS(peer, watcher) : LOOPS(watcher, peer),
                  4 * HEARTBEAT - mock_clock_now() % HEARTBEAT + phase);
    assert_pending(&over);
    assert_between(await_report(watcher, &over, 2 * HEARTBEAT), HEARTBEAT, 1.4 * HEARTBEAT);
    mock_clock_resume();
    stepped_close(&s);
}

// Beats and checks fall on multiples of an eighth of the timeout. The report is soonest if the peer stalls just before
// a beat, and latest if it stalls just after a beat that has only just missed a check.
static void a_stall_is_reported_in_time_whenever_it_begins(const setup *given)
{
    const uint64_t phases[] = {0, HEARTBEAT / 16, HEARTBEAT / 8 - 1, HEARTBEAT - 1};
    for (size_t i = 0; i < COUNT(phases); i++) {
        check_stall(given, phases[i], true);
        check_stall(given, phases[i], false);
    }
}

// The peer has the real clock. It stops at some moment between the echo and the stop of ours.
static void a_stopped_process_is_reported_in_time(const setup *given)
{
    const uint32_t timeout_ms = 60000;
    setup never_cut_off = *given;
    never_cut_off.endpoint.partition_timeout_ms = UCOMM_TIMEOUT_NONE;
    pair p;
    listen_with_heartbeat(&p, &never_cut_off, timeout_ms);
    pair_connect_remote(&p, echo_peer);
    outcome over;
    watch_close(p.near, &over);
    uint64_t before_echo = mock_clock_now();
    assert_echo(&p.loop, p.near, SMALL_SIZE);
    process_stop(&p.peer);
    mock_clock_stop();
    uint64_t doubt = mock_clock_now() - before_echo;
    assert_between(await_report(&p.loop, &over, 2 * MS(timeout_ms)), MS(timeout_ms) - doubt, 1.4 * MS(timeout_ms));
    process_resume(&p.peer);
    pair_close(&p);
}

static void a_pause_of_our_own_is_not_blamed_on_the_peer(const setup *given)
{
    stepped s;
    outcome over;
    open_with_heartbeat(&s, given, &over);
    run_clock_for(LOOPS(&s.client.loop), 3 * HEARTBEAT);
    run_clock_for(LOOPS(&s.server.loop, &s.client.loop), 2 * HEARTBEAT);
    assert_pending(&over);
    mock_clock_resume();
    stepped_assert_alive(&s);
    stepped_close(&s);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_stall_is_reported_in_time_whenever_it_begins, EACH_LINK | NO_SPIN),
        TEST(a_stopped_process_is_reported_in_time, EACH_LINK | NO_SPIN),
        TEST(a_pause_of_our_own_is_not_blamed_on_the_peer, EACH_LINK | NO_SPIN),
    };
    return RUN_TESTS(tests, argc, argv);
}
