#include "buffer_list.h"

#include "scratch.h"

#include <stdlib.h>
#include <string.h>

#define GAP 3
#define BLANK 0xa5

buffer_list list_of(const size_t *lengths, size_t count)
{
    buffer_list list = {.buffers = scratch_allocate(count * sizeof *list.buffers), .count = count};
    for (size_t i = 0; i < count; i++) {
        list.length += lengths[i];
    }
    size_t size = list.length + count * GAP;
    uint8_t *next = memset(scratch_allocate(size), BLANK, size);
    for (size_t i = 0; i < count; i++) {
        list.buffers[i] = (ucomm_buffer){.data = lengths[i] > 0 ? next : NULL, .length = lengths[i]};
        next += lengths[i] + GAP;
    }
    return list;
}

buffer_list list_even(size_t count, size_t each)
{
    size_t *lengths = scratch_allocate(count * sizeof *lengths);
    for (size_t i = 0; i < count; i++) {
        lengths[i] = each;
    }
    return list_of(lengths, count);
}

buffer_list list_cut_at_random(size_t length, size_t count, uint64_t *random)
{
    size_t *lengths = scratch_allocate(count * sizeof *lengths);
    for (size_t i = 0; i < count; i++) {
        const size_t longest[] = {0, 16, 2 * length / (count - i), 4 * length / (count - i)};
        size_t wanted = random_below(random, 1 + longest[random_below(random, COUNT(longest))]);
        lengths[i] = wanted < length && i + 1 < count ? wanted : length;
        length -= lengths[i];
    }
    return list_of(lengths, count);
}

buffer_list list_filled(buffer_list list, uint64_t seed)
{
    uint8_t *pattern = pattern_new(list.length, seed);
    for (size_t i = 0, offset = 0; i < list.count; offset += list.buffers[i++].length) {
        if (list.buffers[i].length > 0) {
            memcpy(list.buffers[i].data, pattern + offset, list.buffers[i].length);
        }
    }
    free(pattern);
    return list;
}

uint8_t *buffers_joined(const ucomm_buffer *buffers, size_t count, size_t length)
{
    uint8_t *joined = scratch_allocate(length);
    for (size_t i = 0, offset = 0; i < count && offset < length; offset += buffers[i++].length) {
        size_t left = length - offset;
        if (buffers[i].data) {
            memcpy(joined + offset, buffers[i].data, buffers[i].length < left ? buffers[i].length : left);
        }
    }
    return joined;
}

static bool is_blank_from(const ucomm_buffer *buffer, size_t offset)
{
    for (; buffer->data && offset < buffer->length + GAP; offset++) {
        if (((const uint8_t *)buffer->data)[offset] != BLANK) {
            return false;
        }
    }
    return true;
}

bool list_holds(buffer_list list, size_t length, uint64_t seed)
{
    size_t left = length;
    for (size_t i = 0; i < list.count; i++) {
        size_t used = list.buffers[i].length < left ? list.buffers[i].length : left;
        if (!is_blank_from(&list.buffers[i], used)) {
            return false;
        }
        left -= used;
    }
    return left == 0 && pattern_matches(buffers_joined(ALL_OF(list), length), length, seed);
}
