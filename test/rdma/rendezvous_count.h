// Stands between the library and UCX, to count the buffers that this process has received by UCX's rendezvous.
#ifndef TEST_RDMA_RENDEZVOUS_COUNT_H
#define TEST_RDMA_RENDEZVOUS_COUNT_H

#include <stddef.h>

extern size_t rendezvous_count;

#endif
