/**
 * @file
 * Querying a context: its effective settings, and the transports and CUDA support that result. All calls are safe from
 * any thread.
 *
 * Settings come from ucomm_context_options::settings and from environment variables. `ucomm-info config` and
 * docs/settings.md list them.
 */
#ifndef UCOMM_SETTINGS_H
#define UCOMM_SETTINGS_H

#include "memory.h"
#include "worker.h"

#ifdef __cplusplus
extern "C" {
#endif

struct ucp_context;

/** The effective settings that result from a context's options and the environment. They are immutable. */
typedef struct ucomm_settings ucomm_settings;

/**
 * One effective setting. It belongs to its ::ucomm_settings, and lives as long as that does. No field is NULL. Later
 * releases only add fields at the end.
 */
typedef struct ucomm_effective_setting {
    const char *key;   /**< libucomm's keys look like "link-timeout", and UCX's like "NET_DEVICES". */
    const char *value; /**< In a form that can be passed as a setting again. */
    /** "default", "options", "environment", "switches", "file" (UCX's `ucx.conf`) or "library". */
    const char *origin;
    const char *note; /**< Why the setting has no effect or less than expected, or "". */
} ucomm_effective_setting;

/**
 * Computes the settings that a context would have. They are yours until you destroy them. UCX is not started, so naming
 * a transport or a network device that this host lacks is not an error here.
 *
 * @retval UCOMM_E_INVALID A key is unknown or a value is bad, and ucomm_last_error() says which.
 */
int ucomm_settings_create(const ucomm_context_options *options, ucomm_settings **settings);

/** Frees settings from ucomm_settings_create(). */
int ucomm_settings_destroy(ucomm_settings *settings);

/**
 * Returns the setting at @p index, or NULL past the last. libucomm's settings come first, then the keys of UCX's UCP
 * layer, then any other UCX key that was set.
 */
const ucomm_effective_setting *ucomm_settings_at(const ucomm_settings *settings, size_t index);

/** Returns the setting with this key, in any letter case and with or without its prefix, or NULL. */
const ucomm_effective_setting *ucomm_settings_find(const ucomm_settings *settings, const char *key);

/** Returns the context's settings, which belong to the context, or NULL for a NULL context. */
const ucomm_settings *ucomm_context_settings(const ucomm_context *context);

/**
 * Returns the transports and devices that this host has and the settings permit, as a comma-separated list of UCX's
 * names, such as "tcp/eth0,sysv/memory". The string belongs to the context, and is "" for a NULL context.
 */
const char *ucomm_context_transports(const ucomm_context *context);

/** The ways in which device memory can be transferred. */
enum {
    UCOMM_CUDA_SUPPORT_STAGED = 1, /**< Staged through pinned host memory, on any link. */
    UCOMM_CUDA_SUPPORT_IPC = 2,    /**< By CUDA IPC, between two processes of one host. */
    UCOMM_CUDA_SUPPORT_RDMA = 4    /**< By GPUDirect on the RDMA link, if the adapter can register it. */
};

/**
 * Returns the `UCOMM_CUDA_SUPPORT_*` values that the context has, or-ed, or 0 if CUDA is not supported. If @p reason is
 * not NULL, it receives a static string that says why the first missing value is missing, or "" if none is.
 */
int ucomm_context_cuda_support(const ucomm_context *context, const char **reason);

/**
 * Returns the pool of device memory that the setting `pool-size` has reserved, or NULL if there is none. Use it as
 * ucomm_op_options::device_allocator. It belongs to the context: do not destroy it.
 */
ucomm_allocator *ucomm_context_pool(const ucomm_context *context);

/**
 * Returns the context's `ucp_context_h` at @p index, or NULL past the last. The context creates one for each kind of
 * link and each interface when it is first needed, so even index 0 may return NULL. The handles belong to the context,
 * last until it is destroyed, and are only for queries such as `ucp_context_query`.
 */
struct ucp_context *ucomm_context_ucp(ucomm_context *context, size_t index);

/**
 * Returns a worker's context, or NULL for a NULL worker.
 *
 * A worker's private context is destroyed with the worker. The exception is when blocks of its pool are still
 * allocated: the context then becomes yours, to destroy once you have freed them.
 */
ucomm_context *ucomm_worker_context(const ucomm_worker *worker);

#ifdef __cplusplus
}
#endif

#endif
