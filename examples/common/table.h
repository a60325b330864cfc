/*
 * How table_server and table_client describe a table. Each is one message: this schema as its header, and then two
 * frames for each column, the values and the null mask. Both sides are taken to have the same byte order.
 */
#ifndef EXAMPLES_TABLE_H
#define EXAMPLES_TABLE_H

#include <stddef.h>
#include <stdint.h>

enum {
    MAX_COLUMNS = 4,
    MAX_FRAMES = 2 * MAX_COLUMNS
};

typedef struct schema {
    char name[20];
    uint32_t column_count;
    uint64_t rows;
    struct {
        uint32_t width;    /* The bytes of a value. */
        uint32_t nullable; /* If not, its mask is an empty frame. */
    } columns[MAX_COLUMNS];
} schema;

static inline size_t frame_length(const schema *table, size_t frame)
{
    if (frame % 2 == 0) {
        return table->rows * table->columns[frame / 2].width;
    }
    return table->columns[frame / 2].nullable ? (table->rows + 7) / 8 : 0;
}

/* The contents are a pattern that differs from frame to frame, so that the client can check every byte. */
static inline uint64_t frame_seed(uint64_t table_number, size_t frame)
{
    return table_number * MAX_FRAMES + frame;
}

#endif
