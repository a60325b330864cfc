/* How much memory the process may use, by its control groups, its resource limits and the host's RAM. These read files
 * of /proc and /sys, and ignore any that is missing. */
#ifndef UCOMM_BASE_MEMORY_LIMITS_H
#define UCOMM_BASE_MEMORY_LIMITS_H

#include <stdint.h>

uint64_t memory_limit_of_process(void);

/* What it can still fill without being killed for that. A resource limit kills nobody: it makes an allocation fail. */
uint64_t memory_left_to_process(void);

/* What counts against RLIMIT_MEMLOCK for RDMA. More than any limit, if that is unknown. */
uint64_t memory_pinned_by_process(void);

/* The number after `key`, on the first line that starts with that. A word such as "max" counts as missing. */
uint64_t read_number_in_file(const char *folder, const char *name, const char *key, uint64_t if_missing);

#endif
