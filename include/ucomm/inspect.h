/**
 * @file
 * Seeing inside: the path that data takes, counters, what is pending, and UCX's own handles. These calls change
 * nothing, and may be made from a callback. Like others, they belong on the worker's thread.
 */
#ifndef UCOMM_INSPECT_H
#define UCOMM_INSPECT_H

#include "operation.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The optional parts of the library. */
enum {
    UCOMM_FEATURE_CUDA = 1,  /**< Device buffers, given a driver. */
    UCOMM_FEATURE_HWLOC = 2, /**< ucomm_topology_load(). */
    UCOMM_FEATURE_NVTX = 4   /**< Under a profiler, a range in the domain "libucomm" for each operation. */
};

/** Returns the `UCOMM_FEATURE_*` values that the loaded library was built with, or-ed. Safe from any thread. */
int ucomm_features(void);

/** How a large payload gets from one buffer to the other. A small one is always copied, or staged. */
enum {
    UCOMM_PATH_NONE = 0,    /**< It cannot: the connection is not up, or there is no CUDA. */
    UCOMM_PATH_COPIED = 1,  /**< Host memory, copied through the link in fragments. */
    UCOMM_PATH_STAGED = 2,  /**< Device memory, copied to pinned host memory and then through the link. */
    UCOMM_PATH_RDMA = 3,    /**< UCX is given the buffers, to move over RDMA. */
    UCOMM_PATH_CUDA_IPC = 4 /**< UCX is given the buffers, to copy from device to device. */
};

/**
 * Returns the `UCOMM_PATH_*` value that this side now has for ::UCOMM_MEMORY_HOST or ::UCOMM_MEMORY_CUDA, on the link
 * that ucomm_endpoint_link() names. The last two are taken only if the buffers of both sides suit them:
 * ucomm_counters::bytes_direct tells whether they did.
 *
 * @param endpoint The endpoint.
 * @param memory   Which kind to ask about.
 * @param reason   May be NULL. Receives why that link has no faster path, or "". The text is the endpoint's.
 *                 ucomm_endpoint_link_reason() tells why there is no faster link.
 * @return Or ::UCOMM_E_INVALID.
 */
int ucomm_endpoint_path(const ucomm_endpoint *endpoint, uint32_t memory, const char **reason);

/**
 * Set `struct_size`, and the library fills in the rest; fields that it does not know become zero. A message is a send,
 * a write, a request or a reply, and its bytes are those of its payload.
 */
typedef struct ucomm_counters {
    uint32_t struct_size; /**< `sizeof` this struct. */
    uint32_t endpoints;   /**< How many there are now. It is 1 for an endpoint. */

    uint64_t messages_sent;     /**< Those whose payload has been handed to the link. */
    uint64_t bytes_sent;        /**< Their total length. */
    uint64_t messages_received; /**< Those whose payload has arrived, whether or not a receive has taken it. */
    uint64_t bytes_received;    /**< Their total length. */
    uint64_t bytes_staged;      /**< Of messages, puts and gets: copied here between a device and pinned memory. */
    uint64_t bytes_direct;      /**< Of messages, and our puts and gets: moved by RDMA, CUDA IPC or a mapping. */

    uint64_t operations_timed_out; /**< Those that ended ::UCOMM_E_TIMEOUT. */
    uint64_t operations_canceled;  /**< Those that ended ::UCOMM_E_CANCELED. */
    uint64_t operations_failed;    /**< Those that ended with any other error. A close callback is none of the three. */
    uint64_t connections_lost;     /**< Those that ended ::UCOMM_E_PEER_LOST. */

    uint64_t queued_bytes;       /**< Now: the total length of the sends that have not ended. */
    uint64_t unclaimed_messages; /**< Now: messages, here or announced, that wait for a receive or a handler. */
    uint64_t unclaimed_bytes;    /**< Now: their total length. */

    uint64_t bytes_put;        /**< Of our puts: those that are known to have landed, even if the put then failed. */
    uint64_t bytes_got;        /**< Of our gets: those that have arrived. */
    uint64_t atomics;          /**< Those of ours that are known to have been done. */
    uint64_t bytes_served_in;  /**< Of the peer's puts. A target does not see direct accesses. */
    uint64_t bytes_served_out; /**< Of the peer's gets, likewise. */
} ucomm_counters;

/** Reads an endpoint's counters, which run from its creation. */
int ucomm_endpoint_counters(const ucomm_endpoint *endpoint, ucomm_counters *counters);

/** Reads the sums over all the endpoints that a worker has had. It takes time in proportion to those that it has. */
int ucomm_worker_counters(const ucomm_worker *worker, ucomm_counters *counters);

/** An operation that had not ended when the list was made. This struct is the library's, and only grows at the end. */
typedef struct ucomm_pending {
    struct ucomm_pending *next; /**< The next younger one, or NULL. */
    ucomm_op_id id;             /**< What ucomm_cancel() takes. */
    ucomm_endpoint *endpoint;   /**< The endpoint that it is on, or NULL. */
    void *arg;                  /**< What its callback will get. */
    const char *description;    /**< Such as "receive from 192.0.2.7:7000". */
    const char *waits_for;      /**< Such as "a message with the tag 0x2a". */
    uint64_t tag;               /**< As in ucomm_result. */
    size_t length;              /**< Of its payload, or 0 until that is known. */
    /**
     * The time since it began. The clock is not read for each operation without a deadline, so this may also count the
     * callbacks that ran just before it or, after eight were begun without running the loop, the time since the eighth.
     */
    uint64_t age_us;
    int64_t remaining_us; /**< Until its deadline: 0 if that has passed, and -1 if it has none. */
} ucomm_pending;

/** Lists the worker's pending operations, oldest first, or gives NULL for none. Free it with ucomm_pending_free(). */
int ucomm_worker_pending(const ucomm_worker *worker, ucomm_pending **list);

/** Frees a whole list, with its texts. Safe from any thread. */
int ucomm_pending_free(ucomm_pending *list);

/**
 * Returns the `ucp_ep_h` of the endpoint's link, or NULL on the socket link and while the connection is not up. A later
 * release may have no such handle on any link, so always expect NULL.
 *
 * This handle and the two below are for UCX's query and print calls. Do not progress, send on or close them, and do not
 * keep them past the next run of the loop: a connection destroys its UCP worker as it ends.
 */
struct ucp_ep *ucomm_endpoint_ucp_ep(const ucomm_endpoint *endpoint);

/** Returns the link's `ucp_worker_h`, which is the connection's own, or NULL. */
struct ucp_worker *ucomm_endpoint_ucp_worker(const ucomm_endpoint *endpoint);

/** Returns the link's `ucp_context_h`, which links of one kind share, or NULL. */
struct ucp_context *ucomm_endpoint_ucp_context(const ucomm_endpoint *endpoint);

#ifdef __cplusplus
}
#endif

#endif
