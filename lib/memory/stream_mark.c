/* A mark is a CUDA event on the user's stream, and is polled. An operation with buffers on several devices has a chain
 * of marks, which its owner knows by the first.
 *
 * Marks on one stream are reached in order, so they share a queue, and only the oldest is queried. Only a poll frees a
 * queue, so its callbacks may set and drop any mark.
 */
#include "memory/stream_mark.h"

#include <stdlib.h>

/* The most marks that one poll takes from one queue. */
#define MARK_BATCH 64

struct mark_queue {
    struct list node;
    cuda_stream *stream; /* NULL for the legacy stream, when no stream was named */
    pthread_t thread;    /* matters only for the per-thread stream */
    struct list marks;
};

struct stream_mark {
    struct list node; /* in a queue until it is reached, and among the spares once it is free */
    struct device *device;
    cuda_event *event;
    struct stream_mark *first; /* of its chain */
    struct stream_mark *next;

    /* Of the first. */
    unsigned unreached;
    stream_reached reached;
    void *owner;
};

void stream_mark_drop(struct stream_mark *mark)
{
    for (; mark != NULL; mark = mark->next) {
        list_move(&mark->device->marks.spares, &mark->node);
    }
}

/* Returns whether any mark was reached. */
static bool advance(struct mark_queue *queue)
{
    unsigned count = 0;
    for (; count < MARK_BATCH && !list_is_empty(&queue->marks); count++) {
        struct stream_mark *oldest = CONTAINER_OF(queue->marks.next, struct stream_mark, node);
        struct stream_mark *first = oldest->first;
        struct failure failure;
        int status = cuda_query_event(oldest->event, "finish the work on the stream", &failure);
        if (status == UCOMM_E_BUSY) {
            break;
        }
        list_remove(&oldest->node);
        if (--first->unreached == 0 || status != UCOMM_OK) {
            stream_mark_drop(first);
            first->reached(first->owner, status == UCOMM_OK ? NULL : &failure);
        }
    }
    return count > 0;
}

bool stream_marks_poll(struct stream_marks *marks)
{
    bool has_worked = false;
    LIST_FOR_EACH (node, &marks->queues) {
        struct mark_queue *queue = CONTAINER_OF(node, struct mark_queue, node);
        has_worked = advance(queue) || has_worked;
        if (list_is_empty(&queue->marks)) {
            list_remove(node);
            free(queue);
        }
    }
    return has_worked;
}

/* Destroying an event or a stream does not wait for its work. */
void stream_marks_close(struct stream_marks *marks, bool context_lives)
{
    LIST_FOR_EACH (node, &marks->queues) {
        struct mark_queue *queue = CONTAINER_OF(node, struct mark_queue, node);
        list_move_all(&marks->spares, &queue->marks);
        free(queue);
    }
    LIST_FOR_EACH (node, &marks->spares) {
        struct stream_mark *mark = CONTAINER_OF(node, struct stream_mark, node);
        if (context_lives) {
            cuda_destroy_event(mark->event);
        }
        free(mark);
    }
    if (context_lives && marks->stand_in != NULL) {
        cuda_destroy_stream(marks->stand_in);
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

/* The context is current. The mark stays among the spares. There is none for an idle legacy stream, so that a receive
 * is then posted at once, like one for host memory. */
static int record_spare(struct device *device, cuda_stream *stream, struct stream_mark **mark)
{
    if (stream == NULL) {
        TRY(cuda_find_legacy_work(&device->marks.stand_in, &stream, call_failure()));
    }
    if (stream == NULL) {
        return UCOMM_OK;
    }
    if (list_is_empty(&device->marks.spares)) {
        TRY(add_spare(device));
    }
    *mark = CONTAINER_OF(device->marks.spares.previous, struct stream_mark, node);
    return cuda_mark_stream(stream, (*mark)->event, call_failure());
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

/* Adds a mark to the chain, or starts one if `*first` is NULL. */
static int add_mark(struct device *device, cuda_stream *stream, stream_reached reached, void *owner,
                    struct stream_mark **first)
{
    struct stream_mark *mark = NULL;
    TRY(cuda_enter(device->context, call_failure()));
    int status = record_spare(device, stream, &mark);
    cuda_leave();
    if (status != UCOMM_OK || mark == NULL) {
        return status;
    }
    struct mark_queue *queue = queue_of(&device->marks, stream);
    if (queue == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    list_move(&queue->marks, &mark->node);
    poller_touch(&device->poller);
    if (*first == NULL) {
        *first = mark;
        mark->next = NULL;
        mark->unreached = 0;
        mark->reached = reached;
        mark->owner = owner;
    } else {
        mark->next = (*first)->next;
        (*first)->next = mark;
    }
    mark->first = *first;
    (*first)->unreached++;
    return UCOMM_OK;
}

OFF_HOT_PATH int stream_mark_set(ucomm_worker *worker, void *stream, struct device *hint, stream_reached reached,
                                 void *owner, struct stream_mark **mark)
{
    struct device *device = NULL;
    *mark = NULL;
    TRY(device_of_stream(worker, stream, hint, &device));
    return add_mark(device, stream, reached, owner, mark);
}

OFF_HOT_PATH int stream_mark_for_buffer(ucomm_worker *worker, const ucomm_op_options *options, struct device *device,
                                        stream_reached reached, void *owner, struct stream_mark **mark)
{
    if ((options->flags & UCOMM_BUFFER_READY) != 0) {
        return options->stream == NULL
                   ? UCOMM_OK
                   : FAIL_CALL(UCOMM_E_INVALID, "the options have both a stream and UCOMM_BUFFER_READY");
    }
    if (options->stream != NULL) {
        return *mark == NULL ? stream_mark_set(worker, options->stream, device, reached, owner, mark) : UCOMM_OK;
    }
    for (const struct stream_mark *each = *mark; each != NULL; each = each->next) {
        if (each->device == device) {
            return UCOMM_OK;
        }
    }
    return device != NULL ? add_mark(device, NULL, reached, owner, mark) : UCOMM_OK;
}
