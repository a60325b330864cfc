#include "core/context.h"

#include "base/assertion.h"
#include "base/process.h"
#include "cuda/driver.h"

#include <inttypes.h>
#include <stdlib.h>

#define DEFAULT_MAX_UCX_LINKS 256

int context_device(const ucomm_context *context)
{
    return context->own.device != SETTING_UNSET ? (int)context->own.device : 0;
}

static int name_setting_in_error(const char *key, int status)
{
    return status == UCOMM_OK ? UCOMM_OK : FAIL_CALL(status, "%s: %s", key, call_failure()->cause);
}

/* This comes before UCX starts, since an older UCX keeps the first CUDA context that it sees. */
static int create_cuda_context(ucomm_context *context)
{
    cuda_context *primary;
    int status = cuda_initialise(context_device(context), call_failure());
    if (status == UCOMM_OK) {
        status = cuda_retain_primary_context(context_device(context), &primary, call_failure());
    }
    context->holds_cuda_context = status == UCOMM_OK;
    return name_setting_in_error("create-cuda-context", status);
}

static int create_pool(ucomm_context *context)
{
    ucomm_allocator_options options = {.struct_size = sizeof options,
                                       .memory = UCOMM_MEMORY_CUDA,
                                       .pool_size = context->own.pool_size,
                                       .device = context_device(context)};
    return name_setting_in_error("pool-size", ucomm_allocator_create(&options, &context->pool));
}

static int start(ucomm_context *context)
{
    if (settings_are_secured(context->settings)) {
        TRY(tls_context_create(&context->settings->tls, &context->tls, call_failure()));
    }
    process_grow_descriptor_table(); /* before CUDA and UCX start threads */
    cuda_load();
    TRY(context->own.create_cuda_context ? create_cuda_context(context) : UCOMM_OK);
    if (context->own.pool_size != 0) {
        TRY(create_pool(context));
    }
    return ucx_runtime_open(&context->ucx, &context->settings->ucx, call_failure());
}

static void free_context(ucomm_context *context)
{
    if (context->holds_cuda_context) {
        cuda_release_primary_context(context_device(context));
    }
    tls_context_destroy(context->tls);
    ucomm_settings_destroy(context->settings);
    free(context);
    process_count_contexts(-1);
}

int ucomm_context_create(const ucomm_context_options *options, ucomm_context **context)
{
    TRY(process_check_handle(context, "the place for the context"));
    *context = NULL;
    ucomm_context *made = calloc(1, sizeof *made);
    if (made == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    made->holders = 1;
    process_count_contexts(1);
    int status = ucomm_settings_create(options, &made->settings);
    if (status == UCOMM_OK) {
        made->own = made->settings->own;
        budget_init(&made->budget, made->own.memory_limit);
        made->own.memory_limit = made->budget.limit;
        settings_warn_of_ineffective(made->settings);
        status = start(made);
    }
    if (status != UCOMM_OK) {
        if (made->pool != NULL) {
            ucomm_allocator_destroy(made->pool);
        }
        free_context(made);
        return status;
    }
    *context = made;
    return UCOMM_OK;
}

int ucomm_context_destroy(ucomm_context *context)
{
    if (context == NULL) {
        return UCOMM_OK;
    }
    TRY(process_check_handle(context, "the context"));
    unsigned workers = context->workers;
    if (workers > 0) {
        return FAIL_CALL(UCOMM_E_BUSY, "the context still has workers (%u); destroy them first", workers);
    }
    TRY(context->pool != NULL ? name_setting_in_error("pool-size", ucomm_allocator_destroy(context->pool)) : UCOMM_OK);
    ASSERT(context->budget.credit + context->budget.short_payloads + context->budget.long_payloads == 0);
    context_release(context);
    return UCOMM_OK;
}

void context_hold(ucomm_context *context)
{
    atomic_fetch_add(&context->holders, 1);
}

void context_release(ucomm_context *context)
{
    if (atomic_fetch_sub(&context->holders, 1) == 1) {
        ucx_runtime_close(&context->ucx);
        free_context(context);
    }
}

uint64_t context_most_links(const ucomm_context *context)
{
    return context->own.max_ucx_links != SETTING_UNSET ? context->own.max_ucx_links : DEFAULT_MAX_UCX_LINKS;
}

int context_count_link(ucomm_context *context, struct failure *failure)
{
    if (atomic_fetch_add(&context->ucx_links, 1) < context_most_links(context)) {
        return UCOMM_OK;
    }
    context_uncount_link(context);
    return FAIL(failure, UCOMM_E_NO_RESOURCE, "the cap of %" PRIu64 " UCX links (max_ucx_links) is reached",
                context_most_links(context));
}

void context_uncount_link(ucomm_context *context)
{
    ASSERT(context->ucx_links > 0);
    atomic_fetch_sub(&context->ucx_links, 1);
}
