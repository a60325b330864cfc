/* The memory that an RDMA link moves: the user's, which it has registered, and its worker's bounce buffers. */
#include "base/log.h"
#include "link/rdma_link.h"

#include <stdio.h>
#include <sys/mman.h>

static void note_refusal(struct rdma_link *self, bool is_on_device, const char *cause)
{
    char *refusal = self->refusals[is_on_device];
    snprintf(refusal, sizeof self->refusals[0], "%.*s", (int)sizeof self->refusals[0] - 1, cause);
    if (!self->has_warned) {
        self->has_warned = true;
        log_line(UCOMM_LOG_WARNING, "%s with %s: %s",
                 is_on_device ? "device memory is staged over RDMA" : "a buffer is copied over RDMA", self->peer_text,
                 cause);
    }
}

struct registration *link_register(struct link *link, void *bytes, size_t length, const struct device *device,
                                   ucomm_counters *traffic)
{
    struct rdma_link *self = rdma_link_of(link);
    struct register_request request = {bytes, length, device != NULL ? device->context : NULL, REGISTER_FOR_TRANSFER,
                                       false};
    struct registration *registration;
    struct failure failure;
    if (registration_get(self->worker->domain, &request, &registration, &failure) != UCOMM_OK) {
        note_refusal(self, device != NULL, failure.cause);
        return NULL;
    }
    self->refusals[device != NULL][0] = '\0';
    self->has_registered_device_memory |= device != NULL;
    traffic->registrations += request.was_made;
    return registration;
}

struct registration *link_find_registration(struct link *link, void *bytes, size_t length)
{
    struct register_request request = {bytes, length, NULL, REGISTER_IF_CACHED, false};
    struct registration *registration;
    struct failure failure;
    registration_get(rdma_link_of(link)->worker->domain, &request, &registration, &failure);
    return registration;
}

bool link_can_cache(struct link *link, size_t length)
{
    return length <= rdma_link_of(link)->worker->domain->idle_bytes_max;
}

const char *link_why_no_zero_copy(struct link *link, bool is_on_device)
{
    const struct rdma_link *self = rdma_link_of(link);
    const char *why_no_gpudirect = self->worker->domain->why_no_gpudirect;
    if (is_on_device && why_no_gpudirect != NULL) {
        return why_no_gpudirect;
    }
    if (!link->capabilities.is_one_sided) {
        return "a datagram transport cannot read the peer's memory";
    }
    if (self->refusals[is_on_device][0] != '\0') {
        return self->refusals[is_on_device];
    }
    return !is_on_device || self->has_registered_device_memory
               ? NULL
               : "GPUDirect has not been tried: no large message has used cudaMalloc memory yet";
}

/* An idle one is only mapped. Its registration waits in the cache, where it gives way to others. */
bool link_take_bounce(struct link *link, struct bounce *bounce)
{
    struct rdma_worker *worker = rdma_link_of(link)->worker;
    void *bytes = worker->idle_bounce_count > 0
                      ? worker->idle_bounces[--worker->idle_bounce_count]
                      : mmap(NULL, BOUNCE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *bounce = (struct bounce){.bytes = bytes != MAP_FAILED ? bytes : NULL};
    struct register_request request = {bytes, BOUNCE_SIZE, NULL, REGISTER_FOR_TRANSFER, false};
    struct failure failure;
    if (bounce->bytes != NULL &&
        registration_get(worker->domain, &request, &bounce->registration, &failure) != UCOMM_OK) {
        link_return_bounce(link, bounce);
    }
    return bounce->bytes != NULL;
}

void link_return_bounce(struct link *link, struct bounce *bounce)
{
    if (bounce->bytes == NULL) {
        return;
    }
    struct rdma_worker *worker = link != NULL ? rdma_link_of(link)->worker : NULL;
    if (worker != NULL && worker->idle_bounce_count < IDLE_BOUNCES_MAX) {
        worker->idle_bounces[worker->idle_bounce_count++] = bounce->bytes;
    } else {
        munmap(bounce->bytes, BOUNCE_SIZE);
    }
    registration_release(bounce->registration);
    *bounce = (struct bounce){0};
}
