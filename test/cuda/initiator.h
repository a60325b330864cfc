// A remote to device memory in a process that runs errands. It is direct if the setup wants CUDA IPC, and else served.
#ifndef TEST_CUDA_INITIATOR_H
#define TEST_CUDA_INITIATOR_H

#include "errand.h"

#define REGION_SIZE (3 * CHUNKS_IN_FLIGHT * CHUNK)
#define LOCAL_SEED 5

// The bytes that tests fill with. The region starts with the first.
enum {
    IN_REGION = 0x11,
    IN_BUFFER = 0x22,
    AFTER_REVOKE = 0x33
};

// For errands. The region lies inside an allocation, and not at its start.
extern struct exposure {
    buffer memory;
    ucomm_region *region;
    outcome notice;
    bool had_pattern_at_notice;
} exposed;

typedef struct initiator {
    pair pair;
    ucomm_remote *remote;
    buffer local; // As long as the region. It starts with the pattern of LOCAL_SEED.
    bool is_direct;
} initiator;

// Does all but the import, and gives the key.
void initiator_prepare(initiator *self, const setup *given, uint8_t *key);

// Asserts that the remote has the path that the setup asks for.
void initiator_open(initiator *self, const setup *given);

void initiator_close(initiator *self);

uint64_t staged_by_target(initiator *self);

// As count_filled(), for the region.
size_t count_remotely(initiator *self, unsigned char byte);

// Has the target start a revoke, whose callback fills the region with AFTER_REVOKE.
void target_starts_revoke(initiator *self);

// Gives the target a turn, and returns what has become of that revoke.
outcome target_goes_on_revoking(initiator *self);

// Gives both workers turns until the revoke has ended, and asserts its success.
void await_revoke(initiator *self);

#endif
