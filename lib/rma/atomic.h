/* An atomic operation on a word of host memory. Every path does it with the processor's own instructions, which is what
 * keeps them atomic against each other. */
#ifndef UCOMM_RMA_ATOMIC_H
#define UCOMM_RMA_ATOMIC_H

#include "ucomm/rma.h"

#include <stdbool.h>

struct atomic {
    uint32_t operation; /* a UCOMM_ATOMIC_* value */
    uint64_t operand;
    uint64_t expected;
};

static inline bool atomic_is_known(uint32_t operation)
{
    uint32_t plain = operation & ~(uint32_t)UCOMM_ATOMIC_32;
    return plain >= UCOMM_ATOMIC_ADD && plain <= UCOMM_ATOMIC_XOR;
}

static inline size_t atomic_width(uint32_t operation)
{
    return (operation & UCOMM_ATOMIC_32) != 0 ? sizeof(uint32_t) : sizeof(uint64_t);
}

/* Returns what the word was. */
uint64_t atomic_apply(const struct atomic *atomic, void *word);

#endif
