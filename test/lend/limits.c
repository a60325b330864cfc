// Mistakes in the calls that lend and borrow, and what happens past the limits.
#include "lending.h"
#include "support/settings.h"

#include <sys/mman.h>

#define POOLS_PER_ENDPOINT 16
#define MESSAGES_PER_POOL 32768

static void a_bad_pool_or_allocation_is_refused(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    ucomm_worker *worker = p.loop.worker;
    ucomm_context *context = ucomm_worker_context(worker);
    ucomm_allocator *pool;
    assert_fails(ucomm_allocator_create_shared(NULL, BLOCK, &pool), UCOMM_E_INVALID, "context & NULL");
    assert_fails(ucomm_allocator_create_shared(context, BLOCK, NULL), UCOMM_E_INVALID, "allocator & NULL");
    assert_fails(ucomm_allocator_create_shared(context, 0, &pool), UCOMM_E_INVALID, "size 0");
    assert_fails(ucomm_allocator_create_shared(context, SIZE_MAX, &pool), UCOMM_E_INVALID, "size");
    assert_null(pool);

    ucomm_allocator *private_pool;
    assert_ok(ucomm_allocator_create(OPTIONS(allocator, .pool_size = BLOCK), &private_pool));
    pool = pool_new(&p, BLOCK);
    void *block;
    assert_fails(ucomm_allocate_async(NULL, pool, 1, &block, NULL, record, NULL), UCOMM_E_INVALID, "worker & NULL");
    assert_fails(ucomm_allocate_async(worker, NULL, 1, &block, NULL, record, NULL), UCOMM_E_INVALID,
                 "allocator & NULL");
    assert_fails(ucomm_allocate_async(worker, private_pool, 1, &block, NULL, record, NULL), UCOMM_E_INVALID,
                 "create_shared");
    assert_fails(ucomm_allocate_async(worker, pool, 0, &block, NULL, record, NULL), UCOMM_E_INVALID, "size 0");
    assert_fails(ucomm_allocate_async(worker, pool, BLOCK + 1, &block, NULL, record, NULL), UCOMM_E_INVALID,
                 "65536 & 65537");
    assert_fails(ucomm_allocate_async(worker, pool, 1, NULL, NULL, record, NULL), UCOMM_E_INVALID, "block & NULL");
    assert_fails(ucomm_allocate_async(worker, pool, 1, &block, NULL, NULL, NULL), UCOMM_E_INVALID, "callback & NULL");
    assert_fails(ucomm_allocate_async(worker, pool, 1, &block, BORROWING(), record, NULL), UCOMM_E_INVALID, "flags");
    assert_ok(ucomm_lease_release(NULL));
    assert_ok(ucomm_allocator_destroy(private_pool));
    assert_ok(ucomm_allocator_destroy(pool));
    pair_close(&p);
}

static void a_pool_that_cannot_be_had_is_refused(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    ucomm_allocator *pool;
    assert_fails(ucomm_allocator_create_shared(ucomm_worker_context(p.loop.worker), PTRDIFF_MAX, &pool),
                 UCOMM_E_NO_RESOURCE, "reserve & pool");
    pair_close(&p);
}

static void a_pool_is_committed_at_once_even_if_it_is_private(const setup *given)
{
    const char *const strictness[] = {"false", "true"};
    for (size_t i = 0; i < COUNT(strictness); i++) {
        pair p;
        pair_prepare_with(&p, given, WITH({"strict-buffers", strictness[i]}));
        ucomm_allocator *pool = pool_new(&p, 16 * MIB);
        uint8_t *block;
        assert_ok(ucomm_allocate(pool, 16 * MIB, (void **)&block));
        unsigned char is_resident = 0;
        assert_int_equal(mincore(block + 8 * MIB, 1, &is_resident), 0);
        assert_true(is_resident & 1);
        assert_ok(ucomm_free(pool, block, 16 * MIB));
        assert_ok(ucomm_allocator_destroy(pool));
        pair_close(&p);
    }
}

static void only_a_block_that_is_yours_can_be_lent(const setup *given)
{
    pair p;
    pair other;
    pair_open(&p, given);
    pair_prepare(&other, given);
    ucomm_allocator *pool = pool_new(&p, 3 * BLOCK);
    ucomm_allocator *foreign = pool_new(&other, BLOCK);
    uint8_t *block = block_new(pool, BLOCK, 1);
    void *next = block_new(pool, 10, 2);
    assert_fails(ucomm_send(p.near, block, 1, LENDING(NULL), NULL, NULL), UCOMM_E_INVALID,
                 "host_allocator & create_shared");
    assert_fails(ucomm_send(p.near, block, 1, LENDING(foreign), NULL, NULL), UCOMM_E_INVALID, "another context");
    const struct {
        const void *data;
        size_t length;
    } strays[] = {{"hello", 5}, {block - 1, 2},         {block + 1, BLOCK},
                  {next, 11},   {block + 2 * BLOCK, 1}, {block + 1, PTRDIFF_MAX}};
    for (size_t i = 0; i < COUNT(strays); i++) {
        assert_fails(ucomm_send(p.near, strays[i].data, strays[i].length, LENDING(pool, HEADER(5, 1)), NULL, NULL),
                     UCOMM_E_INVALID, "lent & block");
    }

    // Its send still holds it.
    outcome sent;
    start_send(p.near, block, BLOCK, LENDING(pool), &sent);
    assert_fails(ucomm_free(pool, block + 1, BLOCK), UCOMM_E_INVALID, "no block");
    assert_ok(ucomm_free(pool, block, BLOCK));
    assert_fails(ucomm_free(pool, block, BLOCK), UCOMM_E_INVALID, "no block");
    assert_fails(ucomm_send(p.near, block, BLOCK, LENDING(pool), NULL, NULL), UCOMM_E_INVALID, "lent & block");
    assert_next_message(&p.loop, p.far, BLOCK, 1);
    await(&p.loop, &sent, UCOMM_OK);
    assert_no_message(&p.loop, p.far);
    assert_ok(ucomm_free(pool, next, 10));
    assert_int_equal(count_free(pool, 3 * BLOCK), 1);
    assert_ok(ucomm_allocator_destroy(pool));
    assert_ok(ucomm_allocator_destroy(foreign));
    pair_close(&other);
    pair_close(&p);
}

static void the_flags_are_refused_where_they_mean_nothing(const setup *given)
{
    pair p;
    pair_open(&p, given);
    char text[8];
    const ucomm_buffer list = {.data = text, .length = sizeof text};
    assert_fails(ucomm_recv(p.far, text, 8, BORROWING(), record, NULL), UCOMM_E_INVALID, "BORROW & no buffer");
    assert_fails(ucomm_recv(p.far, NULL, 0, BORROWING(), NULL, NULL), UCOMM_E_INVALID, "callback & NULL");
    assert_fails(ucomm_recv(p.far, NULL, 0, BORROWING(.memory = UCOMM_MEMORY_CUDA), record, NULL), UCOMM_E_INVALID,
                 "BORROW & host");
    const uint32_t excluded[] = {UCOMM_RECV_ALLOCATE, UCOMM_RECV_DISCARD, UCOMM_RECV_STRICT};
    for (size_t i = 0; i < COUNT(excluded); i++) {
        assert_fails(ucomm_recv(p.far, NULL, 0, OP(.flags = UCOMM_RECV_BORROW | excluded[i]), record, NULL),
                     UCOMM_E_INVALID, "BORROW & excludes");
    }
    const char *facts = "flags & not for this call";
    assert_fails(ucomm_recvv(p.far, &list, 1, BORROWING(), record, NULL), UCOMM_E_INVALID, facts);
    assert_fails(ucomm_read(p.far, NULL, 0, BORROWING(), record, NULL), UCOMM_E_INVALID, facts);
    assert_fails(ucomm_call(p.near, 0, NULL, 0, NULL, 0, BORROWING(), record, NULL), UCOMM_E_INVALID, facts);
    assert_fails(ucomm_worker_set_handler(p.loop.worker, 0, BORROWING(), record, NULL), UCOMM_E_INVALID, facts);
    assert_fails(ucomm_sendv(p.near, &list, 1, LENDING(NULL), NULL, NULL), UCOMM_E_INVALID, facts);
    assert_fails(ucomm_write(p.near, text, 8, LENDING(NULL), NULL, NULL), UCOMM_E_INVALID, facts);
    assert_fails(ucomm_send_to_handler(p.near, 0, &list, 1, LENDING(NULL), NULL, NULL), UCOMM_E_INVALID, facts);
    pair_close(&p);
}

static bool goes_in_place(pair *p, ucomm_allocator *pool)
{
    uint64_t before = bytes_in_place(p->far);
    outcome sent;
    lend(p->near, pool, KIB, before, &sent);
    assert_ok(ucomm_lease_release(borrow(p, p->far, KIB, before).lease));
    await(&p->loop, &sent, UCOMM_OK);
    return bytes_in_place(p->far) > before;
}

static void a_pool_too_many_is_copied_until_another_is_destroyed(const setup *given)
{
    (void)given;
    pair p;
    pair_open(&p, SHARED_MEMORY);
    log_book_open(UCOMM_LOG_WARNING);
    ucomm_allocator *pools[POOLS_PER_ENDPOINT + 1];
    for (size_t i = 0; i <= POOLS_PER_ENDPOINT; i++) {
        pools[i] = pool_new(&p, KIB);
        assert_int_equal(goes_in_place(&p, pools[i]), i < POOLS_PER_ENDPOINT);
    }
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "copied & too many pools"), 1);
    log_book_close();
    assert_ok(ucomm_allocator_destroy(pools[3]));
    pools[3] = NULL;
    for (size_t i = 0; i <= POOLS_PER_ENDPOINT; i++) {
        assert_true(pools[i] == NULL || goes_in_place(&p, pools[i]));
        assert_ok(ucomm_allocator_destroy(pools[i]));
    }
    pair_close(&p);
}

static void pools_that_come_and_go_do_not_pile_up_at_the_borrower(const setup *given)
{
    (void)given;
    pair p;
    pair_open(&p, SHARED_MEMORY);
    size_t segments[2 * POOLS_PER_ENDPOINT];
    for (size_t i = 0; i < COUNT(segments); i++) {
        ucomm_allocator *pool = pool_new(&p, KIB);
        assert_true(goes_in_place(&p, pool));
        assert_ok(ucomm_allocator_destroy(pool));
        segments[i] = count_shared_segments();
        assert_int_equal(segments[i], segments[0]);
    }
    pair_close(&p);
}

static void a_message_too_many_is_copied_until_another_is_released(const setup *given)
{
    (void)given;
    pair p;
    pair_open(&p, SHARED_MEMORY);
    ucomm_allocator *pool = pool_new(&p, 2 * KIB);
    void *block = block_new(pool, 1, 1);
    ucomm_lease **leases = (ucomm_lease **)allocate(MESSAGES_PER_POOL * sizeof(ucomm_lease *));
    for (size_t i = 0; i < MESSAGES_PER_POOL; i++) {
        assert_ok(ucomm_send(p.near, block, 1, LENDING(pool), NULL, NULL));
    }
    assert_ok(ucomm_free(pool, block, 1));
    for (size_t i = 0; i < MESSAGES_PER_POOL; i++) {
        leases[i] = borrow(&p, p.far, 1, 1).lease;
    }
    assert_int_equal(bytes_in_place(p.far), MESSAGES_PER_POOL);
    assert_false(goes_in_place(&p, pool));
    assert_ok(ucomm_lease_release(leases[MESSAGES_PER_POOL - 1]));
    assert_true(goes_in_place(&p, pool));
    for (size_t i = 0; i < MESSAGES_PER_POOL - 1; i++) {
        assert_ok(ucomm_lease_release(leases[i]));
    }
    assert_int_equal(count_free(pool, 2 * KIB), 1);
    free((void *)leases);
    assert_ok(ucomm_allocator_destroy(pool));
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_bad_pool_or_allocation_is_refused, ONCE),
        TEST(a_pool_that_cannot_be_had_is_refused, ONCE),
        TEST(a_pool_is_committed_at_once_even_if_it_is_private, ONCE),
        TEST(only_a_block_that_is_yours_can_be_lent, EACH_LINK),
        TEST(the_flags_are_refused_where_they_mean_nothing, ONCE),
        TEST(a_pool_too_many_is_copied_until_another_is_destroyed, ONCE),
        TEST(pools_that_come_and_go_do_not_pile_up_at_the_borrower, ONCE),
        TEST(a_message_too_many_is_copied_until_another_is_released, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
