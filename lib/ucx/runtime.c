#include "ucx/runtime.h"

#include "base/assertion.h"
#include "base/locked_memory.h"
#include "base/memory_limits.h"
#include "base/program_state.h"
#include "cuda/driver.h"
#include "ucomm/library.h"
#include "ucx/patches.h"
#include "ucx/report.h"
#include "ucx/support.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucs/sys/string.h>

/* Idle registrations take at most this part of the locked memory, and of all the memory, that the process may have.
 * So do the buffers of sends that no receive has matched. */
#define PART_FOR_IDLE 4

struct cached_context {
    struct list node;
    struct ucx_recipe recipe;
    ucp_context_h context;
    struct rdma_domain domain; /* UCX_RDMA only */
};

int ucx_read_config(ucp_config_t **config, struct failure *failure)
{
    TRY(ucx_check_room(failure));
    ucx_clear_errors();
    ucs_status_t result = ucp_config_read(NULL, NULL, config);
    return result == UCS_OK ? UCOMM_OK : ucx_fail(failure, result, "read the UCX_* variables");
}

static int start_context(const ucp_config_t *config, bool has_rma, ucp_context_h *context, struct failure *failure)
{
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED,
                           .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP | (has_rma ? UCP_FEATURE_RMA : 0),
                           .mt_workers_shared = 1};
    ucs_status_t result = ucp_init(&params, config, context);
    return result == UCS_OK ? UCOMM_OK : ucx_fail(failure, result, "start");
}

/* UCX_TLS has aliases, negation and per-version rules, so a throwaway context tells which transports it allows. */
static int list_resources(const ucp_config_t *config, char **resources, struct failure *failure)
{
    ucp_context_h probe;
    TRY(start_context(config, false, &probe, failure));
    *resources = ucx_report_resources(probe);
    ucp_cleanup(probe);
    return *resources != NULL ? UCOMM_OK : FAIL_NO_MEMORY(failure);
}

static int length_without_comma(const char *list)
{
    return list[0] != '\0' ? (int)strlen(list) - 1 : 0;
}

/* If UCX does start with every transport and device, blames the settings instead of quoting UCX. Changes `config`. */
static void explain_no_transport(ucp_config_t *config, const char *net_devices, struct failure *failure)
{
    struct failure ignored;
    char *asked = ucx_report_config_value(config, "TLS");
    char *all = NULL;
    if (asked != NULL && ucp_config_modify(config, "TLS", "all") == UCS_OK &&
        ucp_config_modify(config, "NET_DEVICES", "all") == UCS_OK &&
        list_resources(config, &all, &ignored) == UCOMM_OK) {
        failure_record(failure, UCOMM_E_UNSUPPORTED,
                       "TLS=%.80s with NET_DEVICES=%.80s leaves no transport; on this host UCX %s has only %.*s", asked,
                       net_devices, ucomm_ucx_version(), length_without_comma(all), all);
    }
    free(all);
    free(asked);
}

/* Our cache of registrations takes the place of UCX's, and so obeys its settings. */
static int read_rcache_max_size(const ucp_config_t *config, size_t *size, struct failure *failure)
{
    char *enable = ucx_report_config_value(config, "RCACHE_ENABLE");
    char *most = ucx_report_config_value(config, "RCACHE_MAX_SIZE");
    int status = UCOMM_OK;
    *size = SIZE_MAX;
    if (enable == NULL || most == NULL) {
        status = FAIL_NO_MEMORY(failure);
    } else if (enable[0] == 'n') {
        *size = 0;
    } else if (most[0] != '\0') {
        ucs_str_to_memunits(most, size);
    }
    free(enable);
    free(most);
    return status;
}

static int survey_rdma(struct ucx_runtime *runtime, const ucp_config_t *config, struct failure *failure)
{
    runtime->rdma = adapters_find_transport(runtime->resources);
    if (runtime->rdma != NULL) {
        return read_rcache_max_size(config, &runtime->rcache_max_size, failure);
    }
    char *transports = ucx_report_config_value(config, "TLS");
    if (transports == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    bool is_wanted = transports[0] != '^' && strcmp(runtime->net_devices, "all") == 0 &&
                     (text_is_among("all", transports) || text_is_among("rc", transports));
    runtime->why_adapters_are_unused = adapters_explain_unused(runtime->resources, is_wanted);
    free(transports);
    return UCOMM_OK;
}

static int survey(struct ucx_runtime *runtime, ucp_config_t *config, struct failure *failure)
{
    runtime->net_devices = ucx_report_config_value(config, "NET_DEVICES");
    if (runtime->net_devices == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    int status = list_resources(config, &runtime->resources, failure);
    if (status == UCOMM_E_UNSUPPORTED) {
        explain_no_transport(config, runtime->net_devices, failure);
    }
    if (status == UCOMM_OK) {
        status = survey_rdma(runtime, config, failure);
    }
    if (status == UCOMM_OK) {
        runtime->transports = strndup(runtime->resources, (size_t)length_without_comma(runtime->resources));
        status = runtime->transports != NULL ? UCOMM_OK : FAIL_NO_MEMORY(failure);
    }
    if (status != UCOMM_OK) {
        free(runtime->resources);
        free(runtime->net_devices);
    }
    return status;
}

static int apply_and_survey(struct ucx_runtime *runtime, struct failure *failure)
{
    ucp_config_t *config;
    TRY(ucx_read_config(&config, failure));
    int status = ucx_recipe_apply(NULL, &runtime->settings->assignments, config, failure);
    if (status == UCOMM_OK) {
        status = survey(runtime, config, failure);
    }
    ucp_config_release(config);
    return status;
}

int ucx_runtime_open(struct ucx_runtime *runtime, const struct ucx_settings *settings, struct failure *failure)
{
    unsigned numa_node = 0;
    getcpu(NULL, &numa_node);
    *runtime =
        (struct ucx_runtime){.settings = settings, .numa_node = (int)numa_node, .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&runtime->contexts);
    struct program_state program;
    program_state_suspend(&program);
    int status = ucx_begin_loading(failure);
    if (status == UCOMM_OK) {
        status = apply_and_survey(runtime, failure);
    }
    ucx_end_loading();
    program_state_resume(&program);
    return status;
}

void ucx_runtime_close(struct ucx_runtime *runtime)
{
    struct program_state program;
    program_state_suspend(&program);
    LIST_FOR_EACH (node, &runtime->contexts) {
        struct cached_context *cached = CONTAINER_OF(node, struct cached_context, node);
        if (cached->recipe.kind == UCX_RDMA) {
            rdma_domain_close(&cached->domain);
        }
        ucp_cleanup(cached->context);
        free(cached);
    }
    program_state_resume(&program);
    free(runtime->net_devices);
    free(runtime->transports);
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
    if (has(runtime, "sysv") && ucx_is_patched()) {
        return "sysv";
    }
    return has(runtime, "posix") ? "posix" : NULL;
}

static const char *host_transports(const struct ucx_runtime *runtime, enum ucx_kind kind)
{
    if (kind == UCX_RDMA) {
        return runtime->rdma != NULL ? runtime->rdma->alias : NULL;
    }
    if (kind == UCX_TCP) {
        return has(runtime, "tcp") ? "tcp" : NULL;
    }
    return shared_memory_transport(runtime);
}

const char *ucx_runtime_why_no_gpudirect(const struct ucx_runtime *runtime)
{
    if (runtime->rdma == NULL) {
        return "there is no RDMA device, or the settings leave it out";
    }
    if (cuda_absence != NULL || !has(runtime, "cuda_copy")) {
        return "UCX has no cuda_copy: it was built without CUDA, finds no GPU, or TLS or the switches leave it out";
    }
    if (!runtime->rdma->is_one_sided) {
        return "GPUDirect is not used on a datagram transport";
    }
    return ucx_takes_memory_handles() ? NULL : "GPUDirect needs UCX 1.16";
}

bool ucx_runtime_offers(const struct ucx_runtime *runtime, enum ucx_kind kind)
{
    return host_transports(runtime, kind) != NULL;
}

/* Left to itself, UCX may pick an interface that both hosts merely number alike, such as docker0. */
static bool may_use_interface(const struct ucx_runtime *runtime, const char *interface)
{
    char item[IF_NAMESIZE + sizeof "tcp/,"];
    snprintf(item, sizeof item, "tcp/%s,", interface);
    return strcmp(runtime->net_devices, "all") == 0 || ucx_report_find(runtime->resources, item) != NULL;
}

static int make_context(const struct ucx_runtime *runtime, const struct ucx_recipe *recipe, ucp_context_h *context,
                        struct failure *failure)
{
    ucp_config_t *config;
    TRY(ucx_read_config(&config, failure));
    int status = ucx_recipe_apply(recipe, &runtime->settings->assignments, config, failure);
    if (status == UCOMM_OK) {
        status = start_context(config, recipe->kind == UCX_RDMA, context, failure);
    }
    ucp_config_release(config);
    return status;
}

static void open_domain(const struct ucx_runtime *runtime, const struct rdma_plan *plan, struct cached_context *cached)
{
    uint64_t share = smaller(locked_memory_limit() / plan->adapters, memory_limit_of_process()) / PART_FOR_IDLE;
    cached->domain = (struct rdma_domain){.context = cached->context,
                                          .plan = *plan,
                                          .why_no_gpudirect = ucx_runtime_why_no_gpudirect(runtime),
                                          .idle_bytes_max = smaller(share, runtime->rcache_max_size),
                                          .offered_bytes_max = share};
    rdma_domain_open(&cached->domain);
}

static struct cached_context *find_context(const struct ucx_runtime *runtime, const struct ucx_recipe *recipe)
{
    LIST_FOR_EACH (node, &runtime->contexts) {
        struct cached_context *cached = CONTAINER_OF(node, struct cached_context, node);
        if (cached->recipe.kind == recipe->kind && cached->recipe.prefers_ipv6 == recipe->prefers_ipv6 &&
            cached->recipe.is_frugal == recipe->is_frugal &&
            strcmp(cached->recipe.net_devices, recipe->net_devices) == 0) {
            return cached;
        }
    }
    return NULL;
}

static int add_context(struct ucx_runtime *runtime, const struct ucx_recipe *recipe, const struct rdma_plan *plan,
                       struct cached_context **added, struct failure *failure)
{
    struct cached_context *cached = malloc(sizeof *cached);
    int status = cached != NULL ? make_context(runtime, recipe, &cached->context, failure) : FAIL_NO_MEMORY(failure);
    if (status != UCOMM_OK) {
        free(cached);
        return status;
    }
    cached->recipe = *recipe;
    if (plan != NULL) {
        open_domain(runtime, plan, cached);
    }
    list_append(&runtime->contexts, &cached->node);
    *added = cached;
    return UCOMM_OK;
}

/* `plan` is NULL except for RDMA. */
static int find_or_add_context(struct ucx_runtime *runtime, const struct ucx_recipe *recipe,
                               const struct rdma_plan *plan, struct cached_context **cached, struct failure *failure)
{
    struct program_state program;
    program_state_suspend(&program);
    pthread_mutex_lock(&runtime->lock);
    *cached = find_context(runtime, recipe);
    int status = *cached != NULL ? UCOMM_OK : add_context(runtime, recipe, plan, cached, failure);
    pthread_mutex_unlock(&runtime->lock);
    program_state_resume(&program);
    return status;
}

int ucx_runtime_context(struct ucx_runtime *runtime, enum ucx_kind kind, const struct ucx_route *route,
                        ucp_context_h *context, struct failure *failure)
{
    ASSERT(kind != UCX_RDMA && ucx_runtime_offers(runtime, kind));
    struct ucx_recipe recipe = {.kind = kind, .prefers_ipv6 = route->is_ipv6};
    snprintf(recipe.transports, sizeof recipe.transports, "%s", host_transports(runtime, kind));
    if (kind == UCX_TCP && may_use_interface(runtime, route->interface)) {
        memcpy(recipe.net_devices, route->interface, sizeof route->interface);
    }
    struct cached_context *cached;
    TRY(find_or_add_context(runtime, &recipe, NULL, &cached, failure));
    *context = cached->context;
    return UCOMM_OK;
}

int ucx_runtime_rdma_domain(struct ucx_runtime *runtime, struct rdma_domain **domain, struct failure *failure)
{
    ASSERT(runtime->rdma != NULL);
    struct rdma_plan plan;
    TRY(adapters_plan(runtime->resources, runtime->numa_node, &plan, failure));
    struct ucx_recipe recipe = {
        .kind = UCX_RDMA, .is_frugal = plan.sizes == &rdma_frugal_sizes, .is_shared = plan.transport->can_share_worker};
    snprintf(recipe.transports, sizeof recipe.transports, "%s%s", plan.transport->alias,
             ucx_runtime_why_no_gpudirect(runtime) == NULL ? ",cuda_copy" : "");
    memcpy(recipe.net_devices, plan.net_devices, sizeof recipe.net_devices);
    struct cached_context *cached;
    TRY(find_or_add_context(runtime, &recipe, &plan, &cached, failure));
    *domain = &cached->domain;
    return UCOMM_OK;
}

ucp_context_h ucx_runtime_context_at(struct ucx_runtime *runtime, size_t index)
{
    ucp_context_h context = NULL;
    size_t position = 0;
    pthread_mutex_lock(&runtime->lock);
    LIST_FOR_EACH (node, &runtime->contexts) {
        context = position++ == index ? CONTAINER_OF(node, struct cached_context, node)->context : context;
    }
    pthread_mutex_unlock(&runtime->lock);
    return context;
}
