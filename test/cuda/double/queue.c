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
static job *head; /* Stays in the queue while it runs. */
static job **tail = &head;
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

static job *wait_for_due_job(void)
{
    for (;;) {
        if (head == NULL) {
            pthread_cond_wait(&changed, &lock);
            continue;
        }
        bool held = head->copy_number >= plan.first_held_copy && plan.hold_until_ns > head->due_ns;
        uint64_t due_ns = held ? plan.hold_until_ns : head->due_ns;
        if (head->callback != NULL || due_ns <= now_ns()) {
            return head;
        }
        struct timespec due = {.tv_sec = (time_t)(due_ns / NS_PER_SECOND), .tv_nsec = (long)(due_ns % NS_PER_SECOND)};
        pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &due);
    }
}

static void *run_jobs(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        job *next = wait_for_due_job();
        if (next->callback == NULL && next->copy_number == plan.failing_copy) {
            next->context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
        }
        pthread_mutex_unlock(&lock);

        if (next->callback != NULL) {
            next->callback(next->callback_stream, next->context->fault, next->callback_arg);
        } else if (next->context->fault == CUDA_SUCCESS) {
            memmove(next->to_storage, next->from_storage, next->length);
        }

        pthread_mutex_lock(&lock);
        head = next->next;
        tail = head == NULL ? &head : tail;
        counters.copies_in_flight -= next->callback == NULL;
        unlock_and_wake();
        free(next);
    }
    return unused;
}

static void start_thread(void)
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, run_jobs, NULL) != 0) {
        abort();
    }
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

CUresult queue_submit(const job *request)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_thread);
    job *queued = malloc(sizeof *queued);
    if (queued == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *queued = *request;

    pthread_mutex_lock(&lock);
    if (queued->callback == NULL) {
        queued->copy_number = ++last_copy_number;
        if (queued->copy_number == plan.failing_copy && plan.failure == CUDA_DOUBLE_REFUSE) {
            pthread_mutex_unlock(&lock);
            free(queued);
            return CUDA_ERROR_INVALID_VALUE;
        }
        queued->due_ns = now_ns() + plan.delay_ns;
        counters.copies_in_flight++;
    }
    queued->ticket = ++last_ticket;
    *tail = queued;
    tail = &queued->next;
    unlock_and_wake();
    return CUDA_SUCCESS;
}

milestone queue_mark(CUcontext context, uint64_t stream_id)
{
    pthread_mutex_lock(&lock);
    milestone point = {.context = context, .stream_id = stream_id, .ticket = last_ticket};
    pthread_mutex_unlock(&lock);
    return point;
}

static bool is_reached(milestone point)
{
    for (const job *each = head; each != NULL && each->ticket <= point.ticket; each = each->next) {
        if (each->context == point.context && (point.stream_id == 0 || each->stream_id == point.stream_id)) {
            return false;
        }
    }
    return true;
}

CUresult queue_query(milestone point)
{
    pthread_mutex_lock(&lock);
    CUresult status = is_reached(point) ? point.context->fault : CUDA_ERROR_NOT_READY;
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
    return point.context->fault;
}

static bool overlap(const void *a, size_t a_length, const void *b, size_t b_length)
{
    return (uintptr_t)a < (uintptr_t)b + b_length && (uintptr_t)b < (uintptr_t)a + a_length;
}

size_t cuda_double_copies_touching(const void *buffer, size_t length)
{
    size_t count = 0;
    pthread_mutex_lock(&lock);
    for (const job *each = head; each != NULL; each = each->next) {
        count += overlap(buffer, length, each->to_address, each->length) ||
                 overlap(buffer, length, each->from_address, each->length);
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
