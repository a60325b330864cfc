#include "ucx/recipes.h"

#include "base/list.h"
#include "ucx/guest.h"

#include <stdio.h>
#include <stdlib.h>

/* Before this version a transport's own keys take no prefix; from it on they must have one. */
#define FIRST_WITH_PREFIXES 17

struct setting {
    const char *key;
    const char *value;
    enum {
        REQUIRED, /* both sides must agree, or safety depends on it */
        TUNING    /* gives way to the user's variable, and may be unknown to this UCX */
    } weight;
};

static const struct setting every_link[] = {
    {"KEEPALIVE_INTERVAL", "inf", REQUIRED}, /* the control socket finds a lost peer */
    {NULL, NULL, REQUIRED},
};

/* A slot's length has 16 bits, so a 64 KiB one corrupts data. The release factor makes all 32 slots usable. */
static const struct setting shared_memory[] = {
    {"MM_FIFO_SIZE", "32", REQUIRED},
    {"MM_SEG_SIZE", "32832", REQUIRED},
    {"MM_FIFO_ELEM_SIZE", "128", REQUIRED},
    {"MM_FIFO_RELEASE_FACTOR", "0", REQUIRED},
    {"MM_RX_BUFS_GROW", "34", REQUIRED},
    {"MM_RX_MAX_BUFS", "34", REQUIRED},
    {"MM_HUGETLB_MODE", "n", TUNING},
    {"MM_ALLOC", "md", REQUIRED}, /* with its fallbacks, 1.22 crashes when shared memory runs out */
    {NULL, NULL, REQUIRED},
};

/* A rendezvous can only be abandoned by a force close, which needs an endpoint that handles errors. */
static const struct setting cuda_ipc[] = {
    {"MM_ERROR_HANDLING", "y", REQUIRED},
    {"MM_FIFO_SIZE", "64", REQUIRED},
    {"MM_SEG_SIZE", "8256", REQUIRED},
    {"MM_FIFO_ELEM_SIZE", "128", REQUIRED},
    {"MM_RX_BUFS_GROW", "96", TUNING},
    {"RNDV_SCHEME", "get_zcopy", TUNING}, /* the receiver copies, so a lost sender cannot write to a returned buffer */
    {"CUDA_IPC_ENABLE_GET_ZCOPY", "on", TUNING},
    {"CUDA_IPC_CACHE_MAX_REGIONS", "16", TUNING}, /* a mapping keeps memory that the sender has freed */
    {"RCACHE_ENABLE", "n", TUNING}, /* IPC has no use for it, and with it an abandoned receive corrupts the heap */
    {"MM_HUGETLB_MODE", "n", TUNING},
    {"MM_ALLOC", "md", REQUIRED},
    {NULL, NULL, REQUIRED},
};

/* At UCX's defaults a worker takes 69 MiB, and each connection has its own. */
static const struct setting rdma[] = {
    {"ZCOPY_THRESH", "inf", TUNING}, /* a fragment that is copied is finished at once; rendezvous is not affected */
    {"RC_RX_QUEUE_LEN", "128", TUNING}, {"RC_TX_QUEUE_LEN", "128", TUNING}, {"RC_RX_BUFS_GROW", "160", TUNING},
    {"RC_TX_BUFS_GROW", "64", TUNING},  {"RC_TX_CQ_LEN", "256", TUNING},    {"UD_RX_QUEUE_LEN", "128", TUNING},
    {"UD_TX_QUEUE_LEN", "128", TUNING}, {"UD_RX_BUFS_GROW", "160", TUNING}, {"UD_TX_BUFS_GROW", "64", TUNING},
    {"ALLOC_PRIO", "heap", TUNING},     {"IB_ALLOC", "heap", TUNING},       {NULL, NULL, REQUIRED},
};

static const struct setting tcp[] = {
    {"TCP_CONN_NB", "y", REQUIRED},         /* otherwise UCX blocks in connect() */
    {"TCP_TX_SEG_SIZE", "65664", REQUIRED}, /* a segment larger than the receiver's crashes it */
    {"RCACHE_ENABLE", "n", TUNING},         /* tcp registers nothing, yet it would keep an entry for each buffer sent */
    {"TCP_RX_SEG_SIZE", "65664", REQUIRED}, {"TCP_ALLOC", "heap", TUNING},
    {"ALLOC_PRIO", "heap", TUNING},         {NULL, NULL, REQUIRED},
};

static bool user_has_set(const char *key)
{
    char variable[64];
    snprintf(variable, sizeof variable, "UCX_%s", key);
    return getenv(variable) != NULL;
}

static const char *spelling_for_this_ucx(const char *key)
{
    static const char *const own_prefixes[] = {"TCP_", "CUDA_IPC_"};
    for (size_t i = 0; i < COUNT_OF(own_prefixes) && ucx_minor_version() < FIRST_WITH_PREFIXES; i++) {
        if (strncmp(key, own_prefixes[i], strlen(own_prefixes[i])) == 0) {
            return key + strlen(own_prefixes[i]);
        }
    }
    return key;
}

static ucs_status_t apply(ucp_config_t *config, struct setting setting)
{
    if (setting.weight == TUNING && user_has_set(setting.key)) {
        return UCS_OK;
    }
    ucs_status_t status = ucp_config_modify(config, spelling_for_this_ucx(setting.key), setting.value);
    return setting.weight == TUNING ? UCS_OK : status;
}

static ucs_status_t apply_all(ucp_config_t *config, const struct setting *settings)
{
    ucs_status_t status = UCS_OK;
    for (const struct setting *setting = settings; setting->key != NULL && status == UCS_OK; setting++) {
        status = apply(config, *setting);
    }
    return status;
}

static ucs_status_t apply_route(ucp_config_t *config, const struct ucx_recipe *recipe)
{
    if (ucx_minor_version() >= FIRST_WITH_PREFIXES) {
        /* Newer versions pass over bridges, but one that carries the control socket does lead to the peer. */
        apply(config, (struct setting){"TCP_BRIDGE_ENABLE", "y", TUNING});
    }
    if (recipe->prefers_ipv6) {
        apply(config, (struct setting){"TCP_AF_PRIO", "inet6,inet", TUNING});
    }
    return recipe->interface[0] != '\0' ? ucp_config_modify(config, "NET_DEVICES", recipe->interface) : UCS_OK;
}

int ucx_recipe_apply(const struct ucx_recipe *recipe, ucp_config_t *config, struct failure *failure)
{
    static const struct setting *const by_kind[] = {
        [UCX_SHARED_MEMORY] = shared_memory, [UCX_CUDA_IPC] = cuda_ipc, [UCX_RDMA] = rdma, [UCX_TCP] = tcp};

    ucs_status_t status = ucp_config_modify(config, "TLS", recipe->transports);
    if (status == UCS_OK) {
        status = apply_all(config, every_link);
    }
    if (status == UCS_OK) {
        status = apply_all(config, by_kind[recipe->kind]);
    }
    if (status == UCS_OK && recipe->kind == UCX_TCP) {
        status = apply_route(config, recipe);
    }
    return status == UCS_OK ? UCOMM_OK : ucx_fail(failure, status, "take a link's settings");
}
