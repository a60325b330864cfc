#include "ucx/report.h"

#include "base/text.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ITEM_MAX 128

/* Writes the line's item, with its comma, and returns whether the line has one. An item is shorter than its line. */
typedef bool line_reader(const char *line, char *item);

const char *ucx_report_find(const char *list, const char *prefix)
{
    for (const char *item = list; *item != '\0'; item += *item == ',') {
        if (text_starts_with(item, prefix)) {
            return item;
        }
        item += strcspn(item, ",");
    }
    return NULL;
}

char *ucx_report_capture(ucx_printer *print, void *subject)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (stream == NULL) {
        return NULL;
    }
    print(subject, stream);
    bool is_whole = ferror(stream) == 0;
    if (fclose(stream) != 0 || !is_whole) {
        free(text);
        return NULL;
    }
    return text;
}

static char *collect(ucx_printer *print, void *subject, line_reader *read_line)
{
    char *text = ucx_report_capture(print, subject);
    char *list = text != NULL ? calloc(strlen(text) + 1, 1) : NULL;
    if (list != NULL) {
        char *end = list;
        char *rest = text;
        for (const char *line = strsep(&rest, "\n"); line != NULL; line = strsep(&rest, "\n")) {
            char item[ITEM_MAX + 2];
            if (read_line(line, item) && ucx_report_find(list, item) == NULL) {
                end = stpcpy(end, item);
            }
        }
    }
    free(text);
    return list;
}

static void print_context(void *context, FILE *stream)
{
    ucp_context_print_info(context, stream);
}

/* "#  resource 1  :  md 1  dev 1  flags -- tcp/eth0". The flag 'a' marks one that only helps others to connect. */
static bool read_resource(const char *line, char *item)
{
    char flags[3];
    char name[ITEM_MAX];
    if (sscanf(line, "# resource %*s : md %*s dev %*s flags %2s %127[^ ,]", flags, name) != 2 || flags[0] == 'a') {
        return false;
    }
    snprintf(item, ITEM_MAX + 2, "%s,", name);
    return true;
}

char *ucx_report_resources(ucp_context_h context)
{
    return collect(print_context, context, read_resource);
}

static void print_endpoint(void *endpoint, FILE *stream)
{
    ucp_ep_print_info(endpoint, stream);
}

/* "#  lane[0]:  0:sysv/memory.0 md[0] -> md[0]/sysv/sysdev[255] am am_bw#0". After the dot is a path index.
 * A connection manager's is "#  lane[0]: cm rdmacm". */
static bool read_lane(const char *line, char *item)
{
    char name[ITEM_MAX];
    if (sscanf(line, "# lane[%*[0-9]]: cm %127[^ ,]", name) != 1 &&
        sscanf(line, "# lane[%*[0-9]]: %*[0-9]:%127[^ ,]", name) != 1) {
        return false;
    }
    const char *dot = strrchr(name, '.');
    snprintf(item, ITEM_MAX + 2, "%.*s,", dot != NULL ? (int)(dot - name) : ITEM_MAX, name);
    return true;
}

char *ucx_report_lanes(ucp_ep_h endpoint)
{
    return collect(print_endpoint, endpoint, read_lane);
}

static void print_config(void *config, FILE *stream)
{
    ucp_config_print(config, stream, NULL, UCS_CONFIG_PRINT_CONFIG);
}

char *ucx_report_config(const ucp_config_t *config)
{
    return ucx_report_capture(print_config, (void *)config);
}

char *ucx_report_config_value(const ucp_config_t *config, const char *key)
{
    char start[ITEM_MAX];
    snprintf(start, sizeof start, "UCX_%s=", key);
    char *text = ucx_report_config(config);
    if (text != NULL) {
        const char *line = strstr(text, start);
        const char *value = line != NULL ? line + strlen(start) : "";
        size_t length = strcspn(value, "\n");
        memmove(text, value, length);
        text[length] = '\0';
    }
    return text;
}
