#include "rma/atomic.h"

#include <stdatomic.h>

#define DEFINE_APPLY(name, type)                                                                                       \
    static type name(uint32_t operation, _Atomic(type) *word, type operand, type expected)                             \
    {                                                                                                                  \
        switch (operation) {                                                                                           \
        case UCOMM_ATOMIC_ADD:                                                                                         \
            return atomic_fetch_add(word, operand);                                                                    \
        case UCOMM_ATOMIC_SWAP:                                                                                        \
            return atomic_exchange(word, operand);                                                                     \
        case UCOMM_ATOMIC_AND:                                                                                         \
            return atomic_fetch_and(word, operand);                                                                    \
        case UCOMM_ATOMIC_OR:                                                                                          \
            return atomic_fetch_or(word, operand);                                                                     \
        case UCOMM_ATOMIC_XOR:                                                                                         \
            return atomic_fetch_xor(word, operand);                                                                    \
        default:                                                                                                       \
            atomic_compare_exchange_strong(word, &expected, operand);                                                  \
            return expected;                                                                                           \
        }                                                                                                              \
    }

DEFINE_APPLY(apply_32, uint32_t)
DEFINE_APPLY(apply_64, uint64_t)

uint64_t atomic_apply(const struct atomic *atomic, void *word)
{
    if ((atomic->operation & UCOMM_ATOMIC_32) != 0) {
        return apply_32(atomic->operation - UCOMM_ATOMIC_32, word, (uint32_t)atomic->operand,
                        (uint32_t)atomic->expected);
    }
    return apply_64(atomic->operation, word, atomic->operand, atomic->expected);
}
