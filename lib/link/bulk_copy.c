#include "link/bulk_copy.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "base/copy.h"
#include "ucx/recipes.h"

#define COPIES_PER_TRIAL 64

static void *start_packing(void *copy, const void *buffer, size_t count)
{
    (void)count;
    ((struct bulk_copy *)copy)->source = buffer;
    return copy;
}

static size_t packed_size(void *copy)
{
    (void)copy;
    return SHARED_MEMORY_FRAGMENT;
}

static bool should_stream(struct bulk_copy *copy)
{
    /* Streaming empties the caches, which alone makes a cached trial cost nearly twice a streamed copy. Only a wider
     * margin shows distant cores; with a narrower one, streaming would keep itself chosen. */
    bool is_better = copy->streamed_cost != 0 && 2 * copy->cached_cost > 5 * copy->streamed_cost;
    bool is_trial = ++copy->copies % COPIES_PER_TRIAL == 0;
    return is_better != is_trial;
}

/* An interruption or a page fault only ever adds time, so a slow copy counts for less than a quick one. */
static void record(uint64_t *cost, uint64_t duration)
{
    if (*cost == 0) {
        *cost = duration;
    } else if (duration < *cost) {
        *cost = (*cost + duration) / 2;
    } else {
        *cost += smaller(duration - *cost, *cost) / 8;
    }
}

static size_t pack(void *state, size_t offset, void *destination, size_t capacity)
{
    struct bulk_copy *copy = state;
    size_t size = smaller(capacity, SHARED_MEMORY_FRAGMENT - offset);
    uint64_t start = clock_now();
    if (should_stream(copy)) {
        copy_streamed(destination, copy->source + offset, size);
        record(&copy->streamed_cost, clock_now() - start);
    } else {
        copy_cached(destination, copy->source + offset, size);
        record(&copy->cached_cost, clock_now() - start);
    }
    return size;
}

static void finish_packing(void *copy)
{
    (void)copy;
}

void bulk_copy_open(struct bulk_copy *copy)
{
    static const ucp_generic_dt_ops_t packing = {
        .start_pack = start_packing, .packed_size = packed_size, .pack = pack, .finish = finish_packing};
    *copy = (struct bulk_copy){0};
    if (ucp_dt_create_generic(&packing, copy, &copy->datatype) != UCS_OK) {
        copy->datatype = 0;
    }
}

void bulk_copy_close(struct bulk_copy *copy)
{
    if (copy->datatype != 0) {
        ucp_dt_destroy(copy->datatype);
    }
}
