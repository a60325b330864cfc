#include "link/exposure.h"

#include "base/log.h"
#include "base/program_state.h"
#include "link/rdma_link.h"
#include "ucx/support.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

int link_memory_allocate_in(ucp_context_h context, struct link_memory *memory, struct failure *failure)
{
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS |
                                                 UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                   .length = memory->length,
                                   .flags = UCP_MEM_MAP_ALLOCATE,
                                   .memory_type = UCS_MEMORY_TYPE_HOST};
    ucp_mem_h handle;
    ucx_clear_errors();
    ucs_status_t result = ucp_mem_map(context, &params, &handle);
    if (result != UCS_OK) {
        return ucx_fail(failure, result, "allocate shared memory");
    }
    void *key;
    size_t key_size;
    ucp_mem_attr_t attributes = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    result = ucp_mem_query(handle, &attributes);
    if (result == UCS_OK) {
        result = ucp_rkey_pack(context, handle, &key, &key_size);
    }
    if (result != UCS_OK) {
        ucp_mem_unmap(context, handle);
        return ucx_fail(failure, result, "make a key");
    }
    memory->data = attributes.address;
    memory->mapped_in = context;
    memory->mapping = handle;
    memory->mapping_key = (struct packed_key){key, key_size};
    return UCOMM_OK;
}

void *link_memory_allocate(struct link_memory *memory, ucomm_context *context, size_t length)
{
    *memory = (struct link_memory){.context = context, .length = length};
    if (!ucx_runtime_offers(&context->ucx, UCX_SHARED_MEMORY)) {
        return NULL;
    }
    struct failure failure;
    ucp_context_h shared_memory;
    int status =
        ucx_runtime_context(&context->ucx, UCX_SHARED_MEMORY, &(struct ucx_route){0}, &shared_memory, &failure);
    if (status == UCOMM_OK) {
        struct program_state program;
        program_state_suspend(&program);
        status = link_memory_allocate_in(shared_memory, memory, &failure);
        program_state_resume(&program);
    }
    if (status != UCOMM_OK) {
        log_line(UCOMM_LOG_WARNING, "a direct region will be served on this host, or a shared pool copied: %s",
                 failure.cause);
        return NULL;
    }
    /* Short of shared memory, UCX silently falls back to the heap, which is not zeroed. */
    return memset(memory->data, 0, length);
}

static size_t count_registrations(const struct link_memory *memory)
{
    return memory->registrations.size / sizeof(struct registration *);
}

static struct registration **registrations_of(const struct link_memory *memory)
{
    return (struct registration **)(void *)memory->registrations.memory;
}

/* Returns NULL, having logged why, if the adapters do not take the memory. */
static const struct registration *register_in(struct rdma_domain *domain, struct link_memory *memory)
{
    for (size_t i = 0; i < count_registrations(memory); i++) {
        if (registrations_of(memory)[i]->domain == domain) {
            return registrations_of(memory)[i];
        }
    }
    struct failure failure;
    struct registration *registration;
    struct register_request request = {memory->data, memory->length, memory->cuda, REGISTER_AND_KEEP, false};
    if (registration_get(domain, &request, &registration, &failure) != UCOMM_OK) {
        log_line(UCOMM_LOG_WARNING, "a direct region will be served over RDMA: %s", failure.cause);
    } else if (!byte_queue_push(&memory->registrations, (const void *)&registration, sizeof(struct registration *))) {
        registration_release_kept(registration);
        registration = NULL;
    }
    return registration;
}

/* Pinning a large region takes long, and is better done now than when a peer imports a key. */
void link_memory_expose(struct link_memory *memory, ucomm_context *context, void *data, size_t length,
                        cuda_context *cuda)
{
    struct ucx_runtime *runtime = &context->ucx;
    struct rdma_domain *domain;
    memory->context = context;
    memory->data = data;
    memory->length = length;
    memory->cuda = cuda;
    if (runtime->rdma != NULL && runtime->rdma->is_one_sided && (context->own.links & UCOMM_LINK_RDMA) != 0 &&
        ucx_runtime_rdma_domain(runtime, &domain, &(struct failure){0}) == UCOMM_OK) {
        register_in(domain, memory);
    }
}

void link_memory_release(struct link_memory *memory)
{
    for (size_t i = 0; i < count_registrations(memory); i++) {
        registration_release_kept(registrations_of(memory)[i]);
    }
    byte_queue_clear(&memory->registrations);
    if (memory->mapping != NULL) {
        ucp_rkey_buffer_release((void *)memory->mapping_key.bytes);
        ucp_mem_unmap(memory->mapped_in, memory->mapping);
    }
}

struct packed_key link_memory_find_key(struct link_memory *memory, struct link *link)
{
    if (memory->context == NULL || !link->capabilities.is_one_sided) {
        return link->capabilities.maps_memory ? memory->mapping_key : (struct packed_key){0};
    }
    const struct registration *registration = register_in(rdma_link_of(link)->worker->domain, memory);
    return registration != NULL ? (struct packed_key){registration->key, registration->key_size}
                                : (struct packed_key){0};
}

int link_rkey_map(struct link_rkey *key, uint64_t address, size_t length, bool is_writable, uint8_t **data,
                  struct failure *failure)
{
    void *mapped;
    ucs_status_t result = ucp_rkey_ptr(key->handle, address, &mapped);
    if (result != UCS_OK) {
        return ucx_fail(failure, result, "map the peer's memory");
    }
    /* UCX maps everything for writing, whatever protection the memory was registered with. */
    size_t into_page = (uintptr_t)mapped % (size_t)sysconf(_SC_PAGESIZE);
    if (!key->is_writable && mprotect((uint8_t *)mapped - into_page, into_page + length,
                                      is_writable ? PROT_READ | PROT_WRITE : PROT_READ) != 0) {
        return FAIL_ERRNO(failure, errno, UCOMM_E_UNSUPPORTED, "cannot protect the mapping of the peer's memory");
    }
    key->is_writable |= is_writable;
    *data = mapped;
    return UCOMM_OK;
}
