/* The types of elements, and the reductions on them. */
#ifndef UCOMM_GROUP_COLLECTIVE_ARITHMETIC_H
#define UCOMM_GROUP_COLLECTIVE_ARITHMETIC_H

#include "ucomm/collective.h"

#include <stdbool.h>

/* The buffers need no alignment, and `result` may be either operand. The size is in bytes. */
typedef void (*combiner)(void *result, const void *first, const void *second, size_t size);

/* A reduction's index in tables: the low byte of its public value. */
#define REDUCTION_INDEX(reduction) ((uint8_t)(reduction))

/* Both are numbered from 1. */
#define TYPE_COUNT UCOMM_TYPE_BFLOAT16
#define REDUCTION_COUNT REDUCTION_INDEX(UCOMM_REDUCE_XOR)

/* An average is combined as a sum: see average.h. */
combiner combiner_for(int type, int reduction);

const char *type_name(int type);
const char *reduction_name(int reduction);

static inline size_t type_width(int type)
{
    static const uint8_t widths[] = {
        [UCOMM_TYPE_INT8] = 1,  [UCOMM_TYPE_UINT8] = 1,  [UCOMM_TYPE_INT32] = 4,   [UCOMM_TYPE_UINT32] = 4,
        [UCOMM_TYPE_INT64] = 8, [UCOMM_TYPE_UINT64] = 8, [UCOMM_TYPE_FLOAT] = 4,   [UCOMM_TYPE_DOUBLE] = 8,
        [UCOMM_TYPE_INT16] = 2, [UCOMM_TYPE_UINT16] = 2, [UCOMM_TYPE_FLOAT16] = 2, [UCOMM_TYPE_BFLOAT16] = 2};
    return widths[type];
}

static inline bool type_is_real(int type)
{
    return type == UCOMM_TYPE_FLOAT || type == UCOMM_TYPE_DOUBLE || type >= UCOMM_TYPE_FLOAT16;
}

static inline bool reduction_is_bitwise(int reduction)
{
    return REDUCTION_INDEX(reduction) >= REDUCTION_INDEX(UCOMM_REDUCE_AND);
}

#endif
