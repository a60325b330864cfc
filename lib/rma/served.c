#include "rma/served.h"

static const struct {
    int status;
    const char *cause;
} refusals[ANSWERS] = {
    [ANSWER_REVOKED] = {UCOMM_E_REVOKED, KEY_IS_REVOKED},
    [ANSWER_OUT_OF_RANGE] = {UCOMM_E_INVALID, "out of range: the key claims more bytes than it was exported with"},
    [ANSWER_DENIED] = {UCOMM_E_DENIED, "the key claims a right that it was not exported with"},
    [ANSWER_NO_ON_NOTIFY] = {UCOMM_E_NOT_FOUND, "the data has moved, but the region has no on_notify"},
    [ANSWER_CUT] = {UCOMM_E_CANCELED, "the target gave it up"},
};

static struct request *first_of(const struct list *list)
{
    return list_is_empty(list) ? NULL : CONTAINER_OF(list->next, struct request, served);
}

static struct request_head access_head(const struct access *access, size_t length)
{
    return (struct request_head){.reach =
                                     access->offset + (access->batch != NULL ? access->batch->remote_reach : length),
                                 .rights = access->type == ACCESS_PUT ? UCOMM_ACCESS_WRITE : UCOMM_ACCESS_READ};
}

static void queue(struct request *request)
{
    list_append(&request->lane->initiator.unsent, &request->served);
    lane_want_write(&request->lane->lane);
}

void served_issue_slice(struct access *access)
{
    ucomm_block blocks[SLICE_BLOCKS_MAX];
    size_t fragment = access->lane->lane.session->link->shape.data_fragment;
    size_t count = access_cut(access, blocks, SLICE_BYTES_MAX / fragment * fragment, 0);
    struct request *request =
        request_for_slice(access, DIRECT_NONE, blocks, count, HEAD_SIZE + count * TABLE_ENTRY_SIZE);
    if (request == NULL) {
        return;
    }
    head_write(request->payload, access_head(access, access->operation.length));
    for (size_t i = 0; i < count; i++) {
        uint8_t *entry = request->payload + HEAD_SIZE + i * TABLE_ENTRY_SIZE;
        store_le(entry, 8, blocks[i].remote_offset);
        store_le(entry + 8, 4, blocks[i].length);
    }
    queue(request);
    if (request->transfer.size > 0) {
        /* A put is staged at once, but its data is held back until its frame has gone. */
        transfer_start(&request->transfer, request->type == WIRE_PUT ? 0 : request->transfer.size);
    }
}

bool served_prepare_notification(struct access *access, size_t length, uint64_t tag, const void *header,
                                 size_t header_length)
{
    struct request *notification = request_create(WIRE_NOTIFY, HEAD_SIZE + NOTIFICATION_SIZE + header_length);
    if (notification != NULL) {
        head_write(notification->payload, access_head(access, length));
        store_le(notification->payload + HEAD_SIZE, 8, tag);
        store_le(notification->payload + HEAD_SIZE + 8, 8, length);
        copy_bytes(notification->payload + HEAD_SIZE + NOTIFICATION_SIZE, header, header_length);
    }
    access->notification = notification;
    return notification != NULL;
}

static struct request *compose_atomic(const struct access *access)
{
    const struct atomic *atomic = &access->atomic;
    struct request *request = request_create(WIRE_ATOMIC, HEAD_SIZE + ATOMIC_SIZE);
    if (request != NULL) {
        head_write(request->payload, (struct request_head){access->offset + atomic_width(atomic->operation),
                                                           UCOMM_ACCESS_ATOMIC, (uint8_t)atomic->operation});
        store_le(request->payload + HEAD_SIZE, 8, atomic->operand);
        store_le(request->payload + HEAD_SIZE + 8, 8, atomic->expected);
    }
    return request;
}

/* It asks for all that the key claims, since nobody checks a direct access but its initiator. */
static struct request *compose_attach(const ucomm_remote *remote)
{
    struct request *request = request_create(WIRE_ATTACH, HEAD_SIZE);
    if (request != NULL) {
        head_write(request->payload,
                   (struct request_head){remote->key.length, remote->key.rights, remote_paths(remote)});
    }
    return request;
}

void served_issue_rest(struct access *access)
{
    struct request *request = access->notification;
    access->notification = NULL;
    if (request == NULL) {
        request = access->type == ACCESS_ATOMIC ? compose_atomic(access) : compose_attach(access->remote);
    }
    if (request == NULL) {
        access_stop(access, UCOMM_E_NO_RESOURCE, "out of memory");
        return;
    }
    request_enlist(request, access, DIRECT_NONE);
    queue(request);
}

/* Returns whether all of it has gone. */
static bool send_request(struct request *request, unsigned *budget)
{
    struct lane *lane = &request->lane->lane;
    struct transfer *transfer = &request->transfer;
    if (request->state == REQUEST_UNSENT) {
        struct wire_frame frame = {.type = request->type,
                                   .length = request->size,
                                   .word = request->remote->key.id,
                                   .payload = request->payload};
        if (transfer_is_copying(transfer) || !lane_send(lane, frame)) {
            return false;
        }
        request->state = REQUEST_SENDING;
    }
    if (request->type != WIRE_PUT) {
        return true;
    }
    if (transfer->state == TRANSFER_MOVING) {
        transfer_grant(transfer, transfer->size);
        transfer_queue_write(transfer->queue, budget);
    }
    return transfer_is_idle(transfer) &&
           (transfer->moved == transfer->size || lane_send(lane, (struct wire_frame){.type = WIRE_CUT}));
}

void served_write(struct rma_lane *lane)
{
    unsigned budget = TRANSFER_BURST;
    struct request *request;
    while ((request = first_of(&lane->initiator.unsent)) != NULL && !session_is_failing(lane->lane.session) &&
           send_request(request, &budget)) {
        request->state = REQUEST_UNANSWERED;
        list_move(&lane->initiator.unanswered, &request->served);
        request_free_source(request);
    }
}

struct iovec served_find_room(struct rma_lane *lane)
{
    struct request *request = first_of(&lane->initiator.unanswered);
    return request != NULL && request->type == WIRE_GET ? transfer_find_room(&request->transfer) : (struct iovec){0};
}

bool served_take_data(struct rma_lane *lane, const struct wire_frame *frame)
{
    struct request *request = first_of(&lane->initiator.unanswered);
    if (request == NULL || request->type != WIRE_GET || !transfer_has_room(&request->transfer, frame->length)) {
        return false;
    }
    transfer_fill(&request->transfer, frame->payload, frame->length, &lane->lane.session->link->copy_out);
    return true;
}

static void take_refusal(struct request *request, enum answer answer)
{
    if (answer == ANSWER_REVOKED) {
        remote_revoke(request->remote);
    }
    if (request->freed_put != 0) {
        request_fail_freed_put(request, refusals[answer].status, refusals[answer].cause);
    }
    if (request->access != NULL) {
        access_stop(request->access, refusals[answer].status, refusals[answer].cause);
    }
    request_finish(request, REQUEST_FAILED);
}

static bool is_whole(const struct request *request, const struct wire_frame *answer)
{
    if (request->type == WIRE_ATOMIC) {
        return answer->length == sizeof(uint64_t);
    }
    if (request->type == WIRE_ATTACH) {
        return answer->length == 0 || answer->length > EXPOSURE_SIZE;
    }
    return request->transfer.moved == request->transfer.size;
}

bool served_take_answer(struct rma_lane *lane, const struct wire_frame *frame)
{
    struct request *request = first_of(&lane->initiator.unanswered);
    if (request == NULL || frame->word >= ANSWERS || (frame->word == ANSWER_DONE && !is_whole(request, frame))) {
        return false;
    }
    if (frame->word != ANSWER_DONE) {
        take_refusal(request, (enum answer)frame->word);
        return true;
    }
    const struct access *access = request->access;
    if (request->type == WIRE_ATTACH && frame->length > 0) {
        remote_attach(request, frame);
        return true;
    }
    if (request->type == WIRE_ATOMIC && access != NULL && access->previous != NULL) {
        *access->previous = load_le(frame->payload, sizeof(uint64_t));
    }
    request_finish(request, REQUEST_SUCCEEDED);
    return true;
}
