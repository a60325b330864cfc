/**
 * @file
 * Reading a context's settings back, and what they leave it. All of it is safe from any thread.
 *
 * Settings are given in ucomm_context_options::settings and in variables. `ucomm-info config` and docs/settings.md list
 * them.
 */
#ifndef UCOMM_SETTINGS_H
#define UCOMM_SETTINGS_H

#include "memory.h"
#include "worker.h"

#ifdef __cplusplus
extern "C" {
#endif

struct ucp_context;

/** The settings that result from a context's options and the environment. They never change. */
typedef struct ucomm_settings ucomm_settings;

/** One of them. It lives as long as they do, and only ever grows at the end. No field is NULL. */
typedef struct ucomm_effective_setting {
    const char *key;   /**< Ours are like "link-timeout", and UCX's like "NET_DEVICES". */
    const char *value; /**< In a form that can be given as a setting again. */
    /** "default", "options", "environment", "switches", "file" (UCX's `ucx.conf`) or "library". */
    const char *origin;
    const char *note; /**< Why it does less than it seems to, or "". */
} ucomm_effective_setting;

/**
 * Works out the settings that a context would have, without starting UCX. So a transport or a network device that this
 * host lacks is no error here.
 *
 * @return ::UCOMM_E_INVALID for an unknown key or a bad value, which ucomm_last_error() names.
 */
int ucomm_settings_create(const ucomm_context_options *options, ucomm_settings **settings);

/** Frees what ucomm_settings_create() made. */
int ucomm_settings_destroy(ucomm_settings *settings);

/**
 * Returns the setting at @p index, or NULL past the last. Ours come first, then the keys of UCX's upper layer, then any
 * other key of UCX's that was given.
 */
const ucomm_effective_setting *ucomm_settings_at(const ucomm_settings *settings, size_t index);

/** Returns the setting with this key, in any letter case and with or without its prefix, or NULL. */
const ucomm_effective_setting *ucomm_settings_find(const ucomm_settings *settings, const char *key);

/** Returns the context's settings, which live as long as it does, or NULL for a NULL context. */
const ucomm_settings *ucomm_context_settings(const ucomm_context *context);

/**
 * Returns the transports and devices that this host has and the settings permit, as UCX names them, with commas
 * between: "tcp/eth0,sysv/memory". The text is the context's, and is "" for a NULL context.
 */
const char *ucomm_context_transports(const ucomm_context *context);

/** The ways in which device memory can travel. */
enum {
    UCOMM_CUDA_SUPPORT_STAGED = 1, /**< Through pinned host memory, on any link. */
    UCOMM_CUDA_SUPPORT_IPC = 2,    /**< By CUDA IPC, between two processes of one host. */
    UCOMM_CUDA_SUPPORT_RDMA = 4    /**< Handed to UCX on the RDMA link. */
};

/**
 * Returns the `UCOMM_CUDA_SUPPORT_*` values that the context has, or-ed: 0 if CUDA is not supported. Unless @p reason
 * is NULL it receives a static text that says why the first of the others is missing, or "".
 */
int ucomm_context_cuda_support(const ucomm_context *context, const char **reason);

/**
 * Returns the pool of device memory that the setting `pool-size` has reserved, or NULL, for use as
 * ucomm_op_options::device_allocator. It is the context's: do not destroy it.
 */
ucomm_allocator *ucomm_context_pool(const ucomm_context *context);

/**
 * Returns one of the context's `ucp_context_h`, or NULL past the last. It makes one for each kind of link and each
 * interface, on first need, and keeps them until it is destroyed. They are the context's, and only for queries such as
 * `ucp_context_query`. Even the first may be NULL.
 */
struct ucp_context *ucomm_context_ucp(ucomm_context *context, size_t index);

/**
 * Returns the context of a worker, or NULL for a NULL worker. One of the worker's own ends with it, unless blocks of
 * its pool are out: then it is yours to destroy once they are back.
 */
ucomm_context *ucomm_worker_context(const ucomm_worker *worker);

#ifdef __cplusplus
}
#endif

#endif
