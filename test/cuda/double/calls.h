/* Test double: counting calls. */
#ifndef CUDA_DOUBLE_CALLS_H
#define CUDA_DOUBLE_CALLS_H

#include <stddef.h>

typedef struct call_counter {
    const char *name;
    _Atomic size_t calls;
} call_counter;

/* Each driver function starts with one of these. The linker gathers the counters into one array. */
#define COUNT_CALL_AS(function)                                                                                        \
    static call_counter counter __attribute__((section("call_counters"), used)) = {.name = (function)};                \
    counter.calls++
#define COUNT_CALL() COUNT_CALL_AS(__func__)

/* Notes that the calling thread makes a call that may block. */
__attribute__((visibility("hidden"))) void count_wait(void);

#endif
