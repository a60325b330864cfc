// Dask's switches, where there is an RDMA device.
#ifndef TEST_RDMA_SWITCHES_H
#define TEST_RDMA_SWITCHES_H

#include "support/support.h"

// The address of the RDMA device, with port 0.
const char *device_address(void);

void each_switch_gives_its_link(const setup *given);
void rdmacm_needs_only_one_side_to_ask(const setup *given);
void rdmacm_gives_way_to_addresses_off_the_device(const setup *given);
void abandoned_connects_are_survived(const setup *given);
void rdmacm_survives_abandoned_connects(const setup *given);
void a_key_of_the_rdma_transport_takes_effect(const setup *given);

#endif
