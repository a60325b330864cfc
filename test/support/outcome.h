// Callbacks that only record, because a failed assertion would jump out through the library's frames.
#ifndef TEST_OUTCOME_H
#define TEST_OUTCOME_H

#include "loop.h"

// How one operation ended. It starts zeroed, and a second callback on it fails the test.
typedef struct outcome {
    size_t calls;
    int status;
    int rank;
    ucomm_endpoint *endpoint;
    size_t length;
    uint64_t tag;
    size_t order; // Rises with each callback in the process.
    double at_ms;
    char message[512];
    ucomm_claim *claim;
    ucomm_call_id call;
    int32_t code;
    bool undelivered;

    // Copies, which only record_message() makes.
    const uint8_t *header;
    size_t header_length;
    const ucomm_buffer *frames;
    size_t frame_count;
    const uint8_t *payload; // The frames that the library placed, joined.
} outcome;

// A ucomm_callback whose argument is an outcome.
void record(const ucomm_result *result, void *arg);

// How many operations ended.
typedef struct tally {
    size_t calls;
    size_t failures;
    int last_failure;
} tally;

// A ucomm_callback whose argument is a tally.
void count_result(const ucomm_result *result, void *arg);

// The endpoints that a listener has handed over.
typedef struct arrivals {
    size_t count;
    ucomm_endpoint *last;
} arrivals;

// A ucomm_accept_callback whose argument is an arrivals.
void record_arrival(ucomm_endpoint *endpoint, void *arg);

// Zeroes an outcome and returns it, for use as a callback's argument.
outcome *fresh(outcome *result);

// Returns how many outcomes have had a second callback since this was last called.
size_t take_repeated_callbacks(void);

void check_ended(place at, const outcome *result, int expected);
void check_await(place at, test_loop *loop, const outcome *result, int expected);

#define assert_ended(result, expected) check_ended(HERE, result, expected)
#define assert_pending(result) assert_int_equal((result)->calls, 0)
// Runs the loop until the operation has ended, and asserts its status.
#define await(loop, result, expected) check_await(HERE, loop, result, expected)

// Each starts an operation that `result` records.
#define start_send(endpoint, buffer, length, options, result)                                                          \
    assert_ok(ucomm_send(endpoint, buffer, length, options, record, fresh(result)))
#define start_recv(endpoint, buffer, capacity, options, result)                                                        \
    assert_ok(ucomm_recv(endpoint, buffer, capacity, options, record, fresh(result)))
#define start_close(endpoint, options, result) assert_ok(ucomm_endpoint_close(endpoint, options, record, fresh(result)))
#define watch_close(endpoint, result) assert_ok(ucomm_endpoint_on_close(endpoint, record, fresh(result)))

#endif
