#include "link/rdma_worker.h"

#include "base/float_mode.h"
#include "base/locked_memory.h"
#include "base/program_state.h"
#include "link/link_budget.h"
#include "link/rdma_link.h"
#include "ucx/pinning.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>

/* UCX pairs endpoints by a number of 16 bits, and keeps some memory for each peer that a worker has ever had. */
#define LINKS_EVER_MAX 60000

/* UCX destroys an idle queue pair from a deferred call. One with work takes a moment to give its requests back. */
#define POLLS_AFTER_CLOSE 4

/* An adapter has stopped answering once there has been no event for that long, and in that many polls. */
#define SILENCE_MAX SECOND
#define SILENT_POLLS_MAX 1000

/* Where UCX cannot destroy a closed queue pair until the worker goes: see rdma_plan::keeps_queue_pairs. */
#define KEPT_QUEUE_PAIRS_MAX 128

static struct rdma_link *link_at(struct list *node)
{
    return CONTAINER_OF(node, struct rdma_link, node);
}

bool rdma_worker_progress(struct rdma_worker *self)
{
    if (self->ucx.handle == NULL) {
        return false;
    }
    unsigned events;
    ucx_reserve_refill_all();
    if (list_is_empty(&self->admitted)) {
        struct float_mode program = float_mode_enter();
        events = ucp_worker_progress(self->ucx.handle);
        float_mode_leave(program);
    } else {
        struct program_state program; /* a wire-up reads numbers from sysfs */
        program_state_suspend(&program);
        events = ucp_worker_progress(self->ucx.handle);
        program_state_resume(&program);
    }
    self->events += events;
    return events > 0;
}

static bool poll_worker(struct poller *poller)
{
    registrations_collect();
    return rdma_worker_progress(CONTAINER_OF(poller, struct rdma_worker, poller));
}

static bool arm_worker(struct poller *poller)
{
    struct rdma_worker *self = CONTAINER_OF(poller, struct rdma_worker, poller);
    struct float_mode program = float_mode_enter();
    ucs_status_t status = ucp_worker_arm(self->ucx.handle);
    float_mode_leave(program);
    /* Verbs signals only the completions that come after the arming, and UCX does not look for one just before it. */
    if (status == UCS_OK && rdma_worker_progress(self)) {
        poller->has_worked = true;
        return false;
    }
    return status == UCS_OK;
}

/* As measured: see "An RDMA peer" in docs/links.md. */
static unsigned count_descriptors(const struct rdma_domain *domain)
{
    return 8 + 4 * (unsigned)domain->plan.ports;
}

static void destroy(struct rdma_worker *self)
{
    poller_stop(&self->poller);
    timer_stop(&self->owner->engine, &self->admission);
    ucx_worker_close(&self->ucx);
    if (self->segment_type != 0) {
        ucp_dt_destroy(self->segment_type);
    }
    while (self->idle_bounce_count > 0) {
        munmap(self->idle_bounces[--self->idle_bounce_count], BOUNCE_SIZE);
    }
    registrations_collect();
    ucx_flush_adapters_caches(self->domain->context);
    locked_memory_unreserve(self->locked_memory);
    context_uncount_link(self->owner->context);
    link_budget_close_rdma(count_descriptors(self->domain));
    list_remove(&self->node);
    free(self);
}

/* UCX spins for ever if it cannot pin a send buffer, so the room for all that it may need is set aside. */
static int set_room_aside(struct rdma_worker *self, size_t per_port, struct failure *failure)
{
    uint64_t size = per_port * self->domain->plan.ports;
    TRY(registrations_make_room(size, "an RDMA link", failure));
    self->locked_memory += size;
    return UCOMM_OK;
}

static int start(struct rdma_worker *self, struct failure *failure)
{
    static const ucp_am_recv_callback_t handlers[] = {[RDMA_AM_SEGMENT] = rdma_segment_arrived,
                                                      [RDMA_AM_WARM_UP] = rdma_warm_up_arrived,
                                                      [RDMA_AM_FETCH] = rdma_fetch_arrived,
                                                      [RDMA_AM_ANSWER] = rdma_answer_arrived,
                                                      NULL};
    const struct rdma_plan *plan = &self->domain->plan;
    if (getrandom(&self->id, sizeof self->id, 0) < 0) {
        return FAIL_ERRNO(failure, errno, UCOMM_E_UNSUPPORTED, "cannot get random bytes");
    }
    if (ucp_dt_create_generic(&rdma_segment_ops, NULL, &self->segment_type) != UCS_OK) {
        return FAIL_NO_MEMORY(failure);
    }
    TRY(set_room_aside(self, plan->sizes->pinned_later, failure));
    uint64_t pinned_at_once = plan->sizes->pinned_at_once * plan->ports;
    TRY(registrations_make_room(pinned_at_once, "an RDMA link", failure));
    struct program_state program;
    program_state_suspend(&program);
    int status = ucx_worker_open(&self->ucx, &(struct ucx_worker_plan){self->domain->context, handlers, self, self->id},
                                 failure);
    program_state_resume(&program);
    locked_memory_unreserve(pinned_at_once);
    return status == UCOMM_OK ? ucx_worker_wake(&self->ucx, &self->poller, failure) : status;
}

static int create(ucomm_worker *owner, struct rdma_domain *domain, struct rdma_worker **worker, struct failure *failure)
{
    TRY(link_budget_open_rdma(owner->context, count_descriptors(domain), failure));
    struct rdma_worker *self = malloc(sizeof *self);
    int status = self != NULL ? context_count_link(owner->context, failure) : FAIL_NO_MEMORY(failure);
    if (status != UCOMM_OK) {
        link_budget_close_rdma(count_descriptors(domain));
        free(self);
        return status;
    }
    *self = (struct rdma_worker){.owner = owner, .domain = domain, .admission.expire = rdma_admit};
    list_append(&owner->rdma_workers, &self->node);
    list_init(&self->links);
    list_init(&self->queued);
    list_init(&self->admitted);
    poller_init(&self->poller, &owner->engine, poll_worker, arm_worker);
    status = start(self, failure);
    if (status != UCOMM_OK) {
        destroy(self);
        return status;
    }
    *worker = self;
    return UCOMM_OK;
}

/* UCX pairs a worker's endpoints to itself by another rule, so the two ends of a link never have the same worker. */
static int find_or_create(const struct link_owner *owner, struct rdma_worker **worker, struct failure *failure)
{
    struct rdma_domain *domain;
    TRY(ucx_runtime_rdma_domain(&owner->worker->context->ucx, &domain, failure));
    bool answers_own_process =
        owner->ours->is_listener && identity_is_same_process(&owner->ours->identity, &owner->theirs->identity);
    LIST_FOR_EACH (node, &owner->worker->rdma_workers) {
        *worker = CONTAINER_OF(node, struct rdma_worker, node);
        if ((*worker)->domain == domain && (*worker)->answers_own_process == answers_own_process &&
            (*worker)->link_count < domain->plan.sizes->links) {
            return UCOMM_OK;
        }
    }
    TRY(create(owner->worker, domain, worker, failure));
    (*worker)->answers_own_process = answers_own_process;
    return UCOMM_OK;
}

static int add_link(struct rdma_worker *self, struct rdma_link *link, struct failure *failure)
{
    if (self->link_count == self->links_paid_for) {
        TRY(set_room_aside(self, self->domain->plan.sizes->pinned_per_link, failure));
        self->links_paid_for++;
    }
    link->id = self->id + ++self->links_ever;
    if (!id_index_add(&self->by_id, &link->id)) {
        return FAIL_NO_MEMORY(failure);
    }
    link->worker = self;
    list_append(&self->links, &link->node);
    self->link_count++;
    if (self->links_ever == LINKS_EVER_MAX || !self->domain->plan.transport->can_share_worker) {
        rdma_worker_retire(self);
    }
    return UCOMM_OK;
}

int rdma_worker_join(const struct link_owner *owner, struct rdma_link *link, struct failure *failure)
{
    struct rdma_worker *self;
    TRY(find_or_create(owner, &self, failure));
    int status = add_link(self, link, failure);
    if (self->link_count == 0) {
        destroy(self);
    }
    return status;
}

void rdma_worker_retire(struct rdma_worker *self)
{
    list_remove(&self->node);
}

struct rdma_link *rdma_worker_find_link(struct rdma_worker *self, const void *message, size_t size,
                                        const ucp_am_recv_param_t *param)
{
    if (size < RDMA_LINK_ID_SIZE || (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0) {
        return NULL;
    }
    uint64_t id = load_le(message, RDMA_LINK_ID_SIZE);
    if (self->recent == NULL || self->recent->id != id) {
        uint64_t *found = id_index_find(&self->by_id, id);
        self->recent = found != NULL ? CONTAINER_OF(found, struct rdma_link, id) : NULL;
    }
    return self->recent;
}

void rdma_close_endpoint(ucp_ep_h endpoint)
{
    ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_EP_CLOSE_FLAG_FORCE};
    struct float_mode program = float_mode_enter();
    ucs_status_ptr_t closing = ucp_ep_close_nbx(endpoint, &force);
    if (UCS_PTR_IS_PTR(closing)) {
        ucp_request_free(closing);
    }
    float_mode_leave(program);
}

static void disconnect(struct rdma_link *link)
{
    id_index_remove(&link->worker->by_id, &link->id);
    link->worker->recent = NULL;
    rdma_cm_stop_listening(&link->cm);
    if (link->endpoint != NULL) {
        rdma_close_endpoint(link->endpoint);
        link->endpoint = NULL;
    }
}

/* The last resort for getting buffers back from an adapter that does not answer. */
static void destroy_under_links(struct rdma_worker *self)
{
    static const struct failure failure = {UCOMM_E_UNREACHABLE, "the RDMA adapter has stopped answering"};
    LIST_FOR_EACH (node, &self->links) {
        link_fail(&link_at(node)->link, &failure);
        disconnect(link_at(node));
        link_rkeys_disable(&link_at(node)->link);
    }
    rdma_worker_retire(self);
    poller_stop(&self->poller);
    ucx_worker_close(&self->ucx);
}

/* The other links' events dry up, since their pollers do not run meanwhile. */
static void wait_for_adapter(struct rdma_link *link)
{
    struct rdma_worker *self = link->worker;
    uint64_t last_event = clock_now();
    unsigned silent_polls = 0;
    while (self->ucx.handle != NULL && rdma_link_has_requests(link)) {
        if (rdma_worker_progress(self)) {
            last_event = clock_now();
            silent_polls = 0;
        } else if (clock_now() - last_event >= SILENCE_MAX && ++silent_polls == SILENT_POLLS_MAX) {
            destroy_under_links(self);
        }
    }
    for (unsigned polls = 0; polls < POLLS_AFTER_CLOSE; polls++) {
        rdma_worker_progress(self);
    }
}

void rdma_worker_leave(struct rdma_link *link)
{
    struct rdma_worker *self = link->worker;
    disconnect(link);
    wait_for_adapter(link);
    if (self->domain->plan.keeps_queue_pairs && self->links_ever - self->link_count >= KEPT_QUEUE_PAIRS_MAX) {
        rdma_worker_retire(self);
    }
    link_rkeys_disable(&link->link);
    list_remove(&link->node);
    link->worker = NULL;
    if (--self->link_count == 0) {
        destroy(self);
    } else if (self->ucx.handle != NULL) {
        poller_touch(&self->poller);
    }
}
