#define _GNU_SOURCE
#include "command_line.h"

#include "flags.h"
#include "typed.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_ADDRESS "127.0.0.1:7878"

enum {
    MAX_FLAGS = 16
};

static void print_help(const flag *flags, bool has_address)
{
    bool has_size = false;
    printf("Usage: %s %s[FLAGS]\n", program_invocation_short_name, has_address ? "[ADDRESS] " : "");
    for (const flag *each = flags; each->name; each++) {
        char usage[64];
        const char *value = each->size ? "SIZE" : each->memory ? "host|cuda" : each->text ? "NAME" : "N";
        snprintf(usage, sizeof usage, "--%s %s", each->name, value);
        printf("  %-19s %s\n", usage, each->help);
        has_size |= each->size != NULL;
    }
    printf("\n%s%s",
           has_address ? "ADDRESS is host:port, [v6]:port, unix:/path or unix:@name (default " DEFAULT_ADDRESS ").\n"
                       : "",
           has_size ? FLAGS_SIZE_HELP : "");
}

static void read_value(const flag *given, int argc, char **argv)
{
    char name[64];
    snprintf(name, sizeof name, "--%s", given->name);
    if (given->count) {
        *given->count = flags_number(name, optarg, 1, given->most ? given->most : UINT64_MAX);
    } else if (given->size) {
        *given->size = flags_size(name, argc, argv);
    } else if (given->memory) {
        *given->memory = flags_memory(optarg);
    } else if (given->text) {
        *given->text = typed_unwrap(optarg);
    } else {
        *given->device = (int)flags_number(name, optarg, 0, INT_MAX);
    }
}

static void read_flags(int argc, char **argv, const flag *flags, bool has_address)
{
    struct option known[MAX_FLAGS + 2] = {{"help", no_argument, NULL, 'h'}};
    for (int i = 0; i < MAX_FLAGS && flags[i].name; i++) {
        known[i + 1] = (struct option){flags[i].name, required_argument, NULL, i};
    }
    for (int found; (found = flags_next(argc, argv, known)) != -1;) {
        if (found == 'h') {
            print_help(flags, has_address);
            exit(EXIT_SUCCESS);
        }
        read_value(&flags[found], argc, argv);
    }
}

void command_line_parse_flags(int argc, char **argv, const flag *flags)
{
    read_flags(argc, argv, flags, false);
    if (optind < argc) {
        flags_reject("unexpected argument '%s'", argv[optind]);
    }
}

const char *command_line_parse(int argc, char **argv, const flag *flags)
{
    read_flags(argc, argv, flags, true);
    if (optind + 1 < argc) {
        flags_reject("unexpected argument '%s' after the address", argv[optind + 1]);
    }
    return optind < argc ? argv[optind] : DEFAULT_ADDRESS;
}
