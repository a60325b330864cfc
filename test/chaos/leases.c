// Lent blocks. A borrower keeps some for a while, through closes and its worker's end, and checks them again as it
// releases them. The pool is small, so a block that came back too early would soon be overwritten.
#include "peer.h"
#include "support/pattern.h"

enum {
    POOL_SIZE = 2 << 20,
    MAX_LEASES = 16,
    LONGEST_LEASE_MS = 300
};

static ucomm_allocator *pool; // NULL until it is needed.
static void *newest;          // The block that was lent last, until it is freed.
static struct shape newest_shape;
static void *awaited_block;
static bool is_awaiting;

static struct lease {
    ucomm_lease *handle;
    const void *data;
    struct shape shape;
    int64_t end_ms;
    bool is_anothers; // In place, in the pool of another process.
} leases[MAX_LEASES];
static int lease_count;

static void free_newest(void)
{
    if (newest) {
        CALL(ucomm_free(pool, newest, newest_shape.length));
        newest = NULL;
    }
}

// A block is often lent again, and so to several peers.
void *leases_find_block(struct shape *shape, ucomm_allocator **from)
{
    if (!pool) {
        CALL(ucomm_allocator_create_shared(ucomm_worker_context(self.worker), POOL_SIZE, &pool));
    }
    if (!newest || one_in(2)) {
        free_newest();
        newest_shape = shape_plain(1 + random_length());
        newest_shape.lent = true;
        if (ucomm_allocate(pool, newest_shape.length, &newest) == UCOMM_OK) {
            pattern_fill(newest, newest_shape.length, newest_shape.seed);
        }
    }
    *shape = newest_shape;
    *from = pool;
    return newest;
}

static void pool_has_emptied(const ucomm_result *result, void *unused)
{
    (void)unused;
    CHECK(result->status == UCOMM_OK || self.destroying, "%s", result->message);
    is_awaiting = false;
    CALL(ucomm_free(pool, awaited_block, POOL_SIZE));
    board->counts[COUNT_EMPTIED_POOLS] += result->status == UCOMM_OK;
}

// It has no deadline, so a release or a death that goes unnoticed keeps the peer from becoming idle.
void leases_await_all_blocks(struct connection *unused)
{
    (void)unused;
    if (pool && !is_awaiting && !self.destroying) {
        is_awaiting = true;
        CALL(ucomm_allocate_async(self.worker, pool, POOL_SIZE, &awaited_block, NULL, pool_has_emptied, NULL));
    }
}

static void release(const struct lease *lease)
{
    CHECK(pattern_matches(lease->data, lease->shape.length, lease->shape.seed),
          "a borrowed block of %u bytes has changed", lease->shape.length);
    board->peers[self.index].blocks_borrowed -= lease->is_anothers;
    CALL(ucomm_lease_release(lease->handle));
}

void lease_keep(const struct connection *connection, const struct shape *sent, const ucomm_result *result)
{
    CHECK(result->lease, "a borrowing receive has no lease");
    if (sent->framed || sent->length == 0) {
        CALL(ucomm_lease_release(result->lease));
        return;
    }
    bool is_in_place = sent->lent && ucomm_endpoint_link(connection->endpoint) == UCOMM_LINK_SHARED_MEMORY;
    struct lease lease = {result->lease, result->frames->data, *sent, clock_ms() + random_up_to(LONGEST_LEASE_MS),
                          is_in_place && connection->theirs->peer != self.index};
    ucomm_counters counters = {.struct_size = sizeof counters};
    CALL(ucomm_endpoint_counters(connection->endpoint, &counters));
    CHECK(!is_in_place || counters.bytes_direct >= sent->length, "a lent block was copied on shared memory");
    count(is_in_place ? COUNT_BORROWED_IN_PLACE : COUNT_BORROWED_COPIES);
    board->peers[self.index].blocks_borrowed += lease.is_anothers;
    if (lease_count < MAX_LEASES && (is_in_place || one_in(8))) {
        leases[lease_count++] = lease;
    } else {
        release(&lease);
    }
}

// On a slow machine so few blocks are borrowed that the supervisor could miss them all.
static bool is_bait(const struct lease *lease)
{
    return lease == leases && lease->is_anothers && board->phase == PHASE_RUN &&
           (is_missing(COUNT_STOPPED_BORROWERS) || (self.index >= SURVIVORS && is_missing(COUNT_KILLED_BORROWERS)));
}

int leases_tick(void)
{
    for (int i = lease_count - 1; i >= 0; i--) {
        if (clock_ms() >= leases[i].end_ms && !is_bait(&leases[i])) {
            release(&leases[i]);
            leases[i] = leases[--lease_count];
        }
    }
    if (one_in(4)) {
        free_newest();
    }
    // Its borrowers must not notice.
    if (pool && board->phase == PHASE_RUN && one_in(1000) && ucomm_allocator_destroy(pool) == UCOMM_OK) {
        pool = NULL;
    }
    return lease_count + is_awaiting + (newest != NULL);
}

// A borrower that was idle may since have accepted a late connection, and borrowed from it.
bool leases_destroy_whole_pool(void)
{
    static int64_t missing_since_ms;
    void *everything;
    if (!pool) {
        return true;
    }
    if (ucomm_allocate(pool, POOL_SIZE, &everything) != UCOMM_OK) {
        missing_since_ms = missing_since_ms ? missing_since_ms : clock_ms();
        CHECK(clock_ms() < missing_since_ms + HANG_MS, "leak: a shared pool lacks blocks that nobody has");
        return false;
    }
    missing_since_ms = 0;
    CALL(ucomm_free(pool, everything, POOL_SIZE));
    CALL(ucomm_allocator_destroy(pool));
    pool = NULL;
    return true;
}
