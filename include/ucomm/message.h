/**
 * @file
 * Tagged messages, in host or CUDA memory.
 */
#ifndef UCOMM_MESSAGE_H
#define UCOMM_MESSAGE_H

#include "worker.h"

#ifdef __cplusplus
extern "C" {
#endif

/** For ucomm_op_options::memory. */
enum {
    UCOMM_MEMORY_AUTO = 0, /**< Ask the CUDA driver, if there is one, what the buffer is. */
    UCOMM_MEMORY_HOST = 1, /**< Host memory, pinned or not. This skips the look-up. */
    UCOMM_MEMORY_CUDA = 2  /**< Device or managed memory. The call fails if it is not. */
};

/** For ucomm_op_options::flags. */
enum {
    /** Drop the message that matches, whatever its length. The buffer is not touched. */
    UCOMM_RECV_DISCARD = 1,
    /**
     * Drop a message that does not fit, and still end ::UCOMM_E_TOO_SMALL. Without this it stays queued, and so fails
     * every posted receive that it matches.
     */
    UCOMM_RECV_DROP_TOO_LONG = 2
};

/** Options of ucomm_send() and ucomm_recv(). */
typedef struct ucomm_op_options {
    uint32_t struct_size; /**< `sizeof` this struct. */
    /**
     * Default: none. A send that the peer has not accepted, or a receive that has not matched, times out alone. Once
     * the payload is moving, a timeout breaks the connection.
     */
    uint32_t timeout_ms;
    uint64_t tag;        /**< All 64 bits are yours, and each endpoint has its own tags. */
    uint64_t tag_ignore; /**< Receive: the bits of the tag that need not match. */
    ucomm_op_id *id;     /**< Where to store the name that ucomm_cancel() takes. */
    uint32_t memory;     /**< A `UCOMM_MEMORY_*` value. */
    uint32_t flags;      /**< `UCOMM_RECV_*` values, or-ed. */
} ucomm_op_options;

/**
 * Sends one message. Success means that the buffer is free, not that the peer has the message: ucomm_endpoint_close()
 * tells that. A small host message goes at once while the peer has room for it; any other waits until a receive matches
 * it.
 *
 * The buffer may be NULL when @p length is 0, and the callback may be NULL. CUDA work that writes the buffer must have
 * finished before the call.
 *
 * @return ::UCOMM_E_STATE once you have closed the endpoint; ::UCOMM_E_UNSUPPORTED for ::UCOMM_MEMORY_CUDA without
 * CUDA.
 */
int ucomm_send(ucomm_endpoint *endpoint, const void *buffer, size_t length, const ucomm_op_options *options,
               ucomm_callback callback, void *arg);

/**
 * Receives the earliest message whose tag matches, whole or not at all. Messages match in the order sent and receives
 * in the order posted, but callbacks may overtake one another. A receive that matched a message which its sender then
 * withdrew ends ::UCOMM_E_CANCELED.
 *
 * The buffer may be NULL when @p capacity is 0, and the callback may be NULL. CUDA work that uses the buffer must have
 * finished before the call; in the callback, the data is ready for any stream.
 *
 * @return As ucomm_send().
 */
int ucomm_recv(ucomm_endpoint *endpoint, void *buffer, size_t capacity, const ucomm_op_options *options,
               ucomm_callback callback, void *arg);

#ifdef __cplusplus
}
#endif

#endif
