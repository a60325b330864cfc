/* One core copying one buffer to another. It ignores the test and the link. */
#include "timing.h"

#include <stdlib.h>
#include <string.h>

/* Calling through this pointer keeps the compiler from removing the copies. */
static void *(*volatile copy)(void *, const void *, size_t) = memcpy;

static double time_copies(size_t size, uint64_t iterations)
{
    static size_t prepared;
    static void *from;
    static void *to;
    if (size != prepared) {
        free(from);
        free(to);
        from = allocate_written(size);
        to = allocate_written(size);
        prepared = size;
    }
    double start = seconds_now();
    for (uint64_t i = 0; i < iterations; i++) {
        copy(to, from, size);
    }
    return seconds_now() - start;
}

int main(int argc, char **argv)
{
    plan wanted = plan_parse(argc, argv);
    pin_thread(wanted.client_cpu);
    plan_measure(&wanted, time_copies);
    return EXIT_SUCCESS;
}
