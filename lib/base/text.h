/* Builds text in fixed buffers, cutting what does not fit. */
#ifndef UCOMM_BASE_TEXT_H
#define UCOMM_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#define TEXT_DIGITS "0123456789"
#define TEXT_SPACES " \t\r\n"
#define TEXT_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Called from another macro, it quotes the expansion of that macro's argument. */
#define QUOTE(token) #token

#define PRINTF_LIKE(format_index) __attribute__((format(printf, (format_index), (format_index) + 1)))

/* Appends an item to a list, with the separator before it unless it is the first. */
PRINTF_LIKE(4) void text_add_item(char *list, size_t capacity, const char *separator, const char *format, ...);

/* Copies bytes with control characters escaped, as in "\n" and "\x1b", so that they cannot hide or forge a line. */
void text_copy_printable(char *text, size_t capacity, const void *bytes, size_t size);

/* Skips what a file, a shell or an editor leaves around a value: spaces, byte-order marks and pairs of quotes. Returns
 * the length that is left. */
size_t text_unwrap(const char **text, size_t length);

/* Copies what text_unwrap leaves. Returns false if it does not fit. */
bool text_copy_unwrapped(char *text, size_t capacity, const char *from, size_t length);

/* Drops the spaces that only pad: those around a comma, after a "^", and between a number and its unit. */
void text_close_up(char *text);

/* ",a,,b," becomes "a,b", as where a script has joined some variables that are empty. */
void text_drop_empty_items(char *list);

void text_replace(char *text, char old, char replacement);
bool text_starts_with(const char *text, const char *start);
bool text_is_made_of(const char *text, const char *characters);

/* These handle only ASCII letters, whatever the locale. `lower_case_words` is a comma-separated list. */
void text_lower(char *text);
void text_upper(char *text);
bool text_starts_with_any_case(const char *text, const char *start);
bool text_is_among(const char *text, const char *lower_case_words);

#endif
