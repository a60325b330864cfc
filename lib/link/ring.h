/* A pair of one-way packet queues in memory that two processes share. Where that memory comes from, and how a sleeping
 * peer is woken, is up to the link. docs/wire.md has the layout.
 *
 * The peer can write any of the memory at any time. So every number in it is loaded once and then checked, and each
 * side keeps its own counts in private. A writer that stops or dies in mid-packet leaves only an unpublished slot.
 *
 * Ordering rests on C11's model alone, and so holds on aarch64 as on x86:
 *
 * - A packet's bytes are stored before its slot's word (release), and loaded after it (acquire). Streaming stores are
 *   outside that model, and copy_streamed fences them.
 * - A slot and its segment are read before `taken` is stored (release). They are rewritten only after `taken` has been
 *   loaded (acquire).
 * - A side that goes to sleep stores `sleep`, and then loads the word or the count that it waits for. Its peer stores
 *   that word or count, and then loads `sleep`. Each has a sequentially consistent fence between its store and its
 *   load, so at least one sees the other's store: the sleeper stays awake, or the peer rings the doorbell.
 */
#ifndef UCOMM_LINK_RING_H
#define UCOMM_LINK_RING_H

#include "base/hot_path.h"
#include "link/bulk_copy.h"
#include "net/wire_frame.h"

#include <stdatomic.h>

#define RING_SLOTS 64
#define RING_INLINE_MAX 104      /* what fits a slot, behind its word and a frame's header */
#define RING_FRAGMENT (32 * KIB) /* what fits a segment */

enum ring_sleep {
    RING_AWAKE = 0,
    RING_AWAITS_PACKET = 1,
    RING_AWAITS_ROOM_TOO = 2
};

struct ring_slot {
    _Atomic uint64_t word; /* the packet's number (4), the size of its rest (2) and the segment that has it (1) */
    uint8_t header[WIRE_HEADER_SIZE];
    uint8_t rest[RING_INLINE_MAX];
};

/* It starts as zeros. Processors fetch lines in pairs, so the first two words have a pair each. The segments' spare
 * bytes keep their starts from falling into one set of the cache. */
struct ring_memory {
    _Alignas(2 * CACHE_LINE) _Atomic uint32_t sleep; /* the reader's enum ring_sleep */
    _Alignas(2 * CACHE_LINE) _Atomic uint32_t taken; /* packets that the reader is done with */
    _Alignas(2 * CACHE_LINE) struct ring_slot slots[RING_SLOTS];
    uint8_t segments[RING_SLOTS][RING_FRAGMENT + 2 * CACHE_LINE];
};

struct ring {
    struct ring_memory *in;
    struct ring_memory *out;
    struct ring_slot *next_in;
    struct ring_slot *next_out;
    void (*ring_doorbell)(struct ring *ring);
    uint32_t taken;
    uint32_t sent;
    uint32_t released; /* the peer's `taken`, when we last looked */
    bool has_slept;    /* `in->sleep` may be set */

    /* Segments come into use only as the traffic needs them, since a page takes memory once it is touched. */
    unsigned segments_in_use;
    bool has_touched_segments; /* since it was last trimmed */
    unsigned next_segment;
    unsigned laps; /* through those segments, since the last sleep */
    uint64_t busy_segments;
    uint8_t segment_of_slot[RING_SLOTS]; /* plus 1, or 0 for none */
    struct bulk_copy bulk_copy;
};

/* A packet, as the header of its first frame and all the rest. Both are in the shared memory. */
struct ring_packet {
    const uint8_t *header;
    const uint8_t *rest; /* NULL if the slot is malformed */
    size_t rest_size;
};

void ring_init(struct ring *ring, void *in, void *out, void (*ring_doorbell)(struct ring *ring));

static inline bool ring_is_full(const struct ring *ring)
{
    return ring->sent - ring->released == RING_SLOTS;
}

/* Finds out what the peer has taken. A count that cannot be true is ignored. */
void ring_reclaim(struct ring *ring);

/* These two need a ring that is not full. The first also needs a payload of at most RING_INLINE_MAX bytes. */
void ring_put_frame(struct ring *ring, const struct wire_frame *frame);
void ring_put(struct ring *ring, const uint8_t *header, const uint8_t *rest, size_t rest_size);

/* Returns the word of the next packet's slot, or 0 if that packet has not come. */
uint64_t ring_look(struct ring *ring);

/* Takes the word that ring_look has returned. Call ring_release once the packet's bytes have been read. */
struct ring_packet ring_open(struct ring *ring, uint64_t word);
void ring_release(struct ring *ring);

/* Asks the peer to ring the doorbell, once, at its next packet or when a full ring has room again. Returns false if
 * that has happened already. The doorbell must be armed before this. */
bool ring_sleep(struct ring *ring);

/* Gives the pages of the segments that we write back to the kernel, unless the peer has yet to read one. */
void ring_trim(struct ring *ring);

#endif
