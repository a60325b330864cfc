// Lent messages and borrowing receives, paired with each other and with the other sends and receives.
#include "group/party.h"
#include "lending.h"
#include "support/stepped.h"

static bool is_shared_memory(const setup *given)
{
    return given->endpoint.links == UCOMM_LINK_SHARED_MEMORY;
}

static void a_lent_block_is_read_in_place_only_on_shared_memory(const setup *given)
{
    pair p;
    pair_open(&p, given);
    size_t size = given->size;
    ucomm_allocator *pool = pool_new(&p, size);
    for (uint64_t round = 0; round < 4; round++) {
        outcome sent;
        lend(p.near, pool, size, round, &sent);
        if (round % 2 == 1) { // The message is there before its receive.
            loop_run_until_quiet(&p.loop);
        }
        borrowed got = borrow(&p, p.far, size, round);
        await(&p.loop, &sent, UCOMM_OK);
        assert_int_equal(count_free(pool, size), !is_shared_memory(given));
        assert_pattern(got.data, size, round);
        assert_ok(ucomm_lease_release(got.lease));
        assert_int_equal(count_free(pool, size), 1);
    }
    assert_int_equal(bytes_in_place(p.near), is_shared_memory(given) ? 4 * size : 0);
    assert_int_equal(bytes_in_place(p.far), bytes_in_place(p.near));
    assert_ok(ucomm_allocator_destroy(pool));
    pair_close(&p);
}

static void a_block_returns_after_its_owner_and_its_last_borrower(const setup *given)
{
    (void)given;
    pair p;
    pair_listen(&p, SHARED_MEMORY);
    ucomm_allocator *pool = pool_new(&p, BLOCK);
    for (size_t owners_turn = 0; owners_turn <= 3; owners_turn++) {
        void *block = block_new(pool, BLOCK, owners_turn);
        borrowed got[3];
        for (size_t i = 0; i < COUNT(got); i++) {
            outcome sent;
            pair_connect(&p);
            start_send(p.near, block, BLOCK, LENDING(pool), &sent);
            got[i] = borrow(&p, p.far, BLOCK, owners_turn);
            await(&p.loop, &sent, UCOMM_OK);
        }
        for (size_t turn = 0, released = 0; turn <= 3; turn++) {
            assert_int_equal(count_free(pool, BLOCK), 0);
            assert_ok(turn == owners_turn ? ucomm_free(pool, block, BLOCK)
                                          : ucomm_lease_release(got[released++].lease));
        }
        assert_int_equal(count_free(pool, BLOCK), 1);
    }
    assert_ok(ucomm_allocator_destroy(pool));
    pair_close(&p);
}

static void a_receive_that_does_not_borrow_gets_a_copy(const setup *given)
{
    pair p;
    pair_open(&p, given);
    size_t size = given->size;
    ucomm_allocator *pool = pool_new(&p, size);
    outcome sent;
    outcome received;
    lend(p.near, pool, size, 1, &sent);
    assert_next_message(&p.loop, p.far, size, 1);
    await(&p.loop, &sent, UCOMM_OK);

    lend(p.near, pool, size, 2, &sent);
    assert_ok(ucomm_recv(p.far, NULL, 0, OP(.flags = UCOMM_RECV_ALLOCATE), INTO(&received)));
    await(&p.loop, &received, UCOMM_OK);
    await(&p.loop, &sent, UCOMM_OK);
    assert_placed(&received, LIST(size), 2);
    free_blocks(&received, NULL);

    lend(p.near, pool, size, 3, &sent);
    start_recv(p.far, NULL, 0, OP(.flags = UCOMM_RECV_DISCARD), &received);
    await(&p.loop, &received, UCOMM_OK);
    await(&p.loop, &sent, UCOMM_OK);
    assert_int_equal(bytes_in_place(p.near), 0);
    assert_int_equal(count_free(pool, size), 1);
    assert_ok(ucomm_allocator_destroy(pool));
    pair_close(&p);
}

static void borrowing_an_ordinary_message_gives_a_private_copy(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer_list source = list_filled(LIST(given->size, 0, 77), 1);
    assert_ok(ucomm_sendv(p.near, ALL_OF(source), OP(.flags = UCOMM_SEND_FRAMES, HEADER(9, 2)), NULL, NULL));
    borrowed got;
    start_borrow(p.far, BORROWING(), &got);
    await(&p.loop, &got.result, UCOMM_OK);
    pair_close(&p);
    for (size_t i = 0; i < source.count; i++) {
        assert_int_equal(got.frames[i].length, source.buffers[i].length);
    }
    assert_memory_equal(got.frames[0].data, source.buffers[0].data, given->size);
    assert_memory_equal(got.frames[2].data, source.buffers[2].data, 77);
    assert_pattern(got.header, 9, 2);
    assert_ok(ucomm_lease_release(got.lease));
}

static void any_part_of_a_block_can_be_lent(const setup *given)
{
    pair p;
    pair_open(&p, given);
    ucomm_allocator *pool = pool_new(&p, 2 * BLOCK);
    void *before = block_new(pool, 1, 0);
    uint8_t *block = block_new(pool, BLOCK, 1);
    const size_t parts[][2] = {{0, 1}, {301, 5000}, {BLOCK - 1, 1}, {7, 0}};
    for (size_t i = 0; i < COUNT(parts); i++) {
        outcome sent;
        pattern_fill(block + parts[i][0], parts[i][1], i);
        start_send(p.near, block + parts[i][0], parts[i][1], LENDING(pool), &sent);
        assert_ok(ucomm_lease_release(borrow(&p, p.far, parts[i][1], i).lease));
        await(&p.loop, &sent, UCOMM_OK);
    }
    assert_int_equal(bytes_in_place(p.far), is_shared_memory(given) ? 5002 : 0);
    assert_ok(ucomm_free(pool, before, 1));
    assert_ok(ucomm_free(pool, block, BLOCK));
    assert_int_equal(count_free(pool, 2 * BLOCK), 1);
    assert_ok(ucomm_allocator_destroy(pool));
    pair_close(&p);
}

static void tags_headers_probes_claims_and_wildcards_work(const setup *given)
{
    pair p;
    pair_open(&p, given);
    ucomm_allocator *pool = pool_new(&p, 3 * LARGE_SIZE + KIB);
    outcome sent[3];
    for (uint64_t tag = 0; tag < COUNT(sent); tag++) {
        void *block = block_new(pool, LARGE_SIZE, tag);
        start_send(p.near, block, LARGE_SIZE, LENDING(pool, .tag = tag, HEADER(UCOMM_HEADER_MAX, tag)), &sent[tag]);
        assert_ok(ucomm_free(pool, block, LARGE_SIZE));
    }
    outcome probed;
    assert_ok(ucomm_probe(p.far, OP(.tag = 2), INTO(&probed)));
    await(&p.loop, &probed, UCOMM_OK);
    assert_described(&probed, LIST(LARGE_SIZE));
    assert_header(&probed, UCOMM_HEADER_MAX, 2);

    borrowed got[3] = {0};
    assert_ok(ucomm_recv(p.far, NULL, LARGE_SIZE - 1, BORROWING(.tag = 2), record_lease, &got[2]));
    await(&p.loop, &got[2].result, UCOMM_E_TOO_SMALL);
    assert_null(got[2].lease);
    start_borrow(ucomm_worker_any_endpoint(p.loop.worker), BORROWING(.tag = 2), &got[2]);
    assert_ok(ucomm_claim_recv(await_claim(&p.loop, p.far, 1), NULL, 0, BORROWING(), record_lease, &got[1]));
    assert_ok(ucomm_claim_refuse(await_claim(&p.loop, p.far, 0), "not this one"));
    await(&p.loop, &sent[0], UCOMM_E_REFUSED);
    for (uint64_t tag = 1; tag < COUNT(sent); tag++) {
        await(&p.loop, &got[tag].result, UCOMM_OK);
        await(&p.loop, &sent[tag], UCOMM_OK);
        assert_int_equal(got[tag].result.tag, tag);
        assert_ptr_equal(got[tag].result.endpoint, p.far);
        assert_pattern(got[tag].header, UCOMM_HEADER_MAX, tag);
        assert_pattern(got[tag].data, LARGE_SIZE, tag);
        assert_ok(ucomm_lease_release(got[tag].lease));
    }
    assert_int_equal(bytes_in_place(p.far), is_shared_memory(given) ? 2 * LARGE_SIZE : 0);
    assert_int_equal(count_free(pool, LARGE_SIZE), 3);
    assert_ok(ucomm_allocator_destroy(pool));
    pair_close(&p);
}

static void a_rank_lends_to_every_rank_and_itself(const setup *given)
{
    party p;
    party_open(&p, given, 3);
    ucomm_allocator *pool;
    assert_ok(ucomm_allocator_create_shared(ucomm_worker_context(p.loop.worker), BLOCK, &pool));
    void *block = block_new(pool, BLOCK, 1);
    EACH_RANK (&p, rank) {
        outcome sent;
        borrowed got = {0};
        assert_ok(ucomm_group_send(p.groups[0], rank, block, BLOCK, LENDING(pool), INTO(&sent)));
        assert_ok(ucomm_group_recv(p.groups[rank], UCOMM_ANY_RANK, NULL, 0, BORROWING(), record_lease, &got));
        await(&p.loop, &got.result, UCOMM_OK);
        await(&p.loop, &sent, UCOMM_OK);
        assert_int_equal(got.result.rank, 0);
        assert_pattern(got.data, BLOCK, 1);
        pattern_fill(block, BLOCK, 2); // Against the rules, to see whether the borrower has this very memory.
        assert_pattern(got.data, BLOCK, is_shared_memory(given) ? 2 : 1);
        pattern_fill(block, BLOCK, 1);
        assert_ok(ucomm_lease_release(got.lease));
    }
    assert_ok(ucomm_free(pool, block, BLOCK));
    assert_int_equal(count_free(pool, BLOCK), 1);
    assert_ok(ucomm_allocator_destroy(pool));
    party_disband(&p);
    party_close(&p);
}

// A producer may fill many more blocks before its loop next runs.
static void a_lent_block_is_announced_without_the_lenders_loop(const setup *given)
{
    (void)given;
    stepped s;
    stepped_open(&s, SHARED_MEMORY);
    ucomm_allocator *pool = pool_new(&s.client, 3 * BLOCK);
    outcome sent[3];
    for (size_t i = 0; i < COUNT(sent); i++) {
        lend(s.client.near, pool, BLOCK, i, &sent[i]);
        assert_ok(ucomm_lease_release(borrow(&s.server, s.server.near, BLOCK, i).lease));
    }
    for (size_t i = 0; i < COUNT(sent); i++) {
        await(&s.client.loop, &sent[i], UCOMM_OK);
    }
    assert_ok(ucomm_allocator_destroy(pool));
    stepped_close(&s);
}

static void the_block_that_was_released_last_is_used_next(const setup *given)
{
    (void)given;
    pair p;
    pair_open(&p, SHARED_MEMORY);
    ucomm_allocator *pool = pool_new(&p, 16 * BLOCK);
    const uint8_t *first = NULL;
    for (uint64_t round = 0; round < 20; round++) {
        outcome sent;
        lend(p.near, pool, BLOCK, round, &sent);
        borrowed got = borrow(&p, p.far, BLOCK, round);
        await(&p.loop, &sent, UCOMM_OK);
        first = round == 0 ? got.data : first;
        assert_ptr_equal(got.data, first);
        assert_ok(ucomm_lease_release(got.lease));
    }
    assert_ok(ucomm_allocator_destroy(pool));
    pair_close(&p);
}

static void strict_buffers_on_either_side_make_it_a_copy(const setup *given)
{
    (void)given;
    pair strict;
    pair lax;
    pair_listen(&lax, SHARED_MEMORY);
    setenv("UCOMM_STRICT_BUFFERS", "y", 1);
    pair_prepare(&strict, SHARED_MEMORY);
    outcome connected;
    strict.near = start_connect(&strict, ucomm_listener_address(lax.listener), NULL, &connected);
    await_true(&lax.loop, (loop_run_for(&strict.loop, 1), connected.calls + lax.accepted.count == 2));
    lax.near = lax.accepted.last;
    pair *const sides[] = {&strict, &lax};
    for (size_t i = 0; i < 2; i++) {
        pair *from = sides[i];
        pair *to = sides[1 - i];
        ucomm_allocator *pool = pool_new(from, BLOCK);
        outcome sent;
        borrowed got;
        lend(from->near, pool, BLOCK, i, &sent);
        start_borrow(to->near, BORROWING(), &got);
        await_true(&to->loop, (loop_run_for(&from->loop, 1), sent.calls + got.result.calls == 2));
        assert_int_equal(count_free(pool, BLOCK), 1);
        assert_pattern(got.data, BLOCK, i);
        assert_ok(ucomm_lease_release(got.lease));
        assert_ok(ucomm_allocator_destroy(pool));
    }
    pair_close(&strict);
    pair_close(&lax);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_lent_block_is_read_in_place_only_on_shared_memory, EACH_LINK | EACH_SIZE),
        TEST(a_block_returns_after_its_owner_and_its_last_borrower, ONCE),
        TEST(a_receive_that_does_not_borrow_gets_a_copy, EACH_LINK | EACH_SIZE),
        TEST(borrowing_an_ordinary_message_gives_a_private_copy, EACH_LINK | EACH_SIZE),
        TEST(any_part_of_a_block_can_be_lent, EACH_LINK),
        TEST(tags_headers_probes_claims_and_wildcards_work, EACH_LINK),
        TEST(a_rank_lends_to_every_rank_and_itself, EACH_LINK),
        TEST(a_lent_block_is_announced_without_the_lenders_loop, ONCE),
        TEST(the_block_that_was_released_last_is_used_next, ONCE),
        TEST(strict_buffers_on_either_side_make_it_a_copy, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
