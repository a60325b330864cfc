/**
 * @file
 * Contexts, workers, the three ways to drive a worker, and what all operations share.
 */
#ifndef UCOMM_WORKER_H
#define UCOMM_WORKER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ev_loop;

/** Holds what workers share of UCX. It may be used from several threads at once. */
typedef struct ucomm_context ucomm_context;

/** Runs the operations of its listeners and endpoints, on one thread. */
typedef struct ucomm_worker ucomm_worker;

/** One end of a connection. */
typedef struct ucomm_endpoint ucomm_endpoint;

/** Names an operation to ucomm_cancel(). It is never 0, and is safe to use after the operation has ended. */
typedef uint64_t ucomm_op_id;

/** How an operation ended. It is the library's, is valid during the callback, and only ever grows at the end. */
typedef struct ucomm_result {
    int status;               /**< ::UCOMM_OK or a negative status. */
    ucomm_endpoint *endpoint; /**< The endpoint that the operation was on. */
    size_t length;            /**< The message's length, on success and with ::UCOMM_E_TOO_SMALL; otherwise 0. */
    uint64_t tag;             /**< The message's tag. A receive that matched nothing gives the tag it asked for. */
    const char *message;      /**< Never NULL. On failure it names the operation, the peer and the cause. */
} ucomm_result;

/** Reports the end of an operation. It may send, receive, cancel and close, its own endpoint included. */
typedef void (*ucomm_callback)(const ucomm_result *result, void *arg);

/** Options of ucomm_context_create(). */
typedef struct ucomm_context_options {
    uint32_t struct_size;   /**< `sizeof` this struct. */
    uint32_t max_ucx_links; /**< Connections past this many, over all workers, use the socket link. Default 256. */
} ucomm_context_options;

/**
 * Makes a context, and reads the `UCX_*` variables.
 *
 * A child that is forked while any context exists cannot use the library: its calls give ::UCOMM_E_STATE.
 *
 * @return ::UCOMM_E_INVALID for a `UCX_*` value that UCX rejects; ::UCOMM_E_UNSUPPORTED if they leave no transport.
 */
int ucomm_context_create(const ucomm_context_options *options, ucomm_context **context);

/** Frees a context. @return ::UCOMM_E_BUSY while it has workers. */
int ucomm_context_destroy(ucomm_context *context);

#define UCOMM_SPIN_NONE (-1)    /**< For ucomm_worker_options::spin_us: sleep as soon as there is no work. */
#define UCOMM_SPIN_FOREVER (-2) /**< For ucomm_worker_options::spin_us: poll every connection, and never sleep. */

/** Options of ucomm_worker_create(). */
typedef struct ucomm_worker_options {
    uint32_t struct_size; /**< `sizeof` this struct. */
    int32_t spin_us;      /**< For how long a connection is polled after its last traffic. Default 50. */
    /**
     * Your libev loop, which then drives the worker, and is kept running while ucomm_worker_is_active(). It must come
     * from the shared libev, not from an embedded copy, and must outlive the worker.
     */
    struct ev_loop *loop;
} ucomm_worker_options;

/** Makes a worker. A NULL @p context gives it one of its own, and the errors of ucomm_context_create(). */
int ucomm_worker_create(ucomm_context *context, const ucomm_worker_options *options, ucomm_worker **worker);

/**
 * Closes the worker's listeners and endpoints at once, runs the remaining callbacks, and frees it all. Operations that
 * were pending end ::UCOMM_E_CANCELED, and new ones give ::UCOMM_E_STATE. To be sure that what you sent has arrived,
 * wait for ucomm_endpoint_close() first.
 *
 * @return ::UCOMM_E_STATE from one of the worker's own callbacks.
 */
int ucomm_worker_destroy(ucomm_worker *worker);

/**
 * Runs the worker's own loop until it is stopped, or until ucomm_worker_is_active() is false.
 *
 * @return ::UCOMM_E_STATE from one of the worker's own callbacks, or if it was given your libev loop.
 */
int ucomm_worker_run(ucomm_worker *worker);

/**
 * Makes ucomm_worker_run() return soon, or the next one if none is running. Safe from any thread and from a signal
 * handler, until the worker is destroyed.
 */
void ucomm_worker_stop(ucomm_worker *worker);

/**
 * Returns a descriptor that is readable whenever the worker has work, deadlines included, or a negative status. Watch
 * it in any event loop, level- or edge-triggered, and call ucomm_worker_progress(). Do not read or close it.
 */
int ucomm_worker_fd(const ucomm_worker *worker);

/**
 * Does a bounded amount of work and runs callbacks. It may poll for some 200 microseconds, but never sleeps.
 *
 * @return ::UCOMM_E_STATE from one of the worker's own callbacks.
 */
int ucomm_worker_progress(ucomm_worker *worker);

/** Returns 1 while anything is waited for (a listener, an operation or an endpoint's close callback), otherwise 0. */
int ucomm_worker_is_active(const ucomm_worker *worker);

/**
 * Has the worker's loop call @p function once, in the order posted; ucomm_worker_destroy() calls those that are left.
 * Safe from any thread, until the worker is destroyed.
 */
int ucomm_worker_post(ucomm_worker *worker, void (*function)(void *arg), void *arg);

/**
 * Ends an operation, whose callback then reports ::UCOMM_E_CANCELED. A canceled send or receive leaves the endpoint as
 * it was. A canceled connect fails the endpoint, and a canceled close is forced.
 *
 * @return ::UCOMM_E_NOT_FOUND if the operation has ended, even if its callback has yet to run; ::UCOMM_E_BUSY if its
 *         payload is already moving.
 */
int ucomm_cancel(ucomm_worker *worker, ucomm_op_id id);

#ifdef __cplusplus
}
#endif

#endif
