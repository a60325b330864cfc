/* The command line of the examples that come as a server and a client: an optional address, and flags from a table. */
#ifndef EXAMPLES_COMMAND_LINE_H
#define EXAMPLES_COMMAND_LINE_H

#include <stddef.h>
#include <stdint.h>

typedef struct flag {
    const char *name;
    const char *help;
    /* Where its value goes. Set one of these. */
    uint64_t *count; /* From 1 to `most`. */
    size_t *size;
    uint32_t *memory;
    int *device;
    uint64_t most; /* Default: no limit. */
} flag;

/* Returns the address. `flags` ends with a zeroed one. Exits after --help, and on a bad command line. */
const char *command_line_parse(int argc, char **argv, const flag *flags);

#endif
