#include "core/context.h"

#include "base/options.h"
#include "base/process.h"
#include "cuda/driver.h"

#include <stdlib.h>

#define DEFAULT_MAX_UCX_LINKS 256

int ucomm_context_create(const ucomm_context_options *options, ucomm_context **context)
{
    ucomm_context_options known;
    int status = process_check_handle(context, "the place for the context");
    if (status != UCOMM_OK) {
        return status;
    }
    *context = NULL;
    status = OPTIONS_READ(ucomm_context_options, &known, options);
    if (status != UCOMM_OK) {
        return status;
    }
    ucomm_context *made = calloc(1, sizeof *made);
    if (made == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    made->max_ucx_links = OR_DEFAULT(known.max_ucx_links, DEFAULT_MAX_UCX_LINKS);

    process_count_contexts(1);
    cuda_load();
    status = ucx_runtime_open(&made->ucx, call_failure());
    if (status != UCOMM_OK) {
        process_count_contexts(-1);
        free(made);
        return status;
    }
    *context = made;
    return UCOMM_OK;
}

int ucomm_context_destroy(ucomm_context *context)
{
    int status = process_check_handle(context, "the context");
    if (status != UCOMM_OK) {
        return status;
    }
    unsigned workers = context->workers;
    if (workers > 0) {
        return FAIL_CALL(UCOMM_E_BUSY, "the context still has workers (%u); destroy them first", workers);
    }
    ucx_runtime_close(&context->ucx);
    free(context);
    process_count_contexts(-1);
    return UCOMM_OK;
}

int context_count_link(ucomm_context *context, struct failure *failure)
{
    if (atomic_fetch_add(&context->ucx_links, 1) < context->max_ucx_links) {
        return UCOMM_OK;
    }
    context_uncount_link(context);
    return FAIL(failure, UCOMM_E_NO_RESOURCE, "the cap of %u UCX links (max_ucx_links) is reached",
                context->max_ucx_links);
}

void context_uncount_link(ucomm_context *context)
{
    atomic_fetch_sub(&context->ucx_links, 1);
}
