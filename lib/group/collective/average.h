/* An average is a sum that is divided at the end. A type whose sum would soon overflow is summed in a wider one. */
#ifndef UCOMM_GROUP_COLLECTIVE_AVERAGE_H
#define UCOMM_GROUP_COLLECTIVE_AVERAGE_H

#include "group/collective/arithmetic.h"

struct conversion {
    /* The buffers need no alignment. They may coincide if the widths are the same. */
    void (*run)(void *to, const void *from, size_t count, int ranks);
    size_t from_width;
    size_t to_width;
};

struct average {
    int summed_type;
    struct conversion widen; /* has no `run` if the type itself is summed */
    struct conversion divide;
};

const struct average *average_of(int type);

#endif
