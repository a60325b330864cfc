/* net-devices=nearest. */
#ifndef UCOMM_SETTINGS_NEAREST_H
#define UCOMM_SETTINGS_NEAREST_H

#include "settings/own.h"

/* Writes the adapters that are nearest to the CUDA device with this index. Failure is recorded as the call's. */
int nearest_net_devices(uint64_t device, char devices[UCX_VALUE_MAX]);

#endif
