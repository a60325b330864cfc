/* Setting an RDMA link up.
 *
 * Closing an endpoint must end the peer's access, so each side must hold the endpoint that the other's is connected to.
 * UCX pairs the n-th endpoint that one worker makes to another with the n-th that it makes in return. Set-ups that
 * overlap or are abandoned would leave the two counts out of step, so only one side, the *leader*, connects:
 *
 *   Both      LINK_ADDRESS
 *   Follower  LINK_FLUSHED, once it has admitted the set-up
 *   Leader    once it has admitted it too: connects, sends a warm-up message, and then LINK_FLUSHED
 *   Follower  takes over the endpoint on which that has come, and answers on it
 *
 * Of two workers the same one always leads, and leads one set-up with the other at a time. It is the one with the older
 * UCX, since a newer one would choose more lanes than that can follow, or else the one with the lower id. Through
 * rdmacm the side that dialled leads, and rdmacm does the pairing.
 *
 * A worker admits only a few set-ups at a time. In a burst each would otherwise take as long as all, and time out.
 */
#include "base/program_state.h"
#include "link/rdma_link.h"
#include "ucx/support.h"

/* A LINK_ADDRESS has these ids in front of UCX's worker address, or of rdmacm's port. */
enum {
    AT_WORKER_ID = 0,
    AT_LINK_ID = 8,
    AT_ADDRESS = 16
};

#define SLOTS 4

/* A set-up that waits for its peer gives up its slot, though it goes on: when the worker has had nothing to do for a
 * period, and otherwise after the longest time. */
#define LOOK_PERIOD (200 * MILLISECOND)
#define SLOT_TIME_MAX SECOND

/* The most set-ups in a row that the leader can have abandoned after it had connected. */
#define ABANDONED_MAX 64

static struct rdma_link *link_at(struct list *node)
{
    return CONTAINER_OF(node, struct rdma_link, setup.node);
}

static bool lead_same_peer(const struct rdma_link *one, const struct rdma_link *other)
{
    return one->setup.leads && other->setup.leads && one->setup.peer_worker_id == other->setup.peer_worker_id;
}

static bool must_wait_for_earlier(const struct rdma_link *self)
{
    LIST_FOR_EACH (node, &self->worker->admitted) {
        if (lead_same_peer(self, link_at(node))) {
            return true;
        }
    }
    return false;
}

static void admit_next(struct rdma_worker *worker)
{
    unsigned slots_taken = 0;
    LIST_FOR_EACH (node, &worker->admitted) {
        slots_taken += link_at(node)->setup.has_slot;
    }
    LIST_FOR_EACH (node, &worker->queued) {
        struct rdma_link *link = link_at(node);
        if (slots_taken < SLOTS && !must_wait_for_earlier(link)) {
            slots_taken++;
            list_move(&worker->admitted, node);
            link->setup.stage = RDMA_SETUP_ADMITTED;
            link->setup.admitted_at = clock_now();
            link->setup.has_slot = true;
            link_report_change(&link->link);
        }
    }
    if (!list_is_empty(&worker->queued) && !timer_is_running(&worker->admission)) {
        worker->events_at_last_look = worker->events;
        timer_start(&worker->owner->engine, &worker->admission, clock_now() + LOOK_PERIOD);
    }
}

void rdma_admit(struct timer *admission)
{
    struct rdma_worker *worker = CONTAINER_OF(admission, struct rdma_worker, admission);
    uint64_t patience = worker->events == worker->events_at_last_look ? LOOK_PERIOD : SLOT_TIME_MAX;
    uint64_t now = clock_now();
    LIST_FOR_EACH (node, &worker->admitted) {
        struct rdma_setup *setup = &link_at(node)->setup;
        setup->has_slot &= now - setup->admitted_at < patience;
    }
    admit_next(worker);
}

void rdma_setup_init(struct rdma_link *self, const struct link_owner *owner)
{
    self->setup =
        (struct rdma_setup){.timeout = span_of_timeout(owner->settings->link_timeout_ms),
                            .versions_ahead = owner->ours->ucx_minor_version - owner->theirs->ucx_minor_version,
                            .warm_up.succeeded = ucx_report_step};
    list_init(&self->setup.node);
}

void rdma_setup_end(struct rdma_link *self)
{
    /* A peer that could not be reached would hold up each of the others for as long again. */
    if (self->setup.stage == RDMA_SETUP_CONNECTING && !self->cm.is_used &&
        self->link.failure.status == UCOMM_E_UNREACHABLE) {
        uint64_t waited = clock_now() - self->setup.admitted_at;
        LIST_FOR_EACH (node, &self->worker->queued) {
            if (lead_same_peer(self, link_at(node)) && waited >= link_at(node)->setup.timeout) {
                link_fail(&link_at(node)->link, &self->link.failure);
            }
        }
    }
    byte_queue_clear(&self->setup.peer_address);
    if (list_is_linked(&self->setup.node)) {
        list_remove(&self->setup.node);
        admit_next(self->worker);
    }
}

static int append_address(struct link *link, struct byte_queue *bytes, struct failure *failure)
{
    struct rdma_link *self = rdma_link_of(link);
    uint8_t ids[AT_ADDRESS];
    store_le(ids + AT_WORKER_ID, 8, self->worker->id);
    store_le(ids + AT_LINK_ID, 8, self->id);
    if (!byte_queue_push(bytes, ids, sizeof ids)) {
        return FAIL_NO_MEMORY(failure);
    }
    struct program_state program;
    program_state_suspend(&program);
    int status = self->cm.is_used ? rdma_cm_append_address(self, bytes, failure)
                                  : ucx_worker_append_address(&self->worker->ucx, bytes, failure);
    program_state_resume(&program);
    return status;
}

static void take_address(struct link *link, const uint8_t *address, size_t size)
{
    struct rdma_link *self = rdma_link_of(link);
    struct rdma_setup *setup = &self->setup;
    if (size <= AT_ADDRESS) {
        link_fail(link, &(struct failure){UCOMM_E_PROTOCOL, "the peer's RDMA address is too short"});
        return;
    }
    setup->peer_worker_id = load_le(address + AT_WORKER_ID, 8);
    bool comes_first =
        setup->versions_ahead != 0 ? setup->versions_ahead < 0 : self->worker->id < setup->peer_worker_id;
    setup->leads = self->cm.is_used ? !self->cm.listens : comes_first;
    self->peer_id = load_le(address + AT_LINK_ID, 8);
    if (!byte_queue_push(&setup->peer_address, address + AT_ADDRESS, size - AT_ADDRESS)) {
        link_run_out_of_memory(link);
    }
}

bool rdma_make_endpoint(struct rdma_link *self, ucp_ep_params_t params)
{
    ucp_ep_h endpoint;
    ucx_handle_errors(&params, &self->link);
    ucx_clear_errors();
    ucs_status_t status = ucp_ep_create(self->worker->ucx.handle, &params, &endpoint);
    if (status == UCS_OK) {
        self->endpoint = endpoint;
    } else {
        ucx_link_fail(&self->link, status, "connect");
    }
    return status == UCS_OK;
}

static bool connect_to_address(struct rdma_link *self)
{
    return rdma_make_endpoint(self, (ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                                      .address = (const void *)self->setup.peer_address.memory});
}

static void send_warm_up(struct rdma_link *self)
{
    struct rdma_setup *setup = &self->setup;
    store_le(setup->warm_up_message, RDMA_LINK_ID_SIZE, self->peer_id);
    ucp_request_param_t params = ucx_eager_params(&setup->warm_up, &self->link);
    params.flags |= UCP_AM_SEND_FLAG_REPLY;
    struct program_state program;
    program_state_suspend(&program);
    rdma_cm_stop_listening(&self->cm);
    ucx_request_follow(&setup->warm_up,
                       ucp_am_send_nbx(self->endpoint, RDMA_AM_WARM_UP, NULL, 0, setup->warm_up_message,
                                       sizeof setup->warm_up_message, &params));
    program_state_resume(&program);
    rdma_link_touch(self);
}

/* The warm-up waits for the wire-up. A flush would do so too, but UCX crashes if its endpoint is closed just then. */
static void lead(struct rdma_link *self)
{
    struct program_state program;
    program_state_suspend(&program);
    if (ucx_has_room_for_step(&self->link) && (self->cm.is_used ? rdma_cm_connect(self) : connect_to_address(self))) {
        send_warm_up(self);
    }
    program_state_resume(&program);
}

static bool is_connected(struct link *link, bool peer_is_connected)
{
    struct rdma_link *self = rdma_link_of(link);
    struct rdma_setup *setup = &self->setup;
    if (setup->stage == RDMA_SETUP_OPENED && (peer_is_connected || !setup->leads)) {
        setup->stage = RDMA_SETUP_QUEUED;
        list_append(&self->worker->queued, &setup->node);
        admit_next(self->worker);
    }
    if (!setup->leads) {
        return setup->stage == RDMA_SETUP_ADMITTED && ucx_has_room_for_step(link);
    }
    if (setup->stage == RDMA_SETUP_ADMITTED) {
        setup->stage = RDMA_SETUP_CONNECTING;
        lead(self);
    }
    return setup->warm_up.is_over && !link_has_failed(link);
}

static bool is_queued(struct link *link)
{
    return rdma_link_of(link)->setup.stage <= RDMA_SETUP_ADMITTED;
}

/* UCX has made the endpoint by itself, and hands it over when our count of endpoints to that worker gets there. Those
 * on the way are of set-ups that the leader has abandoned. */
static void take_over(struct rdma_link *self, ucp_ep_h endpoint)
{
    for (unsigned tries = 0; tries <= ABANDONED_MAX && connect_to_address(self); tries++) {
        if (self->endpoint == endpoint) {
            return;
        }
        rdma_close_endpoint(self->endpoint);
        self->endpoint = NULL;
    }
    rdma_worker_retire(self->worker);
    link_fail(&self->link, &(struct failure){UCOMM_E_UNREACHABLE, "UCX did not pair the two sides' endpoints"});
}

ucs_status_t rdma_warm_up_arrived(void *worker, const void *header, size_t header_size, void *data, size_t size,
                                  const ucp_am_recv_param_t *param)
{
    (void)header;
    (void)header_size;
    struct rdma_link *self = rdma_worker_find_link(worker, data, size, param);
    if (self == NULL || !list_is_linked(&self->setup.node) || self->setup.stage < RDMA_SETUP_ADMITTED ||
        link_has_failed(&self->link)) {
        return UCS_OK;
    }
    if (self->endpoint == NULL && !self->cm.is_used && (param->recv_attr & UCP_AM_RECV_ATTR_FIELD_REPLY_EP) != 0) {
        take_over(self, param->reply_ep);
    }
    self->setup.has_received_warm_up = self->endpoint != NULL;
    link_report_change(&self->link);
    return UCS_OK;
}

static bool finish(struct link *link)
{
    struct rdma_link *self = rdma_link_of(link);
    struct rdma_setup *setup = &self->setup;
    if (setup->leads) {
        setup->stage = RDMA_SETUP_WARMING_UP;
    } else if (setup->stage != RDMA_SETUP_WARMING_UP && setup->has_received_warm_up) {
        setup->stage = RDMA_SETUP_WARMING_UP;
        send_warm_up(self);
    } else if (setup->stage == RDMA_SETUP_ADMITTED) {
        setup->stage = RDMA_SETUP_CONNECTING;
    }
    if (link_has_failed(link) || !setup->warm_up.is_over || !setup->has_received_warm_up) {
        return false;
    }
    rdma_setup_end(self);
    return true;
}

const struct setup_backend rdma_setup_backend = {NULL, append_address, take_address, is_connected, finish, is_queued};
