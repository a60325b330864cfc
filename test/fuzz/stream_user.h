// The program behind the listener that stream.c writes to. Its endpoints have operations of every kind pending.
#ifndef TEST_FUZZ_STREAM_USER_H
#define TEST_FUZZ_STREAM_USER_H

#include <stddef.h>
#include <stdint.h>

// Returns the listener's port, on 127.0.0.1.
uint16_t user_listen(void);

void user_run_until_quiet(void);

// The numbers are in words.dict.
enum user_action {
    USER_CANCEL,
    USER_CANCEL_ALL,
    USER_RECEIVE,
    USER_RECEIVE_FROM_ANY,
    USER_SEND,
    USER_CLOSE,
    USER_CLOSE_BY_FORCE,
    USER_REFUSE_CLAIM,
    USER_RECEIVE_CLAIM,
    USER_REPLY,
    USER_FAIL_CALL,
    USER_RUN_SHORT_OF_MEMORY,
    USER_RUN
};

// The number picks an operation, an endpoint or a size. Any action past the last is USER_RUN.
void user_act(enum user_action action, size_t number);

// Closes every endpoint, and requires that each operation has ended once and that the budget is whole again.
void user_finish(void);

#endif
