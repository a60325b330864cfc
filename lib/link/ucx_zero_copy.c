/* Zero-copy parts go by UCX's rendezvous, which is used only where it needs no copy: over RDMA. */
#include "link/ucx_link.h"

#include <stdlib.h>

static const char *objection(struct link *link, bool is_on_device)
{
    const struct ucx_link *self = ucx_link_of(link);
    if (!is_on_device) {
        return self->can_move_host_memory ? NULL : UCX_ABANDONING_CRASHES;
    }
    if (self->gpudirect == GPUDIRECT_UNKNOWN_TO_UCX) {
        const char *known = ucx_runtime_why_no_gpudirect(&self->context->ucx);
        return known != NULL ? known : "UCX does not recognise CUDA memory";
    }
    if (self->gpudirect == GPUDIRECT_UNTRIED) {
        return "GPUDirect has not been tried: no large message has used cudaMalloc memory yet";
    }
    return self->gpudirect == GPUDIRECT_REFUSED
               ? "the adapter cannot register device memory: GPUDirect needs nvidia-peermem or dma-buf"
               : NULL;
}

/* A packed key has a 64-bit map of memory domains and a byte for the kind of memory, and then each domain's key behind
 * a byte for its size. CUDA's own domain registers anything, and has an empty key. */
static bool has_key_of_adapter(const uint8_t *packed, size_t size)
{
    size_t first = sizeof(uint64_t) + 1;
    size_t domains = size >= first ? (size_t)__builtin_popcountll(load_le(packed, 8)) : 0;
    for (size_t i = first; i < first + domains && i < size; i++) {
        if (packed[i] != 0) {
            return true;
        }
    }
    return false;
}

/* Otherwise UCX would move the memory in small copies, each of which blocks the loop. */
static bool adapter_registers(struct ucx_link *self, const void *buffer)
{
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                   .address = (void *)buffer,
                                   .length = 1,
                                   .memory_type = UCS_MEMORY_TYPE_CUDA};
    struct ucx_call call = ucx_link_enter(self);
    ucp_mem_h handle;
    bool is_registered = false;
    if (ucp_mem_map(self->ucp_context, &params, &handle) == UCS_OK) {
        void *key;
        size_t size;
        if (ucp_rkey_pack(self->ucp_context, handle, &key, &size) == UCS_OK) {
            is_registered = has_key_of_adapter(key, size);
            ucp_rkey_buffer_release(key);
        }
        ucp_mem_unmap(self->ucp_context, handle);
    }
    ucx_link_leave(call);
    return is_registered;
}

static bool takes(struct link *link, const struct place *place, const void *buffer)
{
    struct ucx_link *self = ucx_link_of(link);
    if (place->device == NULL) {
        return self->can_move_host_memory;
    }
    const cuda_context *bound = place->device->worker->bound_context;
    if (!place->is_plain || (bound != NULL && bound != place->device->context)) {
        return false;
    }
    if (self->gpudirect == GPUDIRECT_UNTRIED) {
        self->device = place->device; /* before 1.19 UCX keeps to the first context that it sees */
        self->gpudirect = adapter_registers(self, buffer) ? GPUDIRECT_WORKS : GPUDIRECT_REFUSED;
        self->device = self->gpudirect == GPUDIRECT_WORKS ? self->device : NULL;
    }
    return self->device == place->device;
}

static void drop_rendezvous(struct ucx_rendezvous *rendezvous)
{
    list_remove(&rendezvous->node);
    free(rendezvous);
}

static void end_part(void *handle, ucs_status_t status, void *rendezvous)
{
    struct zero_copy_part *part = ((struct ucx_rendezvous *)rendezvous)->part;
    drop_rendezvous(rendezvous);
    if (part != NULL) {
        ucx_request_end(handle, status, &part->request);
    } else {
        ucp_request_free(handle);
    }
}

static void end_received_part(void *handle, ucs_status_t status, size_t length, void *rendezvous)
{
    (void)length;
    end_part(handle, status, rendezvous);
}

/* Without memory it fails the link, and returns false. */
static bool prepare_part(struct link *link, struct zero_copy_part *part, ucp_request_param_t *params)
{
    *params = ucx_request_prepare(&part->request, link);
    struct ucx_rendezvous *rendezvous = malloc(sizeof *rendezvous);
    if (rendezvous == NULL) {
        ucx_link_fail(link, UCS_ERR_NO_MEMORY, "start a transfer");
        return false;
    }
    rendezvous->part = part;
    list_append(&ucx_link_of(link)->rendezvous, &rendezvous->node);
    params->op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    params->memory_type = part->is_on_device ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST;
    params->user_data = rendezvous;
    return true;
}

static void follow_part(struct zero_copy_part *part, const ucp_request_param_t *params, ucs_status_ptr_t result)
{
    if (!UCS_PTR_IS_PTR(result)) {
        drop_rendezvous(params->user_data);
    }
    ucx_request_follow(&part->request, result);
}

static void send_part(struct link *link, const struct zero_copy_name *name, struct zero_copy_part *part)
{
    store_le(part->name, 2, name->route);
    store_le(part->name + 2, 2, name->part);
    store_le(part->name + 4, 8, name->send_id);
    struct ucx_link *self = ucx_link_of(link);
    struct ucx_call call = ucx_link_enter(self);
    ucp_request_param_t params;
    if (!link->is_muted && prepare_part(link, part, &params)) {
        params.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
        params.flags = UCP_AM_SEND_FLAG_RNDV;
        params.cb.send = end_part;
        follow_part(part, &params,
                    ucp_am_send_nbx(self->endpoint, AM_ZERO_COPY, part->name, sizeof part->name, part->buffer,
                                    part->length, &params));
        poller_touch(&link->poller);
    }
    ucx_link_leave(call);
}

const struct zero_copy_backend ucx_zero_copy = {objection, takes, send_part};

ucs_status_t ucx_zero_copy_arrived(void *link, const void *header, size_t header_size, void *descriptor, size_t length,
                                   const ucp_am_recv_param_t *param)
{
    struct ucx_link *self = ucx_link_of(link);
    struct link_client *client = link_client_of(link);
    bool is_rendezvous = (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
    struct zero_copy_part *part = NULL;
    if (!self->link.is_muted && is_rendezvous && client->find_part != NULL && header_size == ZERO_COPY_NAME_SIZE) {
        const uint8_t *bytes = header;
        struct zero_copy_name name = {(uint16_t)load_le(bytes, 2), (uint16_t)load_le(bytes + 2, 2),
                                      load_le(bytes + 4, 8)};
        part = client->find_part(client, &name, length);
    }
    if (part == NULL) {
        return UCS_OK; /* UCX drops it, and the sender's UCX lets go of the buffer */
    }
    ucp_request_param_t params;
    if (!prepare_part(link, part, &params)) {
        return UCS_ERR_CANCELED;
    }
    params.cb.recv_am = end_received_part;
    follow_part(part, &params, ucp_am_recv_data_nbx(self->worker, descriptor, part->buffer, length, &params));
    return UCS_OK;
}
