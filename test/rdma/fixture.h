// Two processes on the RDMA link.
#ifndef TEST_RDMA_FIXTURE_H
#define TEST_RDMA_FIXTURE_H

#include "support/support.h"

#define FRAGMENT 8192
#define EAGER_LIMIT (64 * KIB)

// More than one turn of the loop can take in. Before it expires a timer, the loop polls for as long as something
// arrives, up to 64 times, and the emulated adapter reads 2 MiB within each poll.
#define HUGE_SIZE (176 * MIB)

void assert_rdma(const ucomm_endpoint *endpoint);

// As pair_open_remote(), with deadlines that suit an emulated device. Of the permitted links, RDMA must come up.
void open_on(pair *p, uint32_t links, void (*body)(pair *p));

void close_in_order(pair *p);

#endif
