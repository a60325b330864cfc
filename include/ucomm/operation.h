/**
 * @file
 * What all operations share: the result, cancelling, and blocking until one has ended.
 */
#ifndef UCOMM_OPERATION_H
#define UCOMM_OPERATION_H

#include "memory.h"
#include "worker.h"

#ifdef __cplusplus
extern "C" {
#endif

/** One end of a connection. */
typedef struct ucomm_endpoint ucomm_endpoint;

/** A message that has been set aside for you, and whose payload has yet to be received. See ucomm_probe(). */
typedef struct ucomm_claim ucomm_claim;

/** Names an operation to ucomm_cancel(). It is never 0, and is safe to use after the operation has ended. */
typedef uint64_t ucomm_op_id;

/** Names a call that awaits its answer, on the worker that handles it. It is never 0, and is safe to use when stale. */
typedef uint64_t ucomm_call_id;

/** No rank, or none that is known. */
#define UCOMM_NO_RANK (-1)

/**
 * How an operation ended. It is the library's, is valid during the callback with its texts, header and frame list, and
 * only ever grows at the end. Fields that do not apply are zero, except `rank`.
 */
typedef struct ucomm_result {
    int status; /**< ::UCOMM_OK or a negative status. */
    /**
     * On a group's endpoint: the rank at its other end. For a call on a group that has failed: the rank at fault, if
     * that is known. Otherwise ::UCOMM_NO_RANK.
     */
    int rank;
    ucomm_endpoint *endpoint; /**< The endpoint that the operation was on, or that its message came from. */
    size_t length;            /**< The payload's length: on success, and when a receive had no room for it. */
    uint64_t tag;             /**< The message's tag. A receive that matched nothing gives the tag it asked for. */
    const char *message;      /**< Never NULL. On failure it names the operation, the peer and the cause. */

    const void *header;   /**< The header of a message that was received or probed with success. */
    size_t header_length; /**< Its length. */
    /**
     * The payload as the sender divided it: its frames or, if it was not sent as frames, one for the whole. They are
     * given by a probe, to a handler, with ::UCOMM_RECV_ALLOCATE, and by any receive of frames or a header. Where the
     * library chose the memory, each says where it has landed. Otherwise `data` is NULL and `memory` is the sender's.
     */
    const ucomm_buffer *frames;
    size_t frame_count; /**< How many there are. */
    ucomm_claim *claim; /**< A message that you must receive or refuse. Until then its header and frames stay valid. */
    ucomm_call_id call; /**< For a handler, and the receive of its claim: the call that you must answer, or 0. */
} ucomm_result;

/** Reports the end of an operation. It may send, receive, cancel and close, its own endpoint included. */
typedef void (*ucomm_callback)(const ucomm_result *result, void *arg);

/**
 * Ends an operation, whose callback then reports ::UCOMM_E_CANCELED. A canceled send or receive leaves the endpoint as
 * it was. A canceled connect fails the endpoint, and a canceled close is forced.
 *
 * @return ::UCOMM_E_NOT_FOUND if the operation has ended, even if its callback has yet to run; ::UCOMM_E_BUSY if its
 *         payload is already moving.
 */
int ucomm_cancel(ucomm_worker *worker, ucomm_op_id id);

/**
 * Lets a simple program block until an operation has ended. It serves one operation at a time, and can be used again.
 *
 *     ucomm_recv(endpoint, buffer, sizeof buffer, NULL, ucomm_waiter_callback, waiter);
 *     int status = ucomm_wait(waiter, 1000, &result);
 */
typedef struct ucomm_waiter ucomm_waiter;

/**
 * Makes a waiter, whose ucomm_wait() runs @p worker. If that is NULL or has a progress thread, the wait only sleeps,
 * and may be on any thread but the worker's. This call is safe from any thread, and the waiter may outlive the worker.
 */
int ucomm_waiter_create(ucomm_worker *worker, ucomm_waiter **waiter);

/** Frees a waiter, on any thread. Its operation must have ended, as all have once their worker is destroyed. */
int ucomm_waiter_destroy(ucomm_waiter *waiter);

/** The callback to give to an operation, with the waiter as its `arg`. It cannot be a handler or an `on_notify`. */
void ucomm_waiter_callback(const ucomm_result *result, void *waiter);

/**
 * Blocks until the waiter's operation has ended, and returns its status; ucomm_last_error() has its message.
 *
 * @param waiter     One thread at a time may wait on it.
 * @param timeout_ms 0 for none. When it passes, the operation goes on and keeps its buffer: wait again, or cancel it.
 * @param result     May be NULL. Receives the result, which is valid until the waiter's next wait or destruction, or
 *                   NULL if the operation has not ended.
 * @return Without a result: ::UCOMM_E_TIMEOUT; ::UCOMM_E_STATE from a callback, if the worker that it runs has nothing
 *         pending, or if its worker has been destroyed.
 */
int ucomm_wait(ucomm_waiter *waiter, uint32_t timeout_ms, const ucomm_result **result);

#ifdef __cplusplus
}
#endif

#endif
