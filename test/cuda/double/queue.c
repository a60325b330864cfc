/* Test double: the streams' queues, and the thread that plays the device. */
#include "internal.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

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
static uint64_t last_ticket;
static bool is_in_host_function;
static copy_plan plan;

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

copy_plan *queue_lock_plan(void)
{
    pthread_mutex_lock(&lock);
    return &plan;
}

void queue_unlock_and_wake(void)
{
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&changed);
}

static bool waits_for(const struct CUstream_st *stream, const struct CUstream_st *other)
{
    bool through_legacy = (stream->id == LEGACY_STREAM_ID && other->is_blocking) ||
                          (other->id == LEGACY_STREAM_ID && stream->is_blocking);
    return (stream->context == NULL || stream->context == other->context) &&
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

static bool is_held(const job *queued)
{
    return queued->kind == JOB_COPY && queued->copy_number >= plan.first_held_copy && plan.hold_until_ns > now_ns();
}

/* Whether all that comes before the lane's first job has ended. */
static bool has_its_turn(const lane *of)
{
    return is_reached((milestone){of->stream, of->head->ticket - 1}) &&
           (of->head->kind != JOB_WAIT || is_reached(of->head->awaited));
}

static uint64_t due_time(const lane *of)
{
    const job *next = of->head;
    if (of->is_running || !has_its_turn(of) || (next->kind == JOB_HOST && is_in_host_function)) {
        return UINT64_MAX;
    }
    return is_held(next) && plan.hold_until_ns > next->due_ns ? plan.hold_until_ns : next->due_ns;
}

static lane *wait_for_due_lane(void)
{
    for (;;) {
        lane *first = NULL;
        uint64_t due_ns = UINT64_MAX;
        for (lane *each = lanes; each != NULL; each = each->next) {
            uint64_t each_due_ns = due_time(each);
            if (each_due_ns < due_ns) {
                first = each;
                due_ns = each_due_ns;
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

/* After a fault only callbacks run, and are told of it. */
static void run(const job *running, CUresult fault)
{
    if (running->callback != NULL) {
        running->callback(running->callback_stream, fault, running->arg);
    } else if (fault != CUDA_SUCCESS || running->kind == JOB_WAIT) {
        return;
    } else if (running->function != NULL) {
        running->function(running->arg);
    } else if (running->kind == JOB_FILL) {
        memset(running->to_storage, running->byte, running->length);
    } else {
        memmove(running->to_storage, running->from_storage, running->length);
    }
}

static void *run_head(void *arg)
{
    lane *of = arg;
    job *running = of->head;
    run(running, of->stream.context->fault);
    free(running->owned);

    pthread_mutex_lock(&lock);
    counters.copies_in_flight -= running->kind == JOB_COPY;
    is_in_host_function = is_in_host_function && running->kind != JOB_HOST;
    of->is_running = false;
    of->head = running->next;
    if (of->head == NULL) {
        *find_lane(&of->stream) = of->next;
        free(of);
    }
    free(running);
    queue_unlock_and_wake();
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

static bool may_block(const job *queued)
{
    return queued->kind == JOB_KERNEL || queued->kind == JOB_HOST;
}

static void *run_jobs(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        lane *due = wait_for_due_lane();
        due->is_running = true;
        is_in_host_function = is_in_host_function || due->head->kind == JOB_HOST;
        if (due->head->kind == JOB_COPY && due->head->copy_number == plan.failing_copy) {
            due->stream.context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
        }
        pthread_mutex_unlock(&lock);
        if (may_block(due->head)) {
            start_thread(run_head, due);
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

static void lock_to_append(void)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start_device);
    pthread_mutex_lock(&lock);
}

static job *append(const struct CUstream_st *stream, const job *request)
{
    lane **link = find_lane(stream);
    job *queued = malloc(sizeof *queued);
    lane *of = *link != NULL ? *link : calloc(1, sizeof *of);
    if (queued == NULL || of == NULL) {
        abort();
    }
    *queued = *request;
    queued->ticket = ++last_ticket;
    queued->due_ns = now_ns();
    if (*link != NULL) {
        of->last->next = queued;
    } else {
        *of = (lane){.stream = *stream, .head = queued};
        *link = of;
    }
    of->last = queued;
    return queued;
}

void queue_submit(struct CUstream_st stream, const job *request)
{
    lock_to_append();
    append(&stream, request);
    queue_unlock_and_wake();
}

static void append_reversed(const struct CUstream_st *stream, const job *copies, size_t first, size_t end)
{
    for (size_t i = end; i-- > first;) {
        job *queued = append(stream, &copies[i]);
        queued->copy_number = plan.last_copy_number + 1 + i;
        queued->due_ns += plan.delay_ns;
        counters.copies_in_flight++;
    }
}

/* Returns how many of the next `count` copies come before the one with that number. */
static size_t count_before(uint64_t copy_number, size_t count)
{
    uint64_t before = copy_number - plan.last_copy_number - 1;
    return copy_number > plan.last_copy_number && before < count ? before : count;
}

size_t queue_submit_copies(struct CUstream_st stream, const job *copies, size_t count)
{
    lock_to_append();
    size_t accepted = plan.failure == CUDA_DOUBLE_REFUSE ? count_before(plan.failing_copy, count) : count;
    if (accepted < count) {
        plan.refused_to = copies[accepted].to_address;
        plan.refused_from = copies[accepted].from_address;
    }
    for (size_t i = 0; i < accepted; i++) {
        if (copies[i].to_address == plan.refused_to && copies[i].from_address == plan.refused_from) {
            accepted = i;
        }
    }
    /* Those that a hold spares go first, or they would be stuck behind the rest. */
    size_t spared = count_before(plan.first_held_copy, accepted);
    append_reversed(&stream, copies, 0, spared);
    append_reversed(&stream, copies, spared, accepted);
    plan.last_copy_number += accepted + (accepted < count);
    queue_unlock_and_wake();
    return accepted;
}

milestone queue_mark(struct CUstream_st stream)
{
    pthread_mutex_lock(&lock);
    milestone point = {.stream = stream, .ticket = last_ticket};
    pthread_mutex_unlock(&lock);
    return point;
}

milestone queue_mark_context(CUcontext context)
{
    return queue_mark((struct CUstream_st){.context = context, .id = EVERY_STREAM_ID});
}

static CUresult fault_at(milestone point)
{
    return point.stream.context != NULL ? point.stream.context->fault : CUDA_SUCCESS;
}

CUresult queue_query(milestone point)
{
    pthread_mutex_lock(&lock);
    CUresult status = is_reached(point) ? fault_at(point) : CUDA_ERROR_NOT_READY;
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
    return fault_at(point);
}

static uint64_t first_held_ticket(void)
{
    uint64_t first = UINT64_MAX;
    for (const lane *of = lanes; of != NULL; of = of->next) {
        for (const job *each = of->head; each != NULL && each->ticket < first; each = each->next) {
            first = is_held(each) ? each->ticket : first;
        }
    }
    return first;
}

static bool has_kernels_before(milestone point)
{
    uint64_t held = first_held_ticket();
    for (const lane *of = lanes; of != NULL; of = of->next) {
        for (const job *each = of->head; each != NULL && each->ticket <= point.ticket; each = each->next) {
            if (may_block(each) && waits_for(&point.stream, &of->stream) &&
                (each->ticket < held || (each == of->head && has_its_turn(of)))) {
                return true;
            }
        }
    }
    return false;
}

void queue_wait_for_kernels(milestone point)
{
    pthread_mutex_lock(&lock);
    while (has_kernels_before(point)) {
        pthread_cond_wait(&changed, &lock);
    }
    pthread_mutex_unlock(&lock);
}

size_t queue_count_touching(const void *buffer, size_t length, bool copies_only)
{
    size_t count = 0;
    pthread_mutex_lock(&lock);
    for (const lane *of = lanes; of != NULL; of = of->next) {
        for (const job *each = of->head; each != NULL; each = each->next) {
            count += (each->kind == JOB_COPY || !copies_only) &&
                     (ranges_overlap(buffer, length, each->to_address, each->length) ||
                      ranges_overlap(buffer, length, each->from_address, each->length));
        }
    }
    pthread_mutex_unlock(&lock);
    return count;
}
