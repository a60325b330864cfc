#include "base/text.h"

#include "base/bytes.h"
#include "base/list.h"

#include <stdarg.h>
#include <stdio.h>

void text_add_item(char *list, size_t capacity, const char *separator, const char *format, ...)
{
    size_t used = strlen(list);
    if (used > 0) {
        snprintf(list + used, capacity - used, "%s", separator);
        used = strlen(list);
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(list + used, capacity - used, format, arguments);
    va_end(arguments);
}

static bool has_start(const char *text, size_t length, const char *start)
{
    return length >= strlen(start) && memcmp(text, start, strlen(start)) == 0;
}

static bool has_end(const char *text, size_t length, const char *end)
{
    return length >= strlen(end) && memcmp(text + length - strlen(end), end, strlen(end)) == 0;
}

/* Decodes a UTF-8 character of two or three bytes. Returns its length, or 0 for anything else. */
static size_t read_wide_character(const uint8_t *bytes, size_t size, unsigned *code)
{
    if (size < 2 || (bytes[1] & 0xc0) != 0x80) {
        return 0;
    }
    if ((bytes[0] & 0xe0) == 0xc0) {
        *code = (bytes[0] & 0x1fU) << 6 | (bytes[1] & 0x3fU);
        return 2;
    }
    if (size < 3 || (bytes[0] & 0xf0) != 0xe0 || (bytes[2] & 0xc0) != 0x80) {
        return 0;
    }
    *code = (bytes[0] & 0x0fU) << 12 | (bytes[1] & 0x3fU) << 6 | (bytes[2] & 0x3fU);
    return 3;
}

/* The C1 controls, the no-break and zero-width spaces, the marks of line, direction and byte order. */
static bool is_invisible(unsigned code)
{
    return (code >= 0x80 && code <= 0xa0) || (code >= 0x200b && code <= 0x200f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2060 && code <= 0x2069) || code == 0xfeff;
}

/* Writes the printable form of the first character, and returns its length in `from`. */
static size_t show_character(const char *from, size_t size, char shown[sizeof "\\ufeff"])
{
    static const char *const named[] = {['\t'] = "\\t", ['\n'] = "\\n", ['\r'] = "\\r"};

    unsigned char byte = (unsigned char)*from;
    unsigned code = 0;
    size_t length = read_wide_character((const uint8_t *)from, size, &code);
    if (is_invisible(code)) {
        snprintf(shown, sizeof "\\ufeff", "\\u%04x", code & 0xffff);
        return length;
    }
    if (byte < COUNT_OF(named) && named[byte] != NULL) {
        snprintf(shown, sizeof "\\ufeff", "%s", named[byte]);
    } else if (byte < ' ' || byte == 0x7f) {
        snprintf(shown, sizeof "\\ufeff", "\\x%02x", byte);
    } else {
        shown[0] = *from;
        shown[1] = '\0';
    }
    return 1;
}

void text_copy_printable(char *text, size_t capacity, const void *bytes, size_t size)
{
    char *end = text;
    *end = '\0';
    for (size_t done = 0; done < size;) {
        char shown[sizeof "\\ufeff"];
        done += show_character((const char *)bytes + done, size - done, shown);
        if ((size_t)(end - text) + strlen(shown) >= capacity) {
            return;
        }
        end = stpcpy(end, shown);
    }
}

static bool is_one_of(char character, const char *characters)
{
    return character != '\0' && strchr(characters, character) != NULL;
}

/* Returns whether it has dropped anything. */
static bool drop_padding(const char **text, size_t *length)
{
    static const char *const paddings[] = {" ", "\t", "\r", "\n", TEXT_BYTE_ORDER_MARK, "\u00a0"};

    size_t before = *length;
    for (size_t i = 0; i < COUNT_OF(paddings); i++) {
        size_t size = strlen(paddings[i]);
        if (has_start(*text, *length, paddings[i])) {
            *text += size;
            *length -= size;
        }
        *length -= has_end(*text, *length, paddings[i]) ? size : 0;
    }
    return *length < before;
}

static bool drop_quotes(const char **text, size_t *length)
{
    static const char *const quotes[][2] = {{"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}};

    for (size_t i = 0; i < COUNT_OF(quotes); i++) {
        size_t size = strlen(quotes[i][0]);
        if (has_start(*text, *length, quotes[i][0]) && has_end(*text + size, *length - size, quotes[i][1])) {
            *text += size;
            *length -= 2 * size;
            return true;
        }
    }
    return false;
}

size_t text_unwrap(const char **text, size_t length)
{
    while (drop_padding(text, &length) || drop_quotes(text, &length)) {
    }
    return length;
}

bool text_copy_unwrapped(char *text, size_t capacity, const char *from, size_t length)
{
    length = text_unwrap(&from, length);
    if (length >= capacity) {
        return false;
    }
    copy_bytes(text, from, length);
    text[length] = '\0';
    return true;
}

static char lowered(char character)
{
    return (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character);
}

void text_close_up(char *text)
{
    char *end = text;
    for (const char *from = text; *from != '\0'; from++) {
        char next = from[strspn(from, TEXT_SPACES)];
        bool pads = end == text || next == ',' || is_one_of(end[-1], ",^") ||
                    (is_one_of(end[-1], TEXT_DIGITS) && is_one_of(lowered(next), "bkmgtsunh"));
        if (!pads || !is_one_of(*from, TEXT_SPACES)) {
            *end++ = *from;
        }
    }
    *end = '\0';
}

void text_drop_empty_items(char *list)
{
    char *end = list;
    for (const char *from = list; *from != '\0'; from++) {
        if (*from != ',' || (end > list && from[1] != ',' && from[1] != '\0')) {
            *end++ = *from;
        }
    }
    *end = '\0';
}

void text_replace(char *text, char old, char replacement)
{
    for (text = strchr(text, old); text != NULL; text = strchr(text + 1, old)) {
        *text = replacement;
    }
}

bool text_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool text_is_made_of(const char *text, const char *characters)
{
    return text[strspn(text, characters)] == '\0';
}

void text_lower(char *text)
{
    for (; *text != '\0'; text++) {
        *text = lowered(*text);
    }
}

void text_upper(char *text)
{
    for (; *text != '\0'; text++) {
        *text = (char)(*text >= 'a' && *text <= 'z' ? *text - 'a' + 'A' : *text);
    }
}

bool text_starts_with_any_case(const char *text, const char *start)
{
    while (*start != '\0' && lowered(*text) == lowered(*start)) {
        text++;
        start++;
    }
    return *start == '\0';
}

bool text_is_among(const char *text, const char *lower_case_words)
{
    for (const char *word = lower_case_words;; word++) {
        size_t length = strcspn(word, ",");
        size_t same = 0;
        while (same < length && lowered(text[same]) == word[same]) {
            same++;
        }
        bool is_it = same == length && text[length] == '\0';
        word += length;
        if (is_it || *word == '\0') {
            return is_it;
        }
    }
}
