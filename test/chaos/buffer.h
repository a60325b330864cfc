// Buffers whose misuse is a crash: each ends at a guard page, and is made inaccessible when it is given up.
#ifndef TEST_CHAOS_BUFFER_H
#define TEST_CHAOS_BUFFER_H

#include <stddef.h>

struct buffer {
    unsigned char *data;
    size_t length;
    unsigned char *mapping;
    size_t mapping_length;
};

struct buffer buffer_create(size_t length);

// Takes PROT_* values.
void buffer_protect(const struct buffer *buffer, int protection);

// The address stays inaccessible until many more buffers have been given up. Ignores a zeroed buffer.
void buffer_give_up(const struct buffer *buffer);

#endif
