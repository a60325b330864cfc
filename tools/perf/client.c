#include "report.h"
#include "roles.h"
#include "rounds.h"

#include <stdio.h>
#include <string.h>

enum {
    GREETING_TIMEOUT_MS = 10000
};

static void on_greeting(const ucomm_result *result, void *run)
{
    if (result->status == UCOMM_E_TIMEOUT) {
        session_fail(run, "connected, but got no greeting: is that a listener of ucomm-perf?");
    } else {
        session_result_ok(run, result);
    }
}

/* The greeting shows that the listener has accepted the connection, and will not drop it when it stops listening. */
static bool open_connection(session *run, const char *address, ucomm_endpoint **endpoint)
{
    ucomm_endpoint_options settings = {.struct_size = sizeof settings, .links = run->options->links};
    if (run->options->test->unclaimed_limit) {
        settings.unclaimed_limit = run->options->test->unclaimed_limit(run->options);
    }
    ucomm_connect_options options = {.struct_size = sizeof options, .endpoint = &settings};
    ucomm_op_options greeting = {.struct_size = sizeof greeting, .tag = TAG_CONTROL, .timeout_ms = GREETING_TIMEOUT_MS};
    return session_call_ok(run, ucomm_connect(run->worker, address, &options, session_on_result, run, endpoint)) &&
           session_wait(run) && session_call_ok(run, ucomm_recv(*endpoint, NULL, 0, &greeting, on_greeting, run)) &&
           session_wait(run);
}

static ucomm_counters read_counters(session *run)
{
    ucomm_counters counters = {.struct_size = sizeof counters};
    session_call_ok(run, ucomm_worker_counters(run->worker, &counters));
    return counters;
}

static bool run_round(void *arg, measurement *measured)
{
    session *run = arg;
    const perf_options *options = run->options;
    round_request request = {.version = PROTOCOL_VERSION,
                             .memory = options->memory,
                             .size = measured->size,
                             .iterations = measured->iterations,
                             .verify = options->verify,
                             .direct = options->direct,
                             .live = options->live,
                             .lend = options->lend,
                             .drive = options->drive,
                             .parameter = options->parameter};
    snprintf(request.test, sizeof request.test, "%s", options->test->name);
    if (!session_prepare(run, options->test, &request)) {
        return false;
    }

    request_swap_byte_order(&request);
    ucomm_op_options ready = {.struct_size = sizeof ready, .tag = TAG_CONTROL};
    if (session_tell(run, run->peer, &request, sizeof request)) {
        session_call_ok(run, ucomm_recv(run->peer, NULL, 0, &ready, session_on_result, run));
    }
    if (!session_wait(run)) {
        return false;
    }

    ucomm_counters before = read_counters(run);
    session_start_clock(run);
    options->test->run_client(run);
    ucomm_counters after = read_counters(run);
    measured->bytes_direct = after.bytes_direct - before.bytes_direct;
    measured->bytes_staged = after.bytes_staged - before.bytes_staged;
    measured->parameter = options->parameter;
    memcpy(measured->findings, run->findings, sizeof run->findings);
    measured->seconds = 0;
    for (size_t lap = 0; lap < MAX_LAPS; lap++) {
        measured->laps[lap] = run->laps[lap];
        measured->seconds += run->laps[lap];
    }
    return !run->problem[0];
}

void client_run(session *run, const char *address)
{
    const perf_options *options = run->options;
    bool ok = open_connection(run, address, &run->peer);
    if (ok && options->test->has_second_peer) {
        ok = open_connection(run, address, &run->second_peer);
    }
    for (uint32_t i = 0; ok && i < options->idle_peers; i++) {
        ucomm_endpoint *idle; /* The worker closes it in the end. */
        report_progress("connecting idle peer", i, options->idle_peers);
        ok = open_connection(run, address, &idle);
    }

    if (!ok || !rounds_measure_all(run, run_round, run, true)) {
        report_clear_progress();
        return;
    }
    ucomm_endpoint *peer = run->peer;
    run->peer = NULL;
    session_call_ok(run, ucomm_endpoint_close(peer, NULL, session_on_result, run));
}
