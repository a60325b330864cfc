/* The command line that the echo server and the echo client share. */
#ifndef EXAMPLES_ECHO_FLAGS_H
#define EXAMPLES_ECHO_FLAGS_H

#include <stddef.h>
#include <stdint.h>

typedef struct echo_flags {
    const char *address;
    size_t size;
    uint64_t count;
    uint32_t memory;
    int device;
} echo_flags;

/* Exits after --help, which prints `help` and then the flags that mean the same to both, and on a bad command line. */
echo_flags echo_flags_parse(int argc, char **argv, uint64_t default_count, const char *help);

#endif
