#include "link/remote_key.h"

#include "base/float_mode.h"
#include "ucx/packed_key.h"
#include "ucx/patches.h"
#include "ucx/support.h"

#include <stdlib.h>

/* What a later UCX may read behind the key of an earlier one. All ones mean that the device is unknown. */
#define PADDING 8

static ucs_status_t unpack(struct link *link, const uint8_t *packed, size_t size, ucp_rkey_h *handle)
{
    uint8_t padded[LINK_KEY_MAX + PADDING];
    memcpy(padded, packed, size);
    memset(padded + size, UINT8_MAX, PADDING);
    struct float_mode program = float_mode_enter();
    ucs_status_t result = ucx_unpack_key(link->backend->handles(link).endpoint, padded, handle);
    float_mode_leave(program);
    return result;
}

int link_rkey_open(struct link *link, const uint8_t *packed, size_t size, struct link_rkey **key,
                   struct failure *failure)
{
    if (link->is_muted) {
        return FAIL(failure, UCOMM_E_UNREACHABLE, "the link has ended");
    }
    if (size > LINK_KEY_MAX || packed_key_count_adapters(packed, size) == 0) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "the peer's key is malformed");
    }
    struct link_rkey *made = malloc(sizeof *made);
    if (made == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    *made = (struct link_rkey){.users = 1};
    ucx_clear_errors();
    ucs_status_t result = unpack(link, packed, size, &made->handle);
    if (result != UCS_OK) {
        free(made);
        return ucx_fail(failure, result, "open the peer's key");
    }
    list_append(&link->keys, &made->node);
    *key = made;
    return UCOMM_OK;
}

struct link_rkey *link_rkey_share(struct link_rkey *key)
{
    key->users++;
    return key;
}

static void disable(struct link_rkey *key)
{
    if (key->handle != NULL) {
        ucp_rkey_destroy(key->handle);
        key->handle = NULL;
        list_remove(&key->node);
    }
}

void link_rkey_close(struct link_rkey *key)
{
    if (key != NULL && --key->users == 0) {
        disable(key);
        free(key);
    }
}

void link_rkeys_disable(struct link *link)
{
    LIST_FOR_EACH (node, &link->keys) {
        disable(CONTAINER_OF(node, struct link_rkey, node));
    }
}
