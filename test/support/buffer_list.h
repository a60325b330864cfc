// Lists of host buffers in scratch memory. The buffers lie apart, so that a byte put beside one shows.
#ifndef TEST_BUFFER_LIST_H
#define TEST_BUFFER_LIST_H

#include "pattern.h"

typedef struct buffer_list {
    ucomm_buffer *buffers; // An empty one has no address.
    size_t count;
    size_t length; // Of them all.
} buffer_list;

// Stands for the two arguments that give a list to the library.
#define ALL_OF(list) (list).buffers, (list).count

// These make blank lists.
buffer_list list_of(const size_t *lengths, size_t count);
#define LIST(...) list_of((const size_t[]){__VA_ARGS__}, COUNT(((const size_t[]){__VA_ARGS__})))
buffer_list list_even(size_t count, size_t each);
buffer_list list_cut_at_random(size_t length, size_t count, uint64_t *random);

// Spreads one pattern over the list, and returns the list.
buffer_list list_filled(buffer_list list, uint64_t seed);

// The first `length` bytes of the buffers, joined in scratch memory.
uint8_t *buffers_joined(const ucomm_buffer *buffers, size_t count, size_t length);

// Whether the list starts with `length` bytes of the pattern, and is blank everywhere else.
bool list_holds(buffer_list list, size_t length, uint64_t seed);

#define assert_list_holds(list, length, seed) assert_true(list_holds(list, length, seed))
#define assert_list_blank(list) assert_true(list_holds(list, 0, 0))

#endif
