// The peer's memory-limit. Some have so little that senders wait for it, and a long payload must go in alone.
#include "peer.h"

enum {
    UNBUDGETED_PER_ENDPOINT = 32 << 10,
    LONGEST_PAYLOAD_COST = MAX_LENGTH + (1 << 20) // With its header and its frames.
};

const char *memory_choose_limit(void)
{
    static const char *const small[] = {"2M", "3M", "4M"}; // Less would lower max_frames below MAX_PIECES.
    return has_small_budget(self.index) ? PICK(small) : "512M";
}

void memory_check_held(void)
{
    ucomm_counters now = {.struct_size = sizeof now};
    CALL(ucomm_worker_counters(self.worker, &now));
    uint64_t floors = (uint64_t)now.endpoints * UNBUDGETED_PER_ENDPOINT;
    uint64_t half = now.memory_limit / 2;
    uint64_t long_payloads = now.memory_limit / 8 * 3; // The least share that they have.
    uint64_t overdraft = long_payloads < LONGEST_PAYLOAD_COST ? LONGEST_PAYLOAD_COST - long_payloads : 0;
    CHECK(now.credit_bytes <= half + floors &&
              now.held_bytes + now.credit_bytes <= now.memory_limit + overdraft + floors,
          "peer %d holds %ju bytes and has promised %ju to %u endpoints, with a memory-limit of %ju", self.index,
          (uintmax_t)now.held_bytes, (uintmax_t)now.credit_bytes, now.endpoints, (uintmax_t)now.memory_limit);
    board->counts[COUNT_TIGHT_LOOKS] += now.held_bytes >= now.memory_limit / 4;
}
