/**
 * @file
 * Introspection: the path that data takes, counters, pending operations, and UCX's own handles. These calls change
 * nothing, and may be made from a callback. Like other calls, they must be made on the worker's thread.
 */
#ifndef UCOMM_INSPECT_H
#define UCOMM_INSPECT_H

#include "operation.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The optional parts of the library. */
enum {
    UCOMM_FEATURE_CUDA = 1,  /**< Device buffers, if the host has a driver. */
    UCOMM_FEATURE_HWLOC = 2, /**< ucomm_topology_load(). */
    UCOMM_FEATURE_NVTX = 4,  /**< Under a profiler, a range in the domain "libucomm" for each operation. */
    UCOMM_FEATURE_TLS = 8    /**< Secrets and certificates. */
};

/** Returns the `UCOMM_FEATURE_*` values that the loaded library was built with, or-ed. Safe from any thread. */
int ucomm_features(void);

/** How a large payload gets from the sender's buffer to the receiver's. A small one is always copied or staged. */
enum {
    UCOMM_PATH_NONE = 0,    /**< No path: the connection is not up, or CUDA is missing. */
    UCOMM_PATH_COPIED = 1,  /**< Host memory, copied through the link in fragments. */
    UCOMM_PATH_STAGED = 2,  /**< Device memory, copied to pinned host memory and then through the link. */
    UCOMM_PATH_RDMA = 3,    /**< Zero-copy: the receiver reads the buffers by RDMA. */
    UCOMM_PATH_CUDA_IPC = 4 /**< Zero-copy: the receiver copies straight from device to device. */
};

/**
 * Returns the path that this side now has for one kind of memory, on the link that ucomm_endpoint_link() reports. A
 * zero-copy path is taken only if the buffers on both sides qualify: ucomm_counters::bytes_direct shows whether they
 * did. Device memory is reported as staged until a long message has shown that a zero-copy path works. After a
 * buffer that the adapters could not register, the path is the slower one until they have registered another.
 *
 * @param endpoint The endpoint.
 * @param memory   ::UCOMM_MEMORY_HOST or ::UCOMM_MEMORY_CUDA.
 * @param reason   May be NULL. Receives why this link has no faster path, or "". The string belongs to the endpoint,
 *                 and may change when the loop runs. ucomm_endpoint_link_reason() says why there is no faster link.
 * @return A `UCOMM_PATH_*` value, or ::UCOMM_E_INVALID.
 */
int ucomm_endpoint_path(const ucomm_endpoint *endpoint, uint32_t memory, const char **reason);

/**
 * Counters of an endpoint or a worker. You own the struct: set `struct_size`, and the library fills in the rest. Fields
 * that the loaded library does not know are set to zero. Sends, writes, requests and replies all count as messages, and
 * only their payloads count as bytes.
 */
typedef struct ucomm_counters {
    uint32_t struct_size; /**< `sizeof` this struct. */
    uint32_t endpoints;   /**< The current number of endpoints. It is 1 in an endpoint's counters. */

    uint64_t messages_sent;     /**< Eager messages and writes that have gone, and others once received. */
    uint64_t bytes_sent;        /**< Their total length. */
    uint64_t messages_received; /**< Messages whose payload has arrived, whether or not a receive has taken it. */
    uint64_t bytes_received;    /**< Their total length. */
    uint64_t bytes_staged;      /**< Bytes of messages, puts and gets that this side staged through host memory. */
    /** Bytes of messages and collectives, and of this side's puts and gets, moved by RDMA, CUDA IPC or a mapping. */
    uint64_t bytes_direct;

    uint64_t operations_timed_out; /**< Operations that completed with ::UCOMM_E_TIMEOUT. */
    uint64_t operations_canceled;  /**< Operations that completed with ::UCOMM_E_CANCELED. */
    /**
     * Operations that completed with any other error. These three do not count ucomm_endpoint_on_close(),
     * ucomm_call_on_cancel() or a second close.
     */
    uint64_t operations_failed;
    uint64_t connections_lost; /**< Connections that ended with ::UCOMM_E_PEER_LOST. */

    uint64_t queued_bytes; /**< Current: the total length of the pending sends. */
    /** Current: unexpected messages, eager or announced, that wait for a receive or a handler. */
    uint64_t unclaimed_messages;
    uint64_t unclaimed_bytes; /**< Current: their total length. */

    uint64_t bytes_put;        /**< Bytes of this side's puts known to be written, even if the put then failed. */
    uint64_t bytes_got;        /**< Bytes of this side's gets that have arrived. */
    uint64_t atomics;          /**< This side's atomics that are known to have been performed. */
    uint64_t bytes_served_in;  /**< Bytes of the peer's puts. A target does not see direct accesses. */
    uint64_t bytes_served_out; /**< Bytes of the peer's gets, likewise without direct ones. */

    /** Current: the memory held for peers: unexpected messages, stream bytes, announcements and handlers' payloads. */
    uint64_t held_bytes;
    uint64_t credit_bytes; /**< Current: the memory set aside for what peers may yet send. */
    uint64_t memory_limit; /**< The setting `memory-limit` as it is in force, for all workers of the context. */

    /** Buffers that this side has registered with its RDMA adapters, because they were not registered already. */
    uint64_t registrations;
    /**
     * Bytes that this side has copied or staged because it could not register the memory for RDMA, or could not map the
     * peer's for CUDA IPC. ucomm_endpoint_path() says why.
     */
    uint64_t bytes_fallback;
    /**
     * Connections that have a slower link than the hardware and the settings allow. ucomm_endpoint_link_reason() says
     * why.
     */
    uint64_t link_fallbacks;

    uint64_t connections_accepted; /**< Endpoints that were passed to an accept callback. */
    /**
     * A worker's only: peers that its ports have turned away, by ucomm_listen_options::admit or for lack of room.
     * `connections_denied` is not included.
     */
    uint64_t connections_refused;
    /** A worker's only: peers that failed to prove themselves, or that used TLS at a listener that is not secured. */
    uint64_t connections_denied;
    /** A worker's only. Current: peers at its secured ports that have yet to prove themselves. */
    uint64_t unproven_peers;

    uint64_t links_shared_memory; /**< Current: endpoints that are up on ::UCOMM_LINK_SHARED_MEMORY. */
    uint64_t links_rdma;          /**< Current: the same for ::UCOMM_LINK_RDMA. */
    uint64_t links_tcp;           /**< Current: the same for ::UCOMM_LINK_TCP. */
    uint64_t links_socket;        /**< Current: the same for ::UCOMM_LINK_SOCKET. */
    uint64_t open_calls;          /**< Current: the RPCs that handlers have been given, and that await your answer. */
} ucomm_counters;

/** Reads an endpoint's counters, which start at its creation. */
int ucomm_endpoint_counters(const ucomm_endpoint *endpoint, ucomm_counters *counters);

/**
 * Reads the totals over all endpoints that the worker has ever had. The time that this takes is proportional to the
 * number of endpoints that it has now.
 */
int ucomm_worker_counters(const ucomm_worker *worker, ucomm_counters *counters);

/**
 * An operation that was pending when the list was made. The library allocates this struct, and later releases only add
 * fields at the end.
 */
typedef struct ucomm_pending {
    struct ucomm_pending *next; /**< The next younger operation, or NULL. */
    ucomm_op_id id;             /**< The id for ucomm_cancel(). */
    ucomm_endpoint *endpoint;   /**< The operation's endpoint, or NULL. */
    void *arg;                  /**< The argument that its callback will get. */
    const char *description;    /**< Such as "receive from 192.0.2.7:7000". */
    const char *waits_for;      /**< Such as "a message with the tag 0x2a". */
    uint64_t tag;               /**< As in ucomm_result. */
    size_t length;              /**< The payload's length, or 0 until that is known. */
    /**
     * The time since the operation started. It can be too high for an operation without a deadline, which may reuse an
     * earlier reading of the clock. The age then includes the callbacks that ran just before the operation started or,
     * if eight operations had already been started without running the loop, the time since the eighth.
     * After a ucomm_wait() with no timeout, that reading can be up to one tick of the kernel older.
     */
    uint64_t age_us;
    int64_t remaining_us; /**< The time until its deadline: 0 if that has passed, and -1 if it has none. */
} ucomm_pending;

/**
 * Lists the worker's pending operations, oldest first; @p list is set to NULL if there are none. The list is yours
 * until you pass it to ucomm_pending_free().
 */
int ucomm_worker_pending(const ucomm_worker *worker, ucomm_pending **list);

/** Frees a whole list, with its strings. Safe from any thread. */
int ucomm_pending_free(ucomm_pending *list);

/**
 * Returns the `ucp_ep_h` of the endpoint's link, or NULL on the memfd and socket links and while the connection is not
 * up. A later release may have no such handle on any link, so always be prepared for NULL.
 *
 * This handle and the two below belong to the library, and are only for UCX's query and print calls. Do not progress
 * them, send on them or close them. Do not keep them past the next run of the loop, because they may be destroyed
 * when the connection ends.
 */
struct ucp_ep *ucomm_endpoint_ucp_ep(const ucomm_endpoint *endpoint);

/** Returns the link's `ucp_worker_h`, which RDMA links may share, or NULL. */
struct ucp_worker *ucomm_endpoint_ucp_worker(const ucomm_endpoint *endpoint);

/** Returns the link's `ucp_context_h`, which links of one kind share, or NULL. */
struct ucp_context *ucomm_endpoint_ucp_context(const ucomm_endpoint *endpoint);

#ifdef __cplusplus
}
#endif

#endif
