// How long a borrowed block stays readable, and when its pool gets it back, whatever becomes of either side.
#include "lending.h"
#include "support/stepped.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define FORCED OPTIONS(close, .flags = UCOMM_CLOSE_FORCE)

// It borrows one block, and releases it when its parent meets it for the second time. Its loop does not run meanwhile.
static void hold_one_block(pair *p)
{
    borrowed got = borrow(p, p->near, BLOCK, 1);
    process_meet(&p->peer, &p->loop);
    process_meet(&p->peer, NULL);
    assert_pattern(got.data, BLOCK, 1);
    assert_ok(ucomm_lease_release(got.lease));
    process_meet(&p->peer, NULL);
}

// The pool has one block, and the peer has that.
static ucomm_allocator *lend_to_remote(pair *p, const setup *given)
{
    setup shared = *given;
    shared.endpoint.links = UCOMM_LINK_SHARED_MEMORY;
    pair_open_remote(p, &shared, hold_one_block);
    ucomm_allocator *pool = pool_new(p, BLOCK);
    outcome sent;
    lend(p->near, pool, BLOCK, 1, &sent);
    await(&p->loop, &sent, UCOMM_OK);
    process_meet(&p->peer, &p->loop);
    assert_int_equal(count_free(pool, BLOCK), 0);
    return pool;
}

static void let_remote_release(pair *p)
{
    process_meet(&p->peer, NULL);
    process_meet(&p->peer, NULL);
}

static void a_close_neither_waits_for_a_lease_nor_ends_it(const setup *given)
{
    (void)given;
    for (int way = 0; way < 4; way++) {
        pair p;
        pair_open(&p, SHARED_MEMORY);
        ucomm_allocator *pool = pool_new(&p, BLOCK);
        outcome sent;
        lend(p.near, pool, BLOCK, 1, &sent);
        borrowed got = borrow(&p, p.far, BLOCK, 1);
        await(&p.loop, &sent, UCOMM_OK);
        outcome closed;
        bool is_forced = way / 2 == 1;
        start_close(way % 2 == 0 ? p.near : p.far, is_forced ? FORCED : NULL, &closed);
        await(&p.loop, &closed, is_forced ? UCOMM_E_CANCELED : UCOMM_OK);
        pair_close(&p);
        assert_int_equal(count_free(pool, BLOCK), 0);
        assert_pattern(got.data, BLOCK, 1);
        assert_ok(ucomm_lease_release(got.lease));
        assert_int_equal(count_free(pool, BLOCK), 1);
        assert_ok(ucomm_allocator_destroy(pool));
    }
}

static void a_release_after_the_connection_has_ended_wakes_the_lender(const setup *given)
{
    pair p;
    ucomm_allocator *pool = lend_to_remote(&p, given);
    outcome closed;
    start_close(p.near, FORCED, &closed);
    await_count(&p.loop, &closed.calls, 1);
    void *block;
    outcome allocated;
    start_allocate(&p, pool, BLOCK, &block, NULL, &allocated);
    loop_run_for(&p.loop, 20);
    assert_pending(&allocated);
    let_remote_release(&p);
    await(&p.loop, &allocated, UCOMM_OK);
    assert_ok(ucomm_free(pool, block, BLOCK));
    assert_ok(ucomm_allocator_destroy(pool));
    pair_close(&p);
}

static void a_stopped_borrower_keeps_its_block_and_a_killed_one_does_not(const setup *given)
{
    pair p;
    ucomm_allocator *pool = lend_to_remote(&p, given);
    process_stop(&p.peer);
    void *block;
    outcome allocated;
    start_allocate(&p, pool, BLOCK, &block, OP(.timeout_ms = 20), &allocated);
    await(&p.loop, &allocated, UCOMM_E_TIMEOUT);
    start_allocate(&p, pool, BLOCK, &block, NULL, &allocated);
    loop_run_for(&p.loop, 5);
    kill(p.peer.pid, SIGKILL); // It is not waited for yet, so it stays a zombie.
    await(&p.loop, &allocated, UCOMM_OK);
    assert_int_equal(process_wait(&p.peer), 128 + SIGKILL);
    assert_ok(ucomm_free(pool, block, BLOCK));
    assert_ok(ucomm_allocator_destroy(pool));
    pair_close(&p);
}

static void a_pool_that_has_outlived_its_context_sees_a_borrower_die(const setup *given)
{
    pair p;
    size_t descriptors = count_fds();
    ucomm_allocator *pool = lend_to_remote(&p, given);
    loop_close(&p.loop);
    assert_int_equal(count_free(pool, BLOCK), 0);
    process_kill(&p.peer);
    assert_int_equal(count_free(pool, BLOCK), 1);
    assert_ok(ucomm_allocator_destroy(pool));
    assert_int_equal(count_fds(), descriptors);
    assert_int_equal(count_shared_segments(), 0);
}

static void borrow_and_exit(pair *p)
{
    borrowed got = borrow(p, p->near, BLOCK, 1);
    process_meet(&p->peer, &p->loop);
    _exit(got.lease != NULL ? 0 : 1);
}

// The lender never allocates again, so no shortage of room makes it look for those who have gone.
static void borrowers_that_exit_with_a_lease_do_not_pile_up_at_the_lender(const setup *given)
{
    (void)given;
    pair p;
    pair_listen(&p, SHARED_MEMORY);
    ucomm_allocator *pool = pool_new(&p, BLOCK);
    void *block = block_new(pool, BLOCK, 1);
    size_t descriptors[4];
    for (size_t i = 0; i < COUNT(descriptors); i++) {
        pair_connect_remote(&p, borrow_and_exit);
        outcome sent;
        start_send(p.near, block, BLOCK, LENDING(pool), &sent);
        await(&p.loop, &sent, UCOMM_OK);
        process_meet(&p.peer, &p.loop);
        assert_int_equal(process_wait(&p.peer), 0);
        outcome closed;
        start_close(p.near, FORCED, &closed);
        await_count(&p.loop, &closed.calls, 1);
        loop_run_until_quiet(&p.loop);
        descriptors[i] = count_fds();
        assert_int_equal(descriptors[i], descriptors[0]);
    }
    assert_ok(ucomm_free(pool, block, BLOCK));
    assert_ok(ucomm_allocator_destroy(pool));
    pair_close(&p);
}

static void lend_one_block(pair *p)
{
    outcome sent;
    lend(p->near, pool_new(p, BLOCK), BLOCK, 1, &sent);
    idle_peer(p);
}

static void a_block_outlives_its_lender_and_the_borrowers_worker(const setup *given)
{
    (void)given;
    size_t descriptors = count_fds();
    pair p;
    pair_open_remote(&p, SHARED_MEMORY, lend_one_block);
    borrowed got = borrow(&p, p.near, BLOCK, 1);
    outcome over;
    watch_close(p.near, &over);
    process_kill(&p.peer);
    await(&p.loop, &over, UCOMM_E_PEER_LOST);
    pair_close(&p);
    assert_pattern(got.data, BLOCK, 1);
    assert_ok(ucomm_lease_release(got.lease));
    assert_int_equal(count_fds(), descriptors);
    assert_int_equal(count_shared_segments(), 0);
}

static bool is_resident(const void *page)
{
    unsigned char answer = 0;
    assert_int_equal(mincore((void *)page, 1, &answer), 0);
    return (answer & 1) != 0;
}

static void destroying_a_pool_frees_all_but_the_borrowed_blocks(const setup *given)
{
    (void)given;
    pair p;
    pair_open(&p, SHARED_MEMORY);
    ucomm_allocator *pool = pool_new(&p, 2 * BLOCK);
    outcome sent[2];
    lend(p.near, pool, BLOCK, 1, &sent[0]);
    lend(p.near, pool, BLOCK, 2, &sent[1]);
    assert_fails(ucomm_allocator_destroy(pool), UCOMM_E_BUSY, "operations");
    borrowed released = borrow(&p, p.far, BLOCK, 1);
    borrowed kept = borrow(&p, p.far, BLOCK, 2);
    await(&p.loop, &sent[1], UCOMM_OK);
    assert_ok(ucomm_lease_release(released.lease));
    assert_true(is_resident(released.data));
    assert_ok(ucomm_allocator_destroy(pool));
    assert_false(is_resident(released.data));
    assert_pattern(kept.data, BLOCK, 2);
    assert_ok(ucomm_lease_release(kept.lease));
    pair_close(&p);
    assert_int_equal(count_shared_segments(), 0);
}

static void destroying_a_pool_frees_the_blocks_of_a_borrower_that_has_died(const setup *given)
{
    (void)given;
    pair p;
    pair_open(&p, SHARED_MEMORY);
    ucomm_allocator *pool = pool_new(&p, BLOCK);
    void *block = block_new(pool, BLOCK, 1);
    outcome sent;
    start_send(p.near, block, BLOCK, LENDING(pool), &sent);
    borrowed released = borrow(&p, p.far, BLOCK, 1); // This end keeps the pool mapped.
    await(&p.loop, &sent, UCOMM_OK);
    assert_ok(ucomm_lease_release(released.lease));
    pair_connect_remote(&p, hold_one_block);
    start_send(p.near, block, BLOCK, LENDING(pool), &sent);
    await(&p.loop, &sent, UCOMM_OK);
    assert_ok(ucomm_free(pool, block, BLOCK));
    process_kill(&p.peer);
    assert_true(is_resident(released.data));
    assert_ok(ucomm_allocator_destroy(pool));
    assert_false(is_resident(released.data));
    pair_close(&p);
}

static void lend_one_block_in_place(stepped *s, ucomm_allocator *pool)
{
    outcome sent;
    uint64_t before = bytes_in_place(s->server.near);
    lend(s->client.near, pool, BLOCK, 2, &sent);
    assert_ok(ucomm_lease_release(borrow(&s->server, s->server.near, BLOCK, 2).lease));
    stepped_await(s, &sent, UCOMM_OK);
    assert_int_equal(bytes_in_place(s->server.near), before + BLOCK);
}

static void a_pool_may_be_gone_before_its_peer_hears_of_it(const setup *given)
{
    (void)given;
    stepped s;
    stepped_open(&s, SHARED_MEMORY);
    ucomm_allocator *pool = pool_new(&s.client, BLOCK);
    void *block = block_new(pool, BLOCK, 1);
    outcome sent;
    start_send(s.client.near, block, BLOCK, LENDING(pool, .tag = 1, .timeout_ms = 1), &sent);
    await(&s.client.loop, &sent, UCOMM_E_TIMEOUT);
    assert_ok(ucomm_free(pool, block, BLOCK));
    assert_ok(ucomm_allocator_destroy(pool));
    stepped_assert_alive(&s);

    pool = pool_new(&s.client, BLOCK);
    lend_one_block_in_place(&s, pool);
    assert_ok(ucomm_allocator_destroy(pool));
    stepped_close(&s);
}

static void a_send_that_gives_up_gets_its_block_back_without_the_peer(const setup *given)
{
    (void)given;
    stepped s;
    stepped_open(&s, SHARED_MEMORY);
    ucomm_allocator *pool = pool_new(&s.client, BLOCK);
    void *block = block_new(pool, BLOCK, 1);
    outcome sent;
    start_send(s.client.near, block, BLOCK, LENDING(pool, .timeout_ms = 20), &sent);
    assert_ok(ucomm_free(pool, block, BLOCK));
    stepped_turn(&s);
    await_true(&s.server.loop, ucomm_try_probe(s.server.near, NULL, NULL, NULL, NULL) == UCOMM_OK);
    await(&s.client.loop, &sent, UCOMM_E_TIMEOUT);
    assert_true(sent.undelivered);

    // The next message has the same block and slot. The receive matches the first, whose withdrawal it has yet to read.
    lend(s.client.near, pool, BLOCK, 2, &sent);
    borrowed got;
    start_borrow(s.server.near, BORROWING(), &got);
    stepped_await(&s, &got.result, UCOMM_E_CANCELED);
    assert_null(got.lease);
    assert_ok(ucomm_lease_release(borrow(&s.server, s.server.near, BLOCK, 2).lease));
    stepped_await(&s, &sent, UCOMM_OK);
    assert_ok(ucomm_allocator_destroy(pool));
    stepped_close(&s);
}

static void a_send_that_gives_up_too_late_leaves_the_block_with_its_borrower(const setup *given)
{
    (void)given;
    stepped s;
    stepped_open(&s, SHARED_MEMORY);
    ucomm_allocator *pool = pool_new(&s.client, BLOCK);
    void *block = block_new(pool, BLOCK, 1);
    outcome sent;
    ucomm_op_id id;
    start_send(s.client.near, block, BLOCK, LENDING(pool, .id = &id), &sent);
    assert_ok(ucomm_free(pool, block, BLOCK));
    loop_run_for(&s.client.loop, 1);
    borrowed got = borrow(&s.server, s.server.near, BLOCK, 1);
    assert_ok(ucomm_cancel(s.client.loop.worker, id));
    stepped_await(&s, &sent, UCOMM_E_CANCELED);
    assert_false(sent.undelivered);
    stepped_assert_alive(&s);
    assert_int_equal(count_free(pool, BLOCK), 0);
    assert_pattern(got.data, BLOCK, 1);
    assert_ok(ucomm_lease_release(got.lease));
    assert_int_equal(count_free(pool, BLOCK), 1);
    assert_ok(ucomm_allocator_destroy(pool));
    stepped_close(&s);
}

static void a_block_is_read_only_and_a_forked_child_cannot_release_it(const setup *given)
{
    (void)given;
    pair p;
    pair_open_remote(&p, SHARED_MEMORY, lend_one_block);
    borrowed got = borrow(&p, p.near, BLOCK, 1);
    process_kill(&p.peer);
    pair_close(&p);
    pid_t child = fork();
    if (child == 0) {
        signal(SIGSEGV, SIG_DFL);
        set_limit(RLIMIT_CORE, 0);
        if (ucomm_lease_release(got.lease) == UCOMM_E_STATE) {
            *(volatile uint8_t *)got.data = 0;
        }
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
    assert_ok(ucomm_lease_release(got.lease));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_close_neither_waits_for_a_lease_nor_ends_it, ONCE),
        TEST(a_release_after_the_connection_has_ended_wakes_the_lender, EACH_DRIVER),
        TEST(a_stopped_borrower_keeps_its_block_and_a_killed_one_does_not, EACH_DRIVER),
        TEST(a_pool_that_has_outlived_its_context_sees_a_borrower_die, ONCE),
        TEST(borrowers_that_exit_with_a_lease_do_not_pile_up_at_the_lender, ONCE),
        TEST(a_block_outlives_its_lender_and_the_borrowers_worker, ONCE),
        TEST(destroying_a_pool_frees_all_but_the_borrowed_blocks, ONCE),
        TEST(destroying_a_pool_frees_the_blocks_of_a_borrower_that_has_died, ONCE),
        TEST(a_pool_may_be_gone_before_its_peer_hears_of_it, ONCE),
        TEST(a_send_that_gives_up_gets_its_block_back_without_the_peer, ONCE),
        TEST(a_send_that_gives_up_too_late_leaves_the_block_with_its_borrower, ONCE),
        TEST(a_block_is_read_only_and_a_forked_child_cannot_release_it, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
