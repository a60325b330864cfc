/*
 * What `ucomm-perf wake` does, in raw UCP: each side keeps its core busy for a pause before it sends, so that the other
 * is asleep in ucp_worker_wait() every time. ucx_perftest's sleeping mode has no pause, and its reply often comes
 * first. In place of the test's name, it takes the pause in microseconds. The link is for UCX_TLS to pick.
 */
#include "common/two_sides.h"
#include "timing.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <ucp/api/ucp.h>

enum {
    ADDRESS_MAX = 65536
};

static ucp_worker_h worker;
static ucp_ep_h endpoint;
static double pause_seconds;
static int between[2]; /* The client's end and the listener's of a socket pair, for the workers' addresses. */

static void must(ucs_status_t status)
{
    if (status != UCS_OK) {
        errx(EXIT_FAILURE, "%s", ucs_status_string(status));
    }
}

static void finish(ucs_status_ptr_t request, bool may_sleep)
{
    if (!UCS_PTR_IS_PTR(request)) {
        must(UCS_PTR_STATUS(request));
        return;
    }
    while (ucp_request_check_status(request) == UCS_INPROGRESS) {
        if (!ucp_worker_progress(worker) && may_sleep) {
            must(ucp_worker_wait(worker));
        }
    }
    must(ucp_request_check_status(request));
    ucp_request_free(request);
}

static void send_late(uint64_t word)
{
    double until = seconds_now() + pause_seconds;
    while (seconds_now() < until) {
    }
    finish(ucp_tag_send_nbx(endpoint, &word, sizeof word, 0, &(ucp_request_param_t){0}), false);
}

static uint64_t receive(void)
{
    uint64_t word = 0;
    finish(ucp_tag_recv_nbx(worker, &word, sizeof word, 0, 0, &(ucp_request_param_t){0}), true);
    return word;
}

static void start(const char *cpu, int end)
{
    static char theirs[ADDRESS_MAX];
    ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP};
    ucp_ep_params_t to = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = (ucp_address_t *)theirs};
    ucp_context_h context;
    ucp_address_t *ours;
    size_t length;
    pin_thread(cpu);
    must(ucp_init(&features, NULL, &context));
    must(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker));
    must(ucp_worker_get_address(worker, &ours, &length));
    if (send(end, ours, length, 0) < 0 || recv(end, theirs, sizeof theirs, 0) < 0) {
        err(EXIT_FAILURE, "cannot exchange addresses");
    }
    must(ucp_ep_create(worker, &to, &endpoint));
}

static double time_wake_ups(size_t size, uint64_t iterations)
{
    if (size != sizeof(uint64_t)) {
        errx(2, "the only size is 8");
    }
    double started_at = seconds_now();
    for (uint64_t i = 0; i < iterations; i++) {
        send_late(1);
        receive();
    }
    return (seconds_now() - started_at) / 2 - (double)iterations * pause_seconds;
}

static int be_client(const void *arg, const char *unused)
{
    (void)unused;
    const plan *wanted = arg;
    start(wanted->client_cpu, between[0]);
    plan_measure(wanted, time_wake_ups);
    send_late(0);
    return EXIT_SUCCESS;
}

static int be_listener(const void *arg, int to_client)
{
    const plan *wanted = arg;
    dprintf(to_client, "started");
    start(wanted->listener_cpu, between[1]);
    while (receive()) {
        send_late(1);
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    plan wanted = plan_parse(argc, argv);
    pause_seconds = strtod(wanted.test, NULL) / 1e6;
    if (socketpair(AF_UNIX, SOCK_DGRAM, 0, between) != 0) {
        err(EXIT_FAILURE, "socketpair");
    }
    return two_sides_run(be_listener, be_client, &wanted);
}
