/* What the rest of the library asks of the topology. */
#ifndef UCOMM_TOPOLOGY_TOPOLOGY_H
#define UCOMM_TOPOLOGY_TOPOLOGY_H

#include "base/failure.h"
#include "ucomm/topology.h"

/* Writes ucomm_gpu::net_devices for this machine's GPU with that CUDA index. It fails if that would be empty. */
int topology_nearest_net_devices(int index, char *net_devices, size_t capacity, struct failure *failure);

#endif
