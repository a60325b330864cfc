#include "ucx/runtime.h"

#include "base/assertion.h"
#include "base/program_state.h"
#include "cuda/driver.h"
#include "ucomm/library.h"
#include "ucx/patches.h"
#include "ucx/report.h"
#include "ucx/support.h"

#include <stdio.h>
#include <stdlib.h>

struct cached_context {
    struct list node;
    struct ucx_recipe recipe;
    ucp_context_h context;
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
    *runtime = (struct ucx_runtime){.settings = settings, .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&runtime->contexts);
    list_init(&runtime->remnants);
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

void ucx_runtime_keep(struct ucx_runtime *runtime, struct ucx_remnant *remnant)
{
    pthread_mutex_lock(&runtime->lock);
    list_append(&runtime->remnants, &remnant->node);
    pthread_mutex_unlock(&runtime->lock);
}

static void free_remnants(struct ucx_runtime *runtime, bool must)
{
    struct list taken;
    list_init(&taken);
    pthread_mutex_lock(&runtime->lock);
    list_move_all(&taken, &runtime->remnants);
    pthread_mutex_unlock(&runtime->lock);
    LIST_FOR_EACH (node, &taken) {
        struct ucx_remnant *remnant = CONTAINER_OF(node, struct ucx_remnant, node);
        list_remove(node);
        if (!remnant->try_to_free(remnant, must)) {
            ucx_runtime_keep(runtime, remnant);
        }
    }
}

void ucx_runtime_sweep(struct ucx_runtime *runtime)
{
    free_remnants(runtime, false);
}

void ucx_runtime_close(struct ucx_runtime *runtime)
{
    struct program_state program;
    program_state_suspend(&program);
    free_remnants(runtime, true);
    LIST_FOR_EACH (node, &runtime->contexts) {
        struct cached_context *cached = CONTAINER_OF(node, struct cached_context, node);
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

/* Only one transport family, since each costs queues and memory in every worker. An alias such as rc_x includes the
 * auxiliary transports that it needs. */
static const char *rdma_transports(const struct ucx_runtime *runtime)
{
    static const char *const choices[][2] = {{"rc_mlx5", "rc_x"}, {"rc_verbs", "rc_v"}, {"dc_mlx5", "dc_x"},
                                             {"srd", "srd"},      {"ud_mlx5", "ud_x"},  {"ud_verbs", "ud_v"}};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        /* Before 1.16, dc has a registration cache that no setting turns off: see rdma_other_than_rc in recipes.c. */
        bool is_safe = strcmp(choices[i][1], "dc_x") != 0 || ucx_minor_version() >= 16;
        if (is_safe && has(runtime, choices[i][0])) {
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

/* These versions invalidate an abandoned rendezvous in the registration cache, even if the cache is turned off. */
static bool crashes_on_rendezvous_without_cache(void)
{
    return ucx_minor_version() >= 16 && ucx_minor_version() < 22;
}

bool ucx_runtime_may_rendezvous_over_rdma(const struct ucx_runtime *runtime)
{
    return !crashes_on_rendezvous_without_cache() || text_starts_with(rdma_transports(runtime), "rc_");
}

const char *ucx_runtime_why_no_gpudirect(const struct ucx_runtime *runtime)
{
    const char *transports = rdma_transports(runtime);
    if (transports == NULL) {
        return "there is no RDMA device, or the settings leave it out";
    }
    if (cuda_absence != NULL || !has(runtime, "cuda_copy")) {
        return "UCX has no cuda_copy: it was built without CUDA, finds no GPU, or TLS or the switches leave it out";
    }
    if (!text_starts_with(transports, "rc_") && !text_starts_with(transports, "dc_")) {
        return "GPUDirect is not used on a datagram transport";
    }
    return ucx_runtime_may_rendezvous_over_rdma(runtime) ? NULL : UCX_ABANDONING_CRASHES;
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

static struct ucx_recipe choose_recipe(const struct ucx_runtime *runtime, enum ucx_kind kind,
                                       const struct ucx_route *route)
{
    struct ucx_recipe recipe = {.kind = kind, .uses_rdmacm = route->uses_rdmacm};
    const char *device_transports = "";
    if (kind == UCX_RDMA && ucx_runtime_why_no_gpudirect(runtime) == NULL) {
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

static int find_or_make_context(struct ucx_runtime *runtime, const struct ucx_recipe *recipe, ucp_context_h *context,
                                struct failure *failure)
{
    LIST_FOR_EACH (node, &runtime->contexts) {
        const struct cached_context *cached = CONTAINER_OF(node, struct cached_context, node);
        if (cached->recipe.kind == recipe->kind && cached->recipe.prefers_ipv6 == recipe->prefers_ipv6 &&
            cached->recipe.uses_rdmacm == recipe->uses_rdmacm &&
            strcmp(cached->recipe.interface, recipe->interface) == 0) {
            *context = cached->context;
            return UCOMM_OK;
        }
    }
    struct cached_context *cached = malloc(sizeof *cached);
    int status = cached != NULL ? make_context(runtime, recipe, context, failure) : FAIL_NO_MEMORY(failure);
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
    ASSERT(ucx_runtime_offers(runtime, kind));
    struct ucx_recipe recipe = choose_recipe(runtime, kind, route);
    struct program_state program;
    program_state_suspend(&program);
    pthread_mutex_lock(&runtime->lock);
    int status = find_or_make_context(runtime, &recipe, context, failure);
    pthread_mutex_unlock(&runtime->lock);
    program_state_resume(&program);
    return status;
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
