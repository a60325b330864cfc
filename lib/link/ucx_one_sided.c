/* Registered memory, remote keys, puts and gets, as UCX does them. */
#include "base/log.h"
#include "base/program_state.h"
#include "link/ucx_link.h"
#include "ucx/support.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct link_rkey {
    struct list node;
    size_t users;
    ucp_rkey_h handle;
    bool is_writable; /* its mapping, since a user has asked for that */
};

/* If `*data` is NULL, UCX allocates the memory. */
static int register_with(ucp_context_h context, uint8_t **data, size_t length, struct link_registration *registration,
                         struct failure *failure)
{
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_FLAGS | UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                   .address = *data,
                                   .length = length,
                                   .flags = *data == NULL ? UCP_MEM_MAP_ALLOCATE : 0,
                                   .memory_type = UCS_MEMORY_TYPE_HOST};
    ucp_mem_h handle;
    ucx_clear_errors();
    ucs_status_t result = ucp_mem_map(context, &params, &handle);
    if (result != UCS_OK) {
        return ucx_fail(failure, result, *data == NULL ? "allocate shared memory" : "register the memory");
    }
    struct link_registration made = {.domain = context, .handle = handle, .was_tried = true};
    ucp_mem_attr_t attributes = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    result = ucp_mem_query(handle, &attributes);
    if (result == UCS_OK) {
        result = ucp_rkey_pack(context, handle, &made.key, &made.key_size);
    }
    if (result != UCS_OK) {
        ucp_mem_unmap(context, handle);
        return ucx_fail(failure, result, "make a key");
    }
    *data = *data != NULL ? *data : attributes.address;
    *registration = made;
    return UCOMM_OK;
}

/* Each kind of link has a UCP context of its own, and so needs its own registration. That is tried only once. */
static void register_once(struct link_memory *memory, enum ucx_kind kind, bool uses_rdmacm)
{
    struct link_registration *registration = kind == UCX_RDMA ? &memory->rdma[uses_rdmacm] : &memory->shared;
    struct ucx_runtime *runtime = &memory->context->ucx;
    if (registration->was_tried || !ucx_runtime_offers(runtime, kind)) {
        return;
    }
    registration->was_tried = true;
    struct failure failure;
    ucp_context_h context;
    int status =
        ucx_runtime_context(runtime, kind, &(struct ucx_route){.uses_rdmacm = uses_rdmacm}, &context, &failure);
    if (status == UCOMM_OK) {
        struct program_state program;
        program_state_suspend(&program);
        status = register_with(context, &memory->data, memory->length, registration, &failure);
        program_state_resume(&program);
    }
    if (status != UCOMM_OK) {
        log_line(UCOMM_LOG_WARNING, "a direct region will be served %s: %s",
                 kind == UCX_RDMA ? "over RDMA" : "on this host", failure.cause);
    }
}

void *link_memory_allocate(struct link_memory *memory, ucomm_context *context, size_t length)
{
    *memory = (struct link_memory){.context = context, .length = length};
    register_once(memory, UCX_SHARED_MEMORY, false);
    /* Short of shared memory, UCX silently falls back to the heap, which is not zeroed. */
    return memory->data != NULL ? memset(memory->data, 0, length) : NULL;
}

/* Pinning a large region takes long, and is better done now than when a peer imports a key. */
void link_memory_expose(struct link_memory *memory, ucomm_context *context, void *data, size_t length)
{
    memory->context = context;
    memory->data = data;
    memory->length = length;
    register_once(memory, UCX_RDMA, context->ucx.settings->wants_rdmacm);
}

static void unregister(struct link_registration *registration)
{
    if (registration->key != NULL) {
        ucp_rkey_buffer_release(registration->key);
        ucp_mem_unmap(registration->domain, registration->handle);
    }
}

void link_memory_release(struct link_memory *memory)
{
    unregister(&memory->rdma[0]);
    unregister(&memory->rdma[1]);
    unregister(&memory->shared);
}

/* Only memory that UCX has allocated can be mapped. */
const struct link_registration *link_memory_find(struct link_memory *memory, struct link *link)
{
    if (memory->context == NULL || !(link->capabilities.maps_memory || link->capabilities.is_one_sided)) {
        return NULL;
    }
    const struct ucx_link *self = ucx_link_of(link);
    const struct link_registration *found = &memory->shared;
    if (self->kind == UCX_RDMA) {
        register_once(memory, UCX_RDMA, self->cm.is_used);
        found = &memory->rdma[self->cm.is_used];
    }
    return found->key != NULL ? found : NULL;
}

int link_rkey_open(struct link *link, const void *packed, struct link_rkey **key, struct failure *failure)
{
    struct ucx_link *self = ucx_link_of(link);
    struct link_rkey *made = malloc(sizeof *made);
    if (made == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    ucx_clear_errors();
    struct ucx_call call = ucx_link_enter(self);
    ucs_status_t result = ucp_ep_rkey_unpack(self->endpoint, packed, &made->handle);
    ucx_link_leave(call);
    if (result != UCS_OK) {
        free(made);
        return ucx_fail(failure, result, "open the peer's key");
    }
    made->users = 1;
    made->is_writable = false;
    list_append(&self->keys, &made->node);
    *key = made;
    return UCOMM_OK;
}

struct link_rkey *link_rkey_share(struct link_rkey *key)
{
    key->users++;
    return key;
}

static void free_key(struct link_rkey *key)
{
    ucp_rkey_destroy(key->handle);
    list_remove(&key->node);
    free(key);
}

void link_rkey_close(struct link_rkey *key)
{
    if (--key->users == 0) {
        free_key(key);
    }
}

void ucx_rkeys_close(struct list *keys)
{
    LIST_FOR_EACH (node, keys) {
        free_key(CONTAINER_OF(node, struct link_rkey, node));
    }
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

static void fail(struct one_sided_batch *batch, ucs_status_t status)
{
    batch->has_failed = true;
    ucx_clear_errors();
    ucx_link_fail(batch->link, status, "reach the peer's memory");
}

static void access_ended(void *handle, ucs_status_t status, void *arg)
{
    struct one_sided_batch *batch = arg;
    struct ucx_link *self = ucx_link_of(batch->link);
    ucp_request_free(handle);
    self->open_accesses--;
    batch->open--;
    if (status != UCS_OK) {
        fail(batch, status);
    } else if (batch->open == 0 && !self->is_dying) {
        batch->ended(batch);
    }
}

static ucp_request_param_t prepare(struct one_sided_batch *batch)
{
    return (ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                                                 UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                 .cb.send = access_ended,
                                 .user_data = batch,
                                 .memory_type = UCS_MEMORY_TYPE_HOST};
}

static void follow(struct one_sided_batch *batch, ucs_status_ptr_t result)
{
    if (UCS_PTR_IS_PTR(result)) {
        ucx_link_of(batch->link)->open_accesses++;
        batch->open++;
    } else if (result != NULL) {
        fail(batch, UCS_PTR_STATUS(result));
    }
    poller_touch(&batch->link->poller);
}

void one_sided_add(struct one_sided_batch *batch, const struct link_rkey *key, bool is_put, void *buffer,
                   uint64_t address, size_t length)
{
    ASSERT(batch->link->capabilities.is_one_sided);
    ucp_ep_h endpoint = ucx_link_of(batch->link)->endpoint;
    ucp_request_param_t params = prepare(batch);
    struct float_mode program = float_mode_enter();
    if (batch->link->is_muted) {
        batch->has_failed = true;
    } else if (is_put) {
        follow(batch, ucp_put_nbx(endpoint, buffer, length, address, key->handle, &params));
    } else {
        follow(batch, ucp_get_nbx(endpoint, buffer, length, address, key->handle, &params));
    }
    float_mode_leave(program);
}

void one_sided_flush(struct one_sided_batch *batch)
{
    ucp_request_param_t params = prepare(batch);
    if (batch->link->is_muted) {
        batch->has_failed = true;
    } else {
        follow(batch, ucp_ep_flush_nbx(ucx_link_of(batch->link)->endpoint, &params));
    }
}
