#include "base/text.h"

#include "base/bytes.h"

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

void text_copy_printable(char *text, size_t capacity, const void *bytes, size_t size)
{
    size_t length = smaller(size, capacity - 1);
    copy_bytes(text, bytes, length);
    text[length] = '\0';
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)text[i] < ' ' || text[i] == '\x7f') {
            text[i] = ' ';
        }
    }
}

static bool is_one_of(char character, const char *characters)
{
    return character != '\0' && strchr(characters, character) != NULL;
}

bool text_copy_trimmed(char *text, size_t capacity, const char *from, size_t length)
{
    for (; length > 0 && is_one_of(*from, TEXT_SPACES); length--) {
        from++;
    }
    while (length > 0 && is_one_of(from[length - 1], TEXT_SPACES)) {
        length--;
    }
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
