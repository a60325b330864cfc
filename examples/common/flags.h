/* Reads the values of command-line flags as people type them: letter case is ignored, and so are the spaces and quotes
 * that typed.h strips. A bad value ends the program with a message and FLAGS_EXIT_USAGE. */
#ifndef EXAMPLES_FLAGS_H
#define EXAMPLES_FLAGS_H

#include <getopt.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    FLAGS_EXIT_USAGE = 2
};

#define FLAGS_SIZE_HELP                                                                                                \
    "A SIZE is a number with an optional unit, in any letter case: 4096, 4k, 1.5M, \"3 MiB\", 1GB.\n"                  \
    "k, KB, Ki and KiB all mean 1024 bytes, as in the settings; M, G and T are its powers.\n"

/* Prints the message, with control characters escaped, and a pointer to --help, and exits. */
_Noreturn void flags_reject(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* As getopt_long() with the one short flag -h, but it rejects a flag that is unknown or lacks its value. */
int flags_next(int argc, char **argv, const struct option *known);

/* Says whether the text is this word. */
bool flags_is_word(const char *text, const char *word);

uint64_t flags_number(const char *flag, const char *text, uint64_t least, uint64_t most);

/* Reads getopt's current value as a size, and takes the next argument too if that is its unit: --size 3 MiB. */
size_t flags_size(const char *flag, int argc, char **argv);

/* Returns UCOMM_MEMORY_HOST or UCOMM_MEMORY_CUDA. */
uint32_t flags_memory(const char *text);

/* Reads what the setting `links` takes, such as "tcp,socket" or "^tcp", as UCOMM_LINK_* bits. It cuts up the text. */
uint32_t flags_links(char *text);

/* What the tools call a UCOMM_LINK_* value, in text and in JSON. */
const char *flags_link_name(int link);
const char *flags_link_json_name(int link);

/* What the tools call the result of ucomm_endpoint_path(). An error is "none". */
const char *flags_path_name(int path);

#endif
