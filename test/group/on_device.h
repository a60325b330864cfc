// Trials in device memory, through the CUDA runtime alone, so that they work on the double and on a real GPU.
#ifndef TEST_GROUP_ON_DEVICE_H
#define TEST_GROUP_ON_DEVICE_H

#include "cuda/kernel.h"
#include "trial.h"

// That of the thread's current device.
extern const trial_memory device_memory;

// Opens self->loop with a worker that is bound to the device, which becomes the thread's current one.
void member_bind(member *self, int device);

// Sets the environment that the ranks inherit: it keeps NCCL on loopback, and gives its double a folder until exit.
void prepare_for_nccl(void);

// A collective of int32 on device buffers.
trial *prepare_on_device(ucomm_group *group, trial_kind kind, size_t count);
trial *start_on_device(ucomm_group *group, trial_kind kind, size_t count, uint32_t timeout_ms);

// Waits for all before it checks any, since checking waits for the device and runs no loop.
void finish_all(test_loop *loop, trial **trials, size_t count);

// Whether the trial is pending, and what ucomm_worker_pending() says it waits for contains the text.
bool waits_for(test_loop *loop, const trial *t, const char *text);

// Every kind of collective, short and long, in place and not, on device buffers. Returns how many there were.
size_t try_all_on_device(member *self);

// An allreduce of what a stream has yet to write: a new one, and then each default stream.
void try_behind_a_kernel(member *self, int device);

#endif
