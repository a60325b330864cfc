/* Other processes' device memory, mapped by CUDA IPC, for messages and remote access alike.
 *
 * Helpers open and close the mappings. A mapping is counted, and when nobody holds it, it stays in a cache, since
 * opening takes far longer than most copies. A cached mapping keeps memory taken that its process may have freed. So it
 * is closed when the cache is past its limit, when its addresses come back in another allocation, or when the
 * connection ends.
 */
#ifndef UCOMM_MEMORY_MAPPING_H
#define UCOMM_MEMORY_MAPPING_H

#include "memory/export.h"

struct mapping;

struct mapping_waiter {
    struct list node;                               /* remove it to stop waiting */
    void (*settled)(struct mapping_waiter *waiter); /* from a poll or a timer */
};

/* Returns the mapping of that process's allocation, which may still be opening, or NULL without memory. `process`
 * is a number that no other living process has. `connection` is only an identity, for mappings_forget. */
struct mapping *mapping_hold(struct device *device, uint64_t process, const void *connection,
                             const struct cuda_export *exported);

/* Takes NULL too. No copy may be using the mapping for this holder. */
void mapping_release(struct mapping *mapping, bool is_worth_caching);

/* Returns true if the waiter will be told: when the mapping is open, has been refused, or has taken too long. */
bool mapping_await(struct mapping *mapping, struct mapping_waiter *waiter);

/* Why a mapping that is no longer awaited cannot be used, or NULL. */
const char *mapping_refusal(const struct mapping *mapping);

/* Where an address of the exporter's is mapped. */
uint8_t *mapping_translate(const struct mapping *mapping, uint64_t address);

/* Closes the mappings of a process whose last user was that connection, each as soon as nobody holds it. */
void mappings_forget(ucomm_worker *worker, const void *connection);

#endif
