/* Test double: the thread that plays the device, and the controls that delay, hold and fail its copies. */
#include "internal.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NS_PER_SECOND 1000000000U

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

/* The jobs of one stream, for as long as it has any. */
typedef struct lane {
    struct CUstream_st stream;
    job *head; /* Stays here while it runs. */
    job *last;
    bool is_running;
    struct lane *next;
} lane;

static lane *lanes;
static uint64_t last_ticket, last_copy_number;

static struct misbehaviour {
    uint64_t delay_ns;
    uint64_t first_held_copy, hold_until_ns;
    uint64_t failing_copy;
    cuda_double_failure failure;
} plan;

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static void unlock_and_wake(void)
{
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&changed);
}

static bool waits_for(const struct CUstream_st *stream, const struct CUstream_st *other)
{
    bool through_legacy = (stream->id == LEGACY_STREAM_ID && other->is_blocking) ||
                          (other->id == LEGACY_STREAM_ID && stream->is_blocking);
    return stream->context == other->context &&
           (stream->id == EVERY_STREAM_ID || stream->id == other->id || through_legacy);
}

static bool is_reached(milestone point)
{
    for (const lane *each = lanes; each != NULL; each = each->next) {
        if (each->head->ticket <= point.ticket && waits_for(&point.stream, &each->stream)) {
            return false;
        }
    }
    return true;
}

static uint64_t due_time(const lane *of)
{
    const job *next = of->head;
    if (of->is_running || !is_reached((milestone){of->stream, next->ticket - 1})) {
        return UINT64_MAX;
    }
    bool held = next->length > 0 && next->copy_number >= plan.first_held_copy && plan.hold_until_ns > next->due_ns;
    return held ? plan.hold_until_ns : next->due_ns;
}

static lane *wait_for_due_lane(void)
{
    for (;;) {
        lane *first = NULL;
        uint64_t due_ns = UINT64_MAX;
        for (lane *each = lanes; each != NULL; each = each->next) {
            if (due_time(each) < due_ns) {
                first = each;
                due_ns = due_time(each);
            }
        }
        if (first == NULL) {
            pthread_cond_wait(&changed, &lock);
            continue;
        }
        if (due_ns <= now_ns()) {
            return first;
        }
        struct timespec due = {.tv_sec = (time_t)(due_ns / NS_PER_SECOND), .tv_nsec = (long)(due_ns % NS_PER_SECOND)};
        pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &due);
    }
}

static lane **find_lane(const struct CUstream_st *stream)
{
    lane **link = &lanes;
    while (*link != NULL && ((*link)->stream.context != stream->context || (*link)->stream.id != stream->id)) {
        link = &(*link)->next;
    }
    return link;
}

static void *run_head(void *arg)
{
    lane *of = arg;
    job *running = of->head;
    CUresult fault = of->stream.context->fault;
    if (running->callback != NULL) {
        running->callback(running->callback_stream, fault, running->arg);
    } else if (fault == CUDA_SUCCESS && running->host_function != NULL) {
        running->host_function(running->arg);
    } else if (fault == CUDA_SUCCESS) {
        memmove(running->to_storage, running->from_storage, running->length);
    }

    pthread_mutex_lock(&lock);
    counters.copies_in_flight -= running->length > 0;
    of->is_running = false;
    of->head = running->next;
    if (of->head == NULL) {
        *find_lane(&of->stream) = of->next;
        free(of);
    }
    free(running);
    unlock_and_wake();
    return NULL;
}

static void start_thread(void *(*body)(void *arg), void *arg)
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, body, arg) != 0) {
        abort();
    }
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void *run_jobs(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        lane *due = wait_for_due_lane();
        due->is_running = true;
        if (due->head->length > 0 && due->head->copy_number == plan.failing_copy) {
            due->stream.context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
        }
        pthread_mutex_unlock(&lock);
        if (due->head->host_function != NULL) {
            start_thread(run_head, due); /* It may block, which must hold up no other stream. */
        } else {
            run_head(due);
        }
    }
    return unused;
}

static void start_device(void)
{
    start_thread(run_jobs, NULL);
}

static CUresult append(const struct CUstream_st *stream, job *queued)
{
    if (queued->length > 0) {
        queued->copy_number = ++last_copy_number;
        if (queued->copy_number == plan.failing_copy && plan.failure == CUDA_DOUBLE_REFUSE) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        queued->due_ns = now_ns() + plan.delay_ns;
    }
    lane **link = find_lane(stream);
    if (*link != NULL) {
        (*link)->last->next = queued;
    } else {
        *link = malloc(sizeof **link);
        if (*link == NULL) {
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
        **link = (lane){.stream = *stream, .head = queued};
    }
    (*link)->last = queued;
    queued->ticket = ++last_ticket;
    counters.copies_in_flight += queued->length > 0;
    return CUDA_SUCCESS;
}

CUresult queue_submit(struct CUstream_st stream, const job *request)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_device);
    job *queued = malloc(sizeof *queued);
    if (queued == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *queued = *request;
    pthread_mutex_lock(&lock);
    CUresult status = append(&stream, queued);
    unlock_and_wake();
    if (status != CUDA_SUCCESS) {
        free(queued);
    }
    return status;
}

milestone queue_mark(struct CUstream_st stream)
{
    pthread_mutex_lock(&lock);
    milestone point = {.stream = stream, .ticket = last_ticket};
    pthread_mutex_unlock(&lock);
    return point;
}

CUresult queue_query(milestone point)
{
    pthread_mutex_lock(&lock);
    CUresult status = is_reached(point) ? point.stream.context->fault : CUDA_ERROR_NOT_READY;
    pthread_mutex_unlock(&lock);
    return status;
}

CUresult queue_wait(milestone point)
{
    pthread_mutex_lock(&lock);
    while (!is_reached(point)) {
        pthread_cond_wait(&changed, &lock);
    }
    pthread_mutex_unlock(&lock);
    return point.stream.context->fault;
}

CUresult queue_wait_for_context(CUcontext context)
{
    return queue_wait(queue_mark((struct CUstream_st){.context = context, .id = EVERY_STREAM_ID}));
}

static bool overlap(const void *a, size_t a_length, const void *b, size_t b_length)
{
    return (uintptr_t)a < (uintptr_t)b + b_length && (uintptr_t)b < (uintptr_t)a + a_length;
}

size_t cuda_double_copies_touching(const void *buffer, size_t length)
{
    size_t count = 0;
    pthread_mutex_lock(&lock);
    for (const lane *of = lanes; of != NULL; of = of->next) {
        for (const job *each = of->head; each != NULL; each = each->next) {
            count += overlap(buffer, length, each->to_address, each->length) ||
                     overlap(buffer, length, each->from_address, each->length);
        }
    }
    pthread_mutex_unlock(&lock);
    return count;
}

void cuda_double_delay_copies(unsigned microseconds)
{
    pthread_mutex_lock(&lock);
    plan.delay_ns = (uint64_t)microseconds * 1000;
    unlock_and_wake();
}

void cuda_double_hold_copies(unsigned spared)
{
    pthread_mutex_lock(&lock);
    plan.first_held_copy = last_copy_number + spared + 1;
    plan.hold_until_ns = now_ns() + (uint64_t)30 * NS_PER_SECOND;
    unlock_and_wake();
}

void cuda_double_release_copies(unsigned after_milliseconds)
{
    pthread_mutex_lock(&lock);
    plan.hold_until_ns = now_ns() + (uint64_t)after_milliseconds * 1000000;
    unlock_and_wake();
}

void cuda_double_fail_copy(unsigned spared, cuda_double_failure failure)
{
    pthread_mutex_lock(&lock);
    plan.failing_copy = last_copy_number + spared + 1;
    plan.failure = failure;
    unlock_and_wake();
}

void cuda_double_behave(void)
{
    pthread_mutex_lock(&lock);
    plan = (struct misbehaviour){0};
    for (int device = 0; device < DEVICE_COUNT; device++) {
        contexts[device].fault = CUDA_SUCCESS;
    }
    unlock_and_wake();
}
