// A function of the test program, run in a second process. The program is executed afresh for it, because a child that
// is only forked cannot use the library. A child dies with the thread that started it.
#ifndef TEST_PROCESS_H
#define TEST_PROCESS_H

#include "loop.h"

#include <sys/types.h>

typedef struct process {
    pid_t pid;   // 0 once it has been waited for.
    int channel; // A stream socket to the other process.
} process;

// The child inherits the environment. It may assert, and exits with 0 when `body` returns.
void process_start(process *child, void (*body)(process *parent));

// In a child of process_start(), runs its body and exits. RUN_TESTS calls this; any other main() must do so first.
void process_run_if_child(void);

// Each process is loaded at an address of its own, so they name a function of the program by its offset.
typedef void (*any_function)(void);
uintptr_t process_offset_of(any_function function);
any_function process_function_at(uintptr_t offset);

void process_tell(process *other, const void *data, size_t length);

// Blocks until the other process has told that much.
void process_hear(process *other, void *data, size_t length);

// Returns when both processes have called it. Meanwhile it runs `loop`, unless that is NULL.
void process_meet(process *other, test_loop *loop);

// Returns once the child has stopped.
void process_stop(process *child);

void process_resume(process *child);

// Sends SIGKILL, and returns once the child is gone.
void process_kill(process *child);

// Returns the child's exit code, or 128 plus the signal that ended it.
int process_wait(process *child);

#endif
