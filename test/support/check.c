#include "check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fail_at(place at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", at.file, at.line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _fail(at.file, at.line);
    abort();
}

void check_status(place at, int status, int expected)
{
    if (status != expected) {
        fail_at(at, "expected \"%s\" but got \"%s\" (%s)", ucomm_strerror(expected), ucomm_strerror(status),
                status < 0 ? ucomm_last_error() : "no error");
    }
}

void check_contains(place at, const char *text, const char *part)
{
    if (!strcasestr(text, part)) {
        fail_at(at, "\"%s\" does not contain \"%s\"", text, part);
    }
}

void check_between(place at, const char *name, double value, double low, double high)
{
    if (value < low || value > high) {
        fail_at(at, "%s is %.10g, which is not between %.10g and %.10g", name, value, low, high);
    }
}

void *allocate(size_t size)
{
    void *memory = calloc(size ? size : 1, 1);
    if (!memory) {
        fail_at(HERE, "no memory for %zu bytes", size);
    }
    return memory;
}
