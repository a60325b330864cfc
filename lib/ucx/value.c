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
    if (strcmp(value, "none") == 0) {
        snprintf(value, UCX_VALUE_MAX, "inf");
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

/* UCX takes any two numbers, and cuts a port to 16 bits. */
static bool tidy_port_range(char *value)
{
    char words[2][QUANTITY_TEXT_MAX];
    size_t first_length = strcspn(value, "-");
    const char *second = value[first_length] == '-' ? value + first_length + 1 : value;
    uint64_t first;
    uint64_t last;
    if (!text_copy_unwrapped(words[0], sizeof words[0], value, first_length) ||
        !quantity_read_count(words[0], &first) ||
        !text_copy_unwrapped(words[1], sizeof words[1], second, strlen(second)) ||
        !quantity_read_count(words[1], &last)) {
        return false;
    }
    snprintf(value, UCX_VALUE_MAX, "%" PRIu64, first);
    if (last != first) {
        text_add_item(value, UCX_VALUE_MAX, "-", "%" PRIu64, last);
    }
    return first <= last && last <= UINT16_MAX;
}

static bool is_port_range(const struct ucx_row *row)
{
    return strcmp(row->name, "TCP_PORT_RANGE") == 0;
}

static bool is_device_list(const struct ucx_row *row)
{
    return text_is_among(row->name, "net_devices,shm_devices,acc_devices,self_devices");
}

static bool can_be_negated(const struct ucx_row *row)
{
    return strchr(row->syntax, '^') != NULL;
}

/* UCX would take "a b", or "^a" where it knows no negation, for the name of one device, and so find none. */
static bool names_devices(const struct ucx_row *row, const char *list)
{
    return strpbrk(list + (list[0] == '^' && can_be_negated(row)), TEXT_SPACES ";\"'^") == NULL;
}

const char *ucx_value_expected(const struct ucx_row *row)
{
    if (is_port_range(row)) {
        return "a range of ports up to 65535, lowest first, such as 40000-40999";
    }
    if (is_device_list(row)) {
        return can_be_negated(row) ? "devices with commas between, such as mlx5_0:1,eth0; or all but some, as in ^eth0"
                                   : "devices with commas between, such as mlx5_0:1,eth0; this UCX takes no ^";
    }
    return row->syntax;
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
               (text_starts_with(value, "0x") && text_is_made_of(value + 2, TEXT_DIGITS "abcdef"));
    }
    if (text_starts_with(syntax, "numbers range")) {
        return text_is_made_of(value, TEXT_DIGITS "-");
    }
    return !text_starts_with(syntax, "floating point") || text_is_made_of(value, TEXT_DIGITS ".e+-");
}

bool ucx_value_tidy(const struct ucx_row *row, char value[UCX_VALUE_MAX])
{
    const char *syntax = row->syntax;
    if (strcmp(syntax, "string") == 0) {
        return true;
    }
    text_close_up(value);
    if (text_starts_with(syntax, "comma-separated list") && strstr(syntax, "key:value") == NULL) {
        text_drop_empty_items(value);
    }
    /* Case matters in the names of devices, and between bits and bytes. */
    bool has_names = strstr(syntax, "string") != NULL || strstr(syntax, "B|b") != NULL || strstr(syntax, "SIG") != NULL;
    if (!has_names || text_is_among(row->name, "tls,sockaddr_tls_priority") || text_is_among(value, "all")) {
        text_lower(value);
    }
    if (strcmp(row->name, "TLS") == 0) {
        text_replace(value, '-', '_');
    }
    if (is_device_list(row)) {
        return names_devices(row, value);
    }
    if (is_port_range(row)) {
        return tidy_port_range(value);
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

/* A newer UCX may have more transports. Each has keys that start with its name. */
static bool is_transport(const struct ucx_catalog *catalog, const char *name)
{
    char key[UCX_NAME_MAX + sizeof "_ALLOC"];
    struct ucx_key unused;
    snprintf(key, sizeof key, "%s_ALLOC", name);
    text_upper(key);
    return text_is_among(name, known_transports) || ucx_catalog_find(catalog, key, &unused) != NULL;
}

/* The list is like "^rc,\ud:aux". */
bool ucx_value_find_unknown_transport(const struct ucx_catalog *catalog, const char *list, char name[UCX_NAME_MAX])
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
