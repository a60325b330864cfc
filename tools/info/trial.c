/* Moves data over one connection: checks that it comes back intact, and times it. */
#include "check.h"
#include "common/buffer.h"
#include "common/must.h"

#include <stdio.h>
#include <time.h>

#define TIMEOUT_MS 10000
#define SECONDS_TO_TIME 0.05
#define SMALL_SIZE 8

typedef struct run {
    trial *result;
    ucomm_endpoint *peer;
    ucomm_waiter *waiter;
    buffer out;
    buffer in;
} run;

/* Returns whether there is no problem. */
static bool is_ok(run *self, const char *problem)
{
    if (problem) {
        snprintf(self->result->reason, sizeof self->result->reason, "%s", problem);
    }
    return !problem;
}

static bool send_and_wait(run *self, uint64_t tag, size_t size)
{
    ucomm_op_options options = {.struct_size = sizeof options, .timeout_ms = TIMEOUT_MS, .tag = tag};
    must(ucomm_send(self->peer, self->out.data, size, &options, ucomm_waiter_callback, self->waiter));
    return is_ok(self, ucomm_wait(self->waiter, 0, NULL) ? ucomm_last_error() : NULL);
}

static bool exchange(run *self, uint64_t tag, size_t size, void *answer, size_t capacity)
{
    if (!send_and_wait(self, tag, size)) {
        return false;
    }
    ucomm_op_options options = {.struct_size = sizeof options, .timeout_ms = TIMEOUT_MS, .tag = tag};
    must(ucomm_recv(self->peer, answer, capacity, &options, ucomm_waiter_callback, self->waiter));
    return is_ok(self, ucomm_wait(self->waiter, 0, NULL) ? ucomm_last_error() : NULL);
}

static bool echo(run *self, size_t size)
{
    return exchange(self, TAG_ECHO, size, self->in.data, size);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static bool time_latency(run *self)
{
    double start = now();
    for (unsigned rounds = 1; echo(self, SMALL_SIZE); rounds++) {
        double seconds = now() - start;
        if (seconds >= SECONDS_TO_TIME) {
            self->result->latency_seconds = seconds / rounds / 2;
            return true;
        }
    }
    return false;
}

static bool time_bandwidth(run *self)
{
    double start = now();
    double bytes = 0;
    do {
        if (!send_and_wait(self, TAG_SINK, CHECK_SIZE)) {
            return false;
        }
        bytes += CHECK_SIZE;
    } while (now() - start < SECONDS_TO_TIME);
    bool has_arrived = echo(self, 0);
    self->result->bytes_per_second = bytes / (now() - start);
    return has_arrived;
}

static void measure(run *self, uint32_t memory)
{
    trial *result = self->result;
    char refusal[CHECK_TEXT_MAX / 2] = "";
    result->outcome = TRIAL_FAILED;
    if (!exchange(self, memory == UCOMM_MEMORY_CUDA ? TAG_USE_CUDA : TAG_USE_HOST, 0, refusal, sizeof refusal - 1)) {
        return;
    }
    if (*refusal) {
        result->outcome = memory == UCOMM_MEMORY_CUDA ? TRIAL_SKIPPED : TRIAL_FAILED;
        snprintf(result->reason, sizeof result->reason, "on the listener: %s", refusal);
        return;
    }
    if (is_ok(self, buffer_fill(&self->out, 1)) && is_ok(self, buffer_fill(&self->in, 2)) && echo(self, CHECK_SIZE) &&
        is_ok(self, buffer_check(&self->in, 1)) && time_latency(self) && time_bandwidth(self)) {
        const char *reason;
        result->outcome = TRIAL_PASSED;
        result->path = ucomm_endpoint_path(self->peer, memory, &reason);
        snprintf(result->reason, sizeof result->reason, "%s", reason);
    }
}

void trial_run(trial *result, const check_side *side, ucomm_endpoint *peer, uint32_t memory)
{
    run self = {.result = result, .peer = peer};
    const char *reason;
    if (memory == UCOMM_MEMORY_CUDA && !ucomm_context_cuda_support(side->context, &reason)) {
        is_ok(&self, reason);
        return;
    }
    must(ucomm_waiter_create(side->worker, &self.waiter));
    if (is_ok(&self, buffer_create(&self.out, CHECK_SIZE, memory, side->device)) &&
        is_ok(&self, buffer_create(&self.in, CHECK_SIZE, memory, side->device))) {
        measure(&self, memory);
    }
    buffer_destroy(&self.out);
    buffer_destroy(&self.in);
    must(ucomm_waiter_destroy(self.waiter));
}
