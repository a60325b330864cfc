#include "link/exposure.h"

#include "base/log.h"
#include "link/rdma_link.h"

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
}

struct packed_key link_memory_find_key(struct link_memory *memory, struct link *link)
{
    if (memory->context == NULL || !link->capabilities.is_one_sided) {
        return (struct packed_key){0};
    }
    const struct registration *registration = register_in(rdma_link_of(link)->worker->domain, memory);
    return registration != NULL ? (struct packed_key){registration->key, registration->key_size}
                                : (struct packed_key){0};
}
