#include "rma/served.h"

static const struct {
    int status;
    const char *cause;
} refusals[ANSWERS] = {
    [ANSWER_REVOKED] = {UCOMM_E_REVOKED, KEY_IS_REVOKED},
    [ANSWER_OUT_OF_RANGE] = {UCOMM_E_INVALID, "out of range: the region is shorter than the key says"},
    [ANSWER_DENIED] = {UCOMM_E_DENIED, "the region lacks a right that the key claims"},
    [ANSWER_NOT_HEARD] = {UCOMM_E_NOT_FOUND, "the data has moved, but the region has no on_notify"},
    [ANSWER_CUT] = {UCOMM_E_CANCELED, "the target gave it up"},
};

static struct request *first_of(const struct list *list)
{
    return list_is_empty(list) ? NULL : CONTAINER_OF(list->next, struct request, served);
}

static struct request_head transfer_head(const struct access *access, size_t length)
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

static void start_copy(struct request *request, enum copy_direction direction)
{
    struct failure failure;
    if (chunk_copy(request->slice.chunk, direction, &request->slice.layout, &failure) != UCOMM_OK) {
        access_break(request->access, failure.status, failure.cause);
    } else {
        rma_lane_traffic(request->lane)->bytes_staged += request->slice.length;
    }
}

void served_issue_slice(struct access *access)
{
    ucomm_block blocks[SLICE_BLOCKS_MAX];
    size_t fragment = access->lane->lane.session->link->shape.data_fragment;
    size_t count = access_cut(access, blocks, SLICE_BYTES_MAX / fragment * fragment);
    struct request *request =
        request_for_blocks(access, DIRECT_NONE, blocks, count, HEAD_SIZE + count * TABLE_ENTRY_SIZE);
    if (request == NULL) {
        return;
    }
    head_write(request->payload, transfer_head(access, access->operation.length));
    for (size_t i = 0; i < count; i++) {
        uint8_t *entry = request->payload + HEAD_SIZE + i * TABLE_ENTRY_SIZE;
        store_le(entry, 8, blocks[i].remote_offset);
        store_le(entry + 8, 4, blocks[i].length);
    }
    queue(request);
    if (request->slice.layout.device != NULL && request_stage(request) && request->type == WIRE_PUT) {
        start_copy(request, TO_HOST);
    }
}

bool served_prepare_notification(struct access *access, size_t length, uint64_t tag, const void *header,
                                 size_t header_length)
{
    struct request *notification = request_create(HEAD_SIZE + NOTIFICATION_SIZE + header_length, 0);
    if (notification != NULL) {
        notification->type = WIRE_NOTIFY;
        head_write(notification->payload, transfer_head(access, length));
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
    struct request *request = request_create(HEAD_SIZE + ATOMIC_SIZE, 0);
    if (request != NULL) {
        request->type = WIRE_ATOMIC;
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
    struct request *request = request_create(HEAD_SIZE, 0);
    if (request != NULL) {
        request->type = WIRE_ATTACH;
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
static bool send_request(struct request *request, unsigned *fragments)
{
    struct lane *lane = &request->lane->lane;
    struct wire_frame frame = {
        .type = request->type, .length = request->size, .word = request->remote->key.id, .payload = request->payload};
    if (slice_is_copying(&request->slice) || (!request->has_begun && lane_send_copy(lane, frame) == LINK_FULL)) {
        return false;
    }
    request->has_begun = true;
    if (request->type != WIRE_PUT || request->slice.moved == request->slice.length) {
        return true;
    }
    if (request->access == NULL) {
        return lane_send(lane, (struct wire_frame){.type = WIRE_CUT}) != LINK_FULL;
    }
    return slice_send(&request->slice, lane, FLOW_TO_TARGET, fragments);
}

static void await_answer(struct request *request)
{
    list_move(&request->lane->initiator.unanswered, &request->served);
    request_free_source(request);
}

void served_write(struct rma_lane *lane, unsigned fragments)
{
    struct request *request;
    /* After a failed copy, a chunk holds nothing that may be sent. */
    while ((request = first_of(&lane->initiator.unsent)) != NULL && !session_is_failing(lane->lane.session)) {
        if (!send_request(request, &fragments)) {
            lane->initiator.lender = request->slice.is_lent ? request : NULL;
            return;
        }
        await_answer(request);
    }
}

void served_take_back_loan(struct rma_lane *lane)
{
    struct request *request = lane->initiator.lender;
    if (request == NULL) {
        return;
    }
    lane->initiator.lender = NULL;
    request->slice.is_lent = false;
    if (request->is_over) {
        request_retire(request);
    } else if (access_is_stopped(request->access)) {
        request_leave(request);
    }
}

bool served_take_data(struct rma_lane *lane, const struct wire_frame *frame)
{
    struct request *request = first_of(&lane->initiator.unanswered);
    return request != NULL && request->type == WIRE_GET && slice_fill(&request->slice, frame);
}

static void take_refusal(struct request *request, enum answer answer)
{
    struct access *access = request->access;
    if (answer == ANSWER_REVOKED) {
        remote_revoke(request->remote);
    }
    if (request->freed_put != 0) {
        request_fail_freed_put(request, refusals[answer].status, refusals[answer].cause);
    }
    request->is_over = true;
    if (access != NULL) {
        access_stop(access, refusals[answer].status, refusals[answer].cause);
    } else {
        request_retire(request);
    }
}

static bool is_whole(const struct request *request, const struct wire_frame *answer)
{
    if (request->type == WIRE_ATOMIC) {
        return answer->length == sizeof(uint64_t);
    }
    if (request->type == WIRE_ATTACH) {
        return answer->length == 0 || answer->length > EXPOSURE_SIZE;
    }
    return request->slice.moved == request->slice.length;
}

bool served_take_answer(struct rma_lane *lane, const struct wire_frame *frame)
{
    /* The link may pass on a put's last fragment well before it says that it has finished with it. */
    struct request *lender = lane->initiator.lender;
    struct request *request = first_of(&lane->initiator.unanswered);
    if (request == NULL && lender != NULL && lender->slice.moved == lender->slice.length) {
        request = first_of(&lane->initiator.unsent);
    }
    if (request == NULL || frame->word >= ANSWERS || (frame->word == ANSWER_DONE && !is_whole(request, frame))) {
        return false;
    }
    list_remove(&request->served);
    if (frame->word != ANSWER_DONE) {
        take_refusal(request, (enum answer)frame->word);
        return true;
    }
    const struct access *access = request->access;
    if (request->type == WIRE_ATTACH && frame->length > 0) {
        remote_attach(request->remote, frame);
    } else if (request->type == WIRE_ATOMIC && access != NULL && access->previous != NULL) {
        *access->previous = load_le(frame->payload, sizeof(uint64_t));
    }
    if (request->type == WIRE_GET && request->slice.chunk != NULL) {
        request->is_over = true;
        start_copy(request, TO_DEVICE);
    } else {
        request_succeed(request);
    }
    return true;
}
