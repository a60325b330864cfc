#include "link/ring.h"

#include "base/assertion.h"

#include <sys/mman.h>
#include <unistd.h>

#define WORD_AT_SIZE 32
#define WORD_AT_SEGMENT 48
#define WORD_HAS_COME (UINT64_C(1) << 63) /* not on the wire: it keeps ring_look's answer from being 0 */

/* The reader looks this often whether the writer sleeps for lack of room. Such a writer has filled every slot, so the
 * look is sure to come. */
#define PACKETS_PER_ROOM_CHECK 32

/* A segment that is rewritten soon is still in the reader's cache, and that slows the writer. So steady traffic gets
 * one more segment after this many laps. */
#define LAPS_PER_SEGMENT 4

_Static_assert(sizeof(struct ring_slot) == 2 * CACHE_LINE, "a short packet must cross in one cache line");
_Static_assert(RING_SLOTS == 64, "busy_segments has a bit for each");

void ring_init(struct ring *ring, void *in, void *out, void (*ring_doorbell)(struct ring *ring))
{
    *ring = (struct ring){.in = in, .out = out, .ring_doorbell = ring_doorbell, .segments_in_use = 1};
    ring->next_in = ring->in->slots;
    ring->next_out = ring->out->slots;
}

OFF_HOT_PATH static void wake_peer(struct ring *ring)
{
    if (atomic_exchange_explicit(&ring->out->sleep, RING_AWAKE, memory_order_relaxed) != RING_AWAKE) {
        ring->ring_doorbell(ring);
    }
}

static uint32_t sleep_of_peer(const struct ring *ring)
{
    atomic_thread_fence(memory_order_seq_cst);
    return le32toh(atomic_load_explicit(&ring->out->sleep, memory_order_relaxed));
}

OFF_HOT_PATH void ring_reclaim(struct ring *ring)
{
    uint32_t taken = le32toh(atomic_load_explicit(&ring->out->taken, memory_order_acquire));
    if (taken - ring->released > ring->sent - ring->released) {
        return;
    }
    for (; ring->released != taken && ring->busy_segments != 0; ring->released++) {
        uint8_t *segment = &ring->segment_of_slot[ring->released % RING_SLOTS];
        if (*segment != 0) {
            ring->busy_segments &= ~(UINT64_C(1) << (*segment - 1));
            *segment = 0;
        }
    }
    ring->released = taken;
}

static ALWAYS_INLINE void publish(struct ring *ring, struct ring_slot *slot, uint64_t rest_size, uint64_t segment)
{
    ASSERT(!ring_is_full(ring));
    uint64_t word = ++ring->sent | rest_size << WORD_AT_SIZE | segment << WORD_AT_SEGMENT;
    atomic_store_explicit(&slot->word, htole64(word), memory_order_release);
    ring->next_out = &ring->out->slots[ring->sent % RING_SLOTS];
    if (UNLIKELY(sleep_of_peer(ring) != RING_AWAKE)) {
        wake_peer(ring);
    }
    if (UNLIKELY(ring_is_full(ring))) {
        ring_reclaim(ring);
    }
}

void ring_put_frame(struct ring *ring, const struct wire_frame *frame)
{
    ASSERT(frame->length <= RING_INLINE_MAX);
    struct ring_slot *slot = ring->next_out;
    copy_short(slot->rest, frame->payload, frame->length);
    wire_write_header(slot->header, frame);
    publish(ring, slot, frame->length, 0);
}

static bool is_busy(const struct ring *ring, unsigned segment)
{
    return (ring->busy_segments >> segment & 1) != 0;
}

/* There are as many segments as slots, so one is free. */
static unsigned take_segment(struct ring *ring)
{
    unsigned segment = ring->next_segment;
    if (is_busy(ring, segment)) {
        ring_reclaim(ring);
    }
    if (is_busy(ring, segment)) {
        segment = (unsigned)__builtin_ctzll(~ring->busy_segments);
        ring->segments_in_use = (unsigned)larger(ring->segments_in_use, segment + 1);
    } else if (++ring->next_segment == ring->segments_in_use) {
        ring->next_segment = 0;
        ring->segments_in_use += ++ring->laps % LAPS_PER_SEGMENT == 0 && ring->segments_in_use < RING_SLOTS;
    }
    ring->has_touched_segments = true;
    ring->busy_segments |= UINT64_C(1) << segment;
    ring->segment_of_slot[ring->sent % RING_SLOTS] = (uint8_t)(segment + 1);
    return segment;
}

OFF_HOT_PATH void ring_put(struct ring *ring, const uint8_t *header, const uint8_t *rest, size_t rest_size)
{
    ASSERT(rest_size <= RING_FRAGMENT);
    struct ring_slot *slot = ring->next_out;
    unsigned segment = 0;
    if (rest_size <= RING_INLINE_MAX) {
        copy_short(slot->rest, rest, rest_size);
    } else {
        segment = take_segment(ring);
        bulk_copy_in(&ring->bulk_copy, ring->out->segments[segment], rest, rest_size);
    }
    memcpy(slot->header, header, WIRE_HEADER_SIZE);
    publish(ring, slot, rest_size, segment);
    if (rest_size > RING_INLINE_MAX && is_busy(ring, ring->next_segment)) {
        ring_reclaim(ring); /* now, so that the next packet need not wait for it */
    }
}

static bool is_next(const struct ring *ring, uint64_t word)
{
    return (uint32_t)word == ring->taken + 1;
}

uint64_t ring_look(struct ring *ring)
{
    uint64_t word = le64toh(atomic_load_explicit(&ring->next_in->word, memory_order_acquire));
    if (is_next(ring, word)) {
        return word | WORD_HAS_COME;
    }
    if (UNLIKELY(ring->has_slept)) {
        ring->has_slept = false;
        atomic_store_explicit(&ring->in->sleep, RING_AWAKE, memory_order_relaxed);
    }
    return 0;
}

static void prefetch_to_write(const void *line)
{
#ifdef __x86_64__
    __asm__ volatile("prefetchw %0" : : "m"(*(const char *)line)); /* the builtin needs a flag for this instruction */
#else
    __builtin_prefetch(line, 1);
#endif
}

static const uint8_t *find_segment(const struct ring *ring, uint8_t segment, size_t size)
{
    return segment < RING_SLOTS && size <= RING_FRAGMENT ? ring->in->segments[segment] : NULL;
}

/* The peer spins on our next slot. Asking for its lines now overlaps their transfer with making a short reply. */
struct ring_packet ring_open(struct ring *ring, uint64_t word)
{
    const struct ring_slot *slot = ring->next_in;
    size_t size = (uint16_t)(word >> WORD_AT_SIZE);
    if (UNLIKELY(size > RING_INLINE_MAX)) {
        return (struct ring_packet){slot->header, find_segment(ring, (uint8_t)(word >> WORD_AT_SEGMENT), size), size};
    }
    prefetch_to_write(ring->next_out);
    if (UNLIKELY(size > CACHE_LINE - offsetof(struct ring_slot, rest))) {
        __builtin_prefetch((const char *)slot + CACHE_LINE);
        prefetch_to_write((const char *)ring->next_out + CACHE_LINE);
    }
    return (struct ring_packet){slot->header, slot->rest, size};
}

void ring_release(struct ring *ring)
{
    uint32_t taken = ++ring->taken;
    ring->next_in = &ring->in->slots[taken % RING_SLOTS];
    atomic_store_explicit(&ring->in->taken, htole32(taken), memory_order_release);
    if (UNLIKELY(taken % PACKETS_PER_ROOM_CHECK == 0) && sleep_of_peer(ring) == RING_AWAITS_ROOM_TOO) {
        wake_peer(ring);
    }
}

bool ring_sleep(struct ring *ring)
{
    bool awaits_room = ring_is_full(ring);
    ring->has_slept = true;
    ring->laps = 0;
    atomic_store_explicit(&ring->in->sleep, htole32(awaits_room ? RING_AWAITS_ROOM_TOO : RING_AWAITS_PACKET),
                          memory_order_relaxed);
    atomic_thread_fence(memory_order_seq_cst);
    if (awaits_room) {
        ring_reclaim(ring);
    }
    uint64_t word = atomic_load_explicit(&ring->next_in->word, memory_order_relaxed);
    return !is_next(ring, le64toh(word)) && ring_is_full(ring) == awaits_room;
}

void ring_trim(struct ring *ring)
{
    ring_reclaim(ring);
    if (ring->busy_segments != 0) {
        return;
    }
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *start = ring->out->segments[0];
    size_t skipped = (page - (uintptr_t)start % page) % page;
    madvise(start + skipped, (sizeof ring->out->segments - skipped) / page * page, MADV_REMOVE);
    ring->has_touched_segments = false;
    ring->segments_in_use = 1;
    ring->next_segment = 0;
    ring->bulk_copy = (struct bulk_copy){0}; /* a trial that has begun would time the page faults */
}
