#define _GNU_SOURCE
#include "flags.h"

#include "typed.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucomm.h>
#include <unistd.h>

static _Noreturn void point_to_help(void)
{
    fprintf(stderr, "Try '%s --help'.\n", program_invocation_short_name);
    exit(FLAGS_EXIT_USAGE);
}

void flags_reject(const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    typed_print(stderr, message);
    fputs(length < (int)sizeof message ? "\n" : "...\n", stderr);
    point_to_help();
}

/* getopt's error messages are good, but quote the argument raw. So it is run again on an escaped copy. */
static _Noreturn void reject_flag(int argc, char **argv, const struct option *known)
{
    for (int i = 1; i < argc; i++) {
        size_t size;
        FILE *copy = open_memstream(&argv[i], &size);
        if (!copy) {
            flags_reject("a flag is wrong, and there is no memory to say which");
        }
        typed_print(copy, argv[i]);
        fclose(copy);
    }
    opterr = 1;
    optind = 0;
    for (int flag = 0; flag != -1 && flag != '?';) {
        flag = getopt_long(argc, argv, "h", known, NULL);
    }
    point_to_help();
}

int flags_next(int argc, char **argv, const struct option *known)
{
    opterr = 0;
    int flag = getopt_long(argc, argv, "h", known, NULL);
    if (flag == '?') {
        reject_flag(argc, argv, known);
    }
    return flag;
}

/* `words` is a comma-separated list. */
static bool is_among(typed_value value, const char *words)
{
    for (size_t length; *words; words += length + (words[length] == ',')) {
        length = strcspn(words, ",");
        if (length == value.length && strncasecmp(value.start, words, length) == 0) {
            return true;
        }
    }
    return false;
}

bool flags_is_word(const char *text, const char *word)
{
    return is_among(typed_value_of(text), word);
}

uint64_t flags_number(const char *flag, const char *text, uint64_t least, uint64_t most)
{
    typed_value digits = typed_value_of(text);
    char *end = NULL;
    errno = 0;
    uint64_t value = strtoull(digits.start, &end, 10);
    if (!isdigit((unsigned char)*digits.start) || end != digits.start + digits.length || errno || value < least ||
        value > most) {
        flags_reject("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", flag, least, most, text);
    }
    return value;
}

/* Returns how many bytes the unit stands for, or 0 if it is none. These are the units of the library's settings. */
static uint64_t unit_bytes(const char *unit)
{
    static const char *const spellings[] = {"b,byte,bytes", "k,kb,ki,kib", "m,mb,mi,mib", "g,gb,gi,gib", "t,tb,ti,tib"};
    for (size_t power = 0; power < sizeof spellings / sizeof *spellings; power++) {
        if (is_among(typed_value_of(unit), spellings[power])) {
            return UINT64_C(1) << 10 * power;
        }
    }
    return 0;
}

size_t flags_size(const char *flag, int argc, char **argv)
{
    /* The number is digits / scale, kept in integers so that a large one stays exact. */
    uint64_t digits = 0;
    uint64_t scale = 1;
    bool too_long = false;
    bool has_point = false;
    bool has_digit = false;
    const char *text = typed_unwrap(optarg);
    const char *unit = text;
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
        flags_reject("%s '%s' must start with a number, 0 or more", flag, text);
    }
    if (!*unit) {
        unit = optind < argc && unit_bytes(argv[optind]) ? argv[optind++] : "B";
    }

    size_t bytes = 0;
    if (!unit_bytes(unit)) {
        flags_reject("%s '%s' has an unknown unit '%s'; use B, k, KiB, KB, M, MiB, MB and so on", flag, text,
                     unit + strspn(unit, " "));
    }
    if (too_long || __builtin_mul_overflow(digits, unit_bytes(unit), &bytes)) {
        flags_reject("%s '%s' is too large, or has too many digits", flag, text);
    }
    if (bytes % scale && unit_bytes(unit) == 1) {
        flags_reject("%s '%s' is not a whole number of bytes", flag, text);
    }
    return bytes / scale + (bytes % scale != 0); /* Rounded up, as in a setting. */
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

/* The spellings are those of the setting `links`. */
static const struct {
    const char *name;
    const char *spellings;
    int link;
} links[] = {{"shared-memory", "shared-memory,shared_memory,shm,sm", UCOMM_LINK_SHARED_MEMORY},
             {"rdma", "rdma", UCOMM_LINK_RDMA},
             {"tcp", "tcp", UCOMM_LINK_TCP},
             {"socket", "socket", UCOMM_LINK_SOCKET}};

enum {
    LINK_COUNT = sizeof links / sizeof *links,
    EVERY_LINK = UCOMM_LINK_SHARED_MEMORY | UCOMM_LINK_RDMA | UCOMM_LINK_TCP | UCOMM_LINK_SOCKET
};

const char *flags_link_name(int link)
{
    for (size_t i = 0; i < LINK_COUNT; i++) {
        if (links[i].link == link) {
            return links[i].name;
        }
    }
    return "unknown";
}

/* Scripts compare this, so it stays as release 0.1.0 printed it. */
const char *flags_link_json_name(int link)
{
    return link == UCOMM_LINK_SHARED_MEMORY ? "shm" : flags_link_name(link);
}

static uint32_t link_named(const char *name)
{
    for (size_t i = 0; i < LINK_COUNT; i++) {
        if (is_among(typed_value_of(name), links[i].spellings)) {
            return (uint32_t)links[i].link;
        }
    }
    flags_reject("--link takes shared-memory, rdma, tcp or socket, not '%s'", name);
}

uint32_t flags_links(char *text)
{
    if (flags_is_word(text, "all")) {
        return EVERY_LINK;
    }
    text = typed_unwrap(text);
    bool is_negated = *text == '^';
    uint32_t named = 0;
    for (text += is_negated; text;) {
        const char *name = strsep(&text, ",");
        named |= typed_value_of(name).length > 0 ? link_named(name) : 0;
    }
    uint32_t permitted = is_negated ? EVERY_LINK & ~named : named;
    if (!permitted) {
        flags_reject("--link must permit one of shared-memory, rdma, tcp and socket");
    }
    return permitted;
}

const char *flags_path_name(int path)
{
    static const char *const names[] = {[UCOMM_PATH_COPIED] = "copied",
                                        [UCOMM_PATH_STAGED] = "staged",
                                        [UCOMM_PATH_RDMA] = "rdma",
                                        [UCOMM_PATH_CUDA_IPC] = "cuda_ipc"};
    return path >= UCOMM_PATH_COPIED && path <= UCOMM_PATH_CUDA_IPC ? names[path] : "none";
}
