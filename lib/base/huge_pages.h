/* Huge pages, for large tables, which would otherwise mostly miss the TLB, and for large payloads, which would
 * otherwise take longer to fault in than to copy. */
#ifndef UCOMM_BASE_HUGE_PAGES_H
#define UCOMM_BASE_HUGE_PAGES_H

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>

#define HUGE_PAGE_SIZE ((size_t)2 << 20)

/* Asks for the huge pages that lie wholly within a block. It is only advice: small pages work too. */
static inline void huge_pages_advise(void *block, size_t size)
{
    size_t lead = -(uintptr_t)block % HUGE_PAGE_SIZE;
    if (block != NULL && size >= lead + HUGE_PAGE_SIZE) {
        (void)madvise((char *)block + lead, (size - lead) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE, MADV_HUGEPAGE);
    }
}

/* Returns NULL without memory; the block is given back with free. */
static inline void *huge_pages_allocate(size_t size)
{
    void *block = memalign(HUGE_PAGE_SIZE, size);
    huge_pages_advise(block, size);
    return block;
}

#endif
