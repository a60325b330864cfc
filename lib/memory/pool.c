#include "memory/pool.h"

#include "base/huge_pages.h"
#include "cuda/driver.h"
#include "memory/arena.h"
#include "ucomm/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

struct private_pool {
    struct pool pool;
    uint32_t memory;
    int ordinal;
    cuda_context *context; /* the device's primary one, retained; NULL for ordinary memory */
    void *base;
    pthread_mutex_t lock;
    struct arena arena;
};

static int reserve_ordinary(struct private_pool *pool)
{
    pool->base = mmap(NULL, pool->arena.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pool->base == MAP_FAILED) {
        return FAIL_ERRNO(call_failure(), errno, UCOMM_E_NO_RESOURCE, "cannot reserve a pool of %zu bytes",
                          pool->arena.size);
    }
    huge_pages_advise(pool->base, pool->arena.size);
    return UCOMM_OK;
}

static int reserve_from_cuda(struct private_pool *pool, struct failure *failure)
{
    TRY(cuda_retain_primary_context(pool->ordinal, &pool->context, failure));
    int status = cuda_enter(pool->context, failure);
    if (status == UCOMM_OK) {
        status = pool->memory == UCOMM_MEMORY_CUDA ? cuda_allocate_device(pool->arena.size, &pool->base, failure)
                                                   : cuda_allocate_pinned(pool->arena.size, &pool->base, failure);
        cuda_leave();
    }
    if (status != UCOMM_OK) {
        cuda_release_primary_context(pool->ordinal);
    }
    return status;
}

static int reserve(struct private_pool *pool)
{
    struct failure failure;
    int status = cuda_initialise(pool->ordinal, &failure);
    if (status == UCOMM_E_UNSUPPORTED && pool->memory == UCOMM_MEMORY_HOST) {
        return reserve_ordinary(pool);
    }
    if (status == UCOMM_OK) {
        status = reserve_from_cuda(pool, &failure);
    }
    return status == UCOMM_OK
               ? UCOMM_OK
               : FAIL_CALL(status, "cannot reserve a pool of %zu bytes: %s", pool->arena.size, failure.cause);
}

static void return_to_cuda(struct private_pool *pool)
{
    struct failure ignored;
    if (cuda_enter(pool->context, &ignored) == UCOMM_OK) {
        if (pool->memory == UCOMM_MEMORY_CUDA) {
            cuda_free_device(pool->base);
        } else {
            cuda_free_pinned(pool->base);
        }
        cuda_leave();
    }
    cuda_release_primary_context(pool->ordinal);
}

static void destroy(struct pool *base)
{
    struct private_pool *pool = CONTAINER_OF(base, struct private_pool, pool);
    if (pool->context != NULL) {
        return_to_cuda(pool);
    } else {
        munmap(pool->base, pool->arena.size);
    }
    arena_close(&pool->arena);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

static size_t count_blocks(struct pool *base)
{
    struct private_pool *pool = CONTAINER_OF(base, struct private_pool, pool);
    pthread_mutex_lock(&pool->lock);
    size_t count = pool->arena.blocks_out;
    pthread_mutex_unlock(&pool->lock);
    return count;
}

static void *take(struct pool *base, size_t size)
{
    struct private_pool *pool = CONTAINER_OF(base, struct private_pool, pool);
    size_t offset = 0;
    pthread_mutex_lock(&pool->lock);
    bool has_room = arena_take(&pool->arena, size, &offset);
    pthread_mutex_unlock(&pool->lock);
    return has_room ? (char *)pool->base + offset : NULL;
}

static bool give_back(struct pool *base, const void *data, size_t size)
{
    struct private_pool *pool = CONTAINER_OF(base, struct private_pool, pool);
    pthread_mutex_lock(&pool->lock);
    bool was_out = arena_give_back(&pool->arena, (uintptr_t)data - (uintptr_t)pool->base, size);
    pthread_mutex_unlock(&pool->lock);
    return was_out;
}

int pool_create(uint32_t memory, int ordinal, uint64_t size, struct pool **pool)
{
    static const struct pool_kind kind = {take, give_back, count_blocks, destroy};

    if (size < ARENA_GRAIN) {
        return FAIL_CALL(UCOMM_E_INVALID, "pool_size is %" PRIu64 ", but the smallest block takes %zu bytes", size,
                         ARENA_GRAIN);
    }
    if (ordinal < 0) {
        return FAIL_CALL(UCOMM_E_INVALID, "device is %d, which is not a CUDA device's index", ordinal);
    }
    struct private_pool *made = malloc(sizeof *made);
    if (made == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    *made = (struct private_pool){
        .pool.kind = &kind, .memory = memory, .ordinal = ordinal, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!arena_open(&made->arena, size / ARENA_GRAIN * ARENA_GRAIN)) {
        free(made);
        return FAIL_NO_MEMORY(call_failure());
    }
    int status = reserve(made);
    if (status != UCOMM_OK) {
        arena_close(&made->arena);
        free(made);
        return status;
    }
    *pool = &made->pool;
    return UCOMM_OK;
}
