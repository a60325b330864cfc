#include "settings/nearest.h"

#include "ucomm/topology.h"

#include <stdio.h>

static int write_devices(const ucomm_topology *topology, int device, char devices[UCX_VALUE_MAX])
{
    const ucomm_gpu *gpu = ucomm_topology_gpu(topology, device);
    if (gpu == NULL) {
        return FAIL_CALL(UCOMM_E_NOT_FOUND, "this process sees no GPU with the index %d (the setting device)", device);
    }
    if (gpu->net_devices[0] == '\0') {
        return FAIL_CALL(UCOMM_E_NOT_FOUND, "this machine has no adapter that is up");
    }
    snprintf(devices, UCX_VALUE_MAX, "%s", gpu->net_devices);
    return UCOMM_OK;
}

int nearest_net_devices(uint64_t device, char devices[UCX_VALUE_MAX])
{
    if (device == SETTING_UNSET) {
        return FAIL_CALL(UCOMM_E_INVALID, "net-devices=nearest needs the setting device, the index of a GPU");
    }
    ucomm_topology *topology;
    int status = ucomm_topology_load(NULL, &topology);
    if (status == UCOMM_OK) {
        status = write_devices(topology, (int)device, devices);
        ucomm_topology_destroy(topology);
    }
    return status == UCOMM_OK ? UCOMM_OK : FAIL_CALL(status, "net-devices=nearest: %s", call_failure()->cause);
}
