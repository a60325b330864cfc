/* Operations: whatever ends in exactly one user callback.
 *
 * One is reserved (the only step that can fail), started, and finished. Finishing queues its callback, so it is safe
 * anywhere. Until then its kind may keep it in a list of its own through `task.node`.
 */
#ifndef UCOMM_CORE_OPERATION_H
#define UCOMM_CORE_OPERATION_H

#include "base/clock.h"
#include "core/counts.h"
#include "core/engine.h"
#include "ucomm/operation.h"

/* A kind may extend struct operation up to this size. */
#define OPERATION_SIZE 448

#define AWAITED_MAX 256

struct operation;

struct operation_kind {
    const char *name; /* as it reads before a peer's address: "send to" */

    /* Ends the operation with `status` (timeout or cancel), now or soon. Returns UCOMM_E_BUSY if it goes on, and
     * UCOMM_E_NOT_FOUND if its outcome is already settled. */
    int (*abort)(struct operation *operation, int status);

    /* Optional. Writes what it is waiting for, to follow "it waits for". */
    void (*explain)(struct operation *operation, char awaited[AWAITED_MAX]);

    /* Optional, for one whose deadline is kept by another timer than its own. */
    uint64_t (*deadline_of)(const struct operation *operation);

    bool is_hidden; /* a step of another operation, and so neither listed, counted nor shown to a profiler */
};

struct operation_pool {
    struct operation *free; /* chained through task.node.next */
    unsigned char **slabs;
    uint32_t slab_count;
    ucomm_op_id first_id;
    struct error_counts errors;
    ucomm_result plain_success; /* callbacks never nest, and clearing a new one would cost more than the rest of one */
};

/* The endpoint that operations are on. It must outlive their callbacks. */
struct operation_owner {
    struct engine *engine;
    struct operation_pool *pool;
    ucomm_endpoint *endpoint;
    const char *peer;
    int rank; /* for the result */
    size_t pending;
    struct task *after_callbacks; /* optional: kept queued behind those of its operations */
    struct error_counts errors;
};

static inline void operation_owner_requeue(struct operation_owner *owner)
{
    if (owner->after_callbacks != NULL) {
        task_cancel(owner->after_callbacks);
        task_queue(owner->engine, owner->after_callbacks);
    }
}

/* Only builds with assertions keep track of it. */
enum operation_state {
    OPERATION_FREE,
    OPERATION_RESERVED,
    OPERATION_PENDING,
    OPERATION_FINISHED /* its callback is queued */
};

struct operation {
    struct task task;
    const struct operation_kind *kind; /* NULL unless it is pending */
    struct operation_owner *owner;
    ucomm_callback callback;
    void *arg;

    /* NULL when it is reserved. If set, it adds to the result, calls operation_call_back, and then cleans up. */
    void (*report)(struct operation *operation, ucomm_result *result);

    ucomm_op_id id; /* generation above, slot below, both counted from the pool's first id */
    int status;
    enum operation_state state;
    uint64_t tag;
    size_t length;   /* of the message */
    size_t capacity; /* of the buffer, for UCOMM_E_TOO_SMALL's message */
    const char *name;
    const char *cause;
    struct timer deadline;
    uint64_t began; /* roughly */
    uint64_t range; /* the profiler's, or 0 */
};

void operation_pool_init(struct operation_pool *pool);
void operation_pool_free(struct operation_pool *pool);

/* Whatever its state. NULL past the last. */
struct operation *operation_in_slot(const struct operation_pool *pool, uint32_t slot);

/* The pending operation of that id, or NULL. */
struct operation *operation_find(const struct operation_pool *pool, ucomm_op_id id);

/* Cancels one of the library's own, if it is still pending. */
void operation_cancel(const struct operation_pool *pool, ucomm_op_id id);

/* Returns NULL without memory. Only an operation that is never started needs operation_unreserve. */
struct operation *operation_reserve(struct operation_pool *pool);
void operation_unreserve(struct operation_pool *pool, struct operation *operation);

struct operation_request {
    ucomm_callback callback;
    void *arg;
    uint32_t timeout_ms; /* 0 for none */
    ucomm_op_id *id;
    uint64_t tag;
    size_t length;
};

/* The argument of an operation that the library starts for itself, whose callback is then operation_relay. */
struct relay {
    void (*ended)(struct relay *relay, const ucomm_result *result);
    void *users_arg; /* of the call or the handler that it serves, for ucomm_worker_pending */
};

void operation_relay(const ucomm_result *result, void *relay);

void operation_start(struct operation *operation, const struct operation_kind *kind, struct operation_owner *owner,
                     const struct operation_request *request);

/* Starts and finishes in one, for the hot path. Not on an owner that has an after_callbacks task. */
void operation_succeed_at_once(struct operation *operation, struct operation_owner *owner,
                               const struct operation_request *request);

/* Under a profiler, begins a range that ends as the callback is called. operation_start does it by itself. */
void operation_profile(struct operation *operation, const struct operation_kind *kind);

/* Its timer may not have fired yet, since what has arrived is taken in first. Reads the clock only if it has a
 * deadline. */
static inline bool operation_is_overdue(const struct operation *operation)
{
    return timer_is_running(&operation->deadline) && operation->deadline.node.key <= clock_now();
}

/* Calls a user's callback, or a relay, which may in turn call a user's. Only from a task. */
static inline void callback_run(struct engine *engine, ucomm_callback callback, const ucomm_result *result, void *arg)
{
    if (UCOMM_ASSERTIONS && callback != operation_relay) {
        CALL_USER(engine, callback(result, arg));
    } else {
        callback(result, arg);
    }
}

void operation_call_back(const struct operation *operation, ucomm_result *result);

static inline void operation_change_owner(struct operation *operation, struct operation_owner *owner)
{
    ASSERT(operation->state == OPERATION_PENDING && operation->owner->pending > 0);
    operation->owner->pending--;
    operation->owner = owner;
    owner->pending++;
}

/* `cause` is needed on failure, and must live until the callback has returned. */
void operation_finish(struct operation *operation, int status, const char *cause);

#endif
