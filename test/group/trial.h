// One call of any collective on one rank, with its buffers, and with what they must hold afterwards.
#ifndef TEST_GROUP_TRIAL_H
#define TEST_GROUP_TRIAL_H

#include "reference.h"
#include "team.h"

typedef enum trial_kind {
    BARRIER,
    ALLREDUCE,
    REDUCE_SCATTER,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    BROADCAST, // This and those below have a root.
    REDUCE,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    TRIAL_KINDS
} trial_kind;

// Memory other than the host's.
typedef struct trial_memory {
    void *(*copy_in)(const void *bytes, size_t size); // Allocates.
    void (*copy_out)(void *bytes, const void *from, size_t size);
    void (*free)(void *memory);
} trial_memory;

// All ranks give the same, except that the last four may differ.
typedef struct trial_spec {
    trial_kind kind;
    int type;
    int reduction;
    int root;
    size_t count; // Where blocks may differ, they have this many elements, a few more, or none.
    uint64_t seed;
    bool is_in_place;
    bool has_gaps;                    // Listed blocks lie apart, in reverse order.
    const trial_memory *input_memory; // NULL for the host's.
    const trial_memory *output_memory;
} trial_spec;

typedef struct trial_side {
    size_t counts[TEAM_MAX];
    size_t offsets[TEAM_MAX];
    size_t size;     // In bytes.
    uint8_t *wanted; // What the buffer must hold in the end, with a margin behind it.
    uint8_t *buffer;
    uint8_t *given; // What the call gets.
    const trial_memory *memory;
} trial_side;

typedef struct trial {
    trial_spec spec;
    ucomm_group *group;
    int rank;
    int size;
    trial_side input;
    trial_side output;
    outcome end;
} trial;

// Any spec for that many ranks, with a count of at most `max_bytes`.
trial_spec trial_random_spec(uint64_t *state, int size, size_t max_bytes);

trial *trial_prepare(ucomm_group *group, const trial_spec *spec);
void trial_start(trial *t, const ucomm_op_options *options);

// Asserts that the call has succeeded, that the output is right, and that no other byte has changed. Frees the trial.
void trial_check(trial *t);
void trial_free(trial *t);

// All of those.
void trial_run(member *self, const trial_spec *spec);

#endif
