#include "roles.h"
#include "tests.h"

/* The first connection is the client's own. Those that follow before its first request are its other peers. */
static void on_accept(ucomm_endpoint *endpoint, void *arg)
{
    session *run = arg;
    if (!run->peer) {
        run->peer = endpoint;
        ucomm_worker_stop(run->worker);
    } else if (!run->second_peer) {
        run->second_peer = endpoint;
    }
    session_tell(run, endpoint, NULL, 0);
}

bool server_listen(session *run, const char *address)
{
    ucomm_endpoint_options settings = {.struct_size = sizeof settings, .links = run->options->links};
    ucomm_listen_options options = {.struct_size = sizeof options, .endpoint = &settings};
    return session_call_ok(run, ucomm_listen(run->worker, address, &options, on_accept, run, &run->listener));
}

static void on_request(const ucomm_result *result, void *arg)
{
    session *run = arg;
    session_stop_listening(run);
    if (result->status == UCOMM_E_CLOSED) {
        session_peer_closed(run, "");
    } else {
        session_result_ok(run, result);
    }
}

static void serve_round(session *run, round_request *request)
{
    request_swap_byte_order(request);
    request->test[TEST_NAME_MAX - 1] = '\0';
    const perf_test *test = test_find(request->test);
    if (request->version != PROTOCOL_VERSION || !test || test->collective || request->iterations == 0 ||
        request->drive >= DRIVE_COUNT || (request->lend && !test->has_live) ||
        request->parameter > test->parameter.most || (test->parameter.name && request->parameter == 0) ||
        (request->memory != UCOMM_MEMORY_HOST && request->memory != UCOMM_MEMORY_CUDA)) {
        session_fail(run, "the client is not this version of ucomm-perf");
        return;
    }
    if (run->options->memory != UCOMM_MEMORY_AUTO) {
        request->memory = run->options->memory;
    }
    if (session_prepare(run, test, request) && session_tell(run, run->peer, NULL, 0)) {
        test->run_listener(run);
    }
}

void server_run(session *run)
{
    session_call_ok(run, ucomm_worker_run(run->worker));
    while (run->peer) {
        round_request request = {0};
        ucomm_op_options control = {.struct_size = sizeof control, .tag = TAG_CONTROL};
        session_call_ok(run, ucomm_recv(run->peer, &request, sizeof request, &control, on_request, run));
        if (session_wait(run) && run->peer) {
            serve_round(run, &request);
        }
    }
}
