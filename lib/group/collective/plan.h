/* One rank's schedule for a collective: a few phases, each a series of steps, computed one step at a time. No I/O.
 *
 * Unless blocks go directly to their owners, a rank talks only to its neighbours (protocol.h), whatever the root. Every
 * algorithm must send a message in every round, an empty one if there is no data, so that no rank can finish before all
 * have begun. The signature's short sequence number relies on that. It also keeps ranks whose calls differ from a
 * deadlock: since all send, some rank receives a signature that differs from its own.
 */
#ifndef UCOMM_GROUP_COLLECTIVE_PLAN_H
#define UCOMM_GROUP_COLLECTIVE_PLAN_H

#include "base/bytes.h"
#include "group/collective/collective.h"
#include "group/protocol.h"
#include "memory/layout.h"

/* This much of a message is sent without waiting for the receiver. */
#define EAGER_BYTES (32 * KIB)

/* A range of a buffer, which wraps round from the buffer's end to its start. */
struct stretch {
    uint8_t *buffer;
    size_t buffer_size;
    size_t offset;
    size_t length;
};

/* From that offset within the stretch up to its end, or to where it wraps round. */
static inline struct span stretch_span(const struct stretch *stretch, size_t at)
{
    size_t offset = stretch->offset + at;
    offset -= offset >= stretch->buffer_size ? stretch->buffer_size : 0;
    return (struct span){.bytes = stretch->buffer + offset,
                         .size = smaller(stretch->length - at, stretch->buffer_size - offset)};
}

/* At most one send, one receive and one copy, which may happen in any order. */
struct step {
    int to; /* or UCOMM_NO_RANK */
    struct stretch sent;

    int from; /* or UCOMM_NO_RANK */
    struct stretch received;
    const uint8_t *operand; /* if set, what arrives is combined with this buffer, at the same offsets */
    bool arrival_is_first;  /* what arrives is the first operand of the reduction */
    bool overwrites_sent;   /* the receive must wait for the send, which is at most EAGER_BYTES */

    uint8_t *copy_to;
    const uint8_t *copy_from;
    size_t copy_length;
};

struct plan;

/* Fills in the step, which is empty on entry. Returns false if the phase has no such round. */
typedef bool (*phase)(struct plan *plan, int round, struct step *step);

struct plan {
    const phase *phases; /* those that are left, up to a NULL */
    int round;
    int rank;
    int size;
    int doublings; /* how many powers of two are below the size */

    const struct collective *collective;
    uint8_t *input; /* in host memory */
    uint8_t *output;
    combiner combine;
    uint8_t *partial; /* what this rank has combined so far */

    /* The *work buffer* holds the ranks' blocks end to end: at `offsets`, or evenly divided if that is NULL. */
    uint8_t *work;
    size_t work_size;
    size_t *offsets;

    uint8_t *scratch; /* kept between collectives */
    size_t scratch_size;
};

void plan_init(struct plan *plan, int rank, int size);
void plan_free(struct plan *plan);

/* Returns false without memory. */
bool plan_begin(struct plan *plan, const struct collective *collective, uint8_t *input, uint8_t *output);

/* These plan a short allreduce in place, for the library's own use. With no words it is a barrier. */
void plan_begin_combining(struct plan *plan, void *words, size_t size, combiner combine);
void plan_begin_sum(struct plan *plan, uint64_t *words, size_t count);

/* Returns false if no step is left. The previous step must be complete. */
bool plan_next(struct plan *plan, struct step *step);

void plan_end(struct plan *plan);

#endif
