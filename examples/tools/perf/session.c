#include "session.h"

#include "tests.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    PARTING_TIMEOUT_MS = 2000 /* For passing on the reason of a failure. */
};

void request_swap_byte_order(round_request *request)
{
    request->version = htole32(request->version);
    request->memory = htole32(request->memory);
    request->size = htole64(request->size);
    request->iterations = htole64(request->iterations);
    request->verify = htole64(request->verify);
}

double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

bool session_open(session *self, const perf_options *options)
{
    *self = (session){.options = options};
    return session_call_ok(self, ucomm_worker_create(NULL, NULL, &self->worker));
}

static void free_buffers(session *self)
{
    for (size_t i = 0; i < MAX_WINDOW; i++) {
        buffer_destroy(&self->buffers[i]);
    }
}

int session_close(session *self)
{
    if (self->worker) {
        session_wait(self);
        ucomm_worker_destroy(self->worker);
    }
    free_buffers(self);
    return self->problem[0] ? EXIT_FAILURE : EXIT_SUCCESS;
}

void session_stop_listening(session *self)
{
    if (self->listener) {
        ucomm_listener_close(self->listener);
        self->listener = NULL;
    }
}

/* Records the problem if it is the first, and then returns the endpoint that is to be wound down. */
static ucomm_endpoint *give_up(session *self, const char *problem)
{
    if (self->problem[0]) {
        return NULL;
    }
    snprintf(self->problem, sizeof self->problem, "%s", problem);
    session_stop_listening(self);
    ucomm_endpoint *peer = self->peer;
    self->peer = NULL;
    return peer;
}

void session_fail(session *self, const char *problem)
{
    ucomm_endpoint *peer = give_up(self, problem);
    if (peer) {
        ucomm_op_options failure = {.struct_size = sizeof failure, .tag = TAG_FAILURE};
        ucomm_close_options soon = {.struct_size = sizeof soon, .timeout_ms = PARTING_TIMEOUT_MS};
        ucomm_send(peer, self->problem, strlen(self->problem), &failure, NULL, NULL);
        ucomm_endpoint_close(peer, &soon, NULL, NULL);
    }
}

bool session_call_ok(session *self, int status)
{
    if (status != UCOMM_OK) {
        session_fail(self, ucomm_last_error());
    }
    return !self->problem[0];
}

static void on_peer_problem(const ucomm_result *result, void *arg)
{
    session *self = arg;
    if (result->status == UCOMM_OK) {
        snprintf(self->problem, sizeof self->problem, "the other side failed: %.*s", (int)result->length,
                 self->peer_problem);
    }
    ucomm_close_options soon = {.struct_size = sizeof soon, .timeout_ms = PARTING_TIMEOUT_MS};
    ucomm_endpoint_close(result->endpoint, &soon, NULL, NULL);
}

void session_peer_closed(session *self, const char *problem)
{
    ucomm_endpoint *peer = give_up(self, problem);
    ucomm_op_options failure = {.struct_size = sizeof failure, .tag = TAG_FAILURE, .timeout_ms = PARTING_TIMEOUT_MS};
    if (peer && ucomm_recv(peer, self->peer_problem, PROBLEM_MAX, &failure, on_peer_problem, self) != UCOMM_OK) {
        ucomm_endpoint_close(peer, NULL, NULL, NULL);
    }
}

bool session_result_ok(session *self, const ucomm_result *result)
{
    if (result->status == UCOMM_OK) {
        return !self->problem[0];
    }
    if (result->status != UCOMM_E_CLOSED) {
        session_fail(self, result->message);
        return false;
    }
    session_peer_closed(self, result->message);
    return false;
}

void session_on_result(const ucomm_result *result, void *self)
{
    session_result_ok(self, result);
}

bool session_wait(session *self)
{
    while (ucomm_worker_is_active(self->worker)) {
        if (ucomm_worker_run(self->worker) != UCOMM_OK) {
            session_fail(self, ucomm_last_error());
            break;
        }
    }
    return !self->problem[0];
}

bool session_tell(session *self, ucomm_endpoint *peer, const void *message, size_t length)
{
    ucomm_op_options control = {.struct_size = sizeof control, .tag = TAG_CONTROL};
    return session_call_ok(self, ucomm_send(peer, message, length, &control, session_on_result, self));
}

bool session_prepare(session *self, const perf_test *test, const round_request *request)
{
    if (request->size != self->size || request->memory != self->data_options.memory) {
        free_buffers(self);
    }
    self->first_seed += 2 * self->iterations + 1;
    self->test = test;
    self->size = request->size;
    self->iterations = request->iterations;
    self->verify = request->verify;
    self->data_options =
        (ucomm_op_options){.struct_size = sizeof self->data_options, .tag = TAG_DATA, .memory = request->memory};

    for (size_t i = 0; i < test->count_buffers(self); i++) {
        buffer *message = &self->buffers[i];
        if (message->data) {
            continue;
        }
        /* Pages that were never written are all one page of zeros, which would flatter the figures. */
        const char *problem = buffer_create(message, self->size, request->memory, self->options->device);
        problem = problem ? problem : buffer_fill(message, self->first_seed - 1);
        if (problem) {
            session_fail(self, problem);
            return false;
        }
    }
    return true;
}

void session_send(session *self, buffer *message, uint64_t number, ucomm_callback callback, void *arg)
{
    const char *problem = self->verify ? buffer_fill(message, self->first_seed + number) : NULL;
    if (problem) {
        session_fail(self, problem);
    } else {
        session_call_ok(self, ucomm_send(self->peer, message->data, self->size, &self->data_options, callback, arg));
    }
}

void session_recv(session *self, buffer *message, ucomm_callback callback, void *arg)
{
    session_call_ok(self, ucomm_recv(self->peer, message->data, self->size, &self->data_options, callback, arg));
}

bool session_received(session *self, const ucomm_result *result, buffer *message, uint64_t number)
{
    if (!session_result_ok(self, result)) {
        return false;
    }
    const char *problem = result->length != self->size ? "a message came short"
                          : self->verify               ? buffer_check(message, self->first_seed + number)
                                                       : NULL;
    if (problem) {
        session_fail(self, problem);
    }
    return !problem;
}
