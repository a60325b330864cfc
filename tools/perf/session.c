#include "session.h"

#include "common/live.h"
#include "lend.h"
#include "rounds.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FAILURE_TIMEOUT_MS = 2000 /* For passing on the reason of a failure. */
};

void request_swap_byte_order(round_request *request)
{
    request->version = htole32(request->version);
    request->memory = htole32(request->memory);
    request->size = htole64(request->size);
    request->iterations = htole64(request->iterations);
    request->verify = htole32(request->verify);
    request->direct = htole32(request->direct);
    request->live = htole16(request->live);
    request->lend = htole16(request->lend);
    request->drive = htole32(request->drive);
    request->parameter = htole64(request->parameter);
}

void session_start_clock(session *self)
{
    self->started_at = rounds_now();
}

void session_stop_clock(session *self, size_t lap)
{
    self->laps[lap] = rounds_now() - self->started_at;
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
    lend_free(self);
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
    if (self->second_peer && problem[0]) {
        ucomm_close_options soon = {.struct_size = sizeof soon, .timeout_ms = FAILURE_TIMEOUT_MS};
        ucomm_endpoint_close(self->second_peer, &soon, NULL, NULL);
        self->second_peer = NULL;
    }
    ucomm_endpoint *peer = self->peer;
    self->peer = NULL;
    return peer;
}

void session_fail(session *self, const char *problem)
{
    ucomm_endpoint *peer = give_up(self, problem);
    if (peer) {
        ucomm_op_options failure = {.struct_size = sizeof failure, .tag = TAG_FAILURE};
        ucomm_close_options soon = {.struct_size = sizeof soon, .timeout_ms = FAILURE_TIMEOUT_MS};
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

bool session_no_problem(session *self, const char *problem)
{
    if (problem) {
        session_fail(self, problem);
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
    ucomm_close_options soon = {.struct_size = sizeof soon, .timeout_ms = FAILURE_TIMEOUT_MS};
    ucomm_endpoint_close(result->endpoint, &soon, NULL, NULL);
}

void session_peer_closed(session *self, const char *problem)
{
    ucomm_endpoint *peer = give_up(self, problem);
    ucomm_op_options failure = {.struct_size = sizeof failure, .tag = TAG_FAILURE, .timeout_ms = FAILURE_TIMEOUT_MS};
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

/* Pages that were never written are all one page of zeros, which would flatter the figures. */
static const char *write_first(const session *self, buffer *message)
{
    if (self->verify || message->memory != UCOMM_MEMORY_HOST) {
        return buffer_fill(message, self->first_seed - 1);
    }
    memset(message->data, 1, message->size);
    return NULL;
}

bool session_prepare(session *self, const perf_test *test, const round_request *request)
{
    if (test->why_unsupported && !session_no_problem(self, test->why_unsupported(request->size, request->memory))) {
        return false;
    }
    if ((request->live || request->lend) && request->memory != UCOMM_MEMORY_HOST) {
        return session_no_problem(self, "--live and --lend need host memory on both sides");
    }
    self->first_seed += 2 * self->iterations + 1;
    self->test = test;
    self->size = request->size;
    self->iterations = request->iterations;
    self->parameter = request->parameter;
    self->verify = request->verify;
    self->live = request->live;
    self->lend = request->lend;
    self->direct = request->direct;
    self->drive = request->drive;

    size_t buffer_size = test->buffer_size ? test->buffer_size(self) : self->size;
    if (buffer_size != self->buffer_size || request->memory != self->data_options.memory) {
        free_buffers(self);
    }
    self->buffer_size = buffer_size;
    self->data_options = (ucomm_op_options){.struct_size = sizeof self->data_options,
                                            .tag = TAG_DATA,
                                            .memory = request->memory,
                                            .flags = buffer_flags(request->memory)};

    size_t count = test->count_buffers ? test->count_buffers(self) : 2;
    if (self->lend) {
        return lend_prepare(self, count);
    }
    for (buffer *message = self->buffers; message < self->buffers + count; message++) {
        if (message->data) {
            continue;
        }
        const char *problem = buffer_create(message, buffer_size, request->memory, self->options->device);
        if (!session_no_problem(self, problem ? problem : write_first(self, message))) {
            return false;
        }
    }
    return true;
}

bool session_fill(session *self, buffer *message, uint64_t number)
{
    if (self->live) {
        live_write(message->data, self->size, self->first_seed + number);
    }
    return !self->verify || session_no_problem(self, buffer_fill(message, self->first_seed + number));
}

bool session_check(session *self, buffer *message, uint64_t number)
{
    if (self->live && !live_read(message->data, self->size, self->first_seed + number)) {
        return session_no_problem(self, "wrong data: a message is not what the other side wrote");
    }
    return !self->verify || session_no_problem(self, buffer_check(message, self->first_seed + number));
}

void session_send(session *self, buffer *message, uint64_t number, ucomm_callback callback, void *arg)
{
    if (self->lend) {
        lend_send(self, number, callback, arg);
    } else if (session_fill(self, message, number)) {
        session_call_ok(self, ucomm_send(self->peer, message->data, self->size, &self->data_options, callback, arg));
    }
}

void session_recv(session *self, buffer *message, ucomm_callback callback, void *arg)
{
    if (self->lend) {
        lend_recv(self, callback, arg);
    } else {
        session_call_ok(self, ucomm_recv(self->peer, message->data, self->size, &self->data_options, callback, arg));
    }
}

bool session_length_ok(session *self, const ucomm_result *result)
{
    return session_result_ok(self, result) &&
           session_no_problem(self, result->length == self->size ? NULL : "a message has the wrong length");
}

__attribute__((noinline)) static bool examine(session *self, const ucomm_result *result, buffer *message,
                                              uint64_t number)
{
    if (self->lend) {
        return lend_received(self, result, number);
    }
    return session_length_ok(self, result) && session_check(self, message, number);
}

/* The usual case is kept short, since a short message's whole cost is that of a few calls. */
bool session_received(session *self, const ucomm_result *result, buffer *message, uint64_t number)
{
    bool is_plain =
        result->status == UCOMM_OK && result->length == self->size && !self->verify && !self->live && !self->lend;
    return is_plain ? !self->problem[0] : examine(self, result, message, number);
}
