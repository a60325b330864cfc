// What tests of headers, frames, claims and handlers need beyond support.h.
#ifndef TEST_MESSAGES_H
#define TEST_MESSAGES_H

#include "buffer_list.h"
#include "ledger.h"
#include "scratch.h"
#include "support.h"

// As record(), and also copies the header, the frame list and the payload that the result shows to scratch memory.
void record_message(const ucomm_result *result, void *arg);

// Stands for a call's last two arguments: its callback, and the outcome that this fills.
#define INTO(result) record_message, fresh(result)

// What a handler was given, in order.
typedef struct mailbox {
    size_t count;
    outcome messages[64]; // Those past the end are only counted.
} mailbox;

// A ucomm_callback whose argument is a mailbox.
void collect_message(const ucomm_result *result, void *arg);

// Sets a handler that fills a new mailbox, which is in scratch memory.
mailbox *mailbox_open(pair *p, uint32_t id, const ucomm_op_options *options);

// A pattern in scratch memory.
void *scratch_pattern(size_t length, uint64_t seed);

// Options that give a pattern as the header: OP(.tag = 1, HEADER(100, seed)).
#define HEADER(length, seed) .header = scratch_pattern(length, seed), .header_length = (length)

// Frees the blocks of an allocating receive. A NULL ledger stands for malloc.
void free_blocks(const outcome *result, ledger *book);

// The result shows the list's frames, and says that the library has not placed them.
#define assert_described(result, list) check_frames(HERE, result, list, false)

// The result shows the list's frames in host memory that the library chose, and they held the pattern.
#define assert_placed(result, list, seed)                                                                              \
    (check_frames(HERE, result, list, true), assert_pattern((result)->payload, (list).length, seed))

#define assert_header(result, length, seed)                                                                            \
    (assert_int_equal((result)->header_length, length), assert_pattern((result)->header, length, seed))

void check_frames(place at, const outcome *result, buffer_list sent, bool are_placed);

// Receives the next message, whatever its tag, and asserts that it is this pattern.
#define assert_next_message(loop, endpoint, length, seed) check_next_message(HERE, loop, endpoint, length, seed)

void check_next_message(place at, test_loop *loop, ucomm_endpoint *endpoint, size_t length, uint64_t seed);

// Lets all that was sent arrive, and asserts that no tagged message waits.
#define assert_no_message(loop, endpoint)                                                                              \
    (loop_run_until_quiet(loop),                                                                                       \
     assert_status(ucomm_try_probe(endpoint, OP(.tag_ignore = UINT64_MAX), NULL, NULL, NULL), UCOMM_E_NOT_FOUND))

// Sets aside the next message with this tag, once there is one.
#define await_claim(loop, endpoint, tag) check_claim(HERE, loop, endpoint, tag)

ucomm_claim *check_claim(place at, test_loop *loop, ucomm_endpoint *endpoint, uint64_t tag);

#endif
