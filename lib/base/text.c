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
