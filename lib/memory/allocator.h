/* The allocator calls that receives use. All are safe from any thread, and a NULL allocator means malloc. */
#ifndef UCOMM_MEMORY_ALLOCATOR_H
#define UCOMM_MEMORY_ALLOCATOR_H

#include "ucomm/memory.h"

struct pool;

/* Makes an allocator that owns the pool. Returns NULL without memory. */
ucomm_allocator *allocator_of_host_pool(struct pool *pool);

/* NULL unless it is a pool. */
struct pool *allocator_pool(const ucomm_allocator *allocator);

/* UCOMM_MEMORY_HOST or UCOMM_MEMORY_CUDA. */
uint32_t allocator_memory(const ucomm_allocator *allocator);

/* An allocator that is held cannot be destroyed. */
void allocator_hold(ucomm_allocator *allocator);
void allocator_release(ucomm_allocator *allocator);

/* Returns NULL if there is no room. The size is not 0, and the block is ready for any stream. */
void *allocator_take(ucomm_allocator *allocator, size_t size);
void allocator_give_back(ucomm_allocator *allocator, void *data, size_t size);

#endif
