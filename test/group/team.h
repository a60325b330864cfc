// A group whose ranks are processes. The test's own process is none of them: it makes the id, as a scheduler would.
#ifndef TEST_GROUP_TEAM_H
#define TEST_GROUP_TEAM_H

#include "party.h"

#define TEAM_MAX 64

typedef struct member member;

// What every rank is told.
typedef struct briefing {
    int size;
    uint32_t links;
    uint64_t seed; // This and the next are for the test's own use.
    int variant;
    void (*prepare)(member *self); // Optional. It opens self->loop, in place of the usual way.
    void (*body)(member *self);
} briefing;

// One rank, in its own process.
struct member {
    briefing briefing;
    int rank; // In the first group.
    process *parent;
    test_loop loop;
    const char *address; // Where it listens.
    uint32_t partition_timeout_ms;
    uint32_t flags;     // Of the group.
    ucomm_group *group; // Whichever this is when the body returns is destroyed.
};

typedef struct team {
    int size;
    process ranks[TEAM_MAX];
} team;

// Returns once the ranks have met. Each then joins, runs the body, destroys its group and exits.
void team_start(team *t, const briefing *told);

// As process_hear(), with patience for a whole body.
void team_hear(team *t, int rank, void *data, size_t length);

// A barrier, for process_meet() on each rank but that one, which may be UCOMM_NO_RANK.
void team_meet(team *t, int absent);

// Every rank that has not been waited for must exit with 0.
void team_finish(team *t);

// Both of those.
void team_run(const briefing *told);

// The parts of team_start(), for a test that makes the id itself, or starts each process in its own way.
void team_start_rank(team *t, int rank);
void team_brief_rank(team *t, int rank, const briefing *told, const char *id);

// Shrinks self->group, and destroys the old one. Returns the rank that this process has in the new.
int member_shrink(member *self, uint32_t timeout_ms);

// Returns a child of self->group, or NULL for UCOMM_NO_COLOR.
ucomm_group *member_split(member *self, int color);

void member_destroy(member *self, ucomm_group *group);
void member_barrier(member *self);

#endif
