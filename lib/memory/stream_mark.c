/* A mark is a CUDA event on the user's stream, and is polled. A host function would wake us sooner, but it holds up the
 * work behind it, is skipped after a context error, and may outlive the worker.
 *
 * Marks on one stream are reached in order, so they share a queue, and only the oldest is queried. Only the poller
 * frees a queue, so its callbacks may set and drop any mark. After the engine's spin time, a timer does the querying,
 * at intervals that grow to LONGEST_PAUSE.
 */
#include "memory/stream_mark.h"

#include "base/bytes.h"
#include "base/clock.h"

#include <stdlib.h>

#define FIRST_PAUSE (20 * MICROSECOND)
#define LONGEST_PAUSE MILLISECOND

/* The most marks that one poll takes from one queue. */
#define MARK_BATCH 64

struct mark_queue {
    struct list node;
    cuda_stream *stream;
    pthread_t thread; /* matters only for the per-thread stream */
    struct list marks;
};

struct stream_mark {
    struct list node; /* in a queue, or among the spares */
    struct device *device;
    cuda_event *event;
    stream_reached reached;
    void *owner;
};

static struct stream_mark *oldest(const struct mark_queue *queue)
{
    return CONTAINER_OF(queue->marks.next, struct stream_mark, node);
}

static int query(const struct stream_mark *mark, struct failure *failure)
{
    return cuda_query_event(mark->device->context, mark->event, "finish the work on the stream", failure);
}

/* Returns whether any mark was reached. */
static bool advance(struct mark_queue *queue)
{
    unsigned count = 0;
    for (; count < MARK_BATCH && !list_is_empty(&queue->marks); count++) {
        struct stream_mark *mark = oldest(queue);
        struct failure failure;
        int status = query(mark, &failure);
        if (status == UCOMM_E_BUSY) {
            break;
        }
        stream_mark_drop(mark);
        mark->reached(mark->owner, status == UCOMM_OK ? NULL : &failure);
    }
    return count > 0;
}

static bool poll_queues(struct poller *poller)
{
    struct stream_marks *marks = CONTAINER_OF(poller, struct stream_marks, poller);
    bool has_worked = false;
    LIST_FOR_EACH (node, &marks->queues) {
        struct mark_queue *queue = CONTAINER_OF(node, struct mark_queue, node);
        has_worked = advance(queue) || has_worked;
        if (list_is_empty(&queue->marks)) {
            list_remove(node);
            free(queue);
        }
    }
    if (list_is_empty(&marks->queues)) {
        poller_stop(poller);
    }
    return has_worked;
}

static void query_later(struct stream_marks *marks, uint64_t pause)
{
    marks->pause = pause;
    timer_start(marks->poller.engine, &marks->next_query, clock_now() + pause);
}

static bool arm(struct poller *poller)
{
    query_later(CONTAINER_OF(poller, struct stream_marks, poller), FIRST_PAUSE);
    return true;
}

/* Resuming the poller just to query would cost a whole round of polls each time. */
static void query_from_timer(struct timer *timer)
{
    struct stream_marks *marks = CONTAINER_OF(timer, struct stream_marks, next_query);
    LIST_FOR_EACH (node, &marks->queues) {
        const struct mark_queue *queue = CONTAINER_OF(node, struct mark_queue, node);
        struct failure ignored;
        if (list_is_empty(&queue->marks) || query(oldest(queue), &ignored) != UCOMM_E_BUSY) {
            poller_touch(&marks->poller);
            return;
        }
    }
    if (!list_is_empty(&marks->queues)) {
        query_later(marks, smaller(marks->pause + marks->pause / 2, LONGEST_PAUSE));
    }
}

void stream_marks_open(struct device *device, struct engine *engine)
{
    struct stream_marks *marks = &device->marks;
    *marks = (struct stream_marks){.next_query.expire = query_from_timer};
    list_init(&marks->queues);
    list_init(&marks->spares);
    poller_init(&marks->poller, engine, poll_queues, arm);
}

/* Destroying an event does not wait for its stream. */
void stream_marks_close(struct device *device)
{
    struct stream_marks *marks = &device->marks;
    poller_stop(&marks->poller);
    timer_stop(marks->poller.engine, &marks->next_query);
    LIST_FOR_EACH (node, &marks->queues) {
        struct mark_queue *queue = CONTAINER_OF(node, struct mark_queue, node);
        list_move_all(&marks->spares, &queue->marks);
        free(queue);
    }
    struct failure ignored;
    bool context_lives = cuda_enter(device->context, &ignored) == UCOMM_OK;
    LIST_FOR_EACH (node, &marks->spares) {
        struct stream_mark *mark = CONTAINER_OF(node, struct stream_mark, node);
        if (context_lives) {
            cuda_destroy_event(mark->event);
        }
        free(mark);
    }
    if (context_lives) {
        cuda_leave();
    }
}

static int device_of_stream(ucomm_worker *worker, cuda_stream *stream, const struct device *hint,
                            struct device **device)
{
    if (cuda_absence != NULL) {
        return FAIL_CALL(UCOMM_E_UNSUPPORTED, "a CUDA stream is named, but %s", cuda_absence);
    }
    cuda_context *context;
    TRY(cuda_find_stream_context(stream, &context, call_failure()));
    if (context == NULL) {
        context = hint != NULL ? hint->context : worker->bound_context;
    }
    if (context == NULL) {
        return FAIL_CALL(UCOMM_E_INVALID, "a default stream is named, but the thread has no CUDA context, the buffer "
                                          "is not on a device, and the worker is not bound to one");
    }
    *device = device_of_context(worker, context);
    return *device != NULL ? UCOMM_OK : FAIL_NO_MEMORY(call_failure());
}

/* The context is current. */
static int add_spare(struct device *device)
{
    struct stream_mark *mark = malloc(sizeof *mark);
    if (mark == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    int status = cuda_create_event(&mark->event, call_failure());
    if (status != UCOMM_OK) {
        free(mark);
        return status;
    }
    mark->device = device;
    list_append(&device->marks.spares, &mark->node);
    return UCOMM_OK;
}

/* The mark stays among the spares. */
static int record_spare(struct device *device, cuda_stream *stream, struct stream_mark **mark)
{
    TRY(cuda_enter(device->context, call_failure()));
    int status = UCOMM_OK;
    if (list_is_empty(&device->marks.spares)) {
        status = add_spare(device);
    }
    if (status == UCOMM_OK) {
        *mark = CONTAINER_OF(device->marks.spares.previous, struct stream_mark, node);
        status = cuda_mark_stream(stream, (*mark)->event, call_failure());
    }
    cuda_leave();
    return status;
}

/* Returns NULL if out of memory. */
static struct mark_queue *queue_of(struct stream_marks *marks, cuda_stream *stream)
{
    LIST_FOR_EACH (node, &marks->queues) {
        struct mark_queue *queue = CONTAINER_OF(node, struct mark_queue, node);
        if (queue->stream == stream &&
            (!cuda_stream_is_per_thread(stream) || pthread_equal(queue->thread, pthread_self()))) {
            return queue;
        }
    }
    struct mark_queue *queue = malloc(sizeof *queue);
    if (queue != NULL) {
        *queue = (struct mark_queue){.stream = stream, .thread = pthread_self()};
        list_init(&queue->marks);
        list_append(&marks->queues, &queue->node);
    }
    return queue;
}

OFF_HOT_PATH int stream_mark_set(ucomm_worker *worker, void *stream, struct device *hint, stream_reached reached,
                                 void *owner, struct stream_mark **mark)
{
    struct device *device = NULL;
    struct stream_mark *recorded = NULL;
    TRY(device_of_stream(worker, stream, hint, &device));
    TRY(record_spare(device, stream, &recorded));
    struct mark_queue *queue = queue_of(&device->marks, stream);
    if (queue == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    recorded->reached = reached;
    recorded->owner = owner;
    list_move(&queue->marks, &recorded->node);
    poller_touch(&device->marks.poller);
    *mark = recorded;
    return UCOMM_OK;
}

void stream_mark_drop(struct stream_mark *mark)
{
    list_move(&mark->device->marks.spares, &mark->node);
}
