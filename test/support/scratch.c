#include "scratch.h"

#include "check.h"

#include <stdlib.h>
#include <string.h>

typedef struct block {
    struct block *earlier;
    max_align_t bytes[];
} block;

static block *latest;

void *scratch_allocate(size_t size)
{
    block *made = allocate(sizeof *made + size);
    made->earlier = latest;
    latest = made;
    return made->bytes;
}

void *scratch_copy(const void *bytes, size_t size)
{
    void *copy = scratch_allocate(size);
    return size > 0 ? memcpy(copy, bytes, size) : copy;
}

void scratch_release(void)
{
    while (latest) {
        block *earlier = latest->earlier;
        free(latest);
        latest = earlier;
    }
}
