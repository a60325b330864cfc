// Lists of buffers in mixed kinds of memory, with one pattern spread over them.
#ifndef TEST_CUDA_TABLE_H
#define TEST_CUDA_TABLE_H

#include "buffer.h"

typedef struct column {
    placement at;
    size_t size;
} column;

#define COLUMNS_MAX 16

typedef struct table {
    buffer owners[COLUMNS_MAX];
    ucomm_buffer buffers[COLUMNS_MAX];
    size_t count;
    size_t length; // Of them all.
} table;

table table_blank(const column *columns, size_t count);
#define TABLE(...) table_blank((const column[]){__VA_ARGS__}, COUNT(((const column[]){__VA_ARGS__})))

// Host and device columns, empty, tiny and of several chunks, with runs of each kind.
table table_mixed(placement device);

// A blank table of the same sizes, all in one kind of memory.
table table_like(const table *model, placement at);

void table_fill(const table *t, uint64_t seed);

// It holds the pattern, and nothing was written beside a column.
bool table_holds(const table *t, uint64_t seed);

void table_free(const table *t);

// Whether the buffers, in whatever memory, hold the pattern. It asserts nothing, so a callback may use it.
bool frames_hold(const ucomm_buffer *frames, size_t count, uint64_t seed);

// What a receive or a handler was given.
typedef struct delivery {
    uint64_t seed; // Set by the test.
    outcome ended;
    ucomm_buffer frames[COLUMNS_MAX];
    size_t count;
    bool is_intact; // The library had placed the frames, and in the callback they held the pattern.
} delivery;

// A ucomm_callback whose argument is a delivery.
void record_delivery(const ucomm_result *result, void *arg);

// Starts a receive into blocks from the allocators that the options name.
void start_delivery(delivery *d, ucomm_endpoint *endpoint, ucomm_op_options *options, uint64_t seed);

// Asserts that the table arrived intact, with its host columns in `host` and the others in `device`.
void check_delivered(place at, const delivery *d, const table *sent, placement host, placement device);
#define assert_delivered(d, sent, host, device) check_delivered(HERE, d, sent, host, device)

// Gives each block back to the allocator for its kind that the options name, or to free().
void free_frames(const ucomm_buffer *frames, size_t count, const ucomm_op_options *options);

// Sends the table as frames.
void start_table(ucomm_endpoint *endpoint, const table *t, outcome *result);

// The body of a second process that takes each message into a device pool and malloc, and sends its frames back.
void table_echo_peer(pair *p);

// Sends a new pattern in `source` to that process, and asserts that it comes back in `target`.
void assert_table_echo(pair *p, const table *source, const table *target);

#endif
