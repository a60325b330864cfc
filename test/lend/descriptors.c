// The descriptors that pools and direct regions take and pass: their limits, and that none is left behind.
#include "lending.h"
#include "rma/site.h"
#include "support/settings.h"

#include <fcntl.h>
#include <sys/socket.h>

#define LIMIT 128
#define BURST 256
#define RING_SLOTS 64

static bool goes_in_place(stepped *s, ucomm_allocator *pool)
{
    uint64_t before = bytes_in_place(s->server.near);
    outcome sent;
    borrowed got;
    lend(s->client.near, pool, KIB, 1, &sent);
    start_borrow(s->server.near, BORROWING(), &got);
    stepped_await(s, &got.result, UCOMM_OK);
    assert_pattern(got.data, KIB, 1);
    assert_ok(ucomm_lease_release(got.lease));
    stepped_await(s, &sent, UCOMM_OK);
    return bytes_in_place(s->server.near) > before;
}

static bool is_mapped(site *at, const exported *target)
{
    uint8_t byte = 0;
    outcome got;
    ucomm_remote *remote = site_import(at, target->key, UCOMM_OK);
    target->data[0] = 7;
    start_get(remote, 0, &byte, 1, NULL, &got);
    site_await(at, &got, UCOMM_OK);
    assert_int_equal(byte, 7);
    return ucomm_remote_direct(remote) != 0;
}

OWN_PROCESS_TEST(pools_and_regions_take_at_most_a_quarter)
{
    site at;
    exported targets[LIMIT / 4 + 1];
    stepped_open(&at.s, given);
    set_limit(RLIMIT_NOFILE, LIMIT);
    log_book_open(UCOMM_LOG_WARNING);
    for (size_t i = 0; i < COUNT(targets); i++) {
        export_region(&targets[i], &at.s.server, KIB, i % 2 ? ALL_RIGHTS : UCOMM_ACCESS_READ);
    }
    ucomm_allocator *pool = pool_new(&at.s.client, KIB);
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "served & a quarter & ulimit -n"), 2);
    for (size_t i = 0; i < COUNT(targets); i++) {
        assert_int_equal(is_mapped(&at, &targets[i]), i < LIMIT / 4);
    }
    assert_false(goes_in_place(&at.s, pool));
    assert_ok(ucomm_allocator_destroy(pool));

    for (size_t i = 0; i < 2; i++) {
        outcome revoked;
        start_revoke(targets[i].region, NULL, NULL, &revoked);
        site_await(&at, &revoked, UCOMM_OK);
        assert_ok(ucomm_region_destroy(targets[i].region));
    }
    pool = pool_new(&at.s.client, KIB);
    assert_true(goes_in_place(&at.s, pool));
    assert_ok(ucomm_allocator_destroy(pool));
    log_book_close();
    site_close(&at);
}

OWN_PROCESS_TEST(none_is_taken_from_the_programs_reserve)
{
    site at;
    exported early;
    exported late;
    stepped_open(&at.s, given);
    export_region(&early, &at.s.server, KIB, ALL_RIGHTS);
    ucomm_allocator *pool = pool_new(&at.s.client, KIB);
    set_limit(RLIMIT_NOFILE, LIMIT);
    int files[LIMIT];
    size_t count = 0;
    do {
        files[count] = open("/dev/null", O_RDONLY | O_CLOEXEC);
        assert_true(files[count] >= 0);
    } while (files[count++] < LIMIT - 8);

    size_t before = count_fds();
    log_book_open(UCOMM_LOG_WARNING);
    export_region(&late, &at.s.server, KIB, ALL_RIGHTS);
    assert_false(is_mapped(&at, &late));
    assert_false(is_mapped(&at, &early));
    assert_false(goes_in_place(&at.s, pool));
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "kept for the program & ulimit -n"), 3);
    log_book_close();
    assert_int_equal(count_fds(), before);

    while (count > 0) {
        close(files[--count]);
    }
    assert_true(is_mapped(&at, &early));
    assert_true(goes_in_place(&at.s, pool));
    assert_ok(ucomm_allocator_destroy(pool));
    site_close(&at);
}

// The control socket is made too small for a descriptor to each import at once.
OWN_PROCESS_TEST(a_burst_of_imports_is_all_mapped)
{
    site at;
    ucomm_remote *remotes[BURST];
    site_open(&at, given, KIB);
    for (int fd = STDERR_FILENO + 1; fd < LIMIT; fd++) {
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){16 * KIB}, sizeof(int));
    }
    size_t before = count_fds();
    for (size_t i = 0; i < BURST; i++) {
        assert_ok(ucomm_remote_import(at.s.client.near, at.target.key, UCOMM_KEY_SIZE, NULL, NULL, NULL, &remotes[i]));
    }
    run_alone(&at.s.client);
    run_alone(&at.s.server);
    site_flush(&at, UCOMM_OK);
    for (size_t i = 0; i < BURST; i++) {
        assert_int_not_equal(ucomm_remote_direct(remotes[i]), 0);
    }
    assert_int_equal(count_fds(), before);
    site_close(&at);
}

// Each side keeps its end of the doorbell.
static void a_pool_is_passed_once_over_a_full_link(const setup *given)
{
    stepped s;
    stepped_open(&s, given);
    ucomm_allocator *pool = pool_new(&s.client, KIB);
    size_t before = count_fds();
    for (size_t i = 0; i < RING_SLOTS; i++) {
        assert_ok(ucomm_send(s.client.near, "x", 1, OP(.tag = 1), NULL, NULL));
        run_alone(&s.client);
    }
    assert_true(goes_in_place(&s, pool));
    assert_int_equal(count_fds(), before + 2);
    assert_ok(ucomm_allocator_destroy(pool));
    stepped_close(&s);
}

// The connection goes on for another endpoint, and the frame that names the descriptors is dropped.
static void those_for_an_endpoint_that_has_ended_are_closed(const setup *given)
{
    stepped s;
    ucomm_endpoint *lender = NULL;
    stepped_listen(&s, given);
    for (size_t i = 0; i < 2; i++) {
        outcome connected;
        lender = start_connect(&s.client, ucomm_listener_address(s.server.listener),
                               OPTIONS(connect, .flags = UCOMM_CONNECT_REUSE), &connected);
        stepped_await(&s, &connected, UCOMM_OK);
        for (double deadline = now_ms() + PATIENCE_MS; s.server.accepted.count <= i; stepped_turn(&s)) {
            assert_true(now_ms() < deadline);
        }
    }
    size_t before = count_fds();
    outcome closed;
    outcome sent;
    start_close(s.server.accepted.last, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &closed);
    await_count(&s.server.loop, &closed.calls, 1);
    ucomm_allocator *pool = pool_new(&s.client, KIB);
    lend(lender, pool, KIB, 1, &sent);
    stepped_run_until(&s, &sent.calls);
    stepped_run_for(&s, 10);
    assert_ok(ucomm_allocator_destroy(pool));
    assert_int_equal(count_fds(), before);
    stepped_close(&s);
}

static void borrow_with_strict_buffers(pair *p)
{
    size_t before = count_fds();
    process_meet(&p->peer, NULL);
    assert_ok(ucomm_lease_release(borrow(p, p->near, KIB, 1).lease));
    assert_int_equal(bytes_in_place(p->near), 0);
    assert_int_equal(count_fds(), before);
    process_meet(&p->peer, &p->loop);
}

static void a_peer_that_may_not_map_closes_them(const setup *given)
{
    pair p;
    outcome sent;
    pair_listen(&p, given);
    setenv("UCOMM_STRICT_BUFFERS", "true", 1);
    pair_connect_remote(&p, borrow_with_strict_buffers);
    ucomm_allocator *pool = pool_new(&p, KIB);
    process_meet(&p.peer, &p.loop);
    lend(p.near, pool, KIB, 1, &sent);
    await(&p.loop, &sent, UCOMM_OK);
    process_meet(&p.peer, &p.loop);
    assert_ok(ucomm_allocator_destroy(pool));
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(pools_and_regions_take_at_most_a_quarter, ONCE),
        TEST(none_is_taken_from_the_programs_reserve, ONCE),
        TEST(a_burst_of_imports_is_all_mapped, ONCE),
        TEST(a_pool_is_passed_once_over_a_full_link, ONCE),
        TEST(those_for_an_endpoint_that_has_ended_are_closed, ONCE),
        TEST(a_peer_that_may_not_map_closes_them, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
