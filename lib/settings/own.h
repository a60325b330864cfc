/* Our own settings and Dask's switches: their keys, defaults and ranges. docs/settings.md has the same table. */
#ifndef UCOMM_SETTINGS_OWN_H
#define UCOMM_SETTINGS_OWN_H

#include "ucomm/endpoint.h"
#include "ucx/catalog.h"

#define ALL_LINKS (UCOMM_LINK_SHARED_MEMORY | UCOMM_LINK_RDMA | UCOMM_LINK_TCP | UCOMM_LINK_SOCKET)

/* The kernel's keepalive probes come at most once a second. */
#define PARTITION_TIMEOUT_MIN_MS 3000
#define HEARTBEAT_TIMEOUT_MIN_MS 100

#define SETTING_UNSET UINT64_MAX /* a switch or a cap that is "auto", or no device */
#define SETTING_SPIN_FOREVER UINT64_MAX
#define NET_DEVICES_WORDS ",auto,nearest" /* any other value is a list */

/* Each is within the range of the options field that it stands in for. */
struct own_settings {
    uint64_t links;
    uint64_t max_ucx_links;
    uint64_t spin_us;
    uint64_t memory_limit; /* 0 for auto */
    uint64_t unclaimed_limit;
    uint64_t max_length;
    uint64_t max_frames;
    uint64_t max_connections;
    uint64_t connect_timeout_ms;
    uint64_t handshake_timeout_ms;
    uint64_t link_timeout_ms;
    uint64_t close_timeout_ms;
    uint64_t partition_timeout_ms;
    uint64_t heartbeat_timeout_ms;
    uint64_t trusted_fabric;
    uint64_t strict_buffers;
    uint64_t ipc_cache_size;
    uint64_t device;

    uint64_t tcp;
    uint64_t nvlink;
    uint64_t infiniband;
    uint64_t rdmacm;
    uint64_t cuda_copy;
    uint64_t create_cuda_context;
    uint64_t reuse_endpoints;
    uint64_t pool_size;
};

struct own_key {
    const char *name;
    const char *default_value;
    const struct value_kind *kind;
    size_t offset;
    uint64_t least;
    uint64_t most;
    struct word {
        const char *text;
        uint64_t value;
    } words[2];
    /* For a key whose value is text, and which has no kind and no field: tidies the value in place. */
    int (*read_text)(char value[UCX_VALUE_MAX], struct failure *failure);
    bool is_of_security; /* it has only a name and a default: see security.h */
};

/* The list ends with a NULL name. */
extern const struct own_key own_keys[];

/* Stores the value, and rewrites its text in the usual form. The failure says only what was expected. */
int own_key_read(const struct own_key *key, char value[UCX_VALUE_MAX], struct own_settings *own,
                 struct failure *failure);

#endif
