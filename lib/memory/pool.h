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

/* `memory` is UCOMM_MEMORY_HOST or UCOMM_MEMORY_CUDA. Failure is recorded in call_failure(). */
int pool_create(uint32_t memory, int ordinal, uint64_t size, struct pool **pool);

/* Every block must have been given back. */
void pool_destroy(struct pool *pool);

size_t pool_blocks_out(struct pool *pool);

/* Returns NULL if there is no room. */
void *pool_take(struct pool *pool, size_t size);

/* Returns false if no such block is allocated. */
bool pool_give_back(struct pool *pool, const void *data, size_t size);

#endif
