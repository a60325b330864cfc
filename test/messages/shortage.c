// Many senders that compete for a small budget all get through in the end.
#include "star.h"

#define ID 1
#define CROWD 40
#define BOUND MS(200)

// A crowd needs no UCX links.
static void open_crowd(star *s, const setup *given, const char *memory_limit, ucomm_endpoint **near,
                       ucomm_endpoint **far, size_t count)
{
    setup cheap = *given;
    cheap.endpoint.links = UCOMM_LINK_SOCKET;
    star_open(s, &cheap, memory_limit);
    for (size_t i = 0; i < count; i++) {
        near[i] = star_connect(s, 1);
        far[i] = s->server.accepted.last;
    }
}

static void windows_that_are_each_too_narrow_do_not_wait_for_one_another(const setup *given)
{
    star s;
    ucomm_endpoint *near[CROWD];
    ucomm_endpoint *far[CROWD];
    open_crowd(&s, given, "1M", near, far, CROWD);
    tally handled = {0};
    assert_ok(ucomm_worker_set_handler(s.server.loop.worker, ID, NULL, count_result, &handled));
    buffer_list payload = LIST(64 * KIB);
    outcome sent[CROWD];
    for (size_t i = 0; i < CROWD; i++) {
        assert_ok(ucomm_send_to_handler(near[i], ID, ALL_OF(payload), OP(HEADER(20000, 1)), NULL, NULL));
        assert_ok(ucomm_send_to_handler(near[i], ID, ALL_OF(payload), OP(HEADER(60000, 1)), INTO(&sent[i])));
    }
    for (size_t i = 0; i < CROWD; i++) {
        star_await(&s, ALL_CLIENTS, &sent[i], UCOMM_OK);
    }
    assert_int_equal(handled.calls, 2 * CROWD);
    star_close(&s);
}

static void credit_that_falls_idle_long_after_a_shortage_began_is_recalled(const setup *given)
{
    enum {
        EARLY = 8,
        ALL = 20
    };
    const size_t window = 128 * KIB;
    setup limited = *given;
    limited.endpoint.unclaimed_limit = window;
    star s;
    ucomm_endpoint *near[ALL];
    ucomm_endpoint *far[ALL];
    open_crowd(&s, &limited, "4M", near, far, ALL);
    void *bytes = scratch_allocate(2 * window);
    outcome written[ALL];
    for (size_t i = 0; i < ALL; i++) {
        assert_ok(ucomm_write(near[i], bytes, i < EARLY ? window + KIB : 100 * KIB, NULL, INTO(&written[i])));
        star_run_for(&s, ALL_CLIENTS, i < EARLY ? MS(130) : MS(10));
    }
    star_run_for(&s, ALL_CLIENTS, 2 * BOUND);
    assert_pending(&written[ALL - 1]);
    for (size_t i = 0; i < EARLY; i++) {
        assert_ok(ucomm_read(far[i], scratch_allocate(window + KIB), window + KIB, OP(.flags = UCOMM_READ_EXACT), NULL,
                             NULL));
    }
    for (size_t i = 0; i < ALL; i++) {
        star_await(&s, ALL_CLIENTS, &written[i], UCOMM_OK);
    }
    star_close(&s);
}

// The budget has room for 384 of these windows. A sweep takes several turns to reach the idle ones.
static void idle_credit_is_recalled_from_behind_hundreds_of_full_windows(const setup *given)
{
    enum {
        FULL = 300,
        IDLE = 70,
        ALL = FULL + 2 * IDLE,
        WINDOW = 8 * KIB,
        LENGTH = 6 * KIB // The last quarter of a window may be kept back.
    };
    setup limited = *given;
    limited.endpoint.unclaimed_limit = WINDOW;
    star s;
    star_open(&s, &limited, "4M");
    ucomm_endpoint *near[ALL];
    ucomm_endpoint *far[ALL];
    star_connect_many(&s, 1, near, far, ALL);
    void *bytes = scratch_allocate(LENGTH);
    void *target = scratch_allocate(LENGTH);
    tally written = {0};
    const size_t ends[] = {FULL, FULL + IDLE, ALL};
    for (size_t phase = 0; phase < COUNT(ends); phase++) {
        for (size_t i = written.calls; i < ends[phase]; i++) {
            assert_ok(ucomm_write(near[i], bytes, LENGTH, NULL, count_result, &written));
        }
        for (size_t i = 0; i < 100 && written.calls < ends[phase]; i++) {
            star_run_for(&s, ALL_CLIENTS, MS(5));
        }
        assert_int_equal(written.calls, ends[phase]);
        for (size_t i = FULL; phase == 1 && i < FULL + IDLE; i++) {
            assert_ok(ucomm_read(far[i], target, LENGTH, OP(.flags = UCOMM_READ_EXACT), NULL, NULL));
        }
    }
    assert_int_equal(written.failures, 0);
    star_close(&s);
}

static void announcements_that_nobody_receives_cannot_keep_out_a_request(const setup *given)
{
    star s;
    ucomm_endpoint *near[CROWD];
    ucomm_endpoint *far[CROWD];
    open_crowd(&s, given, "2M", near, far, CROWD);
    mailbox_open(&s.server, ID, NULL);
    void *bytes = scratch_allocate(LARGE_SIZE);
    for (size_t i = 0; i < CROWD; i++) {
        assert_ok(ucomm_send(near[i], bytes, LARGE_SIZE, OP(HEADER(i < CROWD / 2 ? 60000 : 8000, 1)), NULL, NULL));
        star_run_for(&s, ALL_CLIENTS, MS(1));
    }
    star_run_for(&s, ALL_CLIENTS, 2 * BOUND);
    outcome sent;
    assert_ok(ucomm_send_to_handler(s.clients[0].near, ID, NULL, 0, OP(HEADER(UCOMM_HEADER_MAX, 1)), INTO(&sent)));
    star_await(&s, ALL_CLIENTS, &sent, UCOMM_OK);
    star_close(&s);
}

static void many_stalled_senders_delay_a_payload_no_more_than_one(const setup *given)
{
    star s;
    ucomm_endpoint *near[CROWD];
    ucomm_endpoint *far[CROWD];
    open_crowd(&s, given, "8M", near, far, CROWD);
    mailbox_open(&s.server, ID, NULL);
    buffer_list payload = LIST(5 * MIB);
    for (size_t i = 0; i < CROWD; i++) {
        assert_ok(ucomm_send_to_handler(near[i], ID, ALL_OF(payload), NULL, NULL, NULL));
    }
    star_run_client(&s, 1);
    star_run_for(&s, NO_CLIENT, MS(10));
    outcome sent;
    assert_ok(ucomm_send_to_handler(s.clients[0].near, ID, ALL_OF(LIST(MIB)), NULL, INTO(&sent)));
    assert_between(star_run_until(&s, CLIENT(0), &sent.calls), 0, BOUND);
    assert_ended(&sent, UCOMM_OK);
    star_close(&s);
}

static void credit_covers_what_a_tiny_message_with_a_header_takes(const setup *given)
{
    enum {
        MESSAGES = 5000
    };
    if (runs_under_address_sanitizer()) {
        skip_because("the sanitizer's heap has other sizes");
    }
    star s;
    star_open(&s, given, "auto");
    const ucomm_op_options *options = OP(HEADER(1, 1));
    size_t before = heap_bytes();
    for (size_t i = 0; i < MESSAGES; i++) {
        assert_ok(ucomm_send(s.clients[0].near, "x", 1, options, NULL, NULL));
        star_run_client(&s, 0);
        assert_ok(ucomm_worker_progress(s.server.loop.worker));
    }
    star_run_for(&s, ALL_CLIENTS, MS(10));
    assert_int_equal(star_counters(&s).unclaimed_messages, MESSAGES);
    assert_between(heap_bytes() - before, 0, 1.25 * (double)star_counters(&s).held_bytes);
    star_close(&s);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(windows_that_are_each_too_narrow_do_not_wait_for_one_another, NO_SPIN),
        TEST(credit_that_falls_idle_long_after_a_shortage_began_is_recalled, NO_SPIN),
        TEST(idle_credit_is_recalled_from_behind_hundreds_of_full_windows, NO_SPIN),
        TEST(announcements_that_nobody_receives_cannot_keep_out_a_request, NO_SPIN),
        TEST(many_stalled_senders_delay_a_payload_no_more_than_one, NO_SPIN),
        TEST(credit_covers_what_a_tiny_message_with_a_header_takes, NO_SPIN),
    };
    return RUN_TESTS(tests, argc, argv);
}
