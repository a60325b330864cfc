// A device transfer between two processes that the test double stops or fails half-way, and what can be done to it
// then.
#ifndef TEST_CUDA_MIDWAY_H
#define TEST_CUDA_MIDWAY_H

#include "buffer.h"

#include <cuda_double.h>

typedef enum route {
    STAGED, // The peer's buffer is host memory.
    BY_IPC, // The receiver copies.
} route;

// Runs a scenario on a route twice: with this process sending, and with it receiving.
typedef void scenario(const setup *given, route path, bool sending);
void play_both_roles(scenario *play, const setup *given, route path);

// The same, with the message in several large frames.
void play_in_frames(scenario *play, const setup *given, route path);

// Each also asserts that no copy touched a buffer at its callback, that the peer's operation ends, and that nothing
// leaks.
scenario stalled_copy_holds_up_nothing_else;
scenario cancel_ends_it;
scenario close_lets_it_finish;
scenario forced_close_ends_it;
scenario forced_close_ends_it_during_a_capture;
scenario worker_destroy_ends_it;
scenario timeout_ends_it;
scenario peer_kill_ends_it;
scenario refused_copy_ends_it;
scenario device_fault_ends_it;

// Runs the loop until a held copy reads or writes the buffer.
void await_copy_of(test_loop *loop, const buffer *b);

// Runs the loop until the double has that many IPC mappings. They are closed in the background.
void await_mappings(test_loop *loop, size_t count);

// The double holds what it held at `before`.
void assert_nothing_leaked(cuda_double_counts before);

#endif
