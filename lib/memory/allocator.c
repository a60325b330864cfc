#include "memory/allocator.h"

#include "base/assertion.h"
#include "base/huge_pages.h"
#include "base/options.h"
#include "base/process.h"
#include "cuda/driver.h"
#include "memory/pool.h"

#include <stdatomic.h>
#include <stdlib.h>

struct ucomm_allocator {
    ucomm_allocator_options options;
    struct pool *pool; /* NULL if it has hooks */
    atomic_size_t holds;
};

static int check_options(const ucomm_allocator_options *options)
{
    if (options_check_memory(options->memory) != UCOMM_OK) {
        return UCOMM_E_INVALID;
    }
    bool has_hooks = options->allocate != NULL;
    if (has_hooks != (options->free != NULL)) {
        return FAIL_NULL(has_hooks ? "the free hook" : "the allocate hook");
    }
    if (has_hooks == (options->pool_size != 0)) {
        return FAIL_CALL(UCOMM_E_INVALID, "an allocator takes either hooks or a pool_size, and was given %s",
                         has_hooks ? "both" : "neither");
    }
    TRY(options_check_bits("reserved", options->reserved, 0));
    if (options->memory == UCOMM_MEMORY_CUDA) {
        cuda_load();
        if (cuda_absence != NULL) {
            return FAIL_CALL(UCOMM_E_UNSUPPORTED, "the allocator is for CUDA memory, but %s", cuda_absence);
        }
    }
    return UCOMM_OK;
}

int ucomm_allocator_create(const ucomm_allocator_options *options, ucomm_allocator **allocator)
{
    TRY(process_check_handle(allocator, "the place for the allocator"));
    *allocator = NULL;
    ucomm_allocator_options known;
    TRY(OPTIONS_READ(ucomm_allocator_options, &known, options));
    TRY(check_options(&known));
    known.memory = OR_DEFAULT(known.memory, UCOMM_MEMORY_HOST);
    ucomm_allocator *made = calloc(1, sizeof *made);
    if (made == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    made->options = known;
    int status = UCOMM_OK;
    if (known.pool_size != 0) {
        status = pool_create(known.memory, known.device, known.pool_size, &made->pool);
    }
    if (status != UCOMM_OK) {
        free(made);
        return status;
    }
    *allocator = made;
    return UCOMM_OK;
}

int ucomm_allocator_destroy(ucomm_allocator *allocator)
{
    if (allocator == NULL) {
        return UCOMM_OK;
    }
    TRY(process_check_handle(allocator, "the allocator"));
    size_t holds = allocator->holds;
    if (holds > 0) {
        return FAIL_CALL(UCOMM_E_BUSY, "operations or handlers (%zu) still name the allocator", holds);
    }
    if (allocator->pool != NULL) {
        size_t blocks = allocator->pool->kind->count_blocks(allocator->pool);
        if (blocks > 0) {
            return FAIL_CALL(UCOMM_E_BUSY, "the pool still has blocks out (%zu); free them first", blocks);
        }
        allocator->pool->kind->destroy(allocator->pool);
    }
    free(allocator);
    return UCOMM_OK;
}

ucomm_allocator *allocator_of_host_pool(struct pool *pool)
{
    ucomm_allocator *made = malloc(sizeof *made);
    if (made != NULL) {
        *made = (ucomm_allocator){.options.memory = UCOMM_MEMORY_HOST, .pool = pool};
    }
    return made;
}

struct pool *allocator_pool(const ucomm_allocator *allocator)
{
    return allocator != NULL ? allocator->pool : NULL;
}

uint32_t allocator_memory(const ucomm_allocator *allocator)
{
    return allocator != NULL ? allocator->options.memory : UCOMM_MEMORY_HOST;
}

void allocator_hold(ucomm_allocator *allocator)
{
    if (allocator != NULL) {
        atomic_fetch_add(&allocator->holds, 1);
    }
}

void allocator_release(ucomm_allocator *allocator)
{
    if (allocator != NULL) {
        ASSERT(allocator->holds > 0);
        atomic_fetch_sub(&allocator->holds, 1);
    }
}

void *allocator_take(ucomm_allocator *allocator, size_t size)
{
    if (allocator == NULL) {
        /* Not aligned, since glibc maps an aligned block afresh each time, and reuses others of up to 32 MiB. */
        void *block = malloc(size);
        huge_pages_advise(block, size);
        return block;
    }
    return allocator->pool != NULL ? allocator->pool->kind->take(allocator->pool, size)
                                   : allocator->options.allocate(size, allocator->options.arg);
}

/* Returns false if a pool has no such block out. */
static bool give_back(ucomm_allocator *allocator, void *data, size_t size)
{
    if (data == NULL) {
        return true;
    }
    if (allocator->pool != NULL) {
        return allocator->pool->kind->give_back(allocator->pool, data, size);
    }
    allocator->options.free(data, size, allocator->options.arg);
    return true;
}

void allocator_give_back(ucomm_allocator *allocator, void *data, size_t size)
{
    if (allocator == NULL) {
        free(data);
    } else {
        give_back(allocator, data, size);
    }
}

int ucomm_allocate(ucomm_allocator *allocator, size_t size, void **data)
{
    TRY_NOT_NULL(data, "the place for the block");
    *data = NULL;
    int status = process_check_handle(allocator, "the allocator");
    if (status != UCOMM_OK || size == 0) {
        return status;
    }
    *data = allocator_take(allocator, size);
    if (*data == NULL) {
        return FAIL_CALL(UCOMM_E_NO_RESOURCE, "the %s has no room for %zu bytes",
                         allocator->pool != NULL ? "pool" : "allocate hook", size);
    }
    return UCOMM_OK;
}

int ucomm_free(ucomm_allocator *allocator, void *data, size_t size)
{
    TRY(process_check_handle(allocator, "the allocator"));
    if (!give_back(allocator, data, size)) {
        return FAIL_CALL(UCOMM_E_INVALID, "the pool has no block of %zu bytes out at %p", size, data);
    }
    return UCOMM_OK;
}
