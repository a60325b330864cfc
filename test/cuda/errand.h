// A second process that does nothing but the errands that the test gives it. Its loop stands still between them, so the
// test can hold a transfer at any stage, however fast the device is.
#ifndef TEST_CUDA_ERRAND_H
#define TEST_CUDA_ERRAND_H

#include "buffer.h"

#define ERRAND_DATA_MAX (4 * KIB)

// It gets the pair of the process that runs it, and may assert.
typedef void errand(pair *p, void *data);

// The body of the second process.
void errand_peer(pair *p);

// Returns once the second process has run the errand. The data is copied there and back, and may be NULL.
void run_errand(pair *p, errand *task, void *data, size_t size);

// Has the second process destroy its worker, and asserts that it exits with 0.
void dismiss_peer(pair *p);

// An errand that gives the worker one turn.
errand take_turn;

// Gives the two workers turns until the operation, which is this process's, has ended.
void check_await_in_turns(place at, pair *p, const outcome *result, int expected);
#define await_in_turns(p, result, expected) check_await_in_turns(HERE, p, result, expected)

// A table of tests with this runs each staged, over each link, and then by CUDA IPC.
#define STAGED_AND_BY_IPC(function) TEST(function, EACH_LINK), BY_IPC_ONLY(function)
#define BY_IPC_ONLY(function) ((test_case){#function "/ipc", function, ONCE})
bool wants_ipc(const setup *given);

// Rules CUDA IPC out for the messages of later workers, unless the setup asks for it.
void choose_device_path(const setup *given);

#endif
