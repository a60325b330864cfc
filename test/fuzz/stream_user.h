// The program behind the listener that stream.c writes to. Its endpoints have operations of every kind pending.
#ifndef TEST_FUZZ_STREAM_USER_H
#define TEST_FUZZ_STREAM_USER_H

#include <stdint.h>

// Returns the listener's port, on 127.0.0.1.
uint16_t user_listen(void);

void user_run_until_quiet(void);

// Starts more operations, cancels one, settles a claim or closes an endpoint, as the number has it.
void user_act(uint8_t choice);

// Closes every endpoint, and requires that each operation has ended once.
void user_finish(void);

#endif
