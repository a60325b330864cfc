/*
 * What `ucomm-perf wake` does, in raw UCP: each side keeps its core busy for a pause before it sends, so that the other
 * is asleep in ucp_worker_wait() every time. ucx_perftest's sleeping mode has no pause, and its reply often comes
 * first. In place of the test's name, it takes the pause in microseconds. The link is for UCX_TLS to pick.
 */
#include "common/two_sides.h"
#include "timing.h"
#include "ucp_pair.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

static ucp_side side;
static double pause_seconds;

static void send_late(uint64_t word)
{
    double until = seconds_now() + pause_seconds;
    while (seconds_now() < until) {
    }
    ucp_pair_finish(&side, ucp_tag_send_nbx(side.endpoint, &word, sizeof word, 0, &(ucp_request_param_t){0}), false);
}

static uint64_t receive(void)
{
    uint64_t word = 0;
    ucp_pair_finish(&side, ucp_tag_recv_nbx(side.worker, &word, sizeof word, 0, 0, &(ucp_request_param_t){0}), true);
    return word;
}

static void start(const char *cpu, bool is_client)
{
    pin_thread(cpu);
    side = ucp_pair_join(is_client, UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP);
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
    start(wanted->client_cpu, true);
    plan_measure(wanted, time_wake_ups);
    send_late(0);
    return EXIT_SUCCESS;
}

static int be_listener(const void *arg, int to_client)
{
    const plan *wanted = arg;
    dprintf(to_client, "started");
    start(wanted->listener_cpu, false);
    while (receive()) {
        send_late(1);
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    plan wanted = plan_parse(argc, argv);
    pause_seconds = strtod(wanted.test, NULL) / 1e6;
    ucp_pair_prepare();
    return two_sides_run(be_listener, be_client, &wanted);
}
