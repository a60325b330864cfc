/* The types of elements, and the reductions on them. */
#ifndef UCOMM_GROUP_COLLECTIVE_ARITHMETIC_H
#define UCOMM_GROUP_COLLECTIVE_ARITHMETIC_H

#include "ucomm/collective.h"

/* The buffers need no alignment, and `result` may be either operand. The size is in bytes. */
typedef void (*combiner)(void *result, const void *first, const void *second, size_t size);

/* A reduction's index in tables: the low byte of its public value. */
#define REDUCTION_INDEX(reduction) ((uint8_t)(reduction))

combiner combiner_for(int type, int reduction);

static inline size_t type_width(int type)
{
    static const uint8_t widths[] = {
        [UCOMM_TYPE_INT8] = 1,  [UCOMM_TYPE_UINT8] = 1,  [UCOMM_TYPE_INT32] = 4, [UCOMM_TYPE_UINT32] = 4,
        [UCOMM_TYPE_INT64] = 8, [UCOMM_TYPE_UINT64] = 8, [UCOMM_TYPE_FLOAT] = 4, [UCOMM_TYPE_DOUBLE] = 8};
    return widths[type];
}

#endif
