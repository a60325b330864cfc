#include "ucx/value.h"

#include "base/clock.h"
#include "base/quantity.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* Whether or not this build of UCX has them. The last three are from before 1.10, and are still widely copied. */
static const char known_transports[] =
    "all,self,tcp,mm,sm,shm,posix,sysv,xpmem,knem,cma,ib,rc,rc_v,rc_x,rc_verbs,rc_mlx5,rc_gda,dc,dc_x,dc_mlx5,ud,ud_v,"
    "ud_x,ud_verbs,ud_mlx5,gga,gga_mlx5,srd,cuda,cuda_copy,cuda_ipc,gdr_copy,rocm,rocm_copy,rocm_ipc,rocm_gdr,ze,"
    "ze_copy,ze_ipc,ze_gdr,gaudi,gaudi_gdr,ugni,ugni_smsg,ugni_udt,ugni_rdma,rdmacm,sockcm,cm";

static bool tidy_truth(char *value, const char *yes, const char *no)
{
    bool truth;
    if (quantity_read_truth(value, &truth)) {
        snprintf(value, UCX_VALUE_MAX, "%s", truth ? yes : no);
    }
    return true;
}

static bool tidy_size(char *value)
{
    uint64_t bytes;
    if (quantity_read_count(value, &bytes)) {
        return bytes <= INT64_MAX;
    }
    if (!quantity_read_size(value, &bytes)) {
        return text_is_among(value, "inf,auto");
    }
    quantity_write_size(bytes, value);
    return bytes <= INT64_MAX;
}

/* A bare number is seconds, and UCX reads no more than two letters of a unit. */
static bool tidy_time(char *value)
{
    uint64_t nanoseconds;
    const char *unit = value + strspn(value, TEXT_DIGITS ".e+-");
    if (value[0] != '-' && unit > value && text_is_among(unit, ",m,s,ms,us,ns")) {
        return true;
    }
    if (!quantity_read_time(value, &nanoseconds)) {
        return text_is_among(value, "inf,auto");
    }
    bool is_whole = nanoseconds % SECOND == 0;
    snprintf(value, UCX_VALUE_MAX, "%" PRIu64 "%s", is_whole ? nanoseconds / SECOND : nanoseconds,
             is_whole ? "s" : "ns");
    return true;
}

static bool is_count(const char *value, uint64_t most)
{
    uint64_t count;
    return (quantity_read_count(value, &count) && count <= most) || text_is_among(value, "inf,auto");
}

static bool is_made_of(const char *value, const char *characters)
{
    return value[strspn(value, characters)] == '\0';
}

static bool tidy_number(const char *syntax, char *value)
{
    if (text_starts_with(syntax, "unsigned integer")) {
        /* UCX's own defaults use -1 for no limit. */
        return is_count(value, UINT_MAX) || strcmp(value, "-1") == 0;
    }
    if (text_starts_with(syntax, "unsigned long")) {
        return is_count(value, UINT64_MAX);
    }
    if (text_starts_with(syntax, "integer")) {
        return is_count(value + (value[0] == '-'), INT_MAX) ||
               (text_starts_with(value, "0x") && is_made_of(value + 2, TEXT_DIGITS "abcdef"));
    }
    if (text_starts_with(syntax, "numbers range")) {
        return is_made_of(value, TEXT_DIGITS "-");
    }
    return !text_starts_with(syntax, "floating point") || is_made_of(value, TEXT_DIGITS ".e+-");
}

bool ucx_value_tidy(const struct ucx_row *row, char value[UCX_VALUE_MAX])
{
    const char *syntax = row->syntax;
    if (strcmp(syntax, "string") == 0) {
        return true;
    }
    text_close_up(value);
    /* Case matters in the names of devices, and between bits and bytes. */
    bool has_names = strstr(syntax, "string") != NULL || strstr(syntax, "B|b") != NULL || strstr(syntax, "SIG") != NULL;
    if (!has_names || text_is_among(row->name, "tls,sockaddr_tls_priority") || text_is_among(value, "all")) {
        text_lower(value);
    }
    if (strcmp(row->name, "TLS") == 0) {
        text_replace(value, '-', '_');
    }
    if (text_starts_with(syntax, "<y")) {
        return tidy_truth(value, "y", "n");
    }
    if (text_starts_with(syntax, "<on")) {
        return tidy_truth(value, "on", "off");
    }
    if (text_starts_with(syntax, "memory units") ||
        (strstr(syntax, "memory units") != NULL && strpbrk(value, ",:") == NULL)) {
        return tidy_size(value);
    }
    return text_starts_with(syntax, "time value") ? tidy_time(value) : tidy_number(syntax, value);
}

/* A newer UCX may have more, and each has keys that start with its name. */
static bool is_transport(const struct ucx_catalog *catalog, const char *name)
{
    char key[UCX_NAME_MAX + sizeof "_ALLOC"];
    struct ucx_key unused;
    snprintf(key, sizeof key, "%s_ALLOC", name);
    text_upper(key);
    return text_is_among(name, known_transports) || ucx_catalog_find(catalog, key, &unused) != NULL;
}

/* The list is like "^rc,\ud:aux". */
bool ucx_value_find_strange_transport(const struct ucx_catalog *catalog, const char *list, char name[UCX_NAME_MAX])
{
    for (const char *item = list + (list[0] == '^');; item++) {
        item += item[0] == '\\';
        snprintf(name, UCX_NAME_MAX, "%.*s", (int)strcspn(item, ",:"), item);
        if (!is_transport(catalog, name)) {
            return true;
        }
        item = strchr(item, ',');
        if (item == NULL) {
            return false;
        }
    }
}
