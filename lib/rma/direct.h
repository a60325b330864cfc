/* Direct accesses, which need no help from the target: copies to or from a mapping, CUDA IPC, and RDMA. */
#ifndef UCOMM_RMA_DIRECT_H
#define UCOMM_RMA_DIRECT_H

#include "rma/initiator.h"

/* Between host memory and a mapped region. What follows, a message included, is seen after it. */
static inline void direct_copy(void *to, const void *from, size_t size)
{
    if (size == sizeof(uint64_t)) {
        memcpy(to, from, sizeof(uint64_t)); /* one store, for a peer that watches the word */
    } else if (size > 0) {
        memcpy(to, from, size);
    }
    atomic_thread_fence(memory_order_acq_rel);
}

static inline void direct_atomic(const ucomm_remote *remote, uint64_t offset, const struct atomic *atomic,
                                 uint64_t *previous)
{
    uint64_t value = atomic_apply(atomic, remote->data + offset);
    rma_lane_traffic(remote->lane)->atomics++;
    if (previous != NULL) {
        *previous = value;
    }
}

/* The path that the access's next slice takes. The first call for RDMA registers its buffer. */
enum direct_path direct_choose_path(struct access *access);

/* Copies the next blocks to or from a mapped region. Returns how many bytes. */
size_t direct_copy_slice(struct access *access, size_t most_bytes);

/* Hands the next blocks to CUDA or to the link. It may stop the access. */
void direct_start_slice(struct access *access, enum direct_path path);

#endif
