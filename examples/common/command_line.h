/* The command line of an example: flags from a table and, for a server or a client, an optional address. */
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
    const char **text;
    int *device;   /* Or any other number from 0 on. */
    uint64_t most; /* Default: no limit. */
} flag;

/* Returns the address. `flags` ends with a zeroed one. Exits after --help, and on a bad command line. */
const char *command_line_parse(int argc, char **argv, const flag *flags);

/* The same, for a program that takes no address. */
void command_line_parse_flags(int argc, char **argv, const flag *flags);

#endif
