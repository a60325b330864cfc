/* The UCX settings of each kind of link. docs/architecture.md tells what goes wrong without them. */
#ifndef UCOMM_UCX_RECIPES_H
#define UCOMM_UCX_RECIPES_H

#include "base/bytes.h"
#include "base/list.h"
#include "ucx/catalog.h"

#include <net/if.h>
#include <stdbool.h>
#include <ucp/api/ucp.h>

/* The most that one active message of ours carries besides a frame header. UCX must never have to split one. */
#define SHARED_MEMORY_FRAGMENT (32 * KIB)
#define TCP_FRAGMENT (64 * KIB)
#define RDMA_FRAGMENT (8 * KIB)

/* The kernel cuts a write into packets of just under 64 KiB, and this nearly fills eight. A size that leaves a few
 * bytes for a ninth halves the bandwidth. */
#define TCP_DATA_FRAGMENT (508 * KIB)

/* Of the queue's 64 slots, the rest take the packets that only give slots back. */
#define SHARED_MEMORY_WINDOW 48

enum ucx_kind {
    UCX_SHARED_MEMORY,
    UCX_CUDA_IPC,
    UCX_RDMA,
    UCX_TCP
};

/* What sets one UCP context apart from another. */
struct ucx_recipe {
    enum ucx_kind kind;
    char transports[64];
    char interface[IF_NAMESIZE]; /* tcp only; "" leaves the choice to UCX_NET_DEVICES */
    bool prefers_ipv6;           /* tcp only */
    bool uses_rdmacm;            /* RDMA only */
};

/* A key that the user has given. */
struct ucx_assignment {
    struct list node;
    struct ucx_key key;
    int origin; /* only the maker of the list looks at it */
    char value[];
};

/* Our tuning gives way to the assignments, and they to what we require. Without a recipe they alone are applied. */
int ucx_recipe_apply(const struct ucx_recipe *recipe, const struct list *assignments, ucp_config_t *config,
                     struct failure *failure);

/* The value that we require, or NULL. */
const char *ucx_recipe_fixed_value(const struct ucx_key *key);
bool ucx_recipe_tunes(const struct ucx_key *key);

/* Whether a transport's key reaches any kind of link. */
bool ucx_recipe_any_uses(const struct ucx_key *key);

#endif
