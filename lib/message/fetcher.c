#include "message/fetcher.h"

#include "base/memory_limits.h"
#include "message/calls.h"
#include "message/inflow.h"
#include "message/placement.h"
#include "message/receiver.h"

#include <inttypes.h>
#include <stdio.h>

/* What a payload takes besides its bytes: an operation and a fetch, and for each frame a block, a piece and an entry.
 */
#define COST_PER_PAYLOAD KIB
#define COST_PER_FRAME 96

/* The least that may be under way, whatever the link. */
#define WINDOW_MIN (4 * MIB)

static struct fetch *fetch_at(struct list *node)
{
    return CONTAINER_OF(node, struct fetch, node);
}

static struct budget_member *member_of(const struct fetcher *self)
{
    return &channel_session(self->channel)->worker->budget;
}

static enum budget_use use_of(const struct fetch *fetch)
{
    return budget_use_for_payload(member_of(fetch->fetcher)->budget, fetch->cost);
}

static void report_change(struct fetcher *self)
{
    task_queue(member_of(self)->engine, self->on_change);
}

/* The cost has been taken from the budget. */
static void charge(struct fetch *fetch)
{
    struct fetcher *self = fetch->fetcher;
    if (fetcher_held(self) == 0) {
        list_append(&member_of(self)->holders, &self->holder.node);
        stall_watch_start(&self->watch, self->channel);
    }
    self->charged[use_of(fetch)] += fetch->cost;
    fetch->is_charged = true;
}

static void discharge(struct fetch *fetch)
{
    struct fetcher *self = fetch->fetcher;
    if (!fetch->is_charged) {
        return;
    }
    fetch->is_charged = false;
    self->charged[use_of(fetch)] -= fetch->cost;
    if (fetcher_held(self) == 0) {
        list_remove(&self->holder.node);
    }
    budget_give_back(member_of(self)->budget, use_of(fetch), fetch->cost);
}

void fetcher_take(struct fetch *fetch)
{
    list_remove(&fetch->node);
}

void fetcher_free(struct fetch *fetch, bool keeps_blocks)
{
    if (fetch->landed != NULL && !keeps_blocks) {
        placement_free_blocks(fetch->landed->frames, fetch->landed->frame_count, fetch->placed_for.host_allocator,
                              fetch->placed_for.device_allocator);
    }
    envelope_release(fetch->landed);
    handler_release_allocators(&fetch->placed_for);
    discharge(fetch);
    list_remove(&fetch->node);
    free(fetch);
}

static void refuse(struct fetch *fetch, int status, const char *reason)
{
    report_change(fetch->fetcher);
    if (fetch->claim != NULL) {
        unexpected_refuse(fetch->claim, status, reason);
    } else {
        calls_send_ack(fetch->fetcher->channel, fetch->tag, status, reason);
    }
    fetcher_free(fetch, false);
}

static void receive_ended(struct relay *landing, const ucomm_result *result)
{
    struct fetch *fetch = CONTAINER_OF(landing, struct fetch, landing);
    struct fetcher *self = fetch->fetcher;
    report_change(self);
    fetch->claim = (struct unexpected_message *)result->claim;
    fetch->landed = result->status == UCOMM_OK ? envelope_hold(envelope_shown_by(result)) : NULL;
    if (fetch->claim == NULL && fetch->landed == NULL) {
        fetcher_free(fetch, false); /* it was withdrawn, or the session has ended */
    } else if (self->is_stopped) {
        refuse(fetch, UCOMM_E_CLOSED, FETCHER_IS_CLOSING);
    } else if (fetch->landed != NULL) {
        fetch->state = FETCH_LANDED;
        self->setbacks = 0;
    } else if (fetch->state == FETCH_GIVING_WAY) {
        fetch->state = FETCH_WAITING;
        discharge(fetch);
    } else {
        refuse(fetch, result->status, fetch->receive->cause);
    }
}

/* Only what comes from malloc can get the process killed. An allocator of the user's says for itself when it is full.
 */
static bool refuse_if_unaffordable(struct fetch *fetch, uint64_t (*measure)(void))
{
    const struct handler *handler = &fetch->placed_for;
    const struct budget *budget = member_of(fetch->fetcher)->budget;
    bool is_for_device = handler->device_allocator != NULL && handler->memory != UCOMM_MEMORY_HOST &&
                         (handler->memory == UCOMM_MEMORY_CUDA || (fetch->claim->traits & RTS_IS_ON_DEVICE) != 0);
    if (!budget_may_be_exceeded_by(budget, fetch->cost) || handler->host_allocator != NULL || is_for_device) {
        return false;
    }
    uint64_t affordable = measure() / 8 * 7;
    if (fetch->cost <= affordable) {
        return false;
    }
    char reason[WIRE_STATUS_TEXT_MAX];
    snprintf(reason, sizeof reason,
             "it has no room for %zu bytes: its memory-limit is %" PRIu64 ", and its process can afford %" PRIu64,
             fetch->length, budget->limit, affordable);
    refuse(fetch, UCOMM_E_NO_RESOURCE, reason);
    return true;
}

static void start_receive(struct fetch *fetch)
{
    if (refuse_if_unaffordable(fetch, memory_left_to_process)) {
        return;
    }
    struct channel *channel = fetch->fetcher->channel;
    struct operation_owner *owner = channel_session(channel)->owner;
    fetch->receive = operation_reserve(owner->pool);
    if (fetch->receive == NULL) {
        refuse(fetch, UCOMM_E_NO_RESOURCE, "out of memory");
        return;
    }
    const struct handler *handler = &fetch->placed_for;
    struct message_op *receive = message_op_of(fetch->receive);
    receive->flags = handler->flags | UCOMM_RECV_ALLOCATE;
    layout_open(&receive->layout, 0);
    placement_set_allocators(receive, handler->memory, handler->host_allocator, handler->device_allocator);
    receive->extras.claim = fetch->claim;
    receive->extras.is_for_handler = true;
    fetch->claim = NULL;
    fetch->state = FETCH_RECEIVING;
    operation_start(fetch->receive, &receive_kind.operation, owner,
                    &(struct operation_request){.callback = operation_relay, .arg = &fetch->landing});
    fetch->receive->capacity = SIZE_MAX;
    receiver_start(channel, receive);
}

/* Those that wait, or are about to, are always the last. Returns the list's head if there is none. */
static struct list *first_waiting(struct fetcher *self)
{
    struct list *node = &self->fetches;
    while (node->previous != &self->fetches &&
           (fetch_at(node->previous)->state == FETCH_WAITING || fetch_at(node->previous)->state == FETCH_GIVING_WAY)) {
        node = node->previous;
    }
    return node;
}

/* If a holder has stalled, others in the queue may have too, and to find that out of one after another would add up. So
 * each must then show life first. */
static void budget_granted(struct budget_request *request)
{
    struct fetcher *self = CONTAINER_OF(request, struct fetcher, request);
    struct fetch *fetch = fetch_at(first_waiting(self));
    ASSERT(fetch->state == FETCH_WAITING && fetch->cost == request->amount);
    if (self->stalls_seen != member_of(self)->budget->stalls) {
        budget_give_back(member_of(self)->budget, request->use, request->amount);
        channel_rewind(self->channel, 0);
    } else {
        charge(fetch);
        start_receive(fetch);
    }
    report_change(self);
}

/* For the first that waits. Returns whether it has stopped waiting. */
static bool try_start(struct fetch *fetch)
{
    struct fetcher *self = fetch->fetcher;
    if (fetch->state != FETCH_WAITING) {
        return false;
    }
    bool is_whole = unexpected_is_whole(fetch->claim);
    if (fetch->claim->state == UNEXPECTED_WITHDRAWN ||
        (!is_whole && session_is_failing(channel_session(self->channel)))) {
        budget_cancel(&self->request);
        unexpected_drop(fetch->claim, NULL);
        fetcher_free(fetch, false);
        report_change(self);
        return true;
    }
    if (is_whole) {
        budget_cancel(&self->request);
        start_receive(fetch);
        return true;
    }
    if (self->request.is_pending || channel_awaits_peer(self->channel)) {
        return false;
    }
    if (budget_take(member_of(self)->budget, use_of(fetch), fetch->cost, fetch->cost) == 0) {
        self->stalls_seen = member_of(self)->budget->stalls;
        budget_wait(member_of(self), &self->request, use_of(fetch), fetch->cost);
        return false;
    }
    charge(fetch);
    start_receive(fetch);
    return true;
}

bool fetcher_advance(struct fetcher *self)
{
    for (struct list *node = first_waiting(self), *next; node != &self->fetches; node = next) {
        next = node->next;
        if (!try_start(fetch_at(node))) {
            return false;
        }
    }
    return fetcher_held(self) <
           larger(WINDOW_MIN, connection_bytes_to_fill_path(lane_connection(&self->channel->lane)));
}

void fetcher_add(struct fetcher *self, struct unexpected_message *message, const struct handler *handler)
{
    struct fetch *fetch = malloc(sizeof *fetch);
    if (fetch == NULL) {
        unexpected_refuse(message, UCOMM_E_NO_RESOURCE, "out of memory");
        return;
    }
    *fetch = (struct fetch){.fetcher = self,
                            .claim = message,
                            .landing = {receive_ended, handler->arg},
                            .placed_for = *handler,
                            .tag = message->entry.tag,
                            .serial = message->serial,
                            .length = message->length,
                            .caller = message->caller};
    handler_hold_allocators(handler);
    unexpected_set_aside(message);
    if (unexpected_is_whole(message)) {
        list_append(self->fetches.next, &fetch->node);
        start_receive(fetch);
        return;
    }
    const struct envelope *envelope = message->envelope;
    fetch->cost = message->length + COST_PER_PAYLOAD +
                  (envelope != NULL ? envelope->header_length + COST_PER_FRAME * envelope->frame_count : 0);
    list_append(&self->fetches, &fetch->node);
    refuse_if_unaffordable(fetch, memory_limit_of_process);
}

struct fetch *fetcher_find(const struct fetcher *self, uint64_t tag)
{
    LIST_FOR_EACH (node, &self->fetches) {
        if (fetch_at(node)->tag == tag) {
            return fetch_at(node);
        }
    }
    return NULL;
}

static void give_way(struct fetcher *self)
{
    bool has_given_way = false;
    for (struct list *node = first_waiting(self)->previous; node != &self->fetches; node = node->previous) {
        struct fetch *fetch = fetch_at(node);
        if (fetch->state != FETCH_RECEIVING || fetch->receive->kind == NULL ||
            !inflow_can_give_way(message_op_of(fetch->receive))) {
            break;
        }
        fetch->state = FETCH_GIVING_WAY;
        inflow_abort(message_op_of(fetch->receive), UCOMM_E_CANCELED);
        has_given_way = true;
    }
    if (has_given_way) {
        budget_cancel(&self->request);
        self->setbacks++;
        member_of(self)->budget->stalls++;
    }
}

static bool give_way_if_stalled(struct budget_holder *holder)
{
    struct fetcher *self = CONTAINER_OF(holder, struct fetcher, holder);
    bool is_wanted = false;
    for (enum budget_use use = BUDGET_SHORT_PAYLOAD; use <= BUDGET_LONG_PAYLOAD; use++) {
        is_wanted |= self->charged[use] > 0 && budget_is_awaited(member_of(self)->budget, use);
    }
    if (is_wanted && stall_watch_look(&self->watch, self->channel, self->setbacks)) {
        give_way(self);
    }
    return is_wanted;
}

void fetcher_stop(struct fetcher *self)
{
    self->is_stopped = true;
    budget_cancel(&self->request);
    LIST_FOR_EACH (node, &self->fetches) {
        struct fetch *fetch = fetch_at(node);
        if (fetch->state == FETCH_WAITING || fetch->state == FETCH_LANDED) {
            refuse(fetch, UCOMM_E_CLOSED, FETCHER_IS_CLOSING);
        } else if (fetch->receive->kind != NULL) {
            fetch->receive->kind->abort(fetch->receive, UCOMM_E_CANCELED);
        }
    }
}

void fetcher_init(struct fetcher *self, struct channel *channel, struct task *on_change)
{
    *self = (struct fetcher){.channel = channel,
                             .on_change = on_change,
                             .request.granted = budget_granted,
                             .holder.sweep = give_way_if_stalled};
    list_init(&self->fetches);
    list_init(&self->holder.node);
}
