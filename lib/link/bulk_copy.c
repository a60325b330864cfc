#include "link/bulk_copy.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "base/copy.h"

#include <stdatomic.h>

#define LONG_COPY_MIN (16 * KIB)

/* Each round has one trial of each way. The four copies that go the slower ways then cost a few percent. */
#define BYTES_PER_ROUND (8 * MIB)

static void copy_in_way(enum copy_way way, uint8_t *to, const uint8_t *from, size_t size)
{
    if (way == COPY_BY_MEMCPY) {
        memcpy(to, from, size);
    } else {
        (way == COPY_CACHED ? copy_cached : copy_streamed)(to, from, size);
    }
}

/* An interruption only ever adds time, so the lower of two timings counts. A way must beat memcpy by a margin, and
 * streaming by a wider one, since it costs the reader more. */
static uint64_t weighted_cost(const struct copy_choice *choice, enum copy_way way)
{
    static const unsigned percent[] = {[COPY_BY_MEMCPY] = 100, [COPY_CACHED] = 110, [COPY_STREAMED] = 120};
    const uint32_t *costs = choice->trials[way].costs;
    return costs[0] == 0 ? UINT64_MAX : smaller(costs[0], costs[1]) * percent[way];
}

static uint64_t time_after_stores(void)
{
    atomic_thread_fence(memory_order_seq_cst);
    return clock_now();
}

static void finish_trial(struct copy_choice *choice, enum copy_way way, uint8_t *to, const uint8_t *from, size_t size)
{
    struct copy_trial *trial = &choice->trials[way];
    uint64_t start = time_after_stores();
    copy_in_way(way, to, from, size);
    uint32_t cost = (uint32_t)smaller(smaller(time_after_stores() - start, SECOND) * MIB / size + 1, UINT32_MAX);
    *trial = (struct copy_trial){.costs = {cost, trial->costs[0] != 0 ? trial->costs[0] : cost}};
    for (enum copy_way other = 0; other < COPY_WAYS; other++) {
        if (weighted_cost(choice, other) < weighted_cost(choice, choice->way)) {
            choice->way = other;
        }
    }
}

static void count_bytes(struct copy_choice *choice, size_t size)
{
    choice->round_bytes += size;
    if (choice->round_bytes >= BYTES_PER_ROUND) {
        choice->round_bytes = 0;
        choice->trials_started = 0;
    }
}

/* Takes the first step of the round's next trial, if there is one among the first `ways`. */
static void copy_or_start_trial(struct copy_choice *choice, unsigned ways, uint8_t *to, const uint8_t *from,
                                size_t size)
{
    enum copy_way way = choice->way;
    if (choice->trials_started < ways) {
        way = choice->trials_started++;
        choice->trials[way].place = to;
    }
    copy_in_way(way, to, from, size);
}

void bulk_copy_in(struct bulk_copy *copy, uint8_t *to, const uint8_t *from, size_t size)
{
    if (size < COPY_CACHED_MIN) {
        memcpy(to, from, size);
        return;
    }
    struct copy_choice *choice = &copy->choices[size >= LONG_COPY_MIN];
    count_bytes(choice, size);
    for (enum copy_way way = 0; way < COPY_WAYS; way++) {
        if (choice->trials[way].place == to) {
            finish_trial(choice, way, to, from, size);
            return;
        }
    }
    copy_or_start_trial(choice, COPY_WAYS, to, from, size);
}

void bulk_copy_out(struct copy_choice *choice, uint8_t *to, const uint8_t *from, size_t size)
{
    if (size < LONG_COPY_MIN) {
        copy_cached(to, from, size);
        return;
    }
    count_bytes(choice, size);
    for (enum copy_way way = 0; way < COPY_STREAMED; way++) {
        if (choice->trials[way].place != NULL) {
            finish_trial(choice, way, to, from, size);
            return;
        }
    }
    copy_or_start_trial(choice, COPY_STREAMED, to, from, size);
}
