/* Reads numbers, sizes, times and truth values as people type them. Each takes the whole text, in any letter case, and
 * returns false for anything else, or for a value past 64 bits. */
#ifndef UCOMM_BASE_QUANTITY_H
#define UCOMM_BASE_QUANTITY_H

#include <stdbool.h>
#include <stdint.h>

#define QUANTITY_TEXT_MAX 32

bool quantity_read_truth(const char *text, bool *truth);
bool quantity_read_count(const char *text, uint64_t *count);

/* "1.5 GB", "1.5g" and "1.5GiB" are all powers of 1024, as in UCX. A fraction of a byte is rounded up. */
bool quantity_read_size(const char *text, uint64_t *bytes);

/* Only 0 may go without a unit. */
bool quantity_read_time(const char *text, uint64_t *nanoseconds);

/* These use the largest unit that leaves a whole number. */
void quantity_write_size(uint64_t bytes, char text[QUANTITY_TEXT_MAX]);
void quantity_write_time(uint64_t nanoseconds, char text[QUANTITY_TEXT_MAX]);

#endif
