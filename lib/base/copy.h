/* Copies of many kilobytes, for which memcpy is not always the quickest way. */
#ifndef UCOMM_BASE_COPY_H
#define UCOMM_BASE_COPY_H

#include <stddef.h>
#include <stdint.h>

/* Below this memcpy does not use `rep movsb`. */
#define COPY_CACHED_MIN 2048

/* Leaves the destination in the caches. */
void copy_cached(uint8_t *to, const uint8_t *from, size_t size);

/* Uses non-temporal stores, which bypass the caches, where the processor has them. */
void copy_streamed(uint8_t *to, const uint8_t *from, size_t size);

#endif
