/* Opening an RDMA link and ending it, and its table. */
#include "link/rdma_link.h"

#include "link/offer.h"

#include <stdlib.h>

/* Enough to get through a full receive queue of other links' packets. */
#define POLLS_FOR_A_PACKET 32

void rdma_link_touch(struct rdma_link *self)
{
    if (self->link.is_dying) {
        return;
    }
    poller_touch(&self->link.poller);
    if (self->worker->ucx.handle != NULL) {
        poller_touch(&self->worker->poller);
    }
}

void rdma_link_poll_after(struct link_request *request)
{
    rdma_link_touch(rdma_link_of(request->link));
}

/* The worker has a poller of its own, so only a drain polls it here. */
static bool progress(struct link *link)
{
    struct rdma_link *self = rdma_link_of(link);
    uint64_t taken = link->packets_taken;
    for (unsigned polls = 0; link->is_draining && polls < POLLS_FOR_A_PACKET && link->packets_taken == taken &&
                             rdma_worker_progress(self->worker);
         polls++) {
    }
    bool has_worked = rdma_transfers_advance(self);
    has_worked |= rdma_receiver_advance(self);
    return rdma_sender_advance(self) || has_worked || link->packets_taken != taken;
}

/* Whatever gives the link work touches its poller. */
static bool arm(struct link *link)
{
    (void)link;
    return true;
}

bool rdma_link_has_requests(const struct rdma_link *self)
{
    const struct link_request *const requests[] = {&self->setup.warm_up, &self->sender.request, &self->receiver.answer,
                                                   &self->transfers.flush};
    bool has_any = self->transfers.busy_slots != 0;
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        has_any |= requests[i]->handle != NULL;
    }
    return has_any;
}

static void destroy(struct link *link)
{
    struct rdma_link *self = rdma_link_of(link);
    link->is_dying = true;
    link->is_muted = true;
    rdma_setup_end(self);
    rdma_worker_leave(self);
    poller_stop(&link->poller); /* what the other links have delivered meanwhile may have woken it */
    rdma_transfers_drop(self);
    rdma_sender_free(&self->sender);
    rdma_receiver_free(&self->receiver);
    LIST_FOR_EACH (node, &self->withdrawn_offers) {
        offer_free(CONTAINER_OF(node, struct offer, node));
    }
    free(self);
}

static struct link_handles handles(struct link *link)
{
    const struct rdma_link *self = rdma_link_of(link);
    return (struct link_handles){self->worker->ucx.context, self->worker->ucx.handle, self->endpoint};
}

int rdma_link_open(const struct link_owner *owner, bool uses_rdmacm, struct link **link, struct failure *failure)
{
    static const struct link_backend backend = {.progress = progress,
                                                .arm = arm,
                                                .transmit = rdma_transmit,
                                                .destroy = destroy,
                                                .start = ucx_list_transports,
                                                .handles = handles,
                                                .setup = &rdma_setup_backend};

    struct rdma_link *self = calloc(1, sizeof *self);
    int status = self != NULL ? rdma_worker_join(owner, self, failure) : FAIL_NO_MEMORY(failure);
    if (status != UCOMM_OK) {
        free(self);
        return status;
    }
    bool is_one_sided = self->worker->domain->plan.transport->is_one_sided;
    struct link_shape shape = {.fragment = RDMA_FRAGMENT,
                               .data_fragment = is_one_sided ? BOUNCE_SIZE : RDMA_FRAGMENT,
                               .pack_limit = RDMA_SEGMENT / 2,
                               .pack_capacity = RDMA_SEGMENT};
    link_init(&self->link, &owner->worker->engine, &backend, &shape, owner->client, owner->socket->on_change);
    self->link.capabilities =
        (struct link_capabilities){.may_lag_socket = true, .is_rdma = true, .is_one_sided = is_one_sided};
    self->peer_text = owner->peer_text;
    self->cm = (struct rdma_cm){.is_used = uses_rdmacm,
                                .listens = owner->ours->is_listener,
                                .address = owner->ours->is_listener ? *owner->local : *owner->remote};
    list_init(&self->withdrawn_offers);
    rdma_setup_init(self, owner);
    rdma_sender_init(&self->sender);
    rdma_receiver_init(self);
    rdma_transfers_init(self);
    rdma_link_touch(self);
    *link = &self->link;
    return UCOMM_OK;
}
