/**
 * @file
 * Remote memory access. A *target* makes a region and exports keys to it; an *initiator* imports a key on its endpoint
 * to that worker, and then puts, gets and does atomics.
 *
 * By default the target's worker serves and checks each access, so its loop must run. Regions do not keep it active.
 * The accesses of an endpoint start in the order posted, but may land in any order unless a fence is between them.
 */
#ifndef UCOMM_RMA_H
#define UCOMM_RMA_H

#include "message.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Memory that the peers of one worker can access by key. Regions may overlap. */
typedef struct ucomm_region ucomm_region;

/** Rights to a region. */
enum {
    UCOMM_ACCESS_READ = 1,  /**< ucomm_get(). */
    UCOMM_ACCESS_WRITE = 2, /**< ucomm_put(). */
    UCOMM_ACCESS_ATOMIC = 4 /**< ucomm_atomic(). The region must start at a multiple of 8. */
};

/** For ucomm_region_options::flags. */
enum {
    /**
     * Let peers access the region by themselves where they can, so that this worker need not run: host memory over
     * RDMA and, on one host, device memory and memory from ucomm_region_allocate(). Everything else is still served.
     */
    UCOMM_REGION_DIRECT = 1
};

/** Options of ucomm_region_register() and ucomm_region_allocate(). */
typedef struct ucomm_region_options {
    uint32_t struct_size; /**< `sizeof` this struct. */
    uint32_t flags;       /**< `UCOMM_REGION_*` values, or-ed. */
    uint32_t memory;      /**< A `UCOMM_MEMORY_*` value. When allocating, the default is host memory. */
    int32_t device;       /**< The CUDA device to allocate on. This initialises CUDA and its primary context. */
    /** Runs for each ::UCOMM_RMA_NOTIFY, with the transfer's endpoint, tag, header and length. */
    ucomm_callback on_notify;
    void *arg; /**< For `on_notify`. */
} ucomm_region_options;

/**
 * Makes a region of your host or device memory, which must stay valid until the region is destroyed.
 *
 * @param worker  The worker whose endpoints reach it.
 * @param data    Its first byte.
 * @param length  In bytes, and not 0.
 * @param rights  `UCOMM_ACCESS_*` values, or-ed.
 * @param options May be NULL.
 * @param region  Receives the handle.
 * @return ::UCOMM_E_INVALID for no rights, or for atomics on memory that is misaligned.
 */
int ucomm_region_register(ucomm_worker *worker, void *data, size_t length, uint32_t rights,
                          const ucomm_region_options *options, ucomm_region **region);

/** As ucomm_region_register(), with memory that is freed with the region. Host memory starts as zeros. */
int ucomm_region_allocate(ucomm_worker *worker, size_t length, uint32_t rights, const ucomm_region_options *options,
                          ucomm_region **region);

/** Tells the region's address, length and kind of memory. */
int ucomm_region_buffer(const ucomm_region *region, ucomm_buffer *buffer);

/** The length of a key, in bytes. It is the same in every release. */
#define UCOMM_KEY_SIZE 32

/**
 * Writes a new key: ::UCOMM_KEY_SIZE bytes that can travel by any means, and that any number of peers can import. Each
 * key can be revoked alone, so export one for each request that you may have to abort.
 *
 * @return ::UCOMM_E_NO_RESOURCE if the worker has 2^24 keys that are not revoked.
 */
int ucomm_region_export(ucomm_region *region, void *key);

/**
 * Revokes one key or, if @p key is NULL, all that the region has now. Accesses with it, under way or later, end
 * ::UCOMM_E_REVOKED. ::UCOMM_OK in the callback means that it will never again touch a byte of the region, or notify.
 *
 * A served put is stopped without its initiator's help. Otherwise a peer may have to let go, and gets until the
 * deadline (default 10 s). Then a network connection is broken, and the revoke succeeds. But a peer on this host that
 * has direct access can only give its word or die: the revoke ends ::UCOMM_E_TIMEOUT, and can be repeated.
 *
 * @return ::UCOMM_E_INVALID for a key that is damaged, is another worker's, or can still reach another region. Revoking
 *         a key again after a success does nothing and succeeds, on any region of its worker.
 */
int ucomm_region_revoke(ucomm_region *region, const void *key, const ucomm_op_options *options, ucomm_callback callback,
                        void *arg);

/**
 * Frees a region, as destroying its worker does.
 *
 * @return ::UCOMM_E_BUSY until each of its keys has been revoked with success. The revoke's callback is late enough.
 */
int ucomm_region_destroy(ucomm_region *region);

/** A peer's region, as one endpoint reaches it. */
typedef struct ucomm_remote ucomm_remote;

/**
 * Imports a key on an endpoint to the worker that exported it. The remote takes accesses at once, which are served
 * until the callback says that the target knows the key, or ::UCOMM_E_REVOKED. Either way the remote is yours until you
 * destroy it or the endpoint is freed.
 *
 * @return ::UCOMM_E_INVALID for a key that is truncated, damaged or of an unknown version.
 */
int ucomm_remote_import(ucomm_endpoint *endpoint, const void *key, size_t key_length, const ucomm_op_options *options,
                        ucomm_callback callback, void *arg, ucomm_remote **remote);

/** Frees a remote. Its pending accesses go on. */
int ucomm_remote_destroy(ucomm_remote *remote);

/** Returns the region's length, or 0 for a NULL remote. */
uint64_t ucomm_remote_length(const ucomm_remote *remote);

/** Accesses that need no help from the target. */
enum {
    UCOMM_DIRECT_HOST = 1,  /**< Puts and gets with a host buffer. */
    UCOMM_DIRECT_CUDA = 2,  /**< The same, with a buffer of the context that was current, or bound, at the import. */
    UCOMM_DIRECT_ATOMIC = 4 /**< Atomics. */
};

/** Returns the `UCOMM_DIRECT_*` values that hold now, or-ed. All other accesses are served. */
int ucomm_remote_direct(const ucomm_remote *remote);

/** The longest header of a notification, in bytes. */
#define UCOMM_NOTIFY_MAX 4096

/**
 * Writes a host or device buffer to the region at @p offset. Success means that the data has landed. Memory and
 * streams are as in ucomm_send(), and closing the endpoint lets accesses finish.
 *
 * A cancel or a timeout stops an access at any stage. Some of it may have been done, and what had left may still land
 * until a flush succeeds. If a network link is using the buffer just then, a cancel waits for that, and a timeout
 * breaks the connection.
 *
 * @return ::UCOMM_E_INVALID if any byte is outside the region; ::UCOMM_E_DENIED without the right; as ucomm_send().
 */
int ucomm_put(ucomm_remote *remote, uint64_t offset, const void *buffer, size_t length, const ucomm_op_options *options,
              ucomm_callback callback, void *arg);

/** Reads from the region at @p offset. In the callback the data is ready for any stream. Otherwise as ucomm_put(). */
int ucomm_get(ucomm_remote *remote, uint64_t offset, void *buffer, size_t length, const ucomm_op_options *options,
              ucomm_callback callback, void *arg);

/** One block of a batch. */
typedef struct ucomm_block {
    uint64_t local_offset;  /**< From the buffer that the put or get is given. */
    uint64_t remote_offset; /**< From the offset that it is given. */
    uint64_t length;        /**< In bytes. */
} ucomm_block;

/** A prepared list of blocks. It never changes, and may be used by any number of transfers and threads at once. */
typedef struct ucomm_batch ucomm_batch;

/** Copies a list, merging neighbours. @return ::UCOMM_E_INVALID if an offset or the total overflows. */
int ucomm_batch_create(const ucomm_block *blocks, size_t count, ucomm_batch **batch);

/**
 * Makes a batch of @p count blocks of one length, the first at offset 0, and each a stride after the one before.
 *
 * @return As ucomm_batch_create().
 */
int ucomm_batch_create_strided(size_t count, uint64_t length, uint64_t local_stride, uint64_t remote_stride,
                               ucomm_batch **batch);

/** Frees a batch. Transfers that use it go on. */
int ucomm_batch_destroy(ucomm_batch *batch);

/**
 * As ucomm_put(), for each block of a batch, with one callback. The blocks must lie within the @p size bytes of the
 * buffer. If any is out of range, none is written.
 */
int ucomm_put_batch(ucomm_remote *remote, uint64_t offset, const void *buffer, size_t size, ucomm_batch *batch,
                    const ucomm_op_options *options, ucomm_callback callback, void *arg);

/** As ucomm_put_batch(), reading. */
int ucomm_get_batch(ucomm_remote *remote, uint64_t offset, void *buffer, size_t size, ucomm_batch *batch,
                    const ucomm_op_options *options, ucomm_callback callback, void *arg);

/**
 * Tells how many bytes of a put or get have landed or, with ::UCOMM_PUT_SOURCE_FREE, have left.
 *
 * @return ::UCOMM_E_NOT_FOUND if no such transfer is pending.
 */
int ucomm_bytes_moved(ucomm_worker *worker, ucomm_op_id id, size_t *bytes);

/** What ucomm_atomic() does to the word. */
enum {
    UCOMM_ATOMIC_ADD = 1,          /**< Adds the operand, wrapping round. */
    UCOMM_ATOMIC_SWAP = 2,         /**< Stores it. */
    UCOMM_ATOMIC_COMPARE_SWAP = 3, /**< Stores it if the word is the expected one. */
    UCOMM_ATOMIC_AND = 4,          /**< Bitwise. */
    UCOMM_ATOMIC_OR = 5,           /**< Bitwise. */
    UCOMM_ATOMIC_XOR = 6,          /**< Bitwise. */
    UCOMM_ATOMIC_32 = 16           /**< Or-ed with one of the others: the word has 32 bits, and not 64. */
};

/**
 * Changes one word of the region, atomically against all other atomics on any path and, in host memory, against the
 * target's own atomic instructions. In device memory that holds only for the atomics that one worker serves.
 *
 * @param remote    The region.
 * @param offset    A multiple of the word's size.
 * @param operation A `UCOMM_ATOMIC_*` value.
 * @param operand   Of which a 32-bit operation uses the lower half.
 * @param expected  Likewise, for ::UCOMM_ATOMIC_COMPARE_SWAP.
 * @param previous  Host memory that receives what the word was before, or NULL. It is lent until the callback.
 * @param options   Its deadline, id and stream; ::UCOMM_MEMORY_HOST skips the look-up of @p previous.
 * @param callback  May be NULL.
 * @param arg       For the callback.
 * @return As ucomm_put(); ::UCOMM_E_INVALID for a misaligned offset.
 */
int ucomm_atomic(ucomm_remote *remote, uint64_t offset, uint32_t operation, uint64_t operand, uint64_t expected,
                 uint64_t *previous, const ucomm_op_options *options, ucomm_callback callback, void *arg);

/**
 * Waits until nothing is left to land of the accesses posted on the endpoint so far, canceled ones included. It reports
 * the first failure since the last flush that no callback could tell; without a flush, the close does. The
 * callback must not be NULL.
 */
int ucomm_endpoint_flush(ucomm_endpoint *endpoint, const ucomm_op_options *options, ucomm_callback callback, void *arg);

/** As ucomm_endpoint_flush(), for all of the worker's endpoints. Once it has a failure to report, no cancel ends it. */
int ucomm_worker_flush(ucomm_worker *worker, const ucomm_op_options *options, ucomm_callback callback, void *arg);

/**
 * Holds back the endpoint's later accesses until those before have landed or failed, even ones that were canceled or
 * timed out. Messages are not held back. A fence does not keep the worker active.
 */
int ucomm_endpoint_fence(ucomm_endpoint *endpoint);

#ifdef __cplusplus
}
#endif

#endif
