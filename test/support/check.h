// CMocka, and assertions that explain a failure in the library's own words.
#ifndef TEST_CHECK_H
#define TEST_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ucomm.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

// A pointer to an options struct with its size filled in: OPTIONS(close, .timeout_ms = 500).
#define OPTIONS(kind, ...) (&(ucomm_##kind##_options){.struct_size = sizeof(ucomm_##kind##_options), __VA_ARGS__})
#define OP(...) OPTIONS(op, __VA_ARGS__)

// Where an assertion was written.
typedef struct place {
    const char *file;
    int line;
} place;
#define HERE ((place){__FILE__, __LINE__})

// Whether the text has each of the facts, which are joined by " & ", in any order and letter case. A number matches
// only whole, so "rank 1 & twice" is not in "rank 16 is claimed twice". Give what a user needs from a message (a
// number, a name, the one word for the cause) and not the sentence, which may be reworded.
bool contains(const char *text, const char *facts);

_Noreturn void fail_at(place at, const char *format, ...) __attribute__((format(printf, 2, 3)));
void check_status(place at, int status, int expected);
void check_contains(place at, const char *text, const char *facts);
void check_between(place at, const char *name, double value, double low, double high);

#define assert_ok(call) check_status(HERE, call, UCOMM_OK)
#define assert_status(call, expected) check_status(HERE, call, expected)
#define assert_contains(text, facts) check_contains(HERE, text, facts)
// The call fails, and ucomm_last_error() contains the facts.
#define assert_fails(call, expected, facts) (assert_status(call, expected), assert_contains(ucomm_last_error(), facts))
#define assert_between(value, low, high) check_between(HERE, #value, (double)(value), (double)(low), (double)(high))

// Zeroed memory, for free(). Never NULL.
void *allocate(size_t size) __attribute__((returns_nonnull));

#endif
