#include "message/dispatcher.h"

#include "memory/allocator.h"
#include "message/calls.h"
#include "message/placement.h"
#include "message/receiver.h"

#include <stdio.h>

/* The most requests in one task, after which the links are polled and other endpoints are served. */
#define DISPATCH_BATCH 16

struct dispatcher {
    struct channel channel;
    struct handlers *handlers;
    struct task task;
    bool is_closing;
    struct list open_calls;
    size_t open_count;
    ucomm_call_id call; /* of the request that is being dispatched, or 0 */

    /* While the payload of a request is being received for its handler. */
    const struct operation *receive; /* NULL otherwise */
    uint64_t tag;
    struct handler placed_for;
    struct relay landing;
};

static const char is_closing[] = "its endpoint was closed";

static void hold_allocators(const struct handler *handler)
{
    allocator_hold(handler->host_allocator);
    allocator_hold(handler->device_allocator);
}

static void release_allocators(const struct handler *handler)
{
    allocator_release(handler->host_allocator);
    allocator_release(handler->device_allocator);
}

bool handlers_set(struct handlers *handlers, uint32_t id, const struct handler *handler)
{
    if (id >= handlers->count) {
        if (handler->callback == NULL) {
            return true;
        }
        size_t count = smaller(2 * (size_t)id + 1, CALL_ID_BITS + 1);
        struct handler *grown = realloc(handlers->by_id, count * sizeof *grown);
        if (grown == NULL) {
            return false;
        }
        memset(grown + handlers->count, 0, (count - handlers->count) * sizeof *grown);
        handlers->by_id = grown;
        handlers->count = count;
    }
    hold_allocators(handler);
    release_allocators(&handlers->by_id[id]);
    handlers->by_id[id] = *handler;
    return true;
}

void handlers_clear(struct handlers *handlers)
{
    for (size_t id = 0; id < handlers->count; id++) {
        release_allocators(&handlers->by_id[id]);
    }
    free(handlers->by_id);
    open_calls_trim(&handlers->unanswered);
}

static struct handler handler_for(const struct dispatcher *self, uint64_t tag)
{
    size_t id = tag & CALL_ID_BITS;
    return self->handlers != NULL && id < self->handlers->count ? self->handlers->by_id[id] : (struct handler){0};
}

static struct dispatcher *dispatcher_of(struct lane *lane)
{
    return CONTAINER_OF(lane, struct dispatcher, channel.lane);
}

static void dispatch_later(struct dispatcher *self)
{
    if (!list_is_empty(&self->channel.receiver.messages.entries)) {
        task_queue(&channel_session(&self->channel)->worker->engine, &self->task);
    }
}

/* Returns NULL, or why the call cannot be opened. */
static const char *open_call(struct dispatcher *self, uint64_t tag)
{
    if (self->open_count == UCOMM_UNANSWERED_MAX) {
        return "too many calls on this endpoint await an answer (UCOMM_UNANSWERED_MAX)";
    }
    struct open_call *call = malloc(sizeof *call);
    if (call == NULL || !open_calls_add(&self->handlers->unanswered, call)) {
        free(call);
        return "out of memory";
    }
    call->tag = tag;
    call->requests = &self->channel;
    list_append(&self->open_calls, &call->node);
    self->open_count++;
    self->call = call->id;
    return NULL;
}

static void free_call(struct dispatcher *self, struct open_call *call)
{
    open_calls_remove(&self->handlers->unanswered, call);
    list_remove(&call->node);
    self->open_count--;
    free(call);
}

bool dispatcher_forget_call(struct channel *requests, ucomm_call_id id)
{
    struct dispatcher *self = dispatcher_of(&requests->lane);
    struct open_call *call = self->open_count > 0 ? open_calls_find(&self->handlers->unanswered, id) : NULL;
    if (call != NULL) {
        free_call(self, call);
    }
    return call != NULL;
}

static void forget_all_calls(struct dispatcher *self)
{
    LIST_FOR_EACH (node, &self->open_calls) {
        free_call(self, CONTAINER_OF(node, struct open_call, node));
    }
    if (self->handlers != NULL) {
        open_calls_trim(&self->handlers->unanswered);
    }
}

/* Only its handler can answer a call, so one that has not reached it must be forgotten. */
static void forget_unseen_call(struct dispatcher *self)
{
    if (self->call != 0 && self->receive == NULL) {
        dispatcher_forget_call(&self->channel, self->call);
        self->call = 0;
    }
}

static void run_handler(struct dispatcher *self, const struct handler *handler, uint64_t tag, ucomm_result *result)
{
    if (self->call == 0 && result->claim == NULL) {
        calls_send_ack(&self->channel, tag, UCOMM_OK, "");
        lane_flush(&self->channel.lane); /* the handler may take long */
    }
    result->endpoint = channel_session(&self->channel)->owner->endpoint;
    result->rank = channel_session(&self->channel)->owner->rank;
    result->tag = tag & CALL_ID_BITS;
    result->message = "success";
    result->call = self->call;
    self->call = 0;
    callback_run(&channel_session(&self->channel)->worker->engine, handler->callback, result, handler->arg);
}

static bool places_alike(const struct handler *one, const struct handler *other)
{
    return one->flags == other->flags && one->memory == other->memory && one->host_allocator == other->host_allocator &&
           one->device_allocator == other->device_allocator;
}

static void payload_landed(struct relay *landing, const ucomm_result *landed)
{
    struct dispatcher *self = CONTAINER_OF(landing, struct dispatcher, landing);
    struct handler placed_for = self->placed_for;
    struct handler handler = handler_for(self, self->tag);
    bool is_kept = false;
    const char *cause = self->receive->cause;
    self->receive = NULL;
    dispatch_later(self);
    if (landed->claim != NULL) {
        unexpected_refuse((struct unexpected_message *)landed->claim,
                          self->is_closing ? UCOMM_E_CLOSED : landed->status, cause);
    } else if (landed->status != UCOMM_OK) {
        /* It was withdrawn, or the session has ended. */
    } else if (self->is_closing) {
        calls_send_ack(&self->channel, self->tag, UCOMM_E_CLOSED, is_closing);
    } else if (handler.callback == NULL || !places_alike(&handler, &placed_for)) {
        calls_send_ack(&self->channel, self->tag, UCOMM_E_NOT_FOUND, "its handler was removed or changed meanwhile");
    } else {
        ucomm_result result = *landed;
        is_kept = (handler.flags & UCOMM_RECV_ALLOCATE) != 0;
        run_handler(self, &handler, self->tag, &result);
    }
    forget_unseen_call(self);
    if (!is_kept) {
        placement_free_blocks(landed->frames, landed->frame_count, placed_for.host_allocator,
                              placed_for.device_allocator);
    }
    release_allocators(&placed_for);
}

static void receive_payload(struct dispatcher *self, const struct handler *handler, struct unexpected_message *message)
{
    struct operation_owner *owner = channel_session(&self->channel)->owner;
    struct operation *operation = operation_reserve(owner->pool);
    if (operation == NULL) {
        unexpected_refuse(message, UCOMM_E_NO_RESOURCE, "out of memory");
        return;
    }
    struct message_op *receive = message_op_of(operation);
    receive->flags = handler->flags | UCOMM_RECV_ALLOCATE;
    layout_open(&receive->layout, 0);
    placement_set_allocators(receive, handler->memory, handler->host_allocator, handler->device_allocator);
    receive->extras.claim = message;
    unexpected_set_aside(message);
    self->receive = operation;
    self->tag = message->entry.tag;
    self->placed_for = *handler;
    self->landing = (struct relay){payload_landed, handler->arg};
    hold_allocators(handler);
    operation_start(operation, &receive_kind.operation, owner,
                    &(struct operation_request){.callback = operation_relay, .arg = &self->landing});
    operation->capacity = SIZE_MAX;
    receiver_start(&self->channel, receive);
}

static void lend_eager(struct dispatcher *self, const struct handler *handler, struct unexpected_message *message)
{
    ucomm_result result = {.length = message->length};
    ucomm_buffer whole = {message->length > 0 ? eager_of(message)->bytes : NULL, message->length, UCOMM_MEMORY_HOST, 0};
    if (message->envelope != NULL) {
        envelope_show(message->envelope, &result);
    }
    result.frames = &whole;
    result.frame_count = 1;
    unexpected_detach(message);
    run_handler(self, handler, message->entry.tag, &result);
    unexpected_free(message);
}

static void hand_over_claim(struct dispatcher *self, const struct handler *handler, struct unexpected_message *message)
{
    struct envelope *envelope = envelope_hold(unexpected_envelope(message));
    if (envelope == NULL) {
        unexpected_refuse(message, UCOMM_E_NO_RESOURCE, "out of memory");
        return;
    }
    ucomm_result result = {.length = message->length, .claim = (ucomm_claim *)message};
    envelope_show(envelope, &result);
    unexpected_set_aside(message);
    message->owes_ack = self->call == 0;
    envelope->call = self->call;
    run_handler(self, handler, message->entry.tag, &result);
    envelope_release(envelope);
}

static void dispatch(struct dispatcher *self, struct unexpected_message *message)
{
    struct handler handler = handler_for(self, message->entry.tag);
    bool wants_reply = (message->entry.tag & CALL_WANTS_NO_REPLY) == 0;
    const char *obstacle = handler.callback != NULL && wants_reply ? open_call(self, message->entry.tag) : NULL;
    if (message->is_rendezvous && session_is_failing(channel_session(&self->channel))) {
        unexpected_drop(message, NULL);
    } else if (handler.callback == NULL) {
        char reason[64];
        snprintf(reason, sizeof reason, "it has no handler with the id %u",
                 (unsigned)(message->entry.tag & CALL_ID_BITS));
        unexpected_refuse(message, UCOMM_E_NOT_FOUND, reason);
    } else if (obstacle != NULL) {
        unexpected_refuse(message, UCOMM_E_NO_RESOURCE, obstacle);
    } else if ((handler.flags & UCOMM_RECV_CLAIM) != 0) {
        hand_over_claim(self, &handler, message);
    } else if (!message->is_rendezvous && (handler.flags & UCOMM_RECV_ALLOCATE) == 0 &&
               handler.memory != UCOMM_MEMORY_CUDA && handler.host_allocator == NULL) {
        lend_eager(self, &handler, message);
    } else {
        receive_payload(self, &handler, message);
    }
    forget_unseen_call(self);
}

/* A handler may close the endpoint, which is freed by a later task. */
static void dispatch_next(struct task *task)
{
    struct dispatcher *self = CONTAINER_OF(task, struct dispatcher, task);
    struct list *requests = &self->channel.receiver.messages.entries;
    for (unsigned count = 0; self->handlers != NULL && self->receive == NULL && !list_is_empty(requests); count++) {
        if (count == DISPATCH_BATCH || process_is_forked) {
            dispatch_later(self);
            return;
        }
        dispatch(self, unexpected_at(requests->next));
    }
}

static void request_arrived(struct unexpected_message *message)
{
    struct dispatcher *self = dispatcher_of(&message->channel->lane);
    if (!self->is_closing) {
        dispatch_later(self);
    } else if (!message->is_rendezvous) { /* our CLOSE answers the RTS frames */
        unexpected_refuse(message, UCOMM_E_CLOSED, is_closing);
    }
}

static void refuse_all(struct dispatcher *self)
{
    struct receiver *receiver = &self->channel.receiver;
    self->is_closing = true;
    forget_all_calls(self);
    self->handlers = NULL;
    LIST_FOR_EACH (node, &receiver->messages.entries) {
        request_arrived(unexpected_at(node));
    }
    LIST_FOR_EACH (node, &receiver->claims) {
        calls_send_ack(&self->channel, unexpected_at(node)->entry.tag, UCOMM_E_CLOSED, is_closing);
    }
}

static bool take_frame(struct lane *lane, const struct wire_frame *frame)
{
    if (frame->type != WIRE_RPC_ACK) {
        return channel_take_frame(lane, frame);
    }
    calls_take_ack(channel_of(lane), frame);
    return true;
}

static void on_event(struct lane *lane, enum lane_event event)
{
    channel_on_event(lane, event);
    if (event == LANE_CLOSING) {
        refuse_all(dispatcher_of(lane));
    }
}

static void free_lane(struct lane *lane)
{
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
                                                      .write = channel_write,
                                                      .find_part = channel_find_part,
                                                      .on_event = on_event,
                                                      .is_lending = channel_is_lending,
                                                      .free = free_lane,
                                                      .counts_control_frames = true},
                                             .hidden_tag_bits = ~CALL_ID_BITS,
                                             .unmatched = request_arrived,
                                             .refuse = refuse_request};
    struct dispatcher *self = calloc(1, sizeof *self);
    if (self == NULL) {
        return;
    }
    channel_init(&self->channel, &kind, session, LANE_REQUESTS);
    list_init(&self->open_calls);
    task_init(&self->task, dispatch_next);
}

void dispatcher_start(struct channel *requests, struct handlers *handlers)
{
    struct dispatcher *self = dispatcher_of(&requests->lane);
    self->handlers = handlers;
    dispatch_later(self);
}
