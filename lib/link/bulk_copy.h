/* Copies packets into and out of memory that another core shares, in the way that is quickest now.
 *
 * Ordinary stores are the fastest when the two cores share a cache. When they do not, each store first takes the line
 * back from the reader, and streaming past the caches is several times as fast. Whether memcpy beats a loop of vector
 * stores depends on the processor, and on that distance too. Processes move, so a link keeps timing all three ways.
 *
 * What a way costs depends on where the last copy to that place has left its lines. So a trial of copying in goes to
 * one place twice in its way, and times only the second copy. That also keeps page faults out of the timing. A trial of
 * copying out times the second of two copies in a row, since the vector loop fetches ahead into the next packet.
 */
#ifndef UCOMM_LINK_BULK_COPY_H
#define UCOMM_LINK_BULK_COPY_H

#include <stddef.h>
#include <stdint.h>

enum copy_way {
    COPY_BY_MEMCPY,
    COPY_CACHED,
    COPY_STREAMED,
    COPY_WAYS
};

struct copy_trial {
    const uint8_t *place; /* that has had the first copy, or NULL */
    uint32_t costs[2];    /* the last two timings, in nanoseconds for each MiB; 0 until there is one */
};

struct copy_choice {
    enum copy_way way;
    unsigned trials_started; /* in this round */
    size_t round_bytes;
    struct copy_trial trials[COPY_WAYS];
};

/* All zeros is a new one. Short and long copies choose apart, since the ways differ in what it costs to start them. */
struct bulk_copy {
    struct copy_choice choices[2];
};

void bulk_copy_in(struct bulk_copy *copy, uint8_t *to, const uint8_t *from, size_t size);

/* Leaves the destination in the caches. */
void bulk_copy_out(struct copy_choice *choice, uint8_t *to, const uint8_t *from, size_t size);

#endif
