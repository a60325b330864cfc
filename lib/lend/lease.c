#include "lend/lease.h"

#include "base/process.h"
#include "base/shared_file.h"
#include "ucomm/lend.h"

#include <sys/mman.h>

struct pool_view {
    atomic_size_t holders;
    void *ledger;
    void *blocks;
    size_t size; /* of the blocks */
    int doorbell;
};

static int map(struct pool_view *view, const int fds[POOL_PARTS], struct failure *failure)
{
    TRY(shared_file_map(fds[POOL_LEDGER], LEDGER_SIZE, true, &view->ledger, failure));
    return shared_file_map(fds[POOL_BLOCKS], view->size, false, &view->blocks, failure);
}

struct pool_view *pool_view_open(int fds[POOL_PARTS], uint64_t size, struct failure *failure)
{
    struct pool_view *view = malloc(sizeof *view);
    if (view == NULL) {
        (void)FAIL_NO_MEMORY(failure);
        return NULL;
    }
    *view = (struct pool_view){.holders = 1, .size = size, .doorbell = fds[POOL_DOORBELL]};
    fds[POOL_DOORBELL] = -1;
    process_count_contexts(1); /* so that a forked child cannot release its parent's leases */
    if (map(view, fds, failure) != UCOMM_OK) {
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
        munmap(view->ledger, LEDGER_SIZE);
    }
    if (view->blocks != NULL) {
        munmap(view->blocks, view->size);
    }
    private_close(view->doorbell);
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
    return (uint8_t *)view->blocks + offset;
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
        /* It fails if the pool has gone, or if many rings are unread. Neither needs another. */
        send(lease->view->doorbell, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    pool_view_release(lease->view);
    envelope_release(lease->envelope);
    free(lease);
    return UCOMM_OK;
}
