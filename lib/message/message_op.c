#include "message/message_op.h"

#include "memory/allocator.h"
#include "message/calls.h"
#include "message/placement.h"

#include <stdarg.h>
#include <stdio.h>

static void drop_mark(struct extras *extras)
{
    if (extras->mark != NULL) {
        stream_mark_drop(extras->mark);
        extras->mark = NULL;
    }
}

static void release_allocators(const struct extras *extras)
{
    allocator_release(extras->host_allocator);
    allocator_release(extras->device_allocator);
}

static void free_extras(struct message_op *op)
{
    struct extras *extras = &op->extras;
    drop_mark(extras);
    layout_close(&op->layout);
    envelope_release(extras->envelope);
    free(extras->moves);
    free(extras->text);
}

static void report(struct operation *operation, ucomm_result *result)
{
    struct message_op *op = message_op_of(operation);
    if (op->extras.envelope != NULL) {
        envelope_show(op->extras.envelope, result);
    }
    if ((op->flags & (MESSAGE_IS_READ | MESSAGE_LEFT_MESSAGE)) != 0) {
        result->length = operation->length;
    }
    result->claim = (ucomm_claim *)op->extras.claim;
    if ((op->flags & MESSAGE_IS_REPLY) == 0 && op->extras.call != 0) {
        calls_show_claimed(op, result);
    }
    release_allocators(&op->extras); /* whoever the callback tells may destroy them at once */
    operation_call_back(operation, result);
    free_extras(op);
}

OFF_HOT_PATH struct extras *message_op_extend(struct message_op *op)
{
    if (!message_op_is_extended(op)) {
        op->operation.report = report;
        op->extras = (struct extras){0};
    }
    return &op->extras;
}

OFF_HOT_PATH void message_op_discard(struct operation_pool *pool, struct message_op *op)
{
    release_allocators(message_op_extend(op));
    free_extras(op);
    operation_unreserve(pool, &op->operation);
}

const char *message_op_explain(struct message_op *op, const char *format, ...)
{
    char cause[CAUSE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    struct extras *extras = message_op_extend(op);
    free(extras->text);
    extras->text = strdup(cause);
    return extras->text != NULL ? extras->text : "there is no memory to say why";
}

OFF_HOT_PATH void message_op_finish(struct message_op *op, int status, const char *cause)
{
    struct extras *extras = message_op_extend(op);
    drop_mark(extras);
    if (extras->partner != NULL && !calls_part(op, status, cause)) {
        return;
    }
    if (status != UCOMM_OK && (op->flags & MESSAGE_OWNS_BLOCKS) != 0) {
        placement_undo(op);
    }
    if ((op->flags & MESSAGE_AWAITS_ACK) != 0) {
        channel_count_send_out(op, status);
    }
    if (status != UCOMM_OK && (op->flags & MESSAGE_IS_REPLY) != 0) {
        calls_excuse_reply(op, status, cause);
    }
    operation_finish(&op->operation, status, cause);
}

void message_op_break(struct message_op *op, int status, const char *cause)
{
    struct session *session = op->channel->lane.session;
    if (op->operation.status == UCOMM_OK) {
        op->operation.status = status;
        op->operation.cause = session_is_failing(session) ? ucomm_strerror(status) : session->end.cause;
    }
    session_abandon(session, status, cause);
}

int message_op_abort_under_way(struct message_op *op, int status)
{
    /* In the last stages it waits only for the device, which breaking the connection would not hurry. */
    if (status != UCOMM_E_TIMEOUT || op->stage >= MESSAGE_LANDING) {
        return UCOMM_E_BUSY;
    }
    message_op_break(op, status, "a transfer timed out while its payload was moving, which breaks the connection");
    return UCOMM_OK;
}

struct outcome message_op_outcome(const struct message_op *op)
{
    const struct operation *own = &op->operation;
    const struct failure *end = &op->channel->lane.session->end;
    return own->status != UCOMM_OK ? (struct outcome){own->status, own->cause}
                                   : (struct outcome){end->status, end->cause};
}

struct message_op *message_op_find(struct list *ops, uint64_t send_id)
{
    LIST_FOR_EACH (node, ops) {
        if (message_op_at(node)->send_id == send_id) {
            return message_op_at(node);
        }
    }
    return NULL;
}
