/* How one rank does its part of a collective: a few phases, each a series of steps, worked out one step at a time. It
 * does no I/O.
 *
 * Unless a block goes straight to its owner, a rank deals only with its *neighbours*, which are a power of two away in
 * either direction, whatever the root. It exchanges a message with them in every round, even an empty one. That has two
 * effects. No rank can finish before all have begun. And ranks that disagree on the call cannot all be waiting for one
 * another: since everyone sends, some message crosses from one opinion to the other.
 */
#ifndef UCOMM_GROUP_COLLECTIVE_PLAN_H
#define UCOMM_GROUP_COLLECTIVE_PLAN_H

#include "base/bytes.h"
#include "group/collective/collective.h"

/* So much of a message goes without waiting for its receiver. */
#define EAGER_BYTES (32 * KIB)

/* Bytes of a buffer, which carry on at its start when they reach its end. */
struct stretch {
    uint8_t *buffer;
    size_t buffer_size;
    size_t offset;
    size_t length;
};

/* At most one send, one receive and one copy, which may happen in any order. */
struct step {
    int to; /* or UCOMM_NO_RANK */
    struct stretch sent;

    int from; /* or UCOMM_NO_RANK */
    struct stretch received;
    const uint8_t *operand; /* if set, what arrives is combined with this buffer, at the same offsets */
    bool arrival_is_first;  /* of the two operands */
    bool overwrites_sent;   /* so the receive waits for the send, which is within EAGER_BYTES */

    uint8_t *copy_to;
    const uint8_t *copy_from;
    size_t copy_length;
};

struct plan;

/* Fills in the step, which starts with nothing to do. Returns false if the phase has no such round. */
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

    /* Where the ranks' blocks are put together, end to end. They have these offsets, or else share it evenly. */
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

/* Instead of a collective's own data, all ranks add up these words. */
void plan_begin_sum(struct plan *plan, uint64_t *words, size_t count);

/* Returns false at the end. The step before has been done. */
bool plan_next(struct plan *plan, struct step *step);

void plan_end(struct plan *plan);

static inline int count_doublings(int size)
{
    return size > 1 ? 32 - __builtin_clz((unsigned)size - 1) : 0;
}

/* For a number that is less than the size away from being a rank. */
static inline int wrap_rank(int number, int size)
{
    if (number < 0) {
        return number + size;
    }
    return number >= size ? number - size : number;
}

/* The neighbours, for `index` below twice the doublings. One may come twice. */
static inline int neighbour_of(int rank, int size, int index)
{
    int distance = 1 << (index / 2);
    return wrap_rank(index % 2 == 0 ? rank + distance : rank - distance, size);
}

#endif
