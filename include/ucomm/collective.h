/**
 * @file
 * Collectives: operations in which every rank of a group takes part.
 *
 * Every rank makes the same calls in the same order. Any number may be pending; they run, and end, in that order. None
 * succeeds on any rank before all have made the same call: if kinds, counts, types, reductions or roots differ, the
 * group fails with ::UCOMM_E_INVALID. A timeout or a cancel fails the group too. After a failure the output is
 * undefined, and some ranks may have finished a collective that others have not.
 *
 * Counts and offsets are in elements. A list of them has one for each rank, and is copied by the call; without offsets
 * the blocks lie end to end. A buffer that a rank has no use for may be NULL. Input and output must not overlap, except
 * exactly as a call describes for working *in place*.
 *
 * Of ::ucomm_op_options these use `timeout_ms`, `id`, `memory` and `stream`. Buffers may be in host or device memory,
 * in any mix unless the group has ::UCOMM_BACKEND_NCCL. Then all ranks give the same kind, and one that has no buffer
 * to tell by states it in `memory`.
 *
 * A call gives ::UCOMM_E_INVALID for a bad type, reduction, root, count or buffer, and ::UCOMM_E_STATE unless the group
 * has formed. It then counts as not made.
 *
 * A collective begins once `stream` has reached the call, and puts no work on it. NCCL can deadlock if two groups use
 * it on one GPU at once, so let the device collectives of one end before you start those of another.
 */
#ifndef UCOMM_COLLECTIVE_H
#define UCOMM_COLLECTIVE_H

#include "group.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The most elements that a count can have. */
#define UCOMM_COUNT_MAX ((UINT64_C(1) << 36) - 1)

/** Types of elements. */
enum {
    UCOMM_TYPE_INT8 = 1,   /**< `int8_t` */
    UCOMM_TYPE_UINT8 = 2,  /**< `uint8_t`, and so plain bytes */
    UCOMM_TYPE_INT32 = 3,  /**< `int32_t` */
    UCOMM_TYPE_UINT32 = 4, /**< `uint32_t` */
    UCOMM_TYPE_INT64 = 5,  /**< `int64_t` */
    UCOMM_TYPE_UINT64 = 6, /**< `uint64_t` */
    UCOMM_TYPE_FLOAT = 7,  /**< `float` */
    UCOMM_TYPE_DOUBLE = 8  /**< `double` */
};

/**
 * Reductions. Integers wrap around, and a NaN in any input makes the result a NaN. The order in which the ranks are
 * combined depends only on the call and the group's size, so every rank gets the same bits, run after run.
 *
 * The exception is what ::UCOMM_BACKEND_NCCL carries: there NCCL chooses the order, so real sums and products may round
 * differently, and ::UCOMM_REDUCE_MIN and ::UCOMM_REDUCE_MAX pass over a NaN unless every input is one.
 */
enum {
    UCOMM_REDUCE_SUM = 0x101,     /**< The sum. */
    UCOMM_REDUCE_PRODUCT = 0x102, /**< The product. */
    UCOMM_REDUCE_MIN = 0x103,     /**< The least. */
    UCOMM_REDUCE_MAX = 0x104      /**< The greatest. */
};

/** Ends once every rank has called it. */
int ucomm_barrier(ucomm_group *group, const ucomm_op_options *options, ucomm_callback callback, void *arg);

/** Copies the root's buffer, which is only read, to those of the others. */
int ucomm_broadcast(ucomm_group *group, void *buffer, size_t count, int type, int root, const ucomm_op_options *options,
                    ucomm_callback callback, void *arg);

/** Combines the inputs, element by element, into the root's output. In place: the input is the output. */
int ucomm_reduce(ucomm_group *group, const void *input, void *output, size_t count, int type, int reduction, int root,
                 const ucomm_op_options *options, ucomm_callback callback, void *arg);

/** As ucomm_reduce(), into every rank's output. */
int ucomm_allreduce(ucomm_group *group, const void *input, void *output, size_t count, int type, int reduction,
                    const ucomm_op_options *options, ucomm_callback callback, void *arg);

/**
 * Combines inputs that have a block of @p count for each rank, and gives each rank its block of the result. In place:
 * the output is this rank's block of the input.
 */
int ucomm_reduce_scatter(ucomm_group *group, const void *input, void *output, size_t count, int type, int reduction,
                         const ucomm_op_options *options, ucomm_callback callback, void *arg);

/**
 * Puts each rank's @p count elements in its block of the root's output. In place: the input is this rank's block of
 * the output.
 */
int ucomm_gather(ucomm_group *group, const void *input, void *output, size_t count, int type, int root,
                 const ucomm_op_options *options, ucomm_callback callback, void *arg);

/** As ucomm_gather(), with blocks of any length. Only the root needs the lists. */
int ucomm_gatherv(ucomm_group *group, const void *input, size_t count, void *output, const size_t *counts,
                  const size_t *offsets, int type, int root, const ucomm_op_options *options, ucomm_callback callback,
                  void *arg);

/** As ucomm_gather(), into every rank's output. */
int ucomm_allgather(ucomm_group *group, const void *input, void *output, size_t count, int type,
                    const ucomm_op_options *options, ucomm_callback callback, void *arg);

/** As ucomm_allgather(), with blocks of any length. All ranks give the same counts, but each its own offsets. */
int ucomm_allgatherv(ucomm_group *group, const void *input, void *output, const size_t *counts, const size_t *offsets,
                     int type, const ucomm_op_options *options, ucomm_callback callback, void *arg);

/**
 * Gives each rank its block, of @p count elements, of the root's input. In place: the output is this rank's block of
 * the input.
 */
int ucomm_scatter(ucomm_group *group, const void *input, void *output, size_t count, int type, int root,
                  const ucomm_op_options *options, ucomm_callback callback, void *arg);

/** As ucomm_scatter(), with blocks of any length. Only the root needs the lists. */
int ucomm_scatterv(ucomm_group *group, const void *input, const size_t *counts, const size_t *offsets, void *output,
                   size_t count, int type, int root, const ucomm_op_options *options, ucomm_callback callback,
                   void *arg);

/**
 * Gives each rank its block, of @p count elements, of every rank's input, in the order of the ranks. In place: the
 * input is the output. That costs a copy, and is staged even where there is NCCL, so there all ranks do it or none.
 */
int ucomm_alltoall(ucomm_group *group, const void *input, void *output, size_t count, int type,
                   const ucomm_op_options *options, ucomm_callback callback, void *arg);

/** As ucomm_alltoall(), with blocks of any length. What one rank has for another must be what that one expects. */
int ucomm_alltoallv(ucomm_group *group, const void *input, const size_t *input_counts, const size_t *input_offsets,
                    void *output, const size_t *output_counts, const size_t *output_offsets, int type,
                    const ucomm_op_options *options, ucomm_callback callback, void *arg);

#ifdef __cplusplus
}
#endif

#endif
