/* ucomm_allocate_async. While an operation waits, a poller watches the pool's ledger, so a busy stream of blocks needs
 * no system call to wake the lender. Once the poller is armed, whoever frees or releases a block wakes it. */
#include "base/options.h"
#include "core/worker.h"
#include "lend/shared_pool.h"
#include "memory/allocator.h"
#include "ucomm/lend.h"

#include <stdio.h>

struct allocation {
    struct operation operation;
    struct operation_owner owner;
    struct worker_child child;
    ucomm_allocator *allocator;
    struct shared_pool *pool;
    void **data;
    bool was_queued;
};

_Static_assert(sizeof(struct allocation) <= OPERATION_SIZE, "it must fit an operation's slot");

static struct allocation *allocation_of(struct operation *operation)
{
    return CONTAINER_OF(operation, struct allocation, operation);
}

static struct allocation *first_of(const struct room_queue *queue)
{
    return CONTAINER_OF(queue->operations.next, struct allocation, operation.task.node);
}

static void report(struct operation *operation, ucomm_result *result)
{
    struct allocation *allocation = allocation_of(operation);
    struct room_queue *queue = &allocation->pool->queue;
    if (allocation->was_queued && --queue->callbacks_due == 0) {
        queue->worker = NULL;
    }
    allocator_release(allocation->allocator); /* first, since the callback may destroy it */
    operation_call_back(operation, result);
}

static void finish(struct allocation *allocation, int status, const char *cause)
{
    list_remove(&allocation->child.node);
    operation_finish(&allocation->operation, status, cause);
}

static void finish_with_room(struct allocation *allocation)
{
    finish(allocation, *allocation->data != NULL ? UCOMM_OK : UCOMM_E_NO_RESOURCE, "out of memory");
}

/* Gives a block to as many operations as it can, in order. Returns whether any still waits. */
static bool serve(struct shared_pool *pool)
{
    struct room_queue *queue = &pool->queue;
    queue->returns_seen = pool->returns;
    while (!list_is_empty(&queue->operations)) {
        struct allocation *first = first_of(queue);
        if (!shared_pool_take(pool, first->operation.length, first->data)) {
            return true;
        }
        finish_with_room(first);
    }
    return false;
}

static void stop_waiting(struct shared_pool *pool)
{
    struct room_queue *queue = &pool->queue;
    poller_stop(&queue->poller);
    watch_stop(queue->poller.engine, &queue->events);
    pool->ledger->is_awaited = 0;
}

static bool has_news(const struct shared_pool *pool)
{
    return pool->returns != pool->queue.returns_seen || ledger_has_marks(pool->ledger);
}

static bool poll_pool(struct poller *poller)
{
    struct shared_pool *pool = CONTAINER_OF(poller, struct shared_pool, queue.poller);
    if (!has_news(pool)) {
        return false;
    }
    if (!serve(pool)) {
        stop_waiting(pool);
    } else {
        poller->bytes += first_of(&pool->queue)->operation.length;
    }
    return true;
}

static bool arm(struct poller *poller)
{
    struct shared_pool *pool = CONTAINER_OF(poller, struct shared_pool, queue.poller);
    pool->ledger->is_awaited = 1;
    return !has_news(pool);
}

static void take_events(struct watch *watch)
{
    struct shared_pool *pool = CONTAINER_OF(watch, struct shared_pool, queue.events);
    pool->ledger->is_awaited = 0;
    shared_pool_take_events(pool);
    poller_touch(&pool->queue.poller);
    engine_expect_more(pool->queue.poller.engine);
}

static void leave_queue(struct allocation *allocation, int status, const char *cause)
{
    struct shared_pool *pool = allocation->pool;
    finish(allocation, status, cause);
    if (list_is_empty(&pool->queue.operations)) {
        stop_waiting(pool);
    } else {
        pool->returns++; /* the next may be shorter */
        poller_touch(&pool->queue.poller);
    }
}

static int abort_allocation(struct operation *operation, int status)
{
    leave_queue(allocation_of(operation), status,
                status == UCOMM_E_TIMEOUT ? "timed out waiting for room in the pool" : "canceled");
    return UCOMM_OK;
}

static void stop_child(struct worker_child *child)
{
    leave_queue(CONTAINER_OF(child, struct allocation, child), UCOMM_E_CANCELED, "the worker was destroyed");
}

static void explain(struct operation *operation, char awaited[AWAITED_MAX])
{
    snprintf(awaited, AWAITED_MAX, "room for %zu bytes, as blocks are freed and their borrowers release them",
             operation->length);
}

static void start_first(struct allocation *allocation, struct engine *engine)
{
    struct shared_pool *pool = allocation->pool;
    struct room_queue *queue = &pool->queue;
    poller_init(&queue->poller, engine, poll_pool, arm);
    queue->events = (struct watch){.fd = pool->events_fd, .ready = take_events};
    if (!serve(pool)) {
        return;
    }
    if (watch_set(engine, &queue->events, EPOLLIN) != 0) {
        leave_queue(allocation, UCOMM_E_NO_RESOURCE, "the kernel has no room to watch the pool");
    } else {
        queue->poller.bytes = allocation->operation.length; /* a borrower needs time to read a block */
        poller_touch(&queue->poller);
    }
}

static void enter_queue(struct allocation *allocation, struct engine *engine)
{
    struct room_queue *queue = &allocation->pool->queue;
    bool is_first = list_is_empty(&queue->operations);
    queue->callbacks_due++;
    list_append(&queue->operations, &allocation->operation.task.node);
    if (is_first) {
        start_first(allocation, engine);
    }
}

/* Returns false if another worker has the queue. */
static bool claim_queue(struct room_queue *queue, ucomm_worker *worker)
{
    ucomm_worker *waiting = NULL;
    return atomic_compare_exchange_strong(&queue->worker, &waiting, worker) || waiting == worker;
}

static int check_pool(const ucomm_allocator *allocator, size_t size)
{
    TRY_NOT_NULL(allocator, "the allocator");
    const struct shared_pool *pool = shared_pool_of(allocator);
    if (pool == NULL) {
        return FAIL_CALL(UCOMM_E_INVALID, "the allocator is not from ucomm_allocator_create_shared");
    }
    if (size == 0 || size > pool->arena.size) {
        return FAIL_CALL(UCOMM_E_INVALID, "no block of a pool of %zu bytes can have the size %zu", pool->arena.size,
                         size);
    }
    return UCOMM_OK;
}

int ucomm_allocate_async(ucomm_worker *worker, ucomm_allocator *allocator, size_t size, void **data,
                         const ucomm_op_options *options, ucomm_callback callback, void *arg)
{
    static const struct operation_kind kind = {
        .name = "allocation from", .abort = abort_allocation, .explain = explain};

    ucomm_op_options known;
    TRY_NOT_NULL(data, "the place for the block");
    *data = NULL;
    TRY(worker_check_usable(worker));
    TRY_NOT_NULL(callback, "the callback of an allocation");
    TRY(check_pool(allocator, size));
    TRY(options_read_bare(&known, options));
    struct operation *operation = operation_reserve(&worker->operations);
    if (operation == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    struct shared_pool *pool = shared_pool_of(allocator);
    bool has_room = pool->queue.worker == NULL && shared_pool_take(pool, size, data);
    if (!has_room && !claim_queue(&pool->queue, worker)) {
        operation_unreserve(&worker->operations, operation);
        return FAIL_CALL(UCOMM_E_BUSY, "another worker is waiting for room in the pool");
    }
    struct allocation *allocation = allocation_of(operation);
    allocation->owner = (struct operation_owner){
        .engine = &worker->engine, .pool = &worker->operations, .peer = "a shared pool", .rank = UCOMM_NO_RANK};
    allocation->child = (struct worker_child){.stop = stop_child};
    allocation->allocator = allocator;
    allocation->pool = pool;
    allocation->data = data;
    allocation->was_queued = !has_room;
    allocator_hold(allocator);
    operation->report = report;
    operation_start(operation, &kind, &allocation->owner,
                    &(struct operation_request){callback, arg, known.timeout_ms, known.id, 0, size});
    list_append(&worker->children, &allocation->child.node);
    if (has_room) {
        finish_with_room(allocation);
    } else {
        enter_queue(allocation, &worker->engine);
    }
    return UCOMM_OK;
}
