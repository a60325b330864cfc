/**
 * @file
 * Messages, and each endpoint's byte stream.
 *
 * A message has a tag, an optional header, and a payload in host or CUDA memory that may be divided into frames. Any
 * way of sending goes with any way of receiving.
 *
 * A message that waits at its sender is *announced* to the receiver. An endpoint has at most 1,024 announced at a time,
 * or about 1 MiB of their headers and frame lists, claims included. Later messages wait behind them, whatever their tag
 * or size. Tagged messages and those for handlers are counted apart. So give flows that must not hold one another up an
 * endpoint (::UCOMM_CONNECT_REUSE) or a group each.
 */
#ifndef UCOMM_MESSAGE_H
#define UCOMM_MESSAGE_H

#include "operation.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The longest header, in bytes. */
#define UCOMM_HEADER_MAX 65536

/** For ucomm_op_options::flags. A call refuses those that it has no use for. */
enum {
    /** Drop the message that matches, whatever its length. The buffer is not touched. */
    UCOMM_RECV_DISCARD = 1,
    /**
     * Drop a message that does not fit, and still end ::UCOMM_E_TOO_SMALL. Without this it stays queued, and so fails
     * every posted receive that it matches.
     */
    UCOMM_RECV_DROP_TOO_LONG = 2,
    /**
     * Put each frame in a block from the allocator for its kind. The blocks are in ucomm_result::frames, and on success
     * are yours to free; an empty frame has none. Give no buffer; a capacity other than 0 limits the payload's length.
     * If an allocator has no room, the receive ends ::UCOMM_E_NO_RESOURCE and the message keeps its place.
     */
    UCOMM_RECV_ALLOCATE = 4,
    /**
     * When allocating without a device allocator, a device frame lands in host memory. With this, the receive ends
     * ::UCOMM_E_UNSUPPORTED instead, and the message keeps its place.
     */
    UCOMM_RECV_STRICT = 8,
    /** For a probe or a handler: set the message aside as ucomm_result::claim. */
    UCOMM_RECV_CLAIM = 16,
    /** Each buffer of the list is a frame, whose size and kind the receiver sees before the payload moves. */
    UCOMM_SEND_FRAMES = 32,
    /** For ucomm_read(): wait until the buffer is full. */
    UCOMM_READ_EXACT = 64,
    /**
     * End a put once its buffer is free, and not once it has landed. If it succeeds, the next flush reports a later
     * failure. If it fails, nothing more is reported of it.
     */
    UCOMM_PUT_SOURCE_FREE = 128,
    /**
     * For a put or a get: when every byte is in the region and visible there, or has been read from it, give
     * ucomm_op_options::tag and ucomm_op_options::header to the region's `on_notify`. If it has none, the data moves
     * and the end is ::UCOMM_E_NOT_FOUND.
     */
    UCOMM_RMA_NOTIFY = 256
};

/**
 * Options of the calls that move data. One struct can serve a send and its receive: a send ignores the fields that are
 * for receiving, and a receive the header. Otherwise a `tag` or a `header` that would not be delivered is refused.
 */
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
    /**
     * The `UCOMM_MEMORY_*` value of a lone buffer. Beside a list, a buffer of another kind is refused. When allocating:
     * where all frames land; by default, as sent.
     */
    uint32_t memory;
    uint32_t flags; /**< The values above, from ::UCOMM_RECV_DISCARD on, or-ed. */
    /**
     * A `cudaStream_t`. The operation starts once the work now on that stream has finished, and later ones of its kind
     * on the endpoint queue behind it. NULL means that the buffers are ready; for the default stream give
     * `cudaStreamLegacy` or `cudaStreamPerThread`. A flush, a revoke, an import and the making of a window refuse it.
     */
    void *stream;
    const void *header;                /**< Send: host bytes that go ahead of the payload. They are copied at once. */
    size_t header_length;              /**< At most ::UCOMM_HEADER_MAX. */
    ucomm_allocator *host_allocator;   /**< When allocating. Default: `malloc`, so that you call `free`. */
    ucomm_allocator *device_allocator; /**< When allocating. Default: none. */
} ucomm_op_options;

/**
 * Sends one message. Success means that the buffer is free, not that the peer has the message: ucomm_endpoint_close()
 * tells that. A small host message goes unasked while the peer has room for it; any other waits until a receive matches
 * it, and ends ::UCOMM_E_REFUSED if the peer refuses it. One past the peer's limits ends ::UCOMM_E_NO_RESOURCE.
 *
 * The buffer may be NULL when @p length is 0. CUDA work that writes the buffer must have finished before the call, or
 * be on ucomm_op_options::stream.
 *
 * @return ::UCOMM_E_STATE once you have closed the endpoint; ::UCOMM_E_UNSUPPORTED for ::UCOMM_MEMORY_CUDA or a stream
 *         without CUDA; ::UCOMM_E_NO_RESOURCE for too long a header.
 */
int ucomm_send(ucomm_endpoint *endpoint, const void *buffer, size_t length, const ucomm_op_options *options,
               ucomm_callback callback, void *arg);

/**
 * Sends a list of buffers, of any mix of kinds, as one payload. With ::UCOMM_SEND_FRAMES the list may be empty, and the
 * message always waits until the peer has accepted or refused it.
 *
 * @return As ucomm_send(); ::UCOMM_E_NO_RESOURCE for more than ::UCOMM_BUFFERS_MAX buffers.
 */
int ucomm_sendv(ucomm_endpoint *endpoint, const ucomm_buffer *buffers, size_t count, const ucomm_op_options *options,
                ucomm_callback callback, void *arg);

/**
 * Receives the earliest message whose tag matches, whole or not at all. Messages match in the order sent and receives
 * in the order posted, but callbacks may overtake one another. Frames land one after another.
 *
 * A receive that matched a message which its sender then withdrew, by a cancel or a timeout, ends ::UCOMM_E_CANCELED.
 * The endpoint still works, so receive again: that is refused if the cause was a close.
 *
 * The buffer may be NULL when @p capacity is 0. One that allocates needs a callback. CUDA work that uses the buffer
 * must have finished before the call, or be on ucomm_op_options::stream. In the callback, the data is ready for any
 * stream.
 *
 * @return As ucomm_send().
 */
int ucomm_recv(ucomm_endpoint *endpoint, void *buffer, size_t capacity, const ucomm_op_options *options,
               ucomm_callback callback, void *arg);

/** As ucomm_recv(), filling each buffer of a list in turn. The list must not be empty. */
int ucomm_recvv(ucomm_endpoint *endpoint, const ucomm_buffer *buffers, size_t count, const ucomm_op_options *options,
                ucomm_callback callback, void *arg);

/**
 * Returns a stand-in for every endpoint of the worker, for ucomm_recv(), ucomm_recvv() and the probes. Endpoints that
 * have a matching message take turns, and ucomm_result::endpoint tells whose it was. An endpoint's own receives come
 * first, and its end does not end a receive that has not matched. It is the worker's; other calls refuse it.
 *
 * @return NULL if @p worker is NULL or being destroyed, or without memory.
 */
ucomm_endpoint *ucomm_worker_any_endpoint(ucomm_worker *worker);

/**
 * Waits for a message as a receive does, and reports its length, tag, header and frames. The message keeps its place,
 * unless ::UCOMM_RECV_CLAIM sets it aside: then it waits, as does its sender if it is not small, until you receive
 * or refuse it. The callback must not be NULL.
 *
 * A claim outlives the loss of its peer. Closing its endpoint, or destroying its group, voids it, with a warning in the
 * log: it is freed with the endpoint. A callback that was due may still report one, on which calls give
 * ::UCOMM_E_STATE.
 */
int ucomm_probe(ucomm_endpoint *endpoint, const ucomm_op_options *options, ucomm_callback callback, void *arg);

/**
 * Tells at once of the message that a receive would match now. The last three arguments may each be NULL.
 *
 * @return ::UCOMM_E_NOT_FOUND if there is none yet; how the connection ended if there never will be.
 */
int ucomm_try_probe(ucomm_endpoint *endpoint, const ucomm_op_options *options, size_t *length, uint64_t *tag,
                    ucomm_endpoint **from);

/**
 * Receives a claimed message, as ucomm_recvv() does: give a buffer of exactly each frame's length to choose where each
 * lands, or no list and ::UCOMM_RECV_ALLOCATE. Once this has returned ::UCOMM_OK the claim is no longer yours, but a
 * receive that fails and leaves the message whole hands it back in ucomm_result::claim.
 */
int ucomm_claim_recv(ucomm_claim *claim, const ucomm_buffer *buffers, size_t count, const ucomm_op_options *options,
                     ucomm_callback callback, void *arg);

/**
 * Drops a claimed message, and frees the claim. Its sender ends ::UCOMM_E_REFUSED, with the first 200 bytes of
 * @p reason (which may be NULL) in its message, unless it was a small tagged message, whose send has already succeeded.
 */
int ucomm_claim_refuse(ucomm_claim *claim, const char *reason);

/**
 * Appends to the endpoint's byte stream, which is apart from its messages. It goes as far as the peer has room, with
 * no read posted. A write of which some has gone counts as moving. Otherwise it is as ucomm_send().
 */
int ucomm_write(ucomm_endpoint *endpoint, const void *buffer, size_t length, const ucomm_op_options *options,
                ucomm_callback callback, void *arg);

/**
 * Takes at least one byte, or with ::UCOMM_READ_EXACT all @p capacity, from the peer's byte stream. Reads are served in
 * the order posted, and a timeout or a cancel never breaks the connection. Whatever the status, ucomm_result::length
 * bytes are in the buffer and gone from the stream.
 */
int ucomm_read(ucomm_endpoint *endpoint, void *buffer, size_t capacity, const ucomm_op_options *options,
               ucomm_callback callback, void *arg);

#ifdef __cplusplus
}
#endif

#endif
