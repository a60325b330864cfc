/**
 * @file
 * Collectives: operations in which every rank of a group takes part.
 *
 * **Order.** Every rank must call the same collectives in the same order. Any number may be pending; they run and
 * complete in that order. No collective succeeds on any rank before all ranks have called it.
 *
 * **Failure.** If the ranks' kinds of collective, counts, types, reductions or roots differ, the group fails with
 * ::UCOMM_E_INVALID. A timeout or a cancel fails the group too. After a failure the output is undefined, and a
 * collective may have succeeded on some ranks and failed on others.
 *
 * A call returns ::UCOMM_E_INVALID for a bad type, reduction, root, count or buffer, and ::UCOMM_E_STATE if the group
 * has not formed. Such a call counts as not made.
 *
 * **Buffers** belong to the library until the callback runs. A buffer that a rank does not need may be NULL. Input and
 * output must not overlap, except exactly as a call describes for working *in place*. No alignment is needed, but a
 * reduction is staged rather than given to NCCL if any rank's buffer is not aligned to the size of an element.
 *
 * **Counts and offsets** are in elements. A list of them has one entry for each rank, and is copied by the call. With
 * NULL offsets, the blocks lie back to back.
 *
 * **Device memory.** Ranks may mix host and device buffers freely, unless the group has ::UCOMM_BACKEND_NCCL. Then all
 * ranks must pass the same kind of memory, and a rank that passes no buffer states the kind in
 * ucomm_op_options::memory. A collective starts once the work that was on ucomm_op_options::stream at the call has
 * finished, or for device buffers by default that on the legacy stream. It puts no work on either stream.
 *
 * Groups that use NCCL on one GPU take turns, so their collectives can be called in any order. While one is pending,
 * keep its worker's loop running: other groups may need its answer.
 */
#ifndef UCOMM_COLLECTIVE_H
#define UCOMM_COLLECTIVE_H

#include "group.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The highest count, in elements. */
#define UCOMM_COUNT_MAX ((UINT64_C(1) << 36) - 1)

/** Types of elements. */
enum {
    UCOMM_TYPE_INT8 = 1,     /**< `int8_t` */
    UCOMM_TYPE_UINT8 = 2,    /**< `uint8_t`, also for plain bytes */
    UCOMM_TYPE_INT32 = 3,    /**< `int32_t` */
    UCOMM_TYPE_UINT32 = 4,   /**< `uint32_t` */
    UCOMM_TYPE_INT64 = 5,    /**< `int64_t` */
    UCOMM_TYPE_UINT64 = 6,   /**< `uint64_t` */
    UCOMM_TYPE_FLOAT = 7,    /**< `float` */
    UCOMM_TYPE_DOUBLE = 8,   /**< `double` */
    UCOMM_TYPE_INT16 = 9,    /**< `int16_t` */
    UCOMM_TYPE_UINT16 = 10,  /**< `uint16_t` */
    UCOMM_TYPE_FLOAT16 = 11, /**< IEEE 754's binary16, as CUDA's `__half` */
    UCOMM_TYPE_BFLOAT16 = 12 /**< The high half of a `float`, as CUDA's `__nv_bfloat16` */
};

/**
 * Reductions. Integers wrap around, and a NaN in any input makes the result a NaN. Two 16-bit floating-point values are
 * combined as `float`, and the result is rounded to nearest even. The order in which the ranks' inputs are combined
 * depends only on the call, the group's size and which ranks share a host, so every rank gets the same bits in every
 * run.
 *
 * Collectives that run on ::UCOMM_BACKEND_NCCL are the exception. NCCL chooses the order, so floating-point results may
 * round differently. Its ::UCOMM_REDUCE_MIN and ::UCOMM_REDUCE_MAX ignore a NaN unless every input is one, and its
 * ::UCOMM_REDUCE_AVG sums any integer in its own type. What NCCL lacks is staged: bitwise reductions, and any reduction
 * of 16-bit integers.
 */
enum {
    UCOMM_REDUCE_SUM = 0x101,     /**< The sum. */
    UCOMM_REDUCE_PRODUCT = 0x102, /**< The product. */
    UCOMM_REDUCE_MIN = 0x103,     /**< The minimum. */
    UCOMM_REDUCE_MAX = 0x104,     /**< The maximum. */
    /**
     * The sum, divided by the group's size; for integers, rounded toward zero. ::UCOMM_TYPE_FLOAT16 and integers of up
     * to 32 bits are summed in a wider type, so their sums cannot overflow.
     */
    UCOMM_REDUCE_AVG = 0x105,
    UCOMM_REDUCE_AND = 0x106, /**< Bitwise and. This and the next two are only for integers. */
    UCOMM_REDUCE_OR = 0x107,  /**< Bitwise or. */
    UCOMM_REDUCE_XOR = 0x108  /**< Bitwise exclusive or. */
};

/** Completes once every rank has called it. */
int ucomm_barrier(ucomm_group *group, const ucomm_op_options *options, ucomm_callback callback, void *arg);

/** Copies the root's buffer, which is only read, to the buffers of the other ranks. */
int ucomm_broadcast(ucomm_group *group, void *buffer, size_t count, int type, int root, const ucomm_op_options *options,
                    ucomm_callback callback, void *arg);

/** Combines the inputs, element by element, into the root's output. In place: the input is the output. */
int ucomm_reduce(ucomm_group *group, const void *input, void *output, size_t count, int type, int reduction, int root,
                 const ucomm_op_options *options, ucomm_callback callback, void *arg);

/** Like ucomm_reduce(), into every rank's output. */
int ucomm_allreduce(ucomm_group *group, const void *input, void *output, size_t count, int type, int reduction,
                    const ucomm_op_options *options, ucomm_callback callback, void *arg);

/**
 * Combines the inputs, which have a block of @p count elements for each rank, and stores each rank's block of the
 * result in that rank's output. In place: the output is this rank's block of the input.
 */
int ucomm_reduce_scatter(ucomm_group *group, const void *input, void *output, size_t count, int type, int reduction,
                         const ucomm_op_options *options, ucomm_callback callback, void *arg);

/**
 * Copies each rank's @p count elements to that rank's block of the root's output. In place: the input is this rank's
 * block of the output.
 */
int ucomm_gather(ucomm_group *group, const void *input, void *output, size_t count, int type, int root,
                 const ucomm_op_options *options, ucomm_callback callback, void *arg);

/** Like ucomm_gather(), with blocks of any length. Only the root needs @p counts and @p offsets. */
int ucomm_gatherv(ucomm_group *group, const void *input, size_t count, void *output, const size_t *counts,
                  const size_t *offsets, int type, int root, const ucomm_op_options *options, ucomm_callback callback,
                  void *arg);

/** Like ucomm_gather(), into every rank's output. */
int ucomm_allgather(ucomm_group *group, const void *input, void *output, size_t count, int type,
                    const ucomm_op_options *options, ucomm_callback callback, void *arg);

/** Like ucomm_allgather(), with blocks of any length. All ranks pass the same counts, but each its own offsets. */
int ucomm_allgatherv(ucomm_group *group, const void *input, void *output, const size_t *counts, const size_t *offsets,
                     int type, const ucomm_op_options *options, ucomm_callback callback, void *arg);

/**
 * Copies each rank's block of the root's input, which has @p count elements, to that rank's output. In place: the
 * output is this rank's block of the input.
 */
int ucomm_scatter(ucomm_group *group, const void *input, void *output, size_t count, int type, int root,
                  const ucomm_op_options *options, ucomm_callback callback, void *arg);

/** Like ucomm_scatter(), with blocks of any length. Only the root needs @p counts and @p offsets. */
int ucomm_scatterv(ucomm_group *group, const void *input, const size_t *counts, const size_t *offsets, void *output,
                   size_t count, int type, int root, const ucomm_op_options *options, ucomm_callback callback,
                   void *arg);

/**
 * Copies block j of rank i's input to block i of rank j's output. Each block has @p count elements.
 *
 * In place: the input is the output. That costs a copy, and is staged even in a group that has NCCL, so in such a group
 * either all ranks work in place or none does.
 */
int ucomm_alltoall(ucomm_group *group, const void *input, void *output, size_t count, int type,
                   const ucomm_op_options *options, ucomm_callback callback, void *arg);

/**
 * Like ucomm_alltoall(), with blocks of any length. The count that one rank sends to another must equal the count that
 * the other expects from it.
 */
int ucomm_alltoallv(ucomm_group *group, const void *input, const size_t *input_counts, const size_t *input_offsets,
                    void *output, const size_t *output_counts, const size_t *output_offsets, int type,
                    const ucomm_op_options *options, ucomm_callback callback, void *arg);

#ifdef __cplusplus
}
#endif

#endif
