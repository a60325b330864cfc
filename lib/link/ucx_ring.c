/* What UCX does for a shared-memory link: it shares the ring's memory, and carries the doorbell as an empty active
 * message. */
#include "link/ucx_link.h"
#include "ucx/packed_key.h"
#include "ucx/support.h"

/* In LINK_ADDRESS, ahead of UCX's worker address. */
enum {
    AT_RING = 0,
    AT_KEY_SIZE = 8,
    AT_KEY = 10
};

/* A peer rings once for each of our sleeps, so UCX has little to collect. */
#define POLLS_BEFORE_ARMING_MAX 16

/* The pages are left untouched. */
static int allocate(struct ucx_link *self, struct failure *failure)
{
    const ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS |
                                                       UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                         .length = sizeof(struct ring_memory),
                                         .flags = UCP_MEM_MAP_ALLOCATE,
                                         .memory_type = UCS_MEMORY_TYPE_HOST};
    ucp_mem_h handle;
    ucp_mem_attr_t attributes = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    ucx_clear_errors();
    ucs_status_t result = ucp_mem_map(self->worker.context, &params, &handle);
    if (result == UCS_OK) {
        self->ring_context = self->worker.context;
        self->ring_handle = handle;
        result = ucp_mem_query(handle, &attributes);
    }
    self->ring_memory = attributes.address;
    return result == UCS_OK ? UCOMM_OK : ucx_fail(failure, result, "allocate shared memory");
}

void ucx_ring_free(struct ucx_link *self)
{
    if (self->ring_handle != NULL) {
        ucp_mem_unmap(self->ring_context, self->ring_handle);
    }
}

static int append(const struct ucx_link *self, const void *key, size_t key_size, struct byte_queue *bytes,
                  struct failure *failure)
{
    if (packed_key_count_adapters(key, key_size) == 0) { /* UCX has fallen back to private memory */
        return FAIL(failure, UCOMM_E_NO_RESOURCE, "there is no shared memory left for the ring");
    }
    uint8_t head[AT_KEY];
    store_le(head + AT_RING, 8, (uintptr_t)self->ring_memory);
    store_le(head + AT_KEY_SIZE, 2, key_size);
    return byte_queue_push(bytes, head, sizeof head) && byte_queue_push(bytes, key, key_size) ? UCOMM_OK
                                                                                              : FAIL_NO_MEMORY(failure);
}

int ucx_ring_append_address(struct ucx_link *self, struct byte_queue *bytes, struct failure *failure)
{
    TRY(allocate(self, failure));
    void *key;
    size_t key_size;
    ucs_status_t result = ucp_rkey_pack(self->ring_context, self->ring_handle, &key, &key_size);
    if (result != UCS_OK) {
        return ucx_fail(failure, result, "make a key");
    }
    int status = append(self, key, key_size, bytes, failure);
    ucp_rkey_buffer_release(key);
    return status;
}

const uint8_t *ucx_ring_skip_address(const uint8_t *address, size_t size)
{
    size_t skipped = size >= AT_KEY ? AT_KEY + load_le(address + AT_KEY_SIZE, 2) : size;
    return skipped < size ? address + skipped : NULL;
}

/* UCX holds a message back only while its queue is full, and the peer then has been rung already. */
static void ring_doorbell(struct ring *ring)
{
    struct ucx_link *self = CONTAINER_OF(ring, struct ucx_link, link.ring);
    if (self->packet.handle == NULL) {
        ucp_request_param_t params = ucx_eager_params(&self->packet, &self->link);
        struct float_mode program = float_mode_enter();
        ucx_request_follow(&self->packet, ucp_am_send_nbx(self->endpoint, AM_PACKET, NULL, 0, NULL, 0, &params));
        float_mode_leave(program);
    }
}

void ucx_ring_doorbell_sent(struct link_request *request)
{
    (void)request;
}

ucs_status_t ucx_ring_doorbell_arrived(void *link, const void *header, size_t header_size, void *data, size_t size,
                                       const ucp_am_recv_param_t *param)
{
    (void)link;
    (void)header;
    (void)header_size;
    (void)data;
    (void)size;
    (void)param;
    return UCS_OK;
}

int ucx_ring_map_peer(struct ucx_link *self, const uint8_t *address, struct failure *failure)
{
    uint64_t remote = load_le(address + AT_RING, 8);
    if (remote % _Alignof(struct ring_memory) != 0) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "the peer's ring is misaligned");
    }
    TRY(link_rkey_open(&self->link, address + AT_KEY, load_le(address + AT_KEY_SIZE, 2), &self->ring_key, failure));
    ucs_status_t result = ucp_rkey_ptr(self->ring_key->handle, remote, &self->peers_ring_memory);
    return result == UCS_OK ? UCOMM_OK : ucx_fail(failure, result, "map the peer's memory");
}

void ucx_ring_start(struct ucx_link *self)
{
    link_use_ring(&self->link, self->ring_memory, self->peers_ring_memory, ring_doorbell);
}

bool ucx_ring_arm(struct link *link)
{
    for (unsigned polls = 0; polls < POLLS_BEFORE_ARMING_MAX && ucx_link_progress(link); polls++) {
    }
    return ucx_link_of(link)->packet.handle == NULL && ucx_link_arm(link) && link_ring_sleep(link);
}
