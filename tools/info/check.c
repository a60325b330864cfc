/* The client of a check, which finds the links that come up. */
#include "check.h"

#include "common/must.h"
#include "common/two_sides.h"
#include "loopback_name.h"

#include <stdio.h>
#include <string.h>

/* As ucomm_endpoint_link_reason() calls them, fastest first. */
static const struct {
    int link;
    const char *heading;
} links[LINK_COUNT] = {{UCOMM_LINK_SHARED_MEMORY, "shared memory: "},
                       {UCOMM_LINK_RDMA, "RDMA: "},
                       {UCOMM_LINK_TCP, "tcp: "},
                       {UCOMM_LINK_SOCKET, "socket: "}};

check_side check_side_open(const info_options *options, bool is_quiet)
{
    check_side side;
    if (is_quiet) {
        must(ucomm_context_create(&options->context, &side.context));
    } else {
        side.context = context_with_warnings(options);
    }
    must(ucomm_worker_create(side.context, NULL, &side.worker));
    const char *device = ucomm_settings_find(ucomm_context_settings(side.context), "device")->value;
    side.device = (int)strtol(device, NULL, 10); /* "none" gives the first */
    return side;
}

void check_side_close(const check_side *side)
{
    must(ucomm_worker_destroy(side->worker));
    must(ucomm_context_destroy(side->context));
}

/* Takes one link's part of "shared memory: WHY; RDMA: WHY". */
static void pick_reason(link_finding *finding, size_t index, const char *reasons, const char *otherwise)
{
    const char *start = strstr(reasons, links[index].heading);
    start = start ? start + strlen(links[index].heading) : otherwise;
    const char *end = start + strlen(start);
    for (const char *next = start; index + 1 < LINK_COUNT && (next = strstr(next, "; ")); next++) {
        if (strstr(next, links[index + 1].heading) == next + 2) {
            end = next;
            break;
        }
    }
    snprintf(finding->reason, sizeof finding->reason, "%.*s", (int)(end - start), start);
}

/* Connects with the links from *next on (at first, those of the settings), and records what that shows of each. */
static ucomm_endpoint *try_links(findings *found, size_t *next, const check_side *side, ucomm_waiter *waiter)
{
    ucomm_endpoint_options settings = {.struct_size = sizeof settings};
    for (size_t i = *next; *next > 0 && i < LINK_COUNT; i++) {
        settings.links |= (uint32_t)links[i].link;
    }
    ucomm_connect_options options = {.struct_size = sizeof options, .endpoint = &settings};
    ucomm_endpoint *peer;
    must(ucomm_connect(side->worker, found->peer, &options, ucomm_waiter_callback, waiter, &peer));
    const char *error = ucomm_wait(waiter, 0, NULL) == UCOMM_OK ? "" : ucomm_last_error();
    if (*next == 0) {
        found->link = *error ? 0 : ucomm_endpoint_link(peer);
        snprintf(found->error, sizeof found->error, "%s", error);
    }
    while (*next < LINK_COUNT) {
        link_finding *finding = &found->links[*next];
        finding->link = links[*next].link;
        finding->came_up = !*error && finding->link == ucomm_endpoint_link(peer);
        if (finding->came_up) {
            trial_run(&finding->host, side, peer, UCOMM_MEMORY_HOST);
            if (finding->host.outcome == TRIAL_PASSED) {
                trial_run(&finding->device, side, peer, UCOMM_MEMORY_CUDA);
            }
            snprintf(finding->transports, sizeof finding->transports, "%s", ucomm_endpoint_transports(peer));
            ++*next;
            break;
        }
        pick_reason(finding, *next, ucomm_endpoint_link_reason(peer), error);
        ++*next;
    }
    return peer;
}

static void close_and_wait(ucomm_endpoint *peer, ucomm_waiter *waiter)
{
    must(ucomm_endpoint_close(peer, NULL, ucomm_waiter_callback, waiter));
    ucomm_wait(waiter, 0, NULL); /* The trials have already reported any failure. */
}

static int be_client(const void *arg, const char *address)
{
    const info_options *options = arg;
    static findings found;
    found.peer = address;
    check_side side = check_side_open(options, false);
    found.memlock = memlock_find(side.context);
    ucomm_waiter *waiter;
    must(ucomm_waiter_create(side.worker, &waiter));
    size_t next = 0;
    ucomm_endpoint *first = try_links(&found, &next, &side, waiter);
    while (next < LINK_COUNT) {
        close_and_wait(try_links(&found, &next, &side, waiter), waiter);
    }
    close_and_wait(first, waiter);
    must(ucomm_waiter_destroy(waiter));
    check_side_close(&side);
    if (!options->address) {
        found.name_advice = loopback_name_of_this_host();
    } else if (!found.link) {
        found.name_advice = loopback_name_of_peer(address);
    }
    findings_print(&found, options->json);
    return findings_are_good(&found) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int be_local_listener(const void *options, int to_parent)
{
    return check_listen(options, TWO_SIDES_ADDRESS, to_parent);
}

int check_command(const info_options *options)
{
    if (options->listen) {
        return check_listen(options, options->address ? options->address : ":0", -1);
    }
    return options->address ? be_client(options, options->address)
                            : two_sides_run(be_local_listener, be_client, options);
}
