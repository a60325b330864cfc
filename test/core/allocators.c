// Allocators on their own: hooks, and pools of host memory.
#include "support/support.h"

#define GRAIN ((size_t)256)

static ucomm_allocator *pool_of(size_t size)
{
    ucomm_allocator *pool = NULL;
    assert_ok(ucomm_allocator_create(OPTIONS(allocator, .pool_size = size), &pool));
    return pool;
}

static char *take(ucomm_allocator *allocator, size_t size)
{
    void *data = NULL;
    assert_ok(ucomm_allocate(allocator, size, &data));
    assert_non_null(data);
    return data;
}

static void assert_no_room(ucomm_allocator *allocator, size_t size)
{
    char bytes[24];
    snprintf(bytes, sizeof bytes, "%zu", size);
    void *data = &data;
    assert_fails(ucomm_allocate(allocator, size, &data), UCOMM_E_NO_RESOURCE, bytes);
    assert_null(data);
}

// Everything that was given back has grown together again.
static void destroy_whole_pool(ucomm_allocator *pool, size_t size)
{
    assert_ok(ucomm_free(pool, take(pool, size), size));
    assert_ok(ucomm_allocator_destroy(pool));
}

typedef struct ledger {
    size_t calls;
    size_t bytes_out;
    bool refuses;
} ledger;

static void *allocate_hook(size_t size, void *arg)
{
    ledger *book = arg;
    book->calls++;
    book->bytes_out += book->refuses ? 0 : size;
    return book->refuses ? NULL : malloc(size);
}

static void free_hook(void *data, size_t size, void *arg)
{
    ledger *book = arg;
    book->calls++;
    book->bytes_out -= size;
    free(data);
}

static void hooks_get_each_size_but_zero(const setup *given)
{
    ledger book = {0};
    ucomm_allocator *hooks;
    assert_ok(
        ucomm_allocator_create(OPTIONS(allocator, .allocate = allocate_hook, .free = free_hook, .arg = &book), &hooks));
    void *nothing = &nothing;
    assert_ok(ucomm_allocate(hooks, 0, &nothing));
    assert_null(nothing);
    assert_ok(ucomm_free(hooks, NULL, 0));
    assert_int_equal(book.calls, 0);

    char *block = take(hooks, given->size);
    assert_int_equal(book.bytes_out, given->size);
    assert_ok(ucomm_free(hooks, block, given->size));
    assert_int_equal(book.bytes_out, 0);

    block = take(hooks, 1);
    book.refuses = true;
    assert_no_room(hooks, 1);
    assert_ok(ucomm_allocator_destroy(hooks)); // Its blocks may be freed in another way.
    free(block);
}

static void assert_refused(const ucomm_allocator_options *options, int status, const char *cause)
{
    ucomm_allocator *allocator = (ucomm_allocator *)&allocator;
    assert_fails(ucomm_allocator_create(options, &allocator), status, cause);
    assert_null(allocator);
}

static void bad_options_are_refused(const setup *given)
{
    (void)given;
    assert_refused(NULL, UCOMM_E_INVALID, "neither");
    assert_refused(OPTIONS(allocator, .allocate = allocate_hook), UCOMM_E_INVALID, "free & NULL");
    assert_refused(OPTIONS(allocator, .free = free_hook), UCOMM_E_INVALID, "allocate & NULL");
    assert_refused(OPTIONS(allocator, .allocate = allocate_hook, .free = free_hook, .pool_size = MIB), UCOMM_E_INVALID,
                   "both");
    assert_refused(OPTIONS(allocator, .pool_size = MIB, .memory = 3), UCOMM_E_INVALID, "memory");
    assert_refused(OPTIONS(allocator, .pool_size = MIB, .reserved = 1), UCOMM_E_INVALID, "reserved");
    assert_refused(OPTIONS(allocator, .pool_size = MIB, .device = -1), UCOMM_E_INVALID, "device");
    assert_refused(OPTIONS(allocator, .pool_size = GRAIN - 1), UCOMM_E_INVALID, "pool_size");
    assert_refused(OPTIONS(allocator, .pool_size = UINT64_C(1) << 62), UCOMM_E_NO_RESOURCE, "4611686018427387904");
    assert_refused(OPTIONS(allocator, .pool_size = MIB, .memory = UCOMM_MEMORY_CUDA), UCOMM_E_UNSUPPORTED, "CUDA");
}

static void null_arguments_are_refused(const setup *given)
{
    (void)given;
    ucomm_allocator *pool = pool_of(GRAIN);
    void *data;
    assert_fails(ucomm_allocator_create(OPTIONS(allocator, .pool_size = MIB), NULL), UCOMM_E_INVALID, "NULL");
    assert_fails(ucomm_allocate(NULL, 1, &data), UCOMM_E_INVALID, "allocator & NULL");
    assert_fails(ucomm_allocate(pool, 1, NULL), UCOMM_E_INVALID, "NULL");
    assert_fails(ucomm_free(NULL, &data, 1), UCOMM_E_INVALID, "allocator & NULL");
    destroy_whole_pool(pool, GRAIN);
}

static void a_pool_gives_out_its_size_and_no_more(const setup *given)
{
    (void)given;
    ucomm_allocator *pool = pool_of(5 * GRAIN - 1);
    assert_no_room(pool, 4 * GRAIN + 1);
    assert_no_room(pool, SIZE_MAX);
    char *first = take(pool, 1);
    char *second = take(pool, GRAIN + 1);
    char *third = take(pool, GRAIN);
    assert_no_room(pool, 1);
    assert_fails(ucomm_allocator_destroy(pool), UCOMM_E_BUSY, "blocks & 3");

    assert_ok(ucomm_free(pool, second, GRAIN + 1));
    assert_ptr_equal(take(pool, 2 * GRAIN), second);
    assert_ok(ucomm_free(pool, first, 1));
    assert_ok(ucomm_free(pool, third, GRAIN));
    assert_ok(ucomm_free(pool, second, 2 * GRAIN));
    destroy_whole_pool(pool, 4 * GRAIN);
}

static void a_pool_finds_the_only_gap_that_is_long_enough(const setup *given)
{
    (void)given;
    ucomm_allocator *pool = pool_of(6 * GRAIN);
    char *longer = take(pool, 3 * GRAIN);
    char *between = take(pool, GRAIN);
    char *shorter = take(pool, 2 * GRAIN);
    assert_ok(ucomm_free(pool, longer, 3 * GRAIN));
    assert_ok(ucomm_free(pool, shorter, 2 * GRAIN));
    assert_ptr_equal(take(pool, 3 * GRAIN), longer);
    assert_ok(ucomm_free(pool, longer, 3 * GRAIN));
    assert_ok(ucomm_free(pool, between, GRAIN));
    destroy_whole_pool(pool, 6 * GRAIN);
}

static void a_pool_takes_back_only_what_is_out(const setup *given)
{
    (void)given;
    ucomm_allocator *pool = pool_of(MIB);
    ucomm_allocator *other = pool_of(MIB);
    char *block = take(pool, KIB);
    assert_fails(ucomm_free(pool, block, KIB - 1), UCOMM_E_INVALID, "block");
    assert_fails(ucomm_free(pool, block, 0), UCOMM_E_INVALID, "block");
    assert_fails(ucomm_free(pool, block + GRAIN, KIB), UCOMM_E_INVALID, "block");
    assert_fails(ucomm_free(pool, block + KIB, MIB - KIB), UCOMM_E_INVALID, "block");
    assert_fails(ucomm_free(pool, &block, KIB), UCOMM_E_INVALID, "block");
    assert_fails(ucomm_free(other, block, KIB), UCOMM_E_INVALID, "block");
    assert_ok(ucomm_free(pool, block, KIB));
    assert_fails(ucomm_free(pool, block, KIB), UCOMM_E_INVALID, "block");
    destroy_whole_pool(pool, MIB);
    destroy_whole_pool(other, MIB);
}

// A search through all blocks or all gaps would not end within the test's time.
static void a_pool_serves_a_block_for_every_frame_of_the_longest_message(const setup *given)
{
    (void)given;
    const size_t count = UCOMM_BUFFERS_MAX;
    ucomm_allocator *pool = pool_of(count * GRAIN);
    char **blocks = allocate(count * sizeof *blocks);
    for (size_t i = 0; i < count; i++) {
        blocks[i] = take(pool, 1);
    }
    assert_no_room(pool, 1);
    for (size_t first = 0; first < 2; first++) {
        for (size_t i = first; i < count; i += 2) {
            assert_ok(ucomm_free(pool, blocks[i], 1));
        }
    }
    free(blocks);
    destroy_whole_pool(pool, count * GRAIN);
}

enum {
    THREADS = 4,
    SLOTS = 32,
    STEPS = 10000
};

typedef struct churner {
    pthread_t thread;
    ucomm_allocator *pool;
    uint64_t random;
    size_t taken;
    size_t refused;
    size_t faults;
} churner;

typedef struct slot {
    void *data;
    size_t size;
    uint64_t seed;
} slot;

static void empty_slot(churner *self, const slot *s)
{
    if (s->data != NULL) {
        self->faults += (uintptr_t)s->data % GRAIN != 0 || !pattern_matches(s->data, s->size, s->seed);
        self->faults += ucomm_free(self->pool, s->data, s->size) != UCOMM_OK;
    }
}

static void *churn(void *arg)
{
    churner *self = arg;
    slot slots[SLOTS] = {0};
    for (size_t step = 0; step < STEPS; step++) {
        slot *s = &slots[random_next(&self->random) % SLOTS];
        empty_slot(self, s);
        s->size = 1 + random_next(&self->random) % (4 * KIB);
        s->seed = random_next(&self->random);
        if (ucomm_allocate(self->pool, s->size, &s->data) == UCOMM_OK) {
            pattern_fill(s->data, s->size, s->seed);
            self->taken++;
        } else {
            self->refused++;
        }
    }
    for (size_t i = 0; i < SLOTS; i++) {
        empty_slot(self, &slots[i]);
    }
    return NULL;
}

static void blocks_never_overlap_among_threads_that_exhaust_a_pool(const setup *given)
{
    (void)given;
    const size_t size = 64 * KIB;
    ucomm_allocator *pool = pool_of(size);
    churner churners[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        churners[i] = (churner){.pool = pool, .random = i};
        assert_int_equal(pthread_create(&churners[i].thread, NULL, churn, &churners[i]), 0);
    }
    churner all = {0};
    for (size_t i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_join(churners[i].thread, NULL), 0);
        all.taken += churners[i].taken;
        all.refused += churners[i].refused;
        all.faults += churners[i].faults;
    }
    assert_int_equal(all.faults, 0);
    assert_true(all.taken > 0 && all.refused > 0);
    destroy_whole_pool(pool, size);
}

int main(int argc, char **argv)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1); // So that a host with a GPU behaves as one without.
    const test_case tests[] = {
        TEST(hooks_get_each_size_but_zero, ONCE),
        TEST(bad_options_are_refused, ONCE),
        TEST(null_arguments_are_refused, ONCE),
        TEST(a_pool_gives_out_its_size_and_no_more, ONCE),
        TEST(a_pool_finds_the_only_gap_that_is_long_enough, ONCE),
        TEST(a_pool_takes_back_only_what_is_out, ONCE),
        TEST(a_pool_serves_a_block_for_every_frame_of_the_longest_message, ONCE),
        TEST(blocks_never_overlap_among_threads_that_exhaust_a_pool, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
