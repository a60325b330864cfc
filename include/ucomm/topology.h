/**
 * @file
 * Which adapters and CPUs are near a GPU, and binding a thread. None of it needs a context, and all of it is safe from
 * any thread.
 */
#ifndef UCOMM_TOPOLOGY_H
#define UCOMM_TOPOLOGY_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A machine's NVIDIA GPUs and its adapters, as they were when it was loaded. It owns all that it gives out. */
typedef struct ucomm_topology ucomm_topology;

/** For ucomm_adapter::kind. */
enum {
    UCOMM_ADAPTER_INFINIBAND = 1, /**< A verbs device: InfiniBand or RoCE. */
    UCOMM_ADAPTER_NETWORK = 2     /**< An IP interface. */
};

/** The nearest thing that a GPU and an adapter share. Less is nearer. */
enum {
    UCOMM_DISTANCE_SWITCH = 1,      /**< A PCI switch. */
    UCOMM_DISTANCE_HOST_BRIDGE = 2, /**< A PCI host bridge. */
    UCOMM_DISTANCE_NUMA_NODE = 3,   /**< A NUMA node. */
    UCOMM_DISTANCE_PACKAGE = 4,     /**< A CPU socket. */
    UCOMM_DISTANCE_MACHINE = 5      /**< Only the machine, or nothing that is known. */
};

/** A network device. This struct is the library's, and only ever grows at the end. */
typedef struct ucomm_adapter {
    const char *name;        /**< As UCX names it: "eth0", or "mlx5_0:1" with the first port that is active. */
    const char *pci_address; /**< Such as "0000:3b:00.0", or "" if it is not on PCI. */
    int kind;                /**< A `UCOMM_ADAPTER_*` value. */
    int numa_node;           /**< The system's number for it, or -1 if it is near no single one. */
    int is_down;  /**< 1 if it is known to have no active port or, for an interface, no carrier or address. */
    int reserved; /**< Zero. */
} ucomm_adapter;

/** A GPU and what is near it. This struct is the library's, and only ever grows at the end. */
typedef struct ucomm_gpu {
    int index;               /**< CUDA's index for it in this process, or -1 if `CUDA_VISIBLE_DEVICES` hides it. */
    int numa_node;           /**< The system's number for it, or -1 if it is near no single one. */
    const char *pci_address; /**< Such as "0000:1a:00.0". */
    const char *uuid;        /**< "GPU-" and the rest, or "" if unknown. */
    const char *name;        /**< The model, or "" if unknown. */
    const char *cpus;        /**< The CPUs near it, such as "0-15,32-47". */
    /**
     * A value for `UCX_NET_DEVICES`, such as "mlx5_2:1,eth0": the first InfiniBand device and the first interface in
     * `adapters` that are not down. Either is left out if there is none.
     */
    const char *net_devices;
    size_t adapter_count; /**< How many adapters the machine has. */
    /**
     * All of them, nearest first: by distance, then by fewer PCI bridges on the way, then by the faster PCI link.
     * Where several tie, the machine's GPUs take turns at them, hidden GPUs included, so that processes which see one
     * GPU each spread out too.
     */
    const ucomm_adapter *const *adapters;
    const int *distances; /**< The `UCOMM_DISTANCE_*` value of each of those. */
} ucomm_gpu;

/**
 * Reads this machine's topology or, if @p xml_path is not NULL, the one in that file, as `lstopo FILE.xml` writes it.
 *
 * This machine's GPUs are numbered by the CUDA driver, which is initialised for that; no CUDA context is made. For a
 * file, or without a driver, they are numbered in the order of their PCI addresses, and `CUDA_VISIBLE_DEVICES` then
 * picks among them by index or UUID.
 *
 * @return ::UCOMM_E_UNSUPPORTED in a build without hwloc; ::UCOMM_E_NOT_FOUND for a missing file; ::UCOMM_E_INVALID for
 *         one that cannot be read.
 */
int ucomm_topology_load(const char *xml_path, ucomm_topology **topology);

/** Frees a topology, with its GPUs and adapters. */
int ucomm_topology_destroy(ucomm_topology *topology);

/** Returns the GPU with this CUDA index, or NULL past the last. */
const ucomm_gpu *ucomm_topology_gpu(const ucomm_topology *topology, int index);

/** Returns an adapter, or NULL past the last. They count from 0, InfiniBand first and then by name. */
const ucomm_adapter *ucomm_topology_adapter(const ucomm_topology *topology, int index);

/**
 * Finds a GPU by its index ("1"), its PCI address ("0000:3b:00.0", "3B:00.0") or the start of its UUID ("GPU-8f2c").
 * The last two also find one that is hidden.
 *
 * @return ::UCOMM_E_NOT_FOUND; ::UCOMM_E_INVALID if @p name is none of these, or fits several GPUs.
 */
int ucomm_topology_find_gpu(const ucomm_topology *topology, const char *name, const ucomm_gpu **gpu);

/**
 * Binds the calling thread to those of these CPUs, such as "0-3,8", that the process may use. It needs no hwloc.
 *
 * @return ::UCOMM_E_INVALID if the list is malformed, or has no such CPU; ::UCOMM_E_UNSUPPORTED if the system refuses.
 */
int ucomm_bind_thread(const char *cpus);

/**
 * Binds the calling thread to the CPUs near a GPU of this machine, named as for ucomm_topology_find_gpu().
 *
 * @return As that call, ucomm_topology_load() and ucomm_bind_thread().
 */
int ucomm_bind_thread_near_gpu(const char *name);

#ifdef __cplusplus
}
#endif

#endif
