// What the tests on the double of NCCL share.
#ifndef TEST_GROUP_ON_NCCL_H
#define TEST_GROUP_ON_NCCL_H

#include "on_device.h"

#include <cuda_double.h>
#include <nccl_double.h>

// A briefing's `prepare`. The rank's device is its rank modulo 2.
void take_own_gpu(member *self);

void finish(member *self, trial *t);
void check_a_sum(member *self);

#endif
