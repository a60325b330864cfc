/* Builds text in fixed buffers, cutting what does not fit. */
#ifndef UCOMM_BASE_TEXT_H
#define UCOMM_BASE_TEXT_H

#include <stddef.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, (format_index), (format_index) + 1)))

/* Appends an item to a list, with the separator before it unless it is the first. */
PRINTF_LIKE(4) void text_add_item(char *list, size_t capacity, const char *separator, const char *format, ...);

/* Copies bytes from a peer, with control characters replaced, so that they cannot forge or garble a log line. */
void text_copy_printable(char *text, size_t capacity, const void *bytes, size_t size);

#endif
