#include "link/one_sided.h"

#include "base/program_state.h"
#include "link/ucx_request.h"
#include "ucx/support.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct ucx_rkey {
    struct list node;
    ucp_rkey_h handle;
    size_t users;
    bool is_writable; /* its mapping, since a user has asked for that */
};

static int map(ucp_context_h context, void *data, size_t length, struct ucx_memory *memory, struct failure *failure)
{
    struct ucx_memory made = {.context = context};
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                 UCP_MEM_MAP_PARAM_FIELD_FLAGS | UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                   .address = data,
                                   .length = length,
                                   .flags = data == NULL ? UCP_MEM_MAP_ALLOCATE : 0,
                                   .memory_type = UCS_MEMORY_TYPE_HOST};
    ucx_clear_errors();
    ucs_status_t result = ucp_mem_map(made.context, &params, &made.handle);
    if (result != UCS_OK) {
        return ucx_fail(failure, result, data == NULL ? "allocate shared memory" : "register the memory");
    }
    ucp_mem_attr_t attributes = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    result = ucp_mem_query(made.handle, &attributes);
    if (result == UCS_OK) {
        result = ucp_rkey_pack(made.context, made.handle, &made.key, &made.key_size);
    }
    if (result != UCS_OK) {
        ucp_mem_unmap(made.context, made.handle);
        return ucx_fail(failure, result, "make a key");
    }
    made.data = attributes.address;
    *memory = made;
    return UCOMM_OK;
}

int ucx_memory_map(ucp_context_h context, void *data, size_t length, struct ucx_memory *memory, struct failure *failure)
{
    struct program_state program;
    program_state_suspend(&program);
    int status = map(context, data, length, memory, failure);
    program_state_resume(&program);
    return status;
}

void ucx_memory_unmap(struct ucx_memory *memory)
{
    if (memory->key != NULL) {
        ucp_rkey_buffer_release(memory->key);
        ucp_mem_unmap(memory->context, memory->handle);
    }
}

bool ucx_transports_are_one_sided(const char *transports)
{
    return strstr(transports, "rc_") != NULL || strstr(transports, "dc_") != NULL;
}

int ucx_rkey_open(struct link *link, const void *packed, struct ucx_rkey **key, struct failure *failure)
{
    struct ucx_link *self = ucx_link_of(link);
    struct ucx_rkey *made = malloc(sizeof *made);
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

static void destroy_key(struct ucx_rkey *key)
{
    ucp_rkey_destroy(key->handle);
    list_remove(&key->node);
    free(key);
}

void ucx_rkey_close(struct ucx_rkey *key)
{
    if (--key->users == 0) {
        destroy_key(key);
    }
}

struct ucx_rkey *ucx_rkey_share(struct ucx_rkey *key)
{
    key->users++;
    return key;
}

void ucx_rkeys_close(struct list *keys)
{
    LIST_FOR_EACH (node, keys) {
        destroy_key(CONTAINER_OF(node, struct ucx_rkey, node));
    }
}

int ucx_rkey_map(struct ucx_rkey *key, uint64_t address, size_t length, bool is_writable, uint8_t **data,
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

static void fail(struct one_sided_batch *moves, ucs_status_t status)
{
    moves->has_failed = true;
    ucx_clear_errors();
    ucx_link_fail(moves->link, status, "reach the peer's memory");
}

static void move_ended(void *handle, ucs_status_t status, void *arg)
{
    struct one_sided_batch *moves = arg;
    struct ucx_link *self = ucx_link_of(moves->link);
    ucp_request_free(handle);
    self->open_accesses--;
    moves->open--;
    if (status != UCS_OK) {
        fail(moves, status);
    } else if (moves->open == 0 && !self->is_dying) {
        moves->ended(moves);
    }
}

static ucp_request_param_t prepare(struct one_sided_batch *moves)
{
    return (ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                                                 UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                 .cb.send = move_ended,
                                 .user_data = moves,
                                 .memory_type = UCS_MEMORY_TYPE_HOST};
}

static void follow(struct one_sided_batch *moves, ucs_status_ptr_t result)
{
    if (UCS_PTR_IS_PTR(result)) {
        ucx_link_of(moves->link)->open_accesses++;
        moves->open++;
    } else if (result != NULL) {
        fail(moves, UCS_PTR_STATUS(result));
    }
    poller_touch(&moves->link->poller);
}

void one_sided_add(struct one_sided_batch *moves, const struct ucx_rkey *key, bool is_put, void *buffer,
                   uint64_t address, size_t length)
{
    ucp_ep_h endpoint = ucx_link_of(moves->link)->endpoint;
    ucp_request_param_t params = prepare(moves);
    struct float_mode program = float_mode_enter();
    if (moves->link->is_muted) {
        moves->has_failed = true;
    } else if (is_put) {
        follow(moves, ucp_put_nbx(endpoint, buffer, length, address, key->handle, &params));
    } else {
        follow(moves, ucp_get_nbx(endpoint, buffer, length, address, key->handle, &params));
    }
    float_mode_leave(program);
}

void one_sided_flush(struct one_sided_batch *moves)
{
    ucp_request_param_t params = prepare(moves);
    if (moves->link->is_muted) {
        moves->has_failed = true;
    } else {
        follow(moves, ucp_ep_flush_nbx(ucx_link_of(moves->link)->endpoint, &params));
    }
}
