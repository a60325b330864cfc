// Host names, against a mock resolver.
#include "support/mock_resolver.h"
#include "support/settings.h"
#include "support/support.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>

static void each_address_of_a_name_is_tried(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    // The name's first address is ::1. Holding the port there keeps the attempt away from any other program.
    int first = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in6 address = {
        .sin6_family = AF_INET6, .sin6_port = htons(ucomm_listener_port(p.listener)), .sin6_addr = in6addr_loopback};
    assert_true(bind(first, (struct sockaddr *)&address, sizeof address) == 0 || errno != EADDRINUSE);
    pair_connect_to(&p, pair_address_via(&p, "LocalHost"));
    assert_string_equal(ucomm_endpoint_peer_address(p.near), ucomm_listener_address(p.listener));
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    pair_close(&p);
    close(first);
}

static void a_listener_binds_the_first_address_that_this_host_has(const setup *given)
{
    require_ipv6();
    pair p;
    pair_prepare(&p, given);
    pair_bind(&p, "foreign.test:0", NULL);
    assert_string_equal(ucomm_listener_address(p.listener), pair_address_via(&p, "127.0.0.1"));
    pair_bind(&p, "localhost:0", NULL);
    assert_string_equal(ucomm_listener_address(p.listener), pair_address_via(&p, "[::1]"));
    pair_connect_to(&p, pair_address_via(&p, "localhost"));
    pair_close(&p);
}

static void a_name_that_gives_only_loopback_is_explained(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    log_book_open(UCOMM_LOG_WARNING);
    pair_bind(&p, "LocalHost:0", NULL);
    pair_bind(&p, "127.0.0.1:0", NULL);
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "loopback"), 0);
    pair_bind(&p, "four.test:0", NULL);
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "four.test:0 & loopback"), 1);
    log_book_close();
    pair_close(&p);
}

static void an_unknown_name_has_its_own_error(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    outcome connected;
    p.near = start_connect(&p, pair_address_via(&p, "absent.test"), NULL, &connected);
    await(&p.loop, &connected, UCOMM_E_NOT_FOUND);
    assert_contains(connected.message, "absent.test");
    assert_string_equal(ucomm_endpoint_peer_address(p.near), pair_address_via(&p, "absent.test"));
    ucomm_listener *listener;
    assert_fails(ucomm_listen(p.loop.worker, "absent.test:0", NULL, record_arrival, NULL, &listener), UCOMM_E_NOT_FOUND,
                 "absent.test");
    pair_close(&p);
}

static void a_retry_waits_for_a_name_to_appear(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    outcome connected;
    start_connect(&p, pair_address_via(&p, "late.test"), OPTIONS(connect, .flags = UCOMM_CONNECT_RETRY), &connected);
    await(&p.loop, &connected, UCOMM_OK);
    pair_close(&p);
}

static void await_held_lookups(pair *p, int count)
{
    for (double deadline = now_ms() + PATIENCE_MS; mock_resolver_held() != count && now_ms() < deadline;) {
        loop_run_for(&p->loop, 1);
    }
    assert_int_equal(mock_resolver_held(), count);
}

static void a_slow_name_holds_up_nothing_else(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    outcome slow;
    start_connect(&p, pair_address_via(&p, "held.test"), NULL, &slow);
    await_held_lookups(&p, 1);
    pair_connect_to(&p, pair_address_via(&p, "four.test"));
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    assert_pending(&slow);
    mock_resolver_release();
    await(&p.loop, &slow, UCOMM_OK);
    pair_close(&p);
}

static void listening_waits_for_a_name_only_so_long(const setup *given)
{
    pair p;
    pair_prepare_with(&p, given, WITH({"connect-timeout", "100ms"}));
    ucomm_listener *listener;
    assert_fails(ucomm_listen(p.loop.worker, "held.test:0", NULL, record_arrival, NULL, &listener), UCOMM_E_TIMEOUT,
                 "held.test");
    await_held_lookups(&p, 1);
    mock_resolver_release();
    await_held_lookups(&p, 0);
    pair_close(&p);
}

// The answer comes after the endpoint, or the whole worker, is gone.
static void a_lookup_can_be_left_behind(const setup *given)
{
    enum {
        TIMEOUT,
        CANCEL,
        DESTROY
    };
    for (int how = TIMEOUT; how <= DESTROY; how++) {
        pair p;
        pair_listen(&p, given);
        ucomm_op_id id;
        outcome connected;
        p.near = start_connect(&p, pair_address_via(&p, "held.test"),
                               OPTIONS(connect, .id = &id, .timeout_ms = how == TIMEOUT ? 50 : 0), &connected);
        await_held_lookups(&p, 1);
        if (how == DESTROY) {
            pair_close(&p);
            pair_listen(&p, given);
        } else if (how == CANCEL) {
            assert_ok(ucomm_cancel(p.loop.worker, id));
        }
        await(&p.loop, &connected, how == TIMEOUT ? UCOMM_E_TIMEOUT : UCOMM_E_CANCELED);
        assert_true(how == DESTROY || ucomm_endpoint_close(p.near, NULL, NULL, NULL) == UCOMM_OK);
        assert_int_equal(mock_resolver_held(), 1);
        mock_resolver_release();
        await_held_lookups(&p, 0);
        loop_run_for(&p.loop, 30);
        assert_int_equal(p.accepted.count, 0);
        pair_close(&p);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(each_address_of_a_name_is_tried, EACH_LINK),
        TEST(a_listener_binds_the_first_address_that_this_host_has, ONCE),
        TEST(a_name_that_gives_only_loopback_is_explained, ONCE),
        TEST(an_unknown_name_has_its_own_error, ONCE),
        TEST(a_retry_waits_for_a_name_to_appear, ONCE),
        TEST(a_slow_name_holds_up_nothing_else, EACH_DRIVER),
        TEST(listening_waits_for_a_name_only_so_long, ONCE),
        TEST(a_lookup_can_be_left_behind, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
