#include "message/transfer.h"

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

static void free_extras(struct transfer *transfer)
{
    struct extras *extras = &transfer->extras;
    drop_mark(extras);
    layout_close(&transfer->layout);
    envelope_release(extras->envelope);
    free(extras->moves);
    free(extras->text);
}

static void report(struct operation *operation, ucomm_result *result)
{
    struct transfer *transfer = transfer_of(operation);
    if (transfer->extras.envelope != NULL) {
        envelope_show(transfer->extras.envelope, result);
    }
    if ((transfer->flags & (TRANSFER_IS_READ | TRANSFER_LEFT_MESSAGE)) != 0) {
        result->length = operation->length;
    }
    result->claim = (ucomm_claim *)transfer->extras.claim;
    if ((transfer->flags & TRANSFER_IS_REPLY) == 0 && transfer->extras.call != 0) {
        calls_show_claimed(transfer, result);
    }
    release_allocators(&transfer->extras); /* whoever the callback tells may destroy them at once */
    operation_call_back(operation, result);
    free_extras(transfer);
}

OFF_HOT_PATH struct extras *transfer_extend(struct transfer *transfer)
{
    if (!transfer_is_extended(transfer)) {
        transfer->operation.report = report;
        transfer->extras = (struct extras){0};
    }
    return &transfer->extras;
}

OFF_HOT_PATH void transfer_discard(struct operation_pool *pool, struct transfer *transfer)
{
    release_allocators(transfer_extend(transfer));
    free_extras(transfer);
    operation_unreserve(pool, &transfer->operation);
}

const char *transfer_explain(struct transfer *transfer, const char *format, ...)
{
    char cause[CAUSE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    struct extras *extras = transfer_extend(transfer);
    free(extras->text);
    extras->text = strdup(cause);
    return extras->text != NULL ? extras->text : "there is no memory to say why";
}

OFF_HOT_PATH void transfer_finish(struct transfer *transfer, int status, const char *cause)
{
    struct extras *extras = transfer_extend(transfer);
    drop_mark(extras);
    if (extras->partner != NULL && !calls_part(transfer, status, cause)) {
        return;
    }
    if (status != UCOMM_OK && (transfer->flags & TRANSFER_OWNS_BLOCKS) != 0) {
        placement_undo(transfer);
    }
    if ((transfer->flags & TRANSFER_AWAITS_VERDICT) != 0) {
        channel_count_send_out(transfer, status);
    }
    if (status != UCOMM_OK && (transfer->flags & TRANSFER_IS_REPLY) != 0) {
        calls_excuse_reply(transfer, status, cause);
    }
    operation_finish(&transfer->operation, status, cause);
}

void transfer_break(struct transfer *transfer, int status, const char *cause)
{
    struct session *session = transfer->channel->lane.session;
    if (transfer->operation.status == UCOMM_OK) {
        transfer->operation.status = status;
        transfer->operation.cause = session_is_doomed(session) ? ucomm_strerror(status) : session->end.cause;
    }
    session_abandon(session, status, cause);
}

int transfer_abort_under_way(struct transfer *transfer, int status)
{
    /* In the last stages it waits only for the device, which breaking the connection would not hurry. */
    if (status != UCOMM_E_TIMEOUT || transfer->stage >= TRANSFER_LANDING) {
        return UCOMM_E_BUSY;
    }
    transfer_break(transfer, status, "a transfer timed out while its payload was moving, which breaks the connection");
    return UCOMM_OK;
}

struct verdict transfer_verdict(const struct transfer *transfer)
{
    const struct operation *own = &transfer->operation;
    const struct failure *end = &transfer->channel->lane.session->end;
    return own->status != UCOMM_OK ? (struct verdict){own->status, own->cause}
                                   : (struct verdict){end->status, end->cause};
}

struct transfer *transfer_find(struct list *transfers, uint64_t offer_id)
{
    LIST_FOR_EACH (node, transfers) {
        if (transfer_at(node)->offer_id == offer_id) {
            return transfer_at(node);
        }
    }
    return NULL;
}
