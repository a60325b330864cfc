#include "lend/shared_pool.h"

#include "base/memory_limits.h"
#include "base/process.h"
#include "lend/lender.h"
#include "memory/allocator.h"
#include "ucomm/lend.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

static struct shared_pool *shared(struct pool *pool)
{
    return CONTAINER_OF(pool, struct shared_pool, pool);
}

void shared_pool_unlock(struct shared_pool *pool)
{
    bool is_unused = pool->is_destroyed && list_is_empty(&pool->borrowers);
    pthread_mutex_unlock(&pool->lock);
    if (is_unused) {
        pthread_mutex_destroy(&pool->lock);
        free(pool);
    }
}

void shared_pool_wake(const struct shared_pool *pool)
{
    if (pool->ledger->is_awaited != 0) {
        eventfd_write(pool->wake_fd, 1);
    }
}

void shared_pool_release_hold(struct shared_pool *pool, struct arena_block *block)
{
    if (arena_release(&pool->arena, block)) {
        pool->returns++;
        shared_pool_wake(pool);
    }
}

bool shared_pool_take(struct shared_pool *pool, size_t size, void **block)
{
    size_t offset = 0;
    pthread_mutex_lock(&pool->lock);
    lender_collect(pool);
    bool is_taken = arena_take(&pool->arena, size, &offset);
    bool has_room = is_taken || arena_has_room(&pool->arena, size);
    pool->blocks_owned += is_taken;
    pthread_mutex_unlock(&pool->lock);
    *block = is_taken ? pool->blocks.data + offset : NULL;
    return has_room;
}

void shared_pool_take_events(struct shared_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    lender_answer_doorbells(pool);
    eventfd_read(pool->wake_fd, &(eventfd_t){0});
    pthread_mutex_unlock(&pool->lock);
}

static void *take(struct pool *base, size_t size)
{
    struct shared_pool *pool = shared(base);
    void *block;
    if (!shared_pool_take(pool, size, &block)) {
        pthread_mutex_lock(&pool->lock);
        lender_answer_doorbells(pool);
        pthread_mutex_unlock(&pool->lock);
        shared_pool_take(pool, size, &block);
    }
    return block;
}

static bool give_back(struct pool *base, const void *data, size_t size)
{
    struct shared_pool *pool = shared(base);
    pthread_mutex_lock(&pool->lock);
    struct arena_block *block = arena_disown(&pool->arena, (uintptr_t)data - (uintptr_t)pool->blocks.data, size);
    if (block != NULL) {
        pool->blocks_owned--;
        shared_pool_release_hold(pool, block);
    }
    pthread_mutex_unlock(&pool->lock);
    return block != NULL;
}

static size_t count_blocks(struct pool *pool)
{
    pthread_mutex_lock(&shared(pool)->lock);
    size_t count = shared(pool)->blocks_owned;
    pthread_mutex_unlock(&shared(pool)->lock);
    return count;
}

static void discard_pages(size_t offset, size_t length, void *arg)
{
    const struct shared_pool *pool = arg;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t start = (offset + page - 1) / page * page;
    size_t end = (offset + length) / page * page;
    if (start < end) {
        (void)madvise(pool->blocks.data + start, end - start, MADV_REMOVE);
    }
}

/* Also for a pool that is only partly made. */
static void destroy(struct pool *base)
{
    struct shared_pool *pool = shared(base);
    pthread_mutex_lock(&pool->lock);
    if (!list_is_empty(&pool->borrowers)) {
        /* Peers keep their mappings, which would keep all the memory. */
        lender_collect(pool);
        lender_answer_doorbells(pool);
        arena_for_each_gap(&pool->arena, discard_pages, pool);
        lender_forget_all(pool);
    }
    arena_close(&pool->arena);
    free((void *)pool->lent.by_slot);
    free(pool->lent.free_slots);
    shared_memory_free(&pool->blocks);
    shared_memory_free(&pool->ledger_memory);
    if (pool->wake_fd >= 0) {
        close(pool->wake_fd);
    }
    if (pool->events_fd >= 0) {
        close(pool->events_fd);
    }
    ucomm_context *context = pool->context;
    pool->is_destroyed = true;
    shared_pool_unlock(pool);
    context_release(context);
}

static const struct pool_kind shared_kind = {take, give_back, count_blocks, destroy};

struct shared_pool *shared_pool_of(const ucomm_allocator *allocator)
{
    struct pool *pool = allocator_pool(allocator);
    return pool != NULL && pool->kind == &shared_kind ? shared(pool) : NULL;
}

static int open_events(struct shared_pool *pool)
{
    pool->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pool->events_fd = pool->wake_fd >= 0 ? epoll_create1(EPOLL_CLOEXEC) : -1;
    struct epoll_event wake = {.events = EPOLLIN};
    return pool->events_fd >= 0 && epoll_ctl(pool->events_fd, EPOLL_CTL_ADD, pool->wake_fd, &wake) == 0
               ? UCOMM_OK
               : FAIL_ERRNO(call_failure(), errno, UCOMM_E_NO_RESOURCE, "cannot open the pool's descriptors");
}

static bool create_memory(struct shared_pool *pool)
{
    if (shared_memory_create(&pool->ledger_memory, pool->context, "ucomm-ledger", LEDGER_SIZE, true) &&
        shared_memory_create(&pool->blocks, pool->context, "ucomm-pool", pool->arena.size, false)) {
        return true;
    }
    shared_memory_free(&pool->ledger_memory);
    return shared_memory_create_private(&pool->ledger_memory, LEDGER_SIZE, true) &&
           shared_memory_create_private(&pool->blocks, pool->arena.size, true);
}

static int reserve(struct shared_pool *pool)
{
    size_t length = LEDGER_SIZE + pool->arena.size;
    uint64_t left = memory_left_to_process(); /* committing more would get the process killed */
    if (length > left) {
        return FAIL_CALL(UCOMM_E_NO_RESOURCE, "cannot reserve a pool of %zu bytes: the process has %" PRIu64 " left",
                         pool->arena.size, left);
    }
    if (!create_memory(pool)) {
        return FAIL_ERRNO(call_failure(), errno, UCOMM_E_NO_RESOURCE, "cannot reserve a pool of %zu bytes",
                          pool->arena.size);
    }
    pool->ledger = (void *)pool->ledger_memory.data;
    return UCOMM_OK;
}

static int open_pool(struct shared_pool *pool, ucomm_allocator **allocator)
{
    pool->lent.by_slot = (struct lent_message **)malloc(LEDGER_SLOTS * sizeof(struct lent_message *));
    pool->lent.free_slots = malloc(LEDGER_SLOTS * sizeof *pool->lent.free_slots);
    if (pool->lent.by_slot == NULL || pool->lent.free_slots == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    TRY(open_events(pool));
    TRY(reserve(pool));
    *allocator = allocator_of_host_pool(&pool->pool);
    return *allocator != NULL ? UCOMM_OK : FAIL_NO_MEMORY(call_failure());
}

int ucomm_allocator_create_shared(ucomm_context *context, size_t size, ucomm_allocator **allocator)
{
    TRY_NOT_NULL(allocator, "the place for the allocator");
    *allocator = NULL;
    TRY(process_check_handle(context, "the context"));
    if (size == 0 || size > PTRDIFF_MAX) {
        return FAIL_CALL(UCOMM_E_INVALID, "no pool can have the size %zu", size);
    }
    struct shared_pool *pool = malloc(sizeof *pool);
    if (pool == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    *pool = (struct shared_pool){.pool.kind = &shared_kind,
                                 .context = context,
                                 .wake_fd = -1,
                                 .events_fd = -1,
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&pool->borrowers);
    list_init(&pool->queue.operations);
    if (!arena_open(&pool->arena, arena_round_up(size))) {
        free(pool);
        return FAIL_NO_MEMORY(call_failure());
    }
    context_hold(context);
    int status = open_pool(pool, allocator);
    if (status != UCOMM_OK) {
        destroy(&pool->pool);
    }
    return status;
}
