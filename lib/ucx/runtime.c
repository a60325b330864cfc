#include "ucx/runtime.h"

#include "base/process.h"
#include "cuda/driver.h"
#include "ucx/guest.h"
#include "ucx/report.h"

#include <stdio.h>
#include <stdlib.h>

struct cached_context {
    struct list node;
    struct ucx_recipe recipe;
    ucp_context_h context;
};

static int read_config(ucp_config_t **config, struct failure *failure)
{
    int status = process_check_spare_descriptors(failure);
    if (status != UCOMM_OK) {
        return status;
    }
    ucx_forget_complaints();
    ucs_status_t result = ucp_config_read(NULL, NULL, config);
    return result == UCS_OK ? UCOMM_OK : ucx_fail(failure, result, "read the UCX_* variables");
}

static int start_context(const ucp_config_t *config, ucp_context_h *context, struct failure *failure)
{
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED,
                           .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP,
                           .mt_workers_shared = 1};
    sigset_t signals;
    process_block_signals(&signals);
    ucs_status_t result = ucp_init(&params, config, context);
    process_restore_signals(&signals);
    return result == UCS_OK ? UCOMM_OK : ucx_fail(failure, result, "start");
}

/* UCX_TLS has aliases, negation and per-version rules, so UCX itself is asked what it leaves. */
static int survey(struct ucx_runtime *runtime, const ucp_config_t *config, struct failure *failure)
{
    ucp_context_h probe;
    int status = start_context(config, &probe, failure);
    if (status != UCOMM_OK) {
        return FAIL(failure, status, "%s (see UCX_TLS and UCX_NET_DEVICES)", failure->cause);
    }
    runtime->resources = ucx_report_resources(probe);
    ucp_cleanup(probe);

    char *net_devices = ucx_report_net_devices(config);
    if (runtime->resources == NULL || net_devices == NULL) {
        free(runtime->resources);
        status = FAIL_NO_MEMORY(failure);
    } else {
        runtime->net_devices_are_set = strcmp(net_devices, "all") != 0;
    }
    free(net_devices);
    return status;
}

int ucx_runtime_open(struct ucx_runtime *runtime, struct failure *failure)
{
    *runtime = (struct ucx_runtime){.lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&runtime->contexts);
    ucp_config_t *config;
    int status = read_config(&config, failure);
    if (status == UCOMM_OK) {
        status = survey(runtime, config, failure);
        ucp_config_release(config);
    }
    return status;
}

void ucx_runtime_close(struct ucx_runtime *runtime)
{
    LIST_FOR_EACH (node, &runtime->contexts) {
        struct cached_context *cached = CONTAINER_OF(node, struct cached_context, node);
        ucp_cleanup(cached->context);
        free(cached);
    }
    free(runtime->resources);
}

static bool has(const struct ucx_runtime *runtime, const char *transport)
{
    char prefix[32];
    snprintf(prefix, sizeof prefix, "%s/", transport);
    return ucx_report_find(runtime->resources, prefix) != NULL;
}

/* posix names a queue by a process and a descriptor, so a stale address can reach another worker. sysv cannot. */
static const char *shared_memory_transport(const struct ucx_runtime *runtime)
{
    if (has(runtime, "sysv")) {
        return "sysv";
    }
    return has(runtime, "posix") ? "posix" : NULL;
}

/* One family alone, since each costs queues and memory in every worker. The aliases bring the helpers that they need.
 */
static const char *rdma_transports(const struct ucx_runtime *runtime)
{
    static const char *const choices[][2] = {{"rc_mlx5", "rc_x"}, {"rc_verbs", "rc_v"}, {"dc_mlx5", "dc_x"},
                                             {"srd", "srd"},      {"ud_mlx5", "ud_x"},  {"ud_verbs", "ud_v"}};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (has(runtime, choices[i][0])) {
            return choices[i][1];
        }
    }
    return NULL;
}

static const char *host_transports(const struct ucx_runtime *runtime, enum ucx_kind kind)
{
    if (kind == UCX_TCP) {
        return has(runtime, "tcp") ? "tcp" : NULL;
    }
    return kind == UCX_RDMA ? rdma_transports(runtime) : shared_memory_transport(runtime);
}

static bool has_cuda(const struct ucx_runtime *runtime)
{
    return cuda_absence == NULL && has(runtime, "cuda_copy");
}

bool ucx_runtime_offers(const struct ucx_runtime *runtime, enum ucx_kind kind)
{
    return host_transports(runtime, kind) != NULL &&
           (kind != UCX_CUDA_IPC || (has_cuda(runtime) && has(runtime, "cuda_ipc")));
}

/* Left to itself, UCX may pick an interface that both hosts merely number alike, such as docker0. */
static bool may_use_interface(const struct ucx_runtime *runtime, const char *interface)
{
    char item[IF_NAMESIZE + sizeof "tcp/,"];
    snprintf(item, sizeof item, "tcp/%s,", interface);
    return !runtime->net_devices_are_set || ucx_report_find(runtime->resources, item) != NULL;
}

static struct ucx_recipe choose_recipe(const struct ucx_runtime *runtime, enum ucx_kind kind,
                                       const struct ucx_route *route)
{
    struct ucx_recipe recipe = {.kind = kind};
    const char *device_transports = "";
    if (kind == UCX_CUDA_IPC) {
        device_transports = ",cuda_copy,cuda_ipc";
    } else if (kind == UCX_RDMA && has_cuda(runtime)) {
        device_transports = ",cuda_copy";
    } else if (kind == UCX_TCP) {
        recipe.prefers_ipv6 = route->is_ipv6;
        if (may_use_interface(runtime, route->interface)) {
            memcpy(recipe.interface, route->interface, sizeof recipe.interface);
        }
    }
    snprintf(recipe.transports, sizeof recipe.transports, "%s%s", host_transports(runtime, kind), device_transports);
    return recipe;
}

static int make_context(const struct ucx_recipe *recipe, ucp_context_h *context, struct failure *failure)
{
    ucp_config_t *config;
    int status = read_config(&config, failure);
    if (status != UCOMM_OK) {
        return status;
    }
    status = ucx_recipe_apply(recipe, config, failure);
    if (status == UCOMM_OK) {
        status = start_context(config, context, failure);
    }
    ucp_config_release(config);
    return status;
}

static int find_or_make_context(struct ucx_runtime *runtime, const struct ucx_recipe *recipe, ucp_context_h *context,
                                struct failure *failure)
{
    LIST_FOR_EACH (node, &runtime->contexts) {
        const struct cached_context *cached = CONTAINER_OF(node, struct cached_context, node);
        if (cached->recipe.kind == recipe->kind && cached->recipe.prefers_ipv6 == recipe->prefers_ipv6 &&
            strcmp(cached->recipe.interface, recipe->interface) == 0) {
            *context = cached->context;
            return UCOMM_OK;
        }
    }
    struct cached_context *cached = malloc(sizeof *cached);
    int status = cached != NULL ? make_context(recipe, context, failure) : FAIL_NO_MEMORY(failure);
    if (status != UCOMM_OK) {
        free(cached);
        return status;
    }
    cached->recipe = *recipe;
    cached->context = *context;
    list_append(&runtime->contexts, &cached->node);
    return UCOMM_OK;
}

int ucx_runtime_context(struct ucx_runtime *runtime, enum ucx_kind kind, const struct ucx_route *route,
                        ucp_context_h *context, struct failure *failure)
{
    struct ucx_recipe recipe = choose_recipe(runtime, kind, route);
    pthread_mutex_lock(&runtime->lock);
    int status = find_or_make_context(runtime, &recipe, context, failure);
    pthread_mutex_unlock(&runtime->lock);
    return status;
}
