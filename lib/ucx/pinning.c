#include "ucx/pinning.h"

#include "base/program_state.h"
#include "ucx/packed_key.h"
#include "ucx/support.h"

#define CUDA_CONTEXTS_MAX 16

static ucs_status_t map(ucp_context_h context, struct memory_range range, ucp_mem_h *handle)
{
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                   .address = (void *)range.start, /* NOLINT(performance-no-int-to-ptr) */
                                   .length = range.end - range.start,
                                   .memory_type = range.allocation != 0 ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST};
    return ucp_mem_map(context, &params, handle);
}

/* If a CUDA context is current, UCX pins host memory for CUDA too, and undoing that waits for the device. */
static ucs_status_t map_host_memory(const struct registration *registration, ucp_mem_h *handle)
{
    cuda_context *hidden[CUDA_CONTEXTS_MAX];
    size_t count = 0;
    while (registration->domain->why_no_gpudirect == NULL && count < CUDA_CONTEXTS_MAX &&
           (hidden[count] = cuda_current_context()) != NULL) {
        cuda_pop_context();
        count++;
    }
    ucs_status_t result = map(registration->domain->context, registration->range, handle);
    while (count > 0) {
        cuda_push_context(hidden[--count], &(struct failure){0});
    }
    return result;
}

static bool pack_key(struct registration *registration, ucp_mem_h handle)
{
    void *key;
    size_t size;
    if (ucp_rkey_pack(registration->domain->context, handle, &key, &size) != UCS_OK) {
        return false;
    }
    registration->key_size = smaller(size, PACKED_KEY_MAX);
    memcpy(registration->key, key, registration->key_size);
    ucp_rkey_buffer_release(key);
    return true;
}

/* Returns how many adapters have taken the memory. Unless all have, it is unregistered again: UCX makes a key all the
 * same, and would move the bytes in small blocking copies. */
static unsigned map_and_pack(struct registration *registration, ucp_mem_h *handle)
{
    const struct rdma_domain *domain = registration->domain;
    if ((registration->range.allocation != 0 ? map(domain->context, registration->range, handle)
                                             : map_host_memory(registration, handle)) != UCS_OK) {
        return 0;
    }
    unsigned adapters =
        pack_key(registration, *handle) ? packed_key_count_adapters(registration->key, registration->key_size) : 0;
    if (adapters < domain->plan.adapters) {
        ucp_mem_unmap(domain->context, *handle);
    }
    return adapters;
}

int ucx_pin(struct registration *registration, cuda_context *cuda, ucp_mem_h *handle, struct failure *failure)
{
    TRY(cuda != NULL ? cuda_enter(cuda, failure) : UCOMM_OK);
    struct program_state program;
    program_state_suspend(&program);
    ucx_mute_log(true);
    unsigned adapters = map_and_pack(registration, handle);
    ucx_mute_log(false);
    program_state_resume(&program);
    if (cuda != NULL) {
        cuda_leave();
    }
    if (adapters >= registration->domain->plan.adapters) {
        return UCOMM_OK;
    }
    if (adapters > 0) {
        return FAIL(failure, UCOMM_E_UNSUPPORTED,
                    "only %u of the %u adapters can register the memory: name those in net-devices", adapters,
                    registration->domain->plan.adapters);
    }
    return FAIL(failure, UCOMM_E_UNSUPPORTED, "the adapter cannot register %s",
                cuda != NULL ? "device memory: GPUDirect needs nvidia-peermem or dma-buf"
                             : "the memory, which must be writable and not a shared mapping of a file on disk");
}

/* Before 1.16 the adapters have caches of their own, which must stay on, since 1.13 ignores the handle of a put or a
 * get. They let go of an idle registration only as they make another. */
void ucx_flush_adapters_caches(ucp_context_h context)
{
    static _Alignas(CACHE_LINE) uint8_t lines[2][CACHE_LINE];
    for (size_t i = 0; i < COUNT_OF(lines) && !ucx_takes_memory_handles(); i++) {
        ucp_mem_h handle;
        if (map(context, (struct memory_range){(uintptr_t)lines[i], (uintptr_t)lines[i] + 1, 0}, &handle) == UCS_OK) {
            ucp_mem_unmap(context, handle);
        }
    }
}

void ucx_unpin(struct registration *registration)
{
    ucp_mem_unmap(registration->domain->context, registration->handle);
    ucx_flush_adapters_caches(registration->domain->context);
}
