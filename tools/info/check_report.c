/* Prints what a check has found. */
#include "check.h"
#include "common/flags.h"
#include "common/json.h"

#include <err.h>
#include <stdio.h>

static const char *const outcomes[] = {
    [TRIAL_SKIPPED] = "skipped", [TRIAL_PASSED] = "passed", [TRIAL_FAILED] = "failed"};

static bool works(const link_finding *finding)
{
    return finding->host.outcome == TRIAL_PASSED && finding->device.outcome != TRIAL_FAILED;
}

bool findings_are_good(const findings *found)
{
    bool good = found->link != 0;
    for (size_t i = 0; i < LINK_COUNT; i++) {
        good = good && (!found->links[i].came_up || works(&found->links[i]));
    }
    return good;
}

static void json_of_trial(const char *key, const trial *tried)
{
    json_open(key, '{');
    json_text("outcome", outcomes[tried->outcome]);
    json_text("path", flags_path_name(tried->path));
    json_text("reason", tried->reason);
    if (tried->outcome == TRIAL_PASSED) {
        json_number("latency_us", tried->latency_seconds * 1e6);
        json_number("bytes_per_second", tried->bytes_per_second);
    }
    json_close('}');
}

static void print_json(const findings *found, const char **advice, size_t advice_count)
{
    json_open(NULL, '{');
    json_truth("ok", findings_are_good(found));
    json_text("peer", found->peer);
    if (found->link) {
        json_text("link", flags_link_json_name(found->link));
    } else {
        json_null("link");
        json_text("error", found->error);
    }
    memlock_json(&found->memlock);
    json_open("links", '[');
    for (const link_finding *each = found->links; each < found->links + LINK_COUNT; each++) {
        json_open(NULL, '{');
        json_text("link", flags_link_json_name(each->link));
        json_truth("works", works(each));
        if (each->came_up) {
            json_text("transports", each->transports);
            json_of_trial("host", &each->host);
            json_of_trial("device", &each->device);
        } else {
            json_text("reason", each->reason);
        }
        json_close('}');
    }
    json_close(']');
    json_open("advice", '[');
    for (size_t i = 0; i < advice_count; i++) {
        json_text(NULL, advice[i]);
    }
    json_close(']');
    json_close('}');
}

static void print_trial(const link_finding *finding, const char *memory, const trial *tried, const char *remark)
{
    printf("%-13s %-7s ", flags_link_name(finding->link), memory);
    if (tried->outcome == TRIAL_PASSED) {
        printf("%-9s %8.2f us %7.2f GB/s  %s\n", flags_path_name(tried->path), tried->latency_seconds * 1e6,
               tried->bytes_per_second / 1e9, remark);
    } else {
        printf("%s: %s\n", outcomes[tried->outcome], tried->reason);
    }
}

static void print_table(const findings *found)
{
    printf("A connection to %s gets the %s link.\n\n", found->peer, flags_link_name(found->link));
    printf("%-13s %-7s %-9s %11s %12s\n", "LINK", "MEMORY", "PATH", "8 B", "4 MiB");
    for (const link_finding *each = found->links; each < found->links + LINK_COUNT; each++) {
        if (!each->came_up) {
            printf("%-13s %-7s unavailable: %s\n", flags_link_name(each->link), "", each->reason);
            continue;
        }
        print_trial(each, "host", &each->host, each->transports);
        if (each->device.outcome != TRIAL_SKIPPED || (each->link == found->link && *each->device.reason)) {
            print_trial(each, "device", &each->device, each->device.reason);
        }
    }
    putchar('\n');
}

void findings_print(const findings *found, bool json)
{
    const char *advice[ADVICE_MAX];
    size_t count = advice_for(found, advice);
    if (!found->link) {
        warnx("%s", found->error);
    }
    if (json) {
        print_json(found, advice, count);
        return;
    }
    if (found->link) {
        print_table(found);
    }
    puts(count ? "What to change:" : "Nothing to change.");
    for (size_t i = 0; i < count; i++) {
        printf("- %s\n", advice[i]);
    }
}
