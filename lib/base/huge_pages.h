/* Memory for large tables with random access, which would otherwise mostly miss the TLB. */
#ifndef UCOMM_BASE_HUGE_PAGES_H
#define UCOMM_BASE_HUGE_PAGES_H

#include <malloc.h>
#include <sys/mman.h>

#define HUGE_PAGE_SIZE ((size_t)2 << 20)

/* The size is a multiple of HUGE_PAGE_SIZE. Returns NULL without memory; the block is given back with free. */
static inline void *huge_pages_allocate(size_t size)
{
    void *block = memalign(HUGE_PAGE_SIZE, size);
    if (block != NULL) {
        (void)madvise(block, size, MADV_HUGEPAGE); /* only advice: small pages work too */
    }
    return block;
}

#endif
