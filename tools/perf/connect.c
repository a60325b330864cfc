/*
 * The time from ucomm_connect() to the echo of a first message, between workers that have connected before.
 *
 * The listener opens a port for the round, and sends its address whenever it is ready for a connection; the client says
 * when it has closed one. So closing is not timed, and does not overlap the next connect.
 */
#include "rounds.h"

#include <stdio.h>
#include <string.h>

/* A Unix address may exceed UCOMM_ADDRESS_MAX. */
#define ADDRESS_SIZE UCOMM_WORKER_ADDRESS_MAX

typedef struct visit {
    session *run;
    ucomm_endpoint *endpoint;
    uint64_t number;
} visit;

static void on_echo(const ucomm_result *result, void *arg)
{
    visit *self = arg;
    session *run = self->run;
    run->laps[0] += rounds_now() - run->started_at;
    session_received(run, result, &run->buffers[1], 2 * self->number + 1);
}

static bool send_message(visit *self, uint64_t number)
{
    session *run = self->run;
    buffer *message = &run->buffers[0];
    return session_fill(run, message, number) &&
           session_call_ok(run, ucomm_send(self->endpoint, message->data, run->size, &run->data_options, NULL, NULL));
}

static bool receive_message(visit *self, ucomm_callback callback)
{
    session *run = self->run;
    return session_call_ok(
        run, ucomm_recv(self->endpoint, run->buffers[1].data, run->size, &run->data_options, callback, self));
}

static void pay_visit(visit *self, const char *address)
{
    session *run = self->run;
    /* Any other link would make the report's heading wrong. */
    ucomm_endpoint_options settings = {.struct_size = sizeof settings,
                                       .links = (uint32_t)ucomm_endpoint_link(run->peer)};
    ucomm_connect_options options = {.struct_size = sizeof options, .endpoint = &settings};
    session_start_clock(run);
    if (!session_call_ok(run, ucomm_connect(run->worker, address, &options, NULL, NULL, &self->endpoint))) {
        return;
    }
    if (send_message(self, 2 * self->number) && receive_message(self, on_echo)) {
        session_wait(run);
    }
    session_call_ok(run, ucomm_endpoint_close(self->endpoint, NULL, session_on_result, run));
    if (session_wait(run)) {
        session_tell(run, run->peer, NULL, 0);
    }
}

/* The length of a Unix address up to its name, or 0 for any other address. */
static int folder_length(const char *address)
{
    if (strstr(address, "unix:@") == address) {
        return (int)strlen("unix:@");
    }
    return strstr(address, "unix:/") == address ? (int)(strrchr(address, '/') + 1 - address) : 0;
}

/* A listener in another container may have the folder at another path. */
static const char *in_our_folder(const session *run, const char *address, char ours[ADDRESS_SIZE])
{
    const char *first = ucomm_endpoint_peer_address(run->peer);
    snprintf(ours, ADDRESS_SIZE, "%.*s%s", folder_length(first), first, address + folder_length(address));
    return ours;
}

static void run_client(session *run)
{
    ucomm_op_options control = {.struct_size = sizeof control, .tag = TAG_CONTROL};
    run->laps[0] = 0;
    for (visit self = {.run = run}; self.number < run->iterations && run->peer; self.number++) {
        char address[ADDRESS_SIZE] = "";
        session_call_ok(run, ucomm_recv(run->peer, address, sizeof address - 1, &control, session_on_result, run));
        if (session_wait(run)) {
            char ours[ADDRESS_SIZE];
            pay_visit(&self, in_our_folder(run, address, ours));
        }
    }
    session_wait(run);
}

static void on_first_message(const ucomm_result *result, void *arg)
{
    visit *self = arg;
    if (session_received(self->run, result, &self->run->buffers[1], 2 * self->number)) {
        send_message(self, 2 * self->number + 1);
    }
}

static void on_accept(ucomm_endpoint *endpoint, void *arg)
{
    visit *self = arg;
    if (self->endpoint) {
        ucomm_endpoint_close(endpoint, NULL, NULL, NULL);
        return;
    }
    self->endpoint = endpoint;
    receive_message(self, on_first_message);
}

static void stop_worker(const ucomm_result *result, void *arg)
{
    session *run = arg;
    session_result_ok(run, result);
    ucomm_worker_stop(run->worker);
}

/* Runs the worker until stop_worker(). With a listener open, it would never run out of things to wait for. */
static void run_after(session *run, int status)
{
    session_call_ok(run, status == UCOMM_OK ? ucomm_worker_run(run->worker) : status);
}

static void host_visit(visit *self, const char *address)
{
    session *run = self->run;
    ucomm_op_options control = {.struct_size = sizeof control, .tag = TAG_CONTROL};
    if (session_tell(run, run->peer, address, strlen(address))) {
        run_after(run, ucomm_recv(run->peer, NULL, 0, &control, stop_worker, run));
    }
    if (self->endpoint) {
        run_after(run, ucomm_endpoint_close(self->endpoint, NULL, stop_worker, run));
        self->endpoint = NULL;
    }
}

static void run_listener(session *run)
{
    const char *local = ucomm_endpoint_local_address(run->peer);
    char any_port[ADDRESS_SIZE];
    if (folder_length(local) > 0) {
        snprintf(any_port, sizeof any_port, "%.*s", folder_length(local), local);
    } else {
        snprintf(any_port, sizeof any_port, "%.*s:0", (int)(strrchr(local, ':') - local), local);
    }
    visit self = {.run = run};
    ucomm_listener *listener;
    if (!session_call_ok(run, ucomm_listen(run->worker, any_port, NULL, on_accept, &self, &listener))) {
        return;
    }
    for (; self.number < run->iterations && run->peer; self.number++) {
        host_visit(&self, ucomm_listener_address(listener));
    }
    ucomm_listener_close(listener);
    session_wait(run);
}

static double connect_us(const measurement *measured)
{
    return measured->seconds * 1e6 / (double)measured->iterations;
}

static const metric metrics[] = {{"connect_us", "connect and echo (us)", 1, 1, connect_us}, {0}};

const perf_test connect_test = {
    .name = "connect",
    .summary = "a new connection and its first round trip (default 8 B), on a second port of the listener's",
    .metrics = metrics,
    .run_client = run_client,
    .run_listener = run_listener,
    .default_size = 8,
};
