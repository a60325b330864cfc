/**
 * @file
 * Buffers, and allocators for messages whose size is not known beforehand. All of it is safe from any thread.
 */
#ifndef UCOMM_MEMORY_H
#define UCOMM_MEMORY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Kinds of memory. */
enum {
    UCOMM_MEMORY_AUTO = 0, /**< Ask the CUDA driver, if there is one, what the buffer is. */
    UCOMM_MEMORY_HOST = 1, /**< Host memory, pinned or not. This skips the look-up. */
    UCOMM_MEMORY_CUDA = 2  /**< Device or managed memory. The call fails if it is not. */
};

/** The most buffers in one list, and so the most frames in a message. */
#define UCOMM_BUFFERS_MAX 1048576

/** One of a list of buffers. A call copies the list, but not the memory that it names. */
typedef struct ucomm_buffer {
    void *data;        /**< May be NULL if the length is 0. */
    size_t length;     /**< In bytes. */
    uint32_t memory;   /**< A `UCOMM_MEMORY_*` value. */
    uint32_t reserved; /**< Must be 0. */
} ucomm_buffer;

/** A source of memory of one kind. It may be used by several workers and threads at once. */
typedef struct ucomm_allocator ucomm_allocator;

/** Options of ucomm_allocator_create(). Give either the two hooks or a pool size. */
typedef struct ucomm_allocator_options {
    uint32_t struct_size; /**< `sizeof` this struct. */
    uint32_t memory;      /**< ::UCOMM_MEMORY_HOST, which is the default, or ::UCOMM_MEMORY_CUDA. */
    /**
     * Returns memory that is ready for use on any stream, or NULL. The size is never 0. Both hooks run on the thread
     * of whoever uses the allocator, even inside a call, and must not call libucomm.
     */
    void *(*allocate)(size_t size, void *arg);
    void (*free)(void *data, size_t size, void *arg); /**< Takes back what `allocate` returned for that size. */
    void *arg;                                        /**< For the hooks. */
    /** The bytes that a built-in pool reserves at once. Each block takes an unbroken, aligned multiple of 256. */
    uint64_t pool_size;
    int32_t device;    /**< The CUDA device of a pool. A pool of host memory is pinned through it. */
    uint32_t reserved; /**< Must be 0. */
} ucomm_allocator_options;

/**
 * Makes an allocator from your hooks, or a pool. A pool initialises CUDA and the device's primary context, except that
 * a host pool on a machine without a CUDA device is ordinary memory.
 *
 * @return ::UCOMM_E_UNSUPPORTED for device memory without CUDA; ::UCOMM_E_NO_RESOURCE if the pool cannot be had.
 */
int ucomm_allocator_create(const ucomm_allocator_options *options, ucomm_allocator **allocator);

/**
 * Frees an allocator. CUDA waits for the whole device before it takes back a pool's memory.
 *
 * @return ::UCOMM_E_BUSY while an operation or a handler names it, or while a pool has blocks out.
 */
int ucomm_allocator_destroy(ucomm_allocator *allocator);

/** Takes a block. A size of 0 gives NULL. @return ::UCOMM_E_NO_RESOURCE if there is no room now. */
int ucomm_allocate(ucomm_allocator *allocator, size_t size, void **data);

/**
 * Gives back a block that ucomm_allocate() or a receive took, with its size. CUDA work that uses it must have finished.
 * NULL data is ignored. Memory from your own hooks may also be freed in your own way.
 *
 * @return ::UCOMM_E_INVALID if a pool has no such block out.
 */
int ucomm_free(ucomm_allocator *allocator, void *data, size_t size);

#ifdef __cplusplus
}
#endif

#endif
