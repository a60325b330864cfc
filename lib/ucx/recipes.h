/* A recipe is the UCX configuration of one kind of link. docs/ucx.md tells what goes wrong without these settings. */
#ifndef UCOMM_UCX_RECIPES_H
#define UCOMM_UCX_RECIPES_H

#include "base/bytes.h"
#include "base/list.h"
#include "ucx/adapters.h"
#include "ucx/catalog.h"

#include <stdbool.h>
#include <ucp/api/ucp.h>

/* The most that one active message of ours carries besides a frame header. UCX must never have to split one. */
#define TCP_FRAGMENT (64 * KIB)
#define RDMA_SEGMENT (8 * KIB)

/* UCX copies a shorter put or get through a buffer of its own, and needs no registration for it. */
#define RDMA_ZERO_COPY_MIN KIB

/* The kernel cuts a write into packets of just under 64 KiB, and this nearly fills eight. A size that leaves a few
 * bytes for a ninth halves the bandwidth. */
#define TCP_DATA_FRAGMENT (508 * KIB)

enum ucx_kind {
    UCX_SHARED_MEMORY,
    UCX_RDMA,
    UCX_TCP
};

/* What sets one UCP context apart from another. */
struct ucx_recipe {
    enum ucx_kind kind;
    char transports[64];
    char net_devices[NET_DEVICES_MAX]; /* "" leaves the choice to UCX_NET_DEVICES */
    bool prefers_ipv6;                 /* tcp only */
    bool is_frugal;                    /* RDMA only: for rdma_frugal_sizes */
    bool is_shared;                    /* RDMA only: its workers serve many links */
};

/* A key that the user has given. */
struct ucx_assignment {
    struct list node;
    struct ucx_key key;
    int origin; /* an enum origin, for lib/settings */
    char value[];
};

/* Applies our tuning, then the user's assignments, then the values that we require, so the later win. With a NULL
 * recipe it applies only the assignments. */
int ucx_recipe_apply(const struct ucx_recipe *recipe, const struct list *assignments, ucp_config_t *config,
                     struct failure *failure);

/* The value that we require, or NULL. */
const char *ucx_recipe_fixed_value(const struct ucx_key *key);
bool ucx_recipe_tunes(const struct ucx_key *key);

/* Whether any kind of link uses the transport that the key belongs to. */
bool ucx_recipe_any_uses(const struct ucx_key *key);

#endif
