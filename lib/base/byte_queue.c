#include "base/byte_queue.h"

#include "base/assertion.h"
#include "base/bytes.h"

#include <stdlib.h>

uint8_t *byte_queue_reserve(struct byte_queue *queue, size_t size)
{
    if (queue->start + queue->size + size <= queue->capacity) {
        return byte_queue_front(queue) + queue->size;
    }
    if (queue->start > 0) {
        memmove(queue->memory, byte_queue_front(queue), queue->size);
        queue->start = 0;
    }
    /* Leave half of the memory free, so that the cost of moving is amortised. */
    size_t capacity = larger(queue->size + size, 2 * queue->size);
    if (capacity > queue->capacity) {
        uint8_t *memory = realloc(queue->memory, capacity);
        if (memory == NULL) {
            return NULL;
        }
        queue->memory = memory;
        queue->capacity = capacity;
    }
    return byte_queue_front(queue) + queue->size;
}

bool byte_queue_push(struct byte_queue *queue, const void *bytes, size_t size)
{
    if (size == 0) {
        return true;
    }
    uint8_t *back = byte_queue_reserve(queue, size);
    if (back == NULL) {
        return false;
    }
    memcpy(back, bytes, size);
    queue->size += size;
    return true;
}

void byte_queue_pop(struct byte_queue *queue, size_t size)
{
    ASSERT(size <= queue->size);
    queue->size -= size;
    queue->start = queue->size > 0 ? queue->start + size : 0;
}

void byte_queue_trim(struct byte_queue *queue)
{
    if (queue->size == 0) {
        byte_queue_clear(queue);
    }
}

void byte_queue_shrink(struct byte_queue *queue)
{
    byte_queue_trim(queue);
    struct byte_queue fitting = {0};
    if (queue->size < queue->capacity / 4 && byte_queue_push(&fitting, byte_queue_front(queue), queue->size)) {
        free(queue->memory);
        *queue = fitting;
    }
}

void byte_queue_clear(struct byte_queue *queue)
{
    free(queue->memory);
    *queue = (struct byte_queue){0};
}
