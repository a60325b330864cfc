#include "memory/device.h"

#include "base/log.h"
#include "base/options.h"
#include "memory/chunk.h"
#include "memory/stream_mark.h"

#include <stdlib.h>

/* An event has no descriptor. A host function could wake us, but it waits for the user's host functions, and is skipped
 * after a context error. So once the engine's spin time is over, a timer polls. Its pause is a part of the time waited
 * so far, small enough that the delay of waking still fits within 100 us, or a tenth of that time. */
#define SHORTEST_PAUSE (40 * MICROSECOND)
#define LONGEST_PAUSE MILLISECOND
#define PAUSES_PER_WAIT 16

#define STAGED_BATCH_BYTES (CHUNK_SIZE / 2)
#define DIRECT_BATCH_BYTES (32 * MIB)

static bool has_jobs(const struct device *device)
{
    bool has_any = false;
    for (size_t i = 0; i < HELPERS; i++) {
        has_any |= helper_is_busy(&device->helpers[i]);
    }
    return has_any;
}

static bool is_busy(const struct device *device)
{
    bool has_copies = false;
    for (size_t i = 0; i < COPY_DIRECTIONS; i++) {
        has_copies |= copy_queue_is_busy(&device->copies[i]);
    }
    return has_copies || has_jobs(device) || !list_is_empty(&device->marks.queues);
}

static void stop_polling(struct device *device)
{
    poller_stop(&device->poller);
    timer_stop(device->poller.engine, &device->next_poll);
}

static bool poll_device(struct poller *poller)
{
    struct device *device = CONTAINER_OF(poller, struct device, poller);
    bool has_worked = stream_marks_poll(&device->marks);
    for (size_t i = 0; i < HELPERS; i++) {
        has_worked |= helper_poll(&device->helpers[i]);
    }
    for (size_t i = 0; i < COPY_DIRECTIONS; i++) {
        has_worked |= copy_queue_poll(&device->copies[i]);
    }
    if (!is_busy(device)) {
        stop_polling(device);
    }
    return has_worked;
}

static bool poll_later(struct poller *poller)
{
    uint64_t now = clock_now();
    uint64_t pause = larger(excess_over(now, poller->quiet_from) / PAUSES_PER_WAIT, SHORTEST_PAUSE);
    timer_start(poller->engine, &CONTAINER_OF(poller, struct device, poller)->next_poll,
                now + smaller(pause, LONGEST_PAUSE));
    return true;
}

/* Resuming the poller would cost a whole round of queries each time. */
static void poll_from_timer(struct timer *timer)
{
    struct device *device = CONTAINER_OF(timer, struct device, next_poll);
    bool has_worked = poll_device(&device->poller);
    if (is_busy(device) && has_worked) {
        poller_touch(&device->poller);
    } else if (is_busy(device)) {
        poll_later(&device->poller);
    }
}

static void free_device(struct worker_child *child)
{
    struct device *device = CONTAINER_OF(child, struct device, child);
    list_remove(&child->node);
    do {
        for (size_t i = 0; i < HELPERS; i++) {
            helper_wait(&device->helpers[i]);
            helper_poll(&device->helpers[i]);
        }
    } while (has_jobs(device));
    ASSERT(list_is_empty(&device->exporters));
    stop_polling(device);

    struct failure ignored;
    bool context_lives = cuda_enter(device->context, &ignored) == UCOMM_OK;
    stream_marks_close(&device->marks, context_lives);
    for (size_t i = 0; i < COPY_DIRECTIONS; i++) {
        copy_queue_close(&device->copies[i], context_lives);
    }
    slabs_close(device, context_lives);
    if (context_lives) {
        cuda_leave();
    }
    if (device->retained_ordinal >= 0) {
        cuda_release_primary_context(device->retained_ordinal);
    }
    free(device);
}

static struct device *find_device(const ucomm_worker *worker, const cuda_context *context, int retained_ordinal)
{
    LIST_FOR_EACH (node, &worker->devices) {
        struct device *device = device_at(node);
        if (context != NULL ? device->context == context : device->retained_ordinal == retained_ordinal) {
            return device;
        }
    }
    return NULL;
}

struct device *device_of_context(ucomm_worker *worker, cuda_context *context)
{
    struct device *device = find_device(worker, context, 0);
    if (device != NULL || (device = malloc(sizeof *device)) == NULL) {
        return device;
    }
    /* The last release of a primary context would destroy our streams, events and pinned memory with it. */
    *device = (struct device){.child.free = free_device,
                              .worker = worker,
                              .context = context,
                              .retained_ordinal = cuda_hold_context(context),
                              .next_poll.expire = poll_from_timer};
    poller_init(&device->poller, &worker->engine, poll_device, poll_later);
    for (size_t i = 0; i < HELPERS; i++) {
        helper_open(&device->helpers[i], context, &device->poller);
    }
    for (size_t i = 0; i < COPY_DIRECTIONS; i++) {
        copy_queue_open(&device->copies[i], &device->helpers[HELPER_FOR_COPIES],
                        i == BETWEEN_DEVICES ? DIRECT_BATCH_BYTES : STAGED_BATCH_BYTES);
    }
    list_init(&device->marks.queues);
    list_init(&device->marks.spares);
    list_init(&device->slabs);
    list_init(&device->exporters);
    list_append(&worker->devices, &device->child.node);
    return device;
}

int device_of_ordinal(ucomm_worker *worker, int ordinal, struct device **device)
{
    *device = find_device(worker, NULL, ordinal);
    if (*device != NULL) {
        return UCOMM_OK;
    }
    cuda_context *primary;
    TRY(cuda_retain_primary_context(ordinal, &primary, call_failure()));
    *device = device_of_context(worker, primary);
    cuda_release_primary_context(ordinal);
    return *device != NULL ? UCOMM_OK : FAIL_NO_MEMORY(call_failure());
}

int device_bind(ucomm_worker *worker, int ordinal)
{
    TRY(cuda_initialise(ordinal, call_failure()));
    int other = cuda_other_device_in_use(ordinal);
    if (other >= 0) {
        log_line(UCOMM_LOG_WARNING,
                 "a worker is being bound to CUDA device %d, but this process already has a context on device %d",
                 ordinal, other);
    }
    struct device *device;
    TRY(device_of_ordinal(worker, ordinal, &device));
    worker->bound_context = device->context;
    return UCOMM_OK;
}

struct freeing {
    struct helper_job job;
    void *memory;
};

static int free_memory(struct helper_job *job, struct failure *failure)
{
    (void)failure;
    cuda_free_device(CONTAINER_OF(job, struct freeing, job)->memory);
    return UCOMM_OK;
}

static void free_job(struct helper_job *job, const struct failure *failure)
{
    (void)failure;
    free(CONTAINER_OF(job, struct freeing, job));
}

void device_free_later(struct device *device, void *memory)
{
    struct failure ignored;
    struct freeing *freeing = malloc(sizeof *freeing);
    if (freeing != NULL) {
        *freeing = (struct freeing){{.work = free_memory, .done = free_job}, memory};
        helper_submit(&device->helpers[HELPER_FOR_MEMORY], &freeing->job);
    } else if (cuda_enter(device->context, &ignored) == UCOMM_OK) {
        cuda_free_device(memory);
        cuda_leave();
    }
}

OFF_HOT_PATH int place_look_up(ucomm_worker *worker, const void *buffer, size_t size, uint32_t memory,
                               struct recent_allocation *recent, struct place *place)
{
    if (options_check_memory(memory) != UCOMM_OK) {
        return UCOMM_E_INVALID;
    }
    if (cuda_absence != NULL) {
        return FAIL_CALL(UCOMM_E_UNSUPPORTED, "the buffer is said to be CUDA memory, but %s", cuda_absence);
    }
    if (size == 0) {
        return UCOMM_OK;
    }
    if (recent != NULL && cuda_range_holds(recent->start, recent->size, (uintptr_t)buffer, size)) {
        *place = (struct place){.device = recent->device, .is_plain = true};
        return UCOMM_OK;
    }
    struct cuda_allocation allocation;
    if (!cuda_find_allocation(buffer, &allocation)) {
        if (allocation.is_unknown) {
            return FAIL_CALL(UCOMM_E_DEVICE,
                             "CUDA has faulted, and cannot tell whether the buffer at %p is device memory; if it is "
                             "not, give UCOMM_MEMORY_HOST",
                             buffer);
        }
        return memory == UCOMM_MEMORY_AUTO
                   ? UCOMM_OK
                   : FAIL_CALL(UCOMM_E_INVALID, "the buffer at %p is said to be CUDA memory, but is not", buffer);
    }
    place->is_plain = cuda_allocation_is_plain(&allocation);
    if (allocation.context == NULL) {
        return device_of_ordinal(worker, allocation.ordinal, &place->device);
    }
    place->device = device_of_context(worker, allocation.context);
    if (recent != NULL && place->is_plain) {
        *recent = (struct recent_allocation){allocation.start, allocation.size, place->device};
    }
    return place->device != NULL ? UCOMM_OK : FAIL_NO_MEMORY(call_failure());
}
