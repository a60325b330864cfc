// A direct region of the hub, which nodes write and read.
#ifndef TEST_RDMA_CLUSTER_DIRECT_ACCESS_H
#define TEST_RDMA_CLUSTER_DIRECT_ACCESS_H

#include "node.h"

typedef struct lent_region {
    void *data;
    uint8_t key[UCOMM_KEY_SIZE];
} lent_region;

// The region lives as long as the member's worker.
lent_region lend_region(member *m);

// The node imports the key on that connection, and puts and gets while the hub's loop does not run.
void assert_direct_access(member *hub, node *n, ucomm_endpoint *endpoint, const lent_region *region);

#endif
