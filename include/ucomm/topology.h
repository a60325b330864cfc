/**
 * @file
 * Finding the adapters and CPUs that are near a GPU, and binding a thread to CPUs. These calls need no context, and are
 * safe from any thread.
 */
#ifndef UCOMM_TOPOLOGY_H
#define UCOMM_TOPOLOGY_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * A snapshot of a machine's NVIDIA GPUs and network adapters. It owns every GPU, adapter and string that it returns.
 */
typedef struct ucomm_topology ucomm_topology;

/** For ucomm_adapter::kind. */
enum {
    UCOMM_ADAPTER_INFINIBAND = 1, /**< A verbs device: InfiniBand or RoCE. */
    UCOMM_ADAPTER_NETWORK = 2     /**< An IP interface. */
};

/** The nearest component that a GPU and an adapter share. A lower value is nearer. */
enum {
    UCOMM_DISTANCE_SWITCH = 1,      /**< A PCI switch. */
    UCOMM_DISTANCE_HOST_BRIDGE = 2, /**< A PCI host bridge. */
    UCOMM_DISTANCE_NUMA_NODE = 3,   /**< A NUMA node. */
    UCOMM_DISTANCE_PACKAGE = 4,     /**< A CPU socket. */
    UCOMM_DISTANCE_MACHINE = 5      /**< Only the machine, or unknown. */
};

/** A network device. The struct belongs to the topology, and later releases only add fields at the end. */
typedef struct ucomm_adapter {
    const char *name;        /**< As UCX names it: "eth0", or "mlx5_0:1" with the first active port. */
    const char *pci_address; /**< Such as "0000:3b:00.0", or "" if it is not on PCI. */
    int kind;                /**< A `UCOMM_ADAPTER_*` value. */
    int numa_node;           /**< The system's number for its NUMA node, or -1 if it is near no single node. */
    int is_down;  /**< 1 if it is known to have no active port or, for an interface, no carrier or address. */
    int reserved; /**< Zero. */
} ucomm_adapter;

/** A GPU and what is near it. The struct belongs to the topology, and later releases only add fields at the end. */
typedef struct ucomm_gpu {
    int index;               /**< CUDA's index for it in this process, or -1 if `CUDA_VISIBLE_DEVICES` hides it. */
    int numa_node;           /**< The system's number for its NUMA node, or -1 if it is near no single node. */
    const char *pci_address; /**< Such as "0000:1a:00.0". */
    const char *uuid;        /**< The UUID, which starts with "GPU-", or "" if unknown. */
    const char *name;        /**< The model, or "" if unknown. */
    const char *cpus;        /**< The CPUs near it, such as "0-15,32-47". */
    /**
     * A value for `UCX_NET_DEVICES`, such as "mlx5_2:1,eth0": the first InfiniBand device and the first IP interface in
     * `adapters` that are not down. Either is left out if there is none.
     */
    const char *net_devices;
    size_t adapter_count; /**< How many adapters the machine has. */
    /**
     * All adapters, nearest first: by distance, then by fewer PCI bridges on the path, then by the faster PCI link.
     * Adapters that tie are dealt out to the machine's GPUs in turn. Hidden GPUs take part, so that processes that see
     * one GPU each also spread over the adapters.
     */
    const ucomm_adapter *const *adapters;
    const int *distances; /**< The `UCOMM_DISTANCE_*` value of each entry in `adapters`. */
} ucomm_gpu;

/**
 * Loads this machine's topology or, if @p xml_path is not NULL, the topology in a file from `lstopo FILE.xml`. The
 * topology is yours until you destroy it.
 *
 * This machine's GPUs are numbered by the CUDA driver. That initialises the driver, but creates no CUDA context. For a
 * file, or without a driver, GPUs are numbered in the order of their PCI addresses, and `CUDA_VISIBLE_DEVICES` then
 * selects among them by index or UUID.
 *
 * @retval UCOMM_E_UNSUPPORTED The library was built without hwloc.
 * @retval UCOMM_E_NOT_FOUND   The file is missing.
 * @retval UCOMM_E_INVALID     The file cannot be read.
 */
int ucomm_topology_load(const char *xml_path, ucomm_topology **topology);

/** Frees a topology, with its GPUs and adapters. */
int ucomm_topology_destroy(ucomm_topology *topology);

/** Returns the GPU with this CUDA index, or NULL past the last. */
const ucomm_gpu *ucomm_topology_gpu(const ucomm_topology *topology, int index);

/** Returns the adapter at @p index, or NULL past the last. They count from 0, InfiniBand first and then by name. */
const ucomm_adapter *ucomm_topology_adapter(const ucomm_topology *topology, int index);

/**
 * Finds a GPU by its index ("1"), its PCI address ("0000:3b:00.0", "3B:00.0") or a prefix of its UUID ("GPU-8f2c"). A
 * PCI address or a UUID also finds a GPU that `CUDA_VISIBLE_DEVICES` hides. The GPU belongs to the topology.
 *
 * @retval UCOMM_E_NOT_FOUND No GPU matches.
 * @retval UCOMM_E_INVALID   @p name has none of these forms, or matches several GPUs.
 */
int ucomm_topology_find_gpu(const ucomm_topology *topology, const char *name, const ucomm_gpu **gpu);

/**
 * Binds the calling thread to a list of CPUs, such as "0-3,8". CPUs that the process may not use are left out. This
 * call does not need hwloc.
 *
 * @retval UCOMM_E_INVALID     The list is malformed, or has no CPU that the process may use.
 * @retval UCOMM_E_UNSUPPORTED The system refuses.
 */
int ucomm_bind_thread(const char *cpus);

/**
 * Binds the calling thread to the CPUs near a GPU of this machine, which is named as for ucomm_topology_find_gpu().
 *
 * @return The errors of ucomm_topology_load(), ucomm_topology_find_gpu() and ucomm_bind_thread().
 */
int ucomm_bind_thread_near_gpu(const char *name);

#ifdef __cplusplus
}
#endif

#endif
