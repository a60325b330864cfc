#include "lend/lease.h"

#include "base/process.h"
#include "link/shared_mapping.h"
#include "ucomm/lend.h"

#include <errno.h>
#include <sys/mman.h>

struct pool_view {
    atomic_size_t holders;
    struct ledger *ledger;
    size_t size; /* of the blocks */
    struct doorbell doorbell;
};

static uint8_t *blocks_of(const struct pool_view *view)
{
    return (uint8_t *)view->ledger + LEDGER_SIZE;
}

static int map(struct pool_view *view, struct link *link, const struct pool_description *pool, struct failure *failure)
{
    int error = doorbell_open(&view->doorbell, pool->doorbell_name);
    if (error != 0) {
        return FAIL_ERRNO(failure, error, UCOMM_E_NO_RESOURCE, "cannot open a socket");
    }
    if (pool->size > PTRDIFF_MAX) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "the pool's size is impossible");
    }
    void *memory;
    TRY(shared_mapping_open(link, pool->key, pool->address, LEDGER_SIZE + pool->size, &memory, failure));
    view->ledger = memory;
    if (view->ledger->pool_id != pool->id) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "the key leads to other memory");
    }
    if (mprotect(memory, LEDGER_SIZE, PROT_READ | PROT_WRITE) != 0) {
        return FAIL_ERRNO(failure, errno, UCOMM_E_UNSUPPORTED, "cannot make the pool's ledger writable");
    }
    return UCOMM_OK;
}

struct pool_view *pool_view_open(struct link *link, const struct pool_description *pool, struct failure *failure)
{
    struct pool_view *view = malloc(sizeof *view);
    if (view == NULL) {
        (void)FAIL_NO_MEMORY(failure);
        return NULL;
    }
    *view = (struct pool_view){.holders = 1, .size = pool->size};
    process_count_contexts(1); /* so that a forked child cannot release its parent's leases */
    if (map(view, link, pool, failure) != UCOMM_OK) {
        pool_view_release(view);
        return NULL;
    }
    return view;
}

void pool_view_release(struct pool_view *view)
{
    if (view == NULL || atomic_fetch_sub(&view->holders, 1) > 1) {
        return;
    }
    if (view->ledger != NULL) {
        munmap(view->ledger, LEDGER_SIZE + view->size);
    }
    doorbell_close(&view->doorbell);
    free(view);
    process_count_contexts(-1);
}

void *lease_take(ucomm_lease *lease, struct pool_view *view, struct ticket ticket, uint64_t offset, size_t length)
{
    if (offset > view->size || length > view->size - offset || !ledger_take(view->ledger, ticket)) {
        return NULL;
    }
    view->holders++;
    lease->view = view;
    lease->ticket = ticket;
    return blocks_of(view) + offset;
}

int ucomm_lease_release(ucomm_lease *lease)
{
    if (lease == NULL) {
        return UCOMM_OK;
    }
    TRY(process_check_handle(lease, "the lease"));
    if (lease->view == NULL) {
        for (size_t i = 0; i < lease->envelope->frame_count; i++) {
            free(lease->envelope->frames[i].data);
        }
    } else if (ledger_release(lease->view->ledger, lease->ticket)) {
        doorbell_ring(&lease->view->doorbell);
    }
    pool_view_release(lease->view);
    envelope_release(lease->envelope);
    free(lease);
    return UCOMM_OK;
}
