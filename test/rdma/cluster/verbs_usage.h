// What the kernel says that this process holds of the adapters, and what the adapters have seen.
#ifndef TEST_RDMA_CLUSTER_VERBS_USAGE_H
#define TEST_RDMA_CLUSTER_VERBS_USAGE_H

#include <stddef.h>

typedef struct verbs_usage {
    size_t descriptors;
    size_t pinned_bytes, resident_bytes;
    size_t queue_pairs;
    size_t adapters; // Those on which it has a queue pair.
} verbs_usage;

verbs_usage verbs_usage_now(void);

// How often any adapter of the guest was told that a receiver had no buffer (RNR).
size_t count_receiver_not_ready(void);

#endif
