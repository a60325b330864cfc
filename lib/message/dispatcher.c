#include "message/dispatcher.h"

#include "message/calls.h"
#include "message/fetcher.h"
#include "message/inflow.h"

#include <stdio.h>

/* The most requests in one task, after which the links are polled and other endpoints are served. */
#define DISPATCH_BATCH 16

struct dispatcher {
    struct channel channel;
    struct handlers *handlers; /* NULL until it is started, and once it is closing */
    struct task task;
    bool is_closing;
    bool has_reviewed_calls; /* since the caller began to close */
    struct match_queue open_calls;
    struct fetcher fetcher;
};

static struct dispatcher *dispatcher_of(const struct lane *lane)
{
    return CONTAINER_OF(lane, struct dispatcher, channel.lane);
}

static struct open_call *call_at(struct list *node)
{
    return CONTAINER_OF(node, struct open_call, entry.node);
}

static void dispatch_later(struct channel *channel)
{
    task_queue(&channel_session(channel)->worker->engine, &dispatcher_of(&channel->lane)->task);
}

/* Sets `id` to 0 for a request that wants no reply. Returns NULL, or why the call cannot be opened. */
static const char *open_call(struct dispatcher *self, uint64_t tag, struct caller caller, ucomm_call_id *id)
{
    *id = 0;
    if ((tag & CALL_WANTS_NO_REPLY) != 0) {
        return NULL;
    }
    if (channel_session(&self->channel)->calls_unanswered == UCOMM_UNANSWERED_MAX) {
        return "too many calls on this endpoint await an answer (UCOMM_UNANSWERED_MAX)";
    }
    struct open_call *call = malloc(sizeof *call);
    if (call == NULL || !open_calls_add(&self->handlers->unanswered, call)) {
        free(call);
        return "out of memory";
    }
    call->entry.tag = tag;
    call->entry.ignore = 0;
    call->requests = &self->channel;
    call->caller = caller;
    call->watcher = NULL;
    match_add(&self->open_calls, &call->entry);
    channel_session(&self->channel)->calls_unanswered++;
    *id = call->id;
    return NULL;
}

static void free_call(struct dispatcher *self, struct open_call *call)
{
    open_calls_remove(&self->handlers->unanswered, call);
    match_remove(&self->open_calls, &call->entry);
    channel_session(&self->channel)->calls_unanswered--;
    free(call);
}

bool dispatcher_forget_call(struct channel *requests, ucomm_call_id id)
{
    struct dispatcher *self = dispatcher_of(&requests->lane);
    struct open_call *call =
        channel_session(&self->channel)->calls_unanswered > 0 ? open_calls_find(&self->handlers->unanswered, id) : NULL;
    if (call != NULL) {
        open_call_end_watch(call, UCOMM_OK, NULL);
        free_call(self, call);
    }
    return call != NULL;
}

/* `result` has the payload or the claim, and the call. */
static void run_handler(struct dispatcher *self, const struct handler *handler, uint64_t tag, ucomm_result *result)
{
    struct session *session = channel_session(&self->channel);
    session_note_request_handled(session, calls_serial_of(tag));
    if (result->call == 0 && result->claim == NULL) {
        calls_send_ack(&self->channel, tag, UCOMM_OK, "");
        lane_flush(&self->channel.lane); /* the handler may take long */
    }
    result->endpoint = session->owner->endpoint;
    result->rank = session->owner->rank;
    result->tag = tag & CALL_ID_BITS;
    result->message = "success";
    callback_run(&session->worker->engine, handler->callback, result, handler->arg);
}

static bool places_alike(const struct handler *one, const struct handler *other)
{
    return one->flags == other->flags && one->memory == other->memory && one->host_allocator == other->host_allocator &&
           one->device_allocator == other->device_allocator;
}

static void hand_over_fetched(struct dispatcher *self, struct fetch *fetch)
{
    struct handler handler = handlers_find(self->handlers, fetch->tag & CALL_ID_BITS);
    ucomm_result result = {.length = fetch->length};
    const char *obstacle = NULL;
    bool is_kept = false;
    fetcher_take(fetch);
    if (handler.callback == NULL || !places_alike(&handler, &fetch->placed_for)) {
        calls_send_ack(&self->channel, fetch->tag, UCOMM_E_NOT_FOUND, "its handler was removed or changed meanwhile");
    } else if ((obstacle = open_call(self, fetch->tag, fetch->caller, &result.call)) != NULL) {
        calls_send_ack(&self->channel, fetch->tag, UCOMM_E_NO_RESOURCE, obstacle);
    } else {
        is_kept = (handler.flags & UCOMM_RECV_ALLOCATE) != 0;
        envelope_show(fetch->landed, &result);
        run_handler(self, &handler, fetch->tag, &result);
    }
    fetcher_free(fetch, is_kept);
}

static void lend_eager(struct dispatcher *self, const struct handler *handler, struct unexpected_message *message,
                       ucomm_result *result)
{
    ucomm_buffer whole = {message->length > 0 ? message->bytes : NULL, message->length, UCOMM_MEMORY_HOST, 0};
    if (message->envelope != NULL) {
        envelope_show(message->envelope, result);
    }
    result->frames = &whole;
    result->frame_count = 1;
    unexpected_detach(message);
    run_handler(self, handler, message->entry.tag, result);
    unexpected_free(message);
    result->frames = NULL;
}

static void hand_over_claim(struct dispatcher *self, const struct handler *handler, struct unexpected_message *message,
                            ucomm_result *result)
{
    struct envelope *envelope = envelope_hold(message->envelope);
    result->claim = (ucomm_claim *)message;
    envelope_show(envelope, result);
    unexpected_set_aside(message);
    message->owes_ack = result->call == 0;
    envelope->call = result->call;
    run_handler(self, handler, message->entry.tag, result);
    envelope_release(envelope);
}

static bool takes_claims(const struct handler *handler)
{
    return (handler->flags & UCOMM_RECV_CLAIM) != 0;
}

/* Each frame of a message gets a block of its own, for its alignment. */
static bool can_be_lent(const struct unexpected_message *message, const struct handler *handler)
{
    return (handler->flags & UCOMM_RECV_ALLOCATE) == 0 && handler->memory != UCOMM_MEMORY_CUDA &&
           handler->host_allocator == NULL && (message->traits & RTS_IS_ON_DEVICE) == 0 &&
           (message->envelope == NULL || !message->envelope->is_framed);
}

static void hand_over(struct dispatcher *self, const struct handler *handler, struct unexpected_message *message)
{
    ucomm_result result = {.length = message->length};
    const char *obstacle = takes_claims(handler) && unexpected_envelope(message) == NULL
                               ? "out of memory"
                               : open_call(self, message->entry.tag, message->caller, &result.call);
    if (obstacle != NULL) {
        unexpected_refuse(message, UCOMM_E_NO_RESOURCE, obstacle);
    } else if (takes_claims(handler)) {
        hand_over_claim(self, handler, message, &result);
    } else {
        lend_eager(self, handler, message, &result);
    }
}

/* For the oldest request. */
static void dispatch(struct dispatcher *self, struct unexpected_message *message)
{
    unsigned id = (unsigned)(message->entry.tag & CALL_ID_BITS);
    struct handler handler = handlers_find(self->handlers, id);
    bool is_whole = unexpected_is_whole(message);
    if (!is_whole && session_is_failing(channel_session(&self->channel))) {
        unexpected_drop(message, NULL);
    } else if (handler.callback == NULL) {
        char reason[64];
        snprintf(reason, sizeof reason, "it has no handler with the id %u", id);
        unexpected_refuse(message, UCOMM_E_NOT_FOUND, reason);
    } else if (takes_claims(&handler) || (is_whole && can_be_lent(message, &handler))) {
        hand_over(self, &handler, message);
    } else {
        fetcher_add(&self->fetcher, message, &handler);
    }
}

/* It stops at a request that needs no fetch now: an earlier handler could change that, and it would be out of order. */
OFF_HOT_PATH static void fetch_ahead(struct dispatcher *self)
{
    struct unexpected_message *message;
    while (fetcher_advance(&self->fetcher) && (message = unexpected_first_announced(&self->channel)) != NULL) {
        struct handler handler = handlers_find(self->handlers, message->entry.tag & CALL_ID_BITS);
        if (handler.callback == NULL || takes_claims(&handler)) {
            return;
        }
        fetcher_add(&self->fetcher, message, &handler);
    }
}

/* Returns false if the oldest request must wait for its payload, or there is none. */
static bool dispatch_oldest(struct dispatcher *self)
{
    const struct list *queued = &self->channel.receiver.messages.entries;
    struct fetch *fetch = fetcher_first(&self->fetcher);
    if (!list_is_empty(queued) && (fetch == NULL || unexpected_at(queued->next)->serial < fetch->serial)) {
        dispatch(self, unexpected_at(queued->next));
        return true;
    }
    if (fetch != NULL && fetch->state == FETCH_LANDED) {
        hand_over_fetched(self, fetch);
        return true;
    }
    return false;
}

/* A handler may close the endpoint, which is freed by a later task. */
static void dispatch_next(struct task *task)
{
    struct dispatcher *self = CONTAINER_OF(task, struct dispatcher, task);
    for (unsigned count = 0; self->handlers != NULL && !process_is_forked && dispatch_oldest(self); count++) {
        if (count + 1 == DISPATCH_BATCH) {
            dispatch_later(&self->channel);
            break;
        }
    }
    if (self->handlers != NULL && !process_is_forked &&
        (fetcher_first(&self->fetcher) != NULL || unexpected_first_announced(&self->channel) != NULL)) {
        fetch_ahead(self);
    }
}

/* Our CLOSE answers the RTS frames. But a request that is pushed before its sender has read that needs an ack. */
static void request_arrived(struct unexpected_message *message)
{
    if (!dispatcher_of(&message->channel->lane)->is_closing) {
        dispatch_later(message->channel);
    } else if (message->state == UNEXPECTED_CLAIMED) {
        calls_send_ack(message->channel, message->entry.tag, UCOMM_E_CLOSED, FETCHER_IS_CLOSING);
    } else if (unexpected_is_whole(message)) {
        unexpected_refuse(message, UCOMM_E_CLOSED, FETCHER_IS_CLOSING);
    }
}

static void refuse_all(struct dispatcher *self)
{
    struct receiver *receiver = &self->channel.receiver;
    self->is_closing = true;
    LIST_FOR_EACH (node, &self->open_calls.entries) {
        open_call_end_watch(call_at(node), UCOMM_E_CANCELED, channel_closing_cause(&self->channel));
        free_call(self, call_at(node));
    }
    if (self->handlers != NULL) {
        open_calls_trim(&self->handlers->unanswered);
    }
    self->handlers = NULL;
    LIST_FOR_EACH (node, &receiver->messages.entries) {
        request_arrived(unexpected_at(node));
    }
    LIST_FOR_EACH (node, &receiver->claims) {
        calls_send_ack(&self->channel, unexpected_at(node)->entry.tag, UCOMM_E_CLOSED, FETCHER_IS_CLOSING);
    }
}

/* A request that no handler has had yet still gets there, since only a handler knows whether it is worth doing. */
static void take_cancel(struct dispatcher *self, uint64_t tag, int status)
{
    struct match_entry *open = match_find(&self->open_calls, tag, 0);
    if (open != NULL) {
        call_at(&open->node)->caller.gave_up_with = status;
        open_call_review(call_at(&open->node));
        return;
    }
    struct unexpected_message *message = unexpected_find(&self->channel, tag, 0);
    struct fetch *fetch = message == NULL ? fetcher_find(&self->fetcher, tag) : NULL;
    if (message != NULL || fetch != NULL) {
        (message != NULL ? &message->caller : &fetch->caller)->gave_up_with = status;
    }
}

static bool take_frame(struct lane *lane, const struct wire_frame *frame)
{
    if (frame->type == WIRE_RPC_ACK) {
        return calls_take_ack(channel_of(lane), frame);
    }
    if (frame->type != WIRE_RPC_CANCEL || frame->length != 1) {
        return channel_take_frame(lane, frame);
    }
    take_cancel(dispatcher_of(lane), frame->word, frame->payload[0] != 0 ? UCOMM_E_TIMEOUT : UCOMM_E_CANCELED);
    return true;
}

static void on_event(struct lane *lane, enum lane_event event)
{
    struct dispatcher *self = dispatcher_of(lane);
    if (event == LANE_CLOSING) {
        fetcher_stop(&self->fetcher); /* first, since its claims are not the user's */
    }
    channel_on_event(lane, event);
    if (event == LANE_CLOSING) {
        refuse_all(self);
    } else if ((event == LANE_PEER_CLOSING || event == LANE_ENDED) && !self->has_reviewed_calls) {
        self->has_reviewed_calls = true;
        LIST_FOR_EACH (node, &self->open_calls.entries) {
            open_call_review(call_at(node));
        }
    }
    if (event == LANE_ENDED) {
        dispatch_later(&self->channel);
    }
}

static void free_lane(struct lane *lane)
{
    ASSERT(fetcher_first(&dispatcher_of(lane)->fetcher) == NULL);
    task_cancel(&dispatcher_of(lane)->task);
    channel_clear(lane);
    free(dispatcher_of(lane));
}

/* A call that has been answered already gets no second answer. */
static void refuse_request(struct unexpected_message *message, int status, const char *reason)
{
    ucomm_call_id call = message->envelope != NULL ? message->envelope->call : 0;
    if (call == 0 || dispatcher_forget_call(message->channel, call)) {
        calls_send_ack(message->channel, message->entry.tag, status, reason);
    }
}

void dispatcher_open_lane(struct session *session)
{
    static const struct channel_kind kind = {.lane = {.take_frame = take_frame,
                                                      .find_room = inflow_find_room,
                                                      .write = channel_write,
                                                      .on_event = on_event,
                                                      .is_lending = channel_is_lending,
                                                      .free = free_lane,
                                                      .counts_control_frames = true},
                                             .hidden_tag_bits = ~CALL_ID_BITS,
                                             .unmatched = request_arrived,
                                             .changed = dispatch_later,
                                             .refuse = refuse_request};
    struct dispatcher *self = calloc(1, sizeof *self);
    if (self == NULL) {
        return;
    }
    channel_init(&self->channel, &kind, session, LANE_REQUESTS);
    match_queue_init(&self->open_calls);
    task_init(&self->task, dispatch_next);
    fetcher_init(&self->fetcher, &self->channel, &self->task);
}

void dispatcher_start(struct channel *requests, struct handlers *handlers)
{
    dispatcher_of(&requests->lane)->handlers = handlers;
    if (!list_is_empty(&requests->receiver.messages.entries)) {
        dispatch_later(requests);
    }
}

uint64_t dispatcher_held(const struct channel *requests)
{
    return fetcher_held(&dispatcher_of(&requests->lane)->fetcher);
}
