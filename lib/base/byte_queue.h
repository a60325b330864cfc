/* A first-in, first-out run of contiguous bytes. All zeros is an empty one. */
#ifndef UCOMM_BASE_BYTE_QUEUE_H
#define UCOMM_BASE_BYTE_QUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct byte_queue {
    uint8_t *memory;
    size_t capacity;
    size_t start;
    size_t size;
};

static inline uint8_t *byte_queue_front(const struct byte_queue *queue)
{
    return queue->memory + queue->start;
}

/* Returns where `size` more bytes may be written, or NULL without memory. Add what was written to queue->size. */
uint8_t *byte_queue_reserve(struct byte_queue *queue, size_t size);
bool byte_queue_push(struct byte_queue *queue, const void *bytes, size_t size);
void byte_queue_pop(struct byte_queue *queue, size_t size);

/* Gives the memory back if the queue is empty. */
void byte_queue_trim(struct byte_queue *queue);

/* Gives back what lies beyond the bytes, once they take less than a quarter of the memory. */
void byte_queue_shrink(struct byte_queue *queue);
void byte_queue_clear(struct byte_queue *queue);

#endif
