#include "link/bulk_copy.h"

#include "base/clock.h"
#include "base/copy.h"

#include <stdatomic.h>

#define COPIES_PER_TRIAL 16

/* The cost of streaming hardly changes, so it is tried less often. */
#define TRIALS_PER_STREAMED_ONE 4

static void *start_packing(void *copy, const void *buffer, size_t count)
{
    (void)buffer;
    (void)count;
    return copy;
}

static size_t packed_size(void *copy)
{
    return WIRE_HEADER_SIZE + ((const struct bulk_copy *)copy)->rest_size;
}

/* An interruption or a page fault only ever adds time, so a slow copy counts for less than a quick one. */
static void record(uint64_t *cost, uint64_t duration)
{
    if (*cost == 0) {
        *cost = duration;
    } else if (duration < *cost) {
        *cost = (*cost + duration) / 2;
    } else {
        *cost += smaller(duration - *cost, *cost) / 4;
    }
}

static uint64_t time_after_stores(void)
{
    atomic_thread_fence(memory_order_seq_cst);
    return clock_now();
}

/* Times a copy of BULK_COPY_MIN bytes. They are read beforehand, so that only the stores count. */
static void run_trial(struct bulk_copy *copy, uint8_t *to, const uint8_t *from)
{
    bool streams = copy->copies / COPIES_PER_TRIAL % TRIALS_PER_STREAMED_ONE == 1;
    uint8_t at_hand[BULK_COPY_MIN];
    memcpy(at_hand, from, sizeof at_hand);
    uint64_t start = time_after_stores();
    (streams ? copy_streamed : copy_cached)(to, at_hand, sizeof at_hand);
    record(streams ? &copy->streamed_cost : &copy->cached_cost, time_after_stores() - start);
}

static void copy_the_quicker_way(struct bulk_copy *copy, uint8_t *to, const uint8_t *from, size_t size)
{
    size_t done = 0;
    __builtin_prefetch(to + size, 1); /* the last line is seldom whole, and so is never streamed */
    if (++copy->copies % COPIES_PER_TRIAL == 0 && size >= BULK_COPY_MIN) {
        run_trial(copy, to, from);
        done = BULK_COPY_MIN;
    }
    /* Streaming costs the reader more, so it must win by a quarter. */
    bool streams = 4 * copy->cached_cost > 5 * copy->streamed_cost;
    (streams ? copy_streamed : copy_cached)(to + done, from + done, size - done);
}

static size_t pack(void *state, size_t offset, void *destination, size_t capacity)
{
    struct bulk_copy *copy = state;
    size_t size = smaller(capacity, packed_size(copy) - offset);
    size_t of_header = offset < WIRE_HEADER_SIZE ? smaller(size, WIRE_HEADER_SIZE - offset) : 0;
    if (of_header > 0) {
        copy_bytes(destination, copy->header + offset, of_header);
    }
    if (size > of_header) {
        copy_the_quicker_way(copy, (uint8_t *)destination + of_header,
                             copy->rest + (offset + of_header - WIRE_HEADER_SIZE), size - of_header);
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
