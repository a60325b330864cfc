#define _GNU_SOURCE
#include "flags.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucomm.h>
#include <unistd.h>

void flags_reject(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try '%s --help'.\n", program_invocation_short_name);
    exit(FLAGS_EXIT_USAGE);
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

bool flags_is_word(const char *text, const char *word)
{
    text = skip_spaces(text);
    return strncasecmp(text, word, strlen(word)) == 0 && !*skip_spaces(text + strlen(word));
}

uint64_t flags_number(const char *flag, const char *text, uint64_t least, uint64_t most)
{
    char *end = NULL;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*skip_spaces(text)) || *skip_spaces(end) || errno || value < least || value > most) {
        flags_reject("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", flag, least, most, text);
    }
    return value;
}

/* Returns how many bytes the unit stands for, or 0 if it is none. */
static uint64_t unit_bytes(const char *unit)
{
    unit = skip_spaces(unit);
    if (!*unit || flags_is_word(unit, "b") || flags_is_word(unit, "byte") || flags_is_word(unit, "bytes")) {
        return 1;
    }
    bool binary = flags_is_word(unit + 1, "") || flags_is_word(unit + 1, "i") || flags_is_word(unit + 1, "ib");
    uint64_t base = binary ? 1024 : flags_is_word(unit + 1, "b") ? 1000 : 0;
    uint64_t bytes = base;
    for (const char *prefix = "kmgt"; *prefix; prefix++, bytes *= base) {
        if (*prefix == tolower((unsigned char)*unit)) {
            return bytes;
        }
    }
    return 0;
}

size_t flags_size(const char *flag, int argc, char **argv)
{
    /* The number is digits / scale, kept in integers so that 1.1KB is exactly 1100. */
    uint64_t digits = 0;
    uint64_t scale = 1;
    bool too_long = false;
    bool has_point = false;
    bool has_digit = false;
    const char *unit = skip_spaces(optarg);
    for (; isdigit((unsigned char)*unit) || (*unit == '.' && !has_point); unit++) {
        if (*unit == '.') {
            has_point = true;
            continue;
        }
        has_digit = true;
        too_long |= digits > UINT64_MAX / 100 || scale > UINT64_MAX / 100;
        digits = digits * 10 + (uint64_t)(*unit - '0');
        scale *= has_point ? 10 : 1;
    }
    if (!has_digit) {
        flags_reject("%s '%s' must start with a number, 0 or more", flag, optarg);
    }
    if (!*unit && optind < argc && unit_bytes(argv[optind])) {
        unit = argv[optind++];
    }

    size_t bytes = 0;
    if (!unit_bytes(unit)) {
        flags_reject("%s '%s' has an unknown unit '%s'; use B, k, KiB, KB, M, MiB, MB and so on", flag, optarg,
                     skip_spaces(unit));
    }
    if (too_long || __builtin_mul_overflow(digits, unit_bytes(unit), &bytes)) {
        flags_reject("%s '%s' is too large, or has too many digits", flag, optarg);
    }
    if (bytes % scale) {
        flags_reject("%s '%s' is not a whole number of bytes", flag, optarg);
    }
    return bytes / scale;
}

uint32_t flags_memory(const char *text)
{
    if (flags_is_word(text, "cuda")) {
        return UCOMM_MEMORY_CUDA;
    }
    if (!flags_is_word(text, "host")) {
        flags_reject("--memory takes host or cuda, not '%s'", text);
    }
    return UCOMM_MEMORY_HOST;
}

static const struct {
    const char *name;
    int link;
} links[] = {{"shm", UCOMM_LINK_SHARED_MEMORY},
             {"rdma", UCOMM_LINK_RDMA},
             {"tcp", UCOMM_LINK_TCP},
             {"socket", UCOMM_LINK_SOCKET}};

const char *flags_link_name(int link)
{
    for (size_t i = 0; i < sizeof links / sizeof *links; i++) {
        if (links[i].link == link) {
            return links[i].name;
        }
    }
    return "unknown";
}

uint32_t flags_link(const char *text)
{
    for (size_t i = 0; i < sizeof links / sizeof *links; i++) {
        if (flags_is_word(text, links[i].name)) {
            return (uint32_t)links[i].link;
        }
    }
    flags_reject("--link takes shm, rdma, tcp or socket, not '%s'", text);
}
