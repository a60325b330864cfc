/**
 * @file
 * Contexts, workers, and the ways to drive a worker.
 */
#ifndef UCOMM_WORKER_H
#define UCOMM_WORKER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ev_loop;

/** For any timeout in the API: none. 0 is always the default of the call or field. */
#define UCOMM_TIMEOUT_NONE UINT32_MAX

/** Holds what workers share of UCX. It may be used from several threads at once. */
typedef struct ucomm_context ucomm_context;

/** Runs the operations of its listeners and endpoints, on one thread. */
typedef struct ucomm_worker ucomm_worker;

/**
 * One of our settings ("link-timeout", "5 s"), of Dask's switches ("nvlink", "true") or of UCX's keys ("UCX_TLS",
 * "rc,sm"). Letter case, "-" or "_", the prefix and stray spaces do not matter. `ucomm-info config` and
 * docs/settings.md list them.
 */
typedef struct ucomm_setting {
    const char *key;   /**< Not NULL. */
    const char *value; /**< Not NULL. */
} ucomm_setting;

/** For ucomm_context_options::flags. */
enum {
    UCOMM_CONTEXT_ENVIRONMENT_WINS = 1 /**< A variable beats ucomm_context_options::settings, and not the reverse. */
};

/** Options of ucomm_context_create(). */
typedef struct ucomm_context_options {
    uint32_t struct_size;   /**< `sizeof` this struct. */
    uint32_t max_ucx_links; /**< Connections past this many, over all workers, use the socket link. Default 256. */
    const ucomm_setting *settings; /**< They are copied. Of two with one key, the later counts. */
    size_t setting_count;          /**< How many there are. */
    uint32_t flags;                /**< `UCOMM_CONTEXT_*` values, or-ed. */
    uint32_t reserved;             /**< Must be 0. */
} ucomm_context_options;

/**
 * Makes a context from the options and the `UCOMM_*` and `UCX_*` variables.
 *
 * A child that is forked while any context exists cannot use the library: its calls give ::UCOMM_E_STATE.
 *
 * @return ::UCOMM_E_INVALID for an unknown key or a bad value; ::UCOMM_E_UNSUPPORTED if the settings leave no
 *         transport, or need a CUDA that is not there.
 */
int ucomm_context_create(const ucomm_context_options *options, ucomm_context **context);

/** Frees a context. @return ::UCOMM_E_BUSY while it has workers, or blocks of ucomm_context_pool() are out. */
int ucomm_context_destroy(ucomm_context *context);

#define UCOMM_SPIN_NONE (-1)    /**< For ucomm_worker_options::spin_us: sleep as soon as there is no work. */
#define UCOMM_SPIN_FOREVER (-2) /**< For ucomm_worker_options::spin_us: poll every connection, and never sleep. */

/** For ucomm_worker_options::flags. */
enum {
    /** The worker counts as active with nothing pending, so that its loop waits for posts and handlers' messages. */
    UCOMM_WORKER_KEEP_ACTIVE = 1,
    /**
     * Bind the worker to ucomm_worker_options::device. This initialises CUDA and the device's primary context, and logs
     * a warning if the process already has a context on another device. Only that device's buffers move without
     * staging, and its context is current on the progress thread.
     */
    UCOMM_WORKER_BIND_DEVICE = 2
};

/** Options of ucomm_worker_create(). */
typedef struct ucomm_worker_options {
    uint32_t struct_size; /**< `sizeof` this struct. */
    /**
     * For how long a silent connection is polled before it sleeps. Default 50. A peer takes a while over many bytes, so
     * this time starts after a grace of a nanosecond for each byte moved, and of at most a millisecond.
     * A spin under a millisecond is left out while other threads keep the core busy, since sleeping is quicker then.
     */
    int32_t spin_us;
    /**
     * Your libev loop, which then drives the worker, and is kept running while ucomm_worker_is_active(). It must come
     * from the shared libev, not from an embedded copy, and must outlive the worker.
     */
    struct ev_loop *loop;
    uint32_t flags; /**< `UCOMM_WORKER_*` values, or-ed. */
    int32_t device; /**< A CUDA device's index. Without ::UCOMM_WORKER_BIND_DEVICE it must be 0. */
} ucomm_worker_options;

/**
 * Makes a worker. A NULL @p context gives it one of its own, and the errors of ucomm_context_create().
 *
 * @return For a device to bind to: ::UCOMM_E_UNSUPPORTED without CUDA; ::UCOMM_E_INVALID if there is no such device.
 */
int ucomm_worker_create(ucomm_context *context, const ucomm_worker_options *options, ucomm_worker **worker);

/**
 * Closes the worker's listeners and endpoints at once, runs the remaining callbacks, and frees it with its listeners,
 * endpoints, claims, regions, remotes, groups and windows. Waiters, batches, allocators and a context that you gave it
 * stay yours.
 *
 * Operations that were pending end ::UCOMM_E_CANCELED, and new ones give ::UCOMM_E_STATE. To be sure that what you sent
 * has arrived, wait for ucomm_endpoint_close() first. If it has a progress thread, call this on any other: that one is
 * stopped first, so those callbacks run on the caller's.
 *
 * @return ::UCOMM_E_STATE from one of the worker's own callbacks; ::UCOMM_E_BUSY if a callback keeps the progress
 *         thread for 10 s, and then nothing has been closed: call it again.
 */
int ucomm_worker_destroy(ucomm_worker *worker);

/**
 * Runs the worker's own loop until it is stopped, or until ucomm_worker_is_active() is false.
 *
 * @return ::UCOMM_E_STATE from one of the worker's own callbacks, or if it has your libev loop or a progress thread.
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
 * @return ::UCOMM_E_STATE from one of the worker's own callbacks, or if it has a progress thread.
 */
int ucomm_worker_progress(ucomm_worker *worker);

/**
 * Returns 1 while anything is waited for (a listener, an operation or an endpoint's close callback), otherwise 0.
 * Handlers and regions do not count: see ::UCOMM_WORKER_KEEP_ACTIVE.
 */
int ucomm_worker_is_active(const ucomm_worker *worker);

/**
 * Has the worker's loop call @p function once, in the order posted; ucomm_worker_destroy() calls those that are left.
 * Safe from any thread, until the worker is destroyed.
 */
int ucomm_worker_post(ucomm_worker *worker, void (*function)(void *arg), void *arg);

/**
 * As ucomm_worker_post(), and waits until the function has returned. Not from the worker's own thread.
 *
 * @return After @p timeout_ms (0 is 10 s): ::UCOMM_E_TIMEOUT if the function had not begun, and now never will, or
 *         ::UCOMM_E_BUSY if it is still running. ::UCOMM_E_STATE from one of the worker's own callbacks.
 */
int ucomm_worker_invoke(ucomm_worker *worker, void (*function)(void *arg), void *arg, uint32_t timeout_ms);

/**
 * Starts a *progress thread*, which runs the worker, active or not, and so becomes the worker's thread. Reach it with
 * ucomm_worker_post() and ucomm_worker_invoke().
 *
 * @return ::UCOMM_E_STATE if it has one, if it was given your libev loop, or from one of its callbacks.
 */
int ucomm_worker_start_thread(ucomm_worker *worker);

/**
 * Ends the progress thread, if there is one, and hands the worker back to the caller with all that is pending.
 *
 * @return ::UCOMM_E_BUSY if it is still in a callback after @p timeout_ms (0 is 10 s): call this again.
 *         ::UCOMM_E_STATE from that thread itself.
 */
int ucomm_worker_stop_thread(ucomm_worker *worker, uint32_t timeout_ms);

#ifdef __cplusplus
}
#endif

#endif
