/* One rank's schedule for a collective: a few phases, each a series of steps, computed one step at a time. No I/O.
 *
 * Unless blocks go directly to their owners, a rank talks only to its neighbours (protocol.h), whatever the root: in
 * the group, or in its subgroups (by_host.h). Every algorithm must send a message in every round, an empty one if there
 * is no data, so that no rank can finish before all have begun. The signature's short sequence number relies on that.
 * It also keeps ranks whose calls differ from a deadlock: since all send, some rank receives a signature that differs
 * from its own.
 */
#ifndef UCOMM_GROUP_COLLECTIVE_PLAN_H
#define UCOMM_GROUP_COLLECTIVE_PLAN_H

#include "base/bytes.h"
#include "group/collective/average.h"
#include "group/collective/collective.h"
#include "group/hosts.h"
#include "group/protocol.h"
#include "memory/layout.h"

/* This much of a message is sent without waiting for the receiver. */
#define EAGER_BYTES (32 * KIB)

/* Up to this length latency matters more than bandwidth, so a vector is sent whole. */
#define SHORT_VECTOR (16 * KIB)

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
    size_t copy_length;                  /* in bytes of `copy_from` */
    const struct conversion *conversion; /* NULL for a plain copy */
};

static inline void step_copy(struct step *step, uint8_t *to, const uint8_t *from, size_t length)
{
    step->copy_to = to;
    step->copy_from = from;
    step->copy_length = to != from ? length : 0;
    step->conversion = NULL;
}

/* Where a piece starts, if a vector is cut into that many. The first pieces may have one element more. */
static inline size_t even_offset(size_t size, size_t width, int piece, int pieces)
{
    size_t elements = size / width;
    return (elements / (size_t)pieces * (size_t)piece + smaller((size_t)piece, elements % (size_t)pieces)) * width;
}

struct plan;

/* Fills in the step, which is empty on entry. Returns false if the phase has no such round. */
typedef bool (*phase)(struct plan *plan, int round, struct step *step);

#define ALGORITHM(name, ...) static const phase name[] = {__VA_ARGS__, NULL}

/* Memory that is kept between collectives. */
struct scratch {
    uint8_t *bytes;
    size_t size;
};

enum subgroup {
    SUBGROUP_NONE,
    SUBGROUP_FOLD,
    SUBGROUP_ROW,
    SUBGROUP_COLUMN
};

/* For by_host.c. */
struct grid {
    const struct hosts *hosts; /* NULL if the algorithms need not regard them */
    int own_rank;
    size_t *offsets; /* room for those of any subgroup */

    int columns;
    int rotation;
    int root_host;
    enum subgroup subgroup;
    uint8_t *work; /* these three are the collective's, of which the plan has the subgroup's part */
    size_t work_size;
    uint8_t *partial;
};

/* For an average, whose sum the rest of the plan computes. */
struct averaging {
    const struct collective *collective;
    const uint8_t *input;
    uint8_t *output;
    struct collective sum;
    const phase *summing;
    struct scratch widened;
};

struct plan {
    const phase *phases; /* those that are left, up to a NULL */
    int round;

    /* In the group, or in the subgroup that runs the present phase. */
    int rank;
    int size;
    int doublings; /* how many powers of two are below the size */
    int root;
    int has_all; /* the rank to which an allgather need not send, or UCOMM_NO_RANK */

    const struct collective *collective;
    uint8_t *input; /* in host memory */
    uint8_t *output;
    combiner combine;
    uint8_t *partial; /* what this rank has combined so far */

    /* The *work buffer* holds the ranks' blocks end to end: at `offsets`, or evenly divided if that is NULL. */
    uint8_t *work;
    size_t work_size;
    const size_t *offsets;
    size_t *listed; /* the offsets of an allgatherv, from malloc */

    const phase *afterwards; /* more phases, or NULL */
    struct scratch scratch;
    struct grid grid;
    struct averaging averaging;
};

void plan_init(struct plan *plan, int rank, int size);
void plan_free(struct plan *plan);

/* The hosts must outlive the plan. Returns false without memory. */
bool plan_regard_hosts(struct plan *plan, const struct hosts *hosts);

/* Into how many pieces a long reduction cuts its vector. */
int plan_pieces(const struct plan *plan);

/* Returns false without memory. */
bool plan_begin(struct plan *plan, const struct collective *collective, uint8_t *input, uint8_t *output);

/* These plan a short allreduce in place, for the library's own use. With no words it is a barrier. */
void plan_begin_combining(struct plan *plan, void *words, size_t size, combiner combine);
void plan_begin_sum(struct plan *plan, uint64_t *words, size_t count);

/* Returns false if no step is left. The previous step must be complete. */
bool plan_next(struct plan *plan, struct step *step);

void plan_end(struct plan *plan);

/* These are for the choice of an algorithm, and return false without memory. The work buffer is `buffer` if this rank
 * has it, and otherwise scratch. */
bool plan_work_in(struct plan *plan, const phase *algorithm, bool has_buffer, uint8_t *buffer, size_t size);

/* Fills in `listed`, for the ranks in that order, or in their own if it is NULL. `is_packed`: whether the output can
 * serve as the work buffer. */
bool plan_list_blocks(struct plan *plan, const int *order, bool *is_packed);

#endif
