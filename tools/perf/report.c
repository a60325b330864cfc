#include "report.h"

#include "common/flags.h"
#include "common/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void report_progress(const char *activity, size_t index, size_t count)
{
    if (isatty(STDERR_FILENO)) {
        fprintf(stderr, "\r\033[K%s %zu of %zu", activity, index + 1, count);
    }
}

void report_clear_progress(void)
{
    if (isatty(STDERR_FILENO)) {
        fputs("\r\033[K", stderr);
    }
}

static const char *memory_name(const session *run)
{
    return run->options->memory == UCOMM_MEMORY_CUDA ? "cuda" : "host";
}

static const char *path_name(const session *run)
{
    return run->direct ? "direct" : "served";
}

static const char *backend_name(const session *run)
{
    return ucomm_group_backend(run->group) == UCOMM_BACKEND_NCCL ? "nccl" : "staged";
}

static int column_width(const metric *figure)
{
    int width = (int)strlen(figure->heading) + 1;
    return width > 14 ? width : 14;
}

static void print_heading(const session *run)
{
    if (run->group) {
        printf("%s on %d ranks", run->test->name, ucomm_group_size(run->group));
    } else {
        printf("%s to %s", run->test->name, ucomm_endpoint_peer_address(run->peer));
    }
    if (run->peer) {
        printf(" over %s (%s)", flags_link_name(ucomm_endpoint_link(run->peer)), ucomm_endpoint_transports(run->peer));
    }
    printf(", %s memory", memory_name(run));
    if (run->group && run->options->memory == UCOMM_MEMORY_CUDA) {
        printf(", %s", backend_name(run));
    }
    if (run->test->parameter.name) {
        printf(", --%s %" PRIu64, run->test->parameter.name, run->parameter);
    }
    if (run->test->has_region) {
        printf(", %s", path_name(run));
    }
    if (run->options->idle_peers) {
        printf(", %" PRIu32 " idle peers", run->options->idle_peers);
    }
    if (run->drive != DRIVE_CALLBACKS) {
        printf(", --drive %s", drive_names[run->drive]);
    }
    if (run->lend) {
        fputs(", lent", stdout);
    }
    puts(run->verify ? ", verified" : run->live ? ", live" : "");
    if (!run->options->links && *ucomm_endpoint_link_reason(run->peer)) {
        printf("faster links: %s\n", ucomm_endpoint_link_reason(run->peer));
    }
    printf("%14s %12s", "size", "iterations");
    for (const metric *figure = run->test->metrics; figure->compute; figure++) {
        printf(" %*s", column_width(figure), figure->heading);
    }
    putchar('\n');
}

void report_row(const session *run, const measurement *measured, bool first)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    size_t size = measured->size;
    size_t unit = 0;
    for (; size && size % 1024 == 0 && unit + 1 < sizeof units / sizeof *units; unit++) {
        size /= 1024;
    }

    report_clear_progress();
    if (first) {
        print_heading(run);
    }
    printf("%10zu %-3s %12" PRIu64, size, units[unit], measured->iterations);
    for (const metric *figure = run->test->metrics; figure->compute; figure++) {
        printf(" %*.*f", column_width(figure), figure->decimals, figure->compute(measured) / figure->heading_unit);
    }
    putchar('\n');
    fflush(stdout);
}

static void print_json_text(const char *key, const char *text)
{
    printf("\"%s\": ", key);
    json_quote(text);
    fputs(", ", stdout);
}

static void print_message_path(const session *run)
{
    const char *reason = "";
    print_json_text("message_path", flags_path_name(ucomm_endpoint_path(run->peer, run->options->memory, &reason)));
    print_json_text("message_path_reason", reason);
}

void report_json(const session *run, const measurement *results, size_t count)
{
    putchar('{');
    print_json_text("test", run->test->name);
    print_json_text("ucomm_version", ucomm_version());
    print_json_text("ucx_version", ucomm_ucx_version());
    print_json_text("peer", ucomm_endpoint_peer_address(run->peer));
    print_json_text("link", flags_link_json_name(ucomm_endpoint_link(run->peer)));
    print_json_text("link_reason", ucomm_endpoint_link_reason(run->peer));
    print_json_text("transports", ucomm_endpoint_transports(run->peer));
    print_json_text("memory", memory_name(run));
    if (run->test->has_region) {
        print_json_text("path", path_name(run));
    } else if (!run->group) {
        print_message_path(run);
    }
    if (run->group) {
        print_json_text("device_backend", backend_name(run));
        printf("\"ranks\": %d, ", ucomm_group_size(run->group));
    }
    if (run->options->type) {
        print_json_text("type", run->options->type->name);
    }
    if (run->test->parameter.name) {
        printf("\"%s\": %" PRIu64 ", ", run->test->parameter.name, run->parameter);
    }
    if (run->test->has_drive) {
        print_json_text("drive", drive_names[run->drive]);
    }
    if (run->test->has_live) {
        printf("\"live\": %s, \"lent\": %s, ", run->live ? "true" : "false", run->lend ? "true" : "false");
    }
    printf("\"idle_peers\": %" PRIu32 ", \"verified\": %s, \"results\": [", run->options->idle_peers,
           run->verify ? "true" : "false");
    for (size_t i = 0; i < count; i++) {
        printf("%s{\"size\": %zu, \"iterations\": %" PRIu64 ", \"seconds\": %.9g", i ? ", " : "", results[i].size,
               results[i].iterations, results[i].seconds);
        for (const metric *figure = run->test->metrics; figure->compute; figure++) {
            printf(", \"%s\": %.9g", figure->json_key, figure->compute(&results[i]));
        }
        if (!run->group) {
            printf(", \"bytes_direct\": %" PRIu64 ", \"bytes_staged\": %" PRIu64, results[i].bytes_direct,
                   results[i].bytes_staged);
        }
        putchar('}');
    }
    puts("]}");
}
