/*
 * Reads the values of command-line flags as people type them: letter case and surrounding spaces do not matter. A bad
 * value ends the program with a message and FLAGS_EXIT_USAGE.
 */
#ifndef EXAMPLES_FLAGS_H
#define EXAMPLES_FLAGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    FLAGS_EXIT_USAGE = 2
};

#define FLAGS_SIZE_HELP                                                                                                \
    "A SIZE is a number with an optional unit, in any letter case: 4096, 4k, 1.5M, \"3 MiB\", 1GB.\n"                  \
    "k, M, G, T and KiB, MiB, GiB, TiB are powers of 1024; KB, MB, GB, TB are powers of 1000.\n"

/* Prints the complaint and a pointer to --help, and exits. */
_Noreturn void flags_reject(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Says whether the text is this word. */
bool flags_is_word(const char *text, const char *word);

uint64_t flags_number(const char *flag, const char *text, uint64_t least, uint64_t most);

/* Reads getopt's current value as a size, and takes the next argument too if that is its unit: --size 3 MiB. */
size_t flags_size(const char *flag, int argc, char **argv);

/* Returns UCOMM_MEMORY_HOST or UCOMM_MEMORY_CUDA. */
uint32_t flags_memory(const char *text);

/* Between a UCOMM_LINK_* value and what the tools call it. */
uint32_t flags_link(const char *text);
const char *flags_link_name(int link);

#endif
