#include "layout.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "device.h"
#include "support/pattern.h"

static ucomm_buffer loan[MAX_PIECES];
static size_t loan_count;

const ucomm_buffer *shape_pieces(const struct shape *shape)
{
    static ucomm_buffer pieces[MAX_PIECES];
    uint64_t state = shape->seed;
    size_t left = shape->length;
    for (size_t i = 0; i < shape->pieces; i++) {
        uint64_t draw = random_next(&state);
        size_t length = (draw >> 8) % (2 * left / (shape->pieces - i) + 1) >> (draw % 3 ? 0 : draw % 16);
        length = i + 1 == shape->pieces || length > left ? left : length;
        bool on_device = length > 0 && shape->device_stores >> i % STORES & 1;
        pieces[i] = (ucomm_buffer){.length = length, .memory = on_device ? UCOMM_MEMORY_CUDA : UCOMM_MEMORY_HOST};
        left -= length;
    }
    return pieces;
}

void layout_create(struct layout *layout, const struct shape *shape)
{
    *layout = (struct layout){.pieces = calloc(shape->pieces + 1U, sizeof *layout->pieces),
                              .count = shape->pieces,
                              .protection = PROT_READ | PROT_WRITE};
    CHECK(layout->pieces, "out of memory");
    memcpy(layout->pieces, shape_pieces(shape), layout->count * sizeof *layout->pieces);
    for (size_t store = 0; store < STORES && store < layout->count; store++) {
        size_t length = 0;
        for (size_t i = store; i < layout->count; i += STORES) {
            length += layout->pieces[i].length;
        }
        bool on_device = length > 0 && shape->device_stores >> store & 1;
        layout->on_device |= on_device;
        layout->stores[store] =
            on_device ? (struct buffer){.data = device_allocate(length), .length = length} : buffer_create(length);
        unsigned char *next = layout->stores[store].data;
        for (size_t i = store; i < layout->count; i += STORES) {
            layout->pieces[i].data = layout->pieces[i].length || (!on_device && one_in(2)) ? next : NULL;
            next += layout->pieces[i].length;
        }
    }
}

static void copy(void *to, const void *from, size_t length, uint32_t memory)
{
    if (memory == UCOMM_MEMORY_CUDA) {
        device_copy(to, from, length);
    } else if (length > 0) {
        memcpy(to, from, length);
    }
}

void layout_write(const struct layout *layout, const unsigned char *bytes)
{
    for (const ucomm_buffer *piece = layout->pieces; piece < layout->pieces + layout->count; piece++) {
        copy(piece->data, bytes, piece->length, piece->memory);
        bytes += piece->length;
    }
}

const unsigned char *pieces_read(const ucomm_buffer *pieces, size_t count, size_t length)
{
    static unsigned char bytes[MAX_LENGTH];
    size_t done = 0;
    for (size_t i = 0; i < count && done < length; i++) {
        size_t part = pieces[i].length < length - done ? pieces[i].length : length - done;
        copy(bytes + done, pieces[i].data, part, pieces[i].memory);
        done += part;
    }
    CHECK(done == length, "%zu bytes arrived in room for %zu", length, done);
    return bytes;
}

static void protect_stores(const struct layout *layout, int protection)
{
    for (const struct buffer *store = layout->stores; store < layout->stores + STORES; store++) {
        if (store->mapping) {
            buffer_protect(store, protection);
        }
    }
}

void layout_protect(struct layout *layout, int protection)
{
    layout->protection = protection;
    protect_stores(layout, protection);
}

static void end_delay(void *arg)
{
    struct layout *layout = arg;
    protect_stores(layout, layout->protection);
    layout->stream_has_arrived = true;
}

void *layout_delay(struct layout *layout)
{
    void *stream = device_stream_stall();
    layout->is_delayed = true;
    protect_stores(layout, PROT_NONE);
    for (size_t i = 0; i < STORES; i++) {
        if (layout->stores[i].data && !layout->stores[i].mapping) {
            layout->saved[i] = device_stream_restore(layout->stores[i].data, layout->stores[i].length);
        }
    }
    device_stream_call(end_delay, layout);
    return stream;
}

uint32_t layout_lone_kind(const struct layout *layout)
{
    return one_in(2) ? layout->pieces->memory : UCOMM_MEMORY_AUTO;
}

const ucomm_buffer *layout_lend(const struct layout *layout)
{
    bool stated = one_in(2);
    for (loan_count = 0; loan_count < layout->count; loan_count++) {
        loan[loan_count] = layout->pieces[loan_count];
        loan[loan_count].memory = stated ? loan[loan_count].memory : UCOMM_MEMORY_AUTO;
    }
    return loan;
}

void layout_spoil_loan(void)
{
    memset(loan, 0xff, loan_count * sizeof *loan);
    loan_count = 0;
}

void layout_take_back(struct layout *layout, bool succeeded)
{
    if (layout->is_delayed && !layout->stream_has_arrived) {
        CHECK(!succeeded, "an operation succeeded before its stream had got there");
        device_stream_wait();
    }
    if (layout->is_delayed && succeeded) {
        count(COUNT_STREAMED);
    }
    for (size_t i = 0; i < STORES; i++) {
        device_check_untouched(layout->stores[i].data, layout->stores[i].length);
    }
}

void layout_give_up(struct layout *layout)
{
    for (size_t i = 0; i < STORES; i++) {
        if (layout->saved[i]) {
            device_free(layout->saved[i]);
        }
        if (layout->stores[i].mapping) {
            buffer_give_up(&layout->stores[i]);
        } else if (layout->stores[i].data) {
            device_free(layout->stores[i].data);
        }
    }
    free(layout->pieces);
    layout->pieces = NULL;
}
