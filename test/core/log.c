// What reaches the log callback, and how often.
#include "support/support.h"

static void connect_and_close(const setup *given)
{
    pair p;
    pair_open(&p, given);
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    outcome closed;
    start_close(p.near, NULL, &closed);
    await(&p.loop, &closed, UCOMM_OK);
    start_close(p.far, NULL, &closed);
    await(&p.loop, &closed, UCOMM_OK);
    pair_close(&p);
}

static void a_clean_connection_logs_only_information(const setup *given)
{
    log_book_open(UCOMM_LOG_INFO);
    connect_and_close(given);
    assert_true(log_book_count(UCOMM_LOG_INFO, "127.0.0.1:") >= 4); // Each end comes up, and ends.
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, ""), 0);
    assert_int_equal(log_book_count(UCOMM_LOG_ERROR, ""), 0);
}

static void the_level_and_a_null_callback_silence_the_log(const setup *given)
{
    log_book_open(UCOMM_LOG_WARNING);
    connect_and_close(given);
    assert_int_equal(log_book_count(UCOMM_LOG_INFO, ""), 0);
    log_book_open(UCOMM_LOG_INFO);
    assert_ok(ucomm_set_log_callback(UCOMM_LOG_INFO, NULL, NULL));
    connect_and_close(given);
    assert_int_equal(log_book_count(UCOMM_LOG_INFO, ""), 0);
}

static void a_slower_link_is_a_warning(const setup *given)
{
    setup capped = *given;
    capped.max_ucx_links = 2;
    pair p;
    pair_open(&p, &capped);
    log_book_open(UCOMM_LOG_WARNING);
    pair_connect(&p);
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, ""), 0); // The memfd link is no slower.
    p.setup.endpoint.links = UCOMM_LINK_TCP | UCOMM_LINK_SOCKET;
    pair_connect(&p);
    assert_true(log_book_count(UCOMM_LOG_WARNING, "socket") > 0);
    pair_close(&p);
}

static void the_lines_of_ucx_reach_the_callback(const setup *given)
{
    (void)given;
    log_book_open(UCOMM_LOG_ERROR);
    setenv("UCX_RNDV_THRESH", "plenty", 1);
    ucomm_context *context;
    assert_status(ucomm_context_create(NULL, &context), UCOMM_E_INVALID);
    assert_true(log_book_count(UCOMM_LOG_ERROR, "plenty") > 0);
}

static const char *refuse(const ucomm_peer *peer, void *arg)
{
    (void)peer, (void)arg;
    return "no room";
}

static void the_log_is_limited_to_100_lines_a_second(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    pair_bind(&p, "127.0.0.1:0", OPTIONS(listen, .admit = refuse));
    log_book_open(UCOMM_LOG_INFO);
    double start = now_ms();
    for (int i = 0; i < 500; i++) {
        outcome connected;
        p.near = start_connect(&p, ucomm_listener_address(p.listener), NULL, &connected);
        await(&p.loop, &connected, UCOMM_E_REFUSED);
        assert_ok(ucomm_endpoint_close(p.near, NULL, NULL, NULL));
    }
    size_t seconds_touched = (size_t)((now_ms() - start) / 1000) + 2;
    assert_between(log_book_count(UCOMM_LOG_INFO, "no room"), 1, 100 * seconds_touched);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_clean_connection_logs_only_information, EACH_LINK),
        TEST(the_level_and_a_null_callback_silence_the_log, ONCE),
        TEST(a_slower_link_is_a_warning, ONCE),
        TEST(the_lines_of_ucx_reach_the_callback, ONCE),
        TEST(the_log_is_limited_to_100_lines_a_second, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
