#include "check.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define AND " & "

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

// A decimal point joins digits, so that 1 is not found in 127.0.0.1.
static bool number_goes_on_before(const char *text, const char *start)
{
    return start > text && (isalnum((unsigned char)start[-1]) ||
                            (start[-1] == '.' && start - 1 > text && isdigit((unsigned char)start[-2])));
}

static bool number_goes_on_at(const char *end)
{
    return isxdigit((unsigned char)end[0]) || end[0] == 'x' || (end[0] == '.' && isdigit((unsigned char)end[1]));
}

static bool contains_fact(const char *text, const char *fact, size_t length)
{
    if (length == 0) {
        return true;
    }
    for (const char *at = text; *at != '\0'; at++) {
        if (strncasecmp(at, fact, length) == 0 &&
            !(isdigit((unsigned char)fact[0]) && number_goes_on_before(text, at)) &&
            !(isdigit((unsigned char)fact[length - 1]) && number_goes_on_at(at + length))) {
            return true;
        }
    }
    return false;
}

bool contains(const char *text, const char *facts)
{
    for (const char *end; (end = strstr(facts, AND)) != NULL; facts = end + strlen(AND)) {
        if (!contains_fact(text, facts, (size_t)(end - facts))) {
            return false;
        }
    }
    return contains_fact(text, facts, strlen(facts));
}

void check_contains(place at, const char *text, const char *facts)
{
    if (!contains(text, facts)) {
        fail_at(at, "\"%s\" does not contain \"%s\"", text, facts);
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
    // Otherwise page faults take half the time of the tests that move much data.
    const size_t huge_page = 2 * MIB;
    size_t skipped = -(uintptr_t)memory % huge_page;
    if (size >= skipped + huge_page) {
        madvise((char *)memory + skipped, (size - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
    }
    return memory;
}
