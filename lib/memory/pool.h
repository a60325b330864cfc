/* A built-in pool: one allocation, made at the start and divided up without any call to CUDA. Safe from any thread.
 *
 * CUDA's own pools do not serve here. Their memory has no IPC handle, and a block of theirs is
 * ready for any stream only after a wait.
 */
#ifndef UCOMM_MEMORY_POOL_H
#define UCOMM_MEMORY_POOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pool;

struct pool_kind {
    void *(*take)(struct pool *pool, size_t size);                       /* NULL if there is no room */
    bool (*give_back)(struct pool *pool, const void *data, size_t size); /* false if no such block is allocated */
    size_t (*count_blocks)(struct pool *pool);                           /* that have not been given back */
    void (*destroy)(struct pool *pool);                                  /* once there are none */
};

/* The start of a pool of this kind, or of a shared one: see lend/shared_pool.h. */
struct pool {
    const struct pool_kind *kind;
};

/* `memory` is UCOMM_MEMORY_HOST or UCOMM_MEMORY_CUDA. Failure is recorded in call_failure(). */
int pool_create(uint32_t memory, int ordinal, uint64_t size, struct pool **pool);

#endif
