// The memory that one operation sends from or receives into: a list of pieces, on the host and on the device.
#ifndef TEST_CHAOS_LAYOUT_H
#define TEST_CHAOS_LAYOUT_H

#include <ucomm.h>

#include "board.h"
#include "buffer.h"

struct layout {
    ucomm_buffer *pieces;
    size_t count;
    bool on_device;               // Some of it is.
    struct buffer stores[STORES]; // Piece N is in store N modulo STORES. One on the device has no mapping.
    int protection;
    bool is_delayed;
    _Atomic bool stream_has_arrived;
    void *saved[STORES]; // What the stream restores.
};

// Returns the lengths and kinds of a shape's pieces. The next call overwrites them.
const ucomm_buffer *shape_pieces(const struct shape *shape);

void layout_create(struct layout *layout, const struct shape *shape);
void layout_write(const struct layout *layout, const unsigned char *bytes);
void layout_protect(struct layout *layout, int protection);

// Makes the memory unusable until the stream that it returns has done the work now on it.
void *layout_delay(struct layout *layout);

// These state the kind of memory or leave it to be looked up, at random. The list lasts until layout_spoil_loan().
uint32_t layout_lone_kind(const struct layout *layout);
const ucomm_buffer *layout_lend(const struct layout *layout);
void layout_spoil_loan(void);

// For the start and the end of the operation's callback. Both ignore a zeroed layout.
void layout_take_back(struct layout *layout, bool succeeded);
void layout_give_up(struct layout *layout);

// Returns the first `length` bytes of any list, in host memory. The next call overwrites them.
const unsigned char *pieces_read(const ucomm_buffer *pieces, size_t count, size_t length);

#endif
