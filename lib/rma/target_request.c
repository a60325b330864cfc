#include "rma/target_request.h"

#include <stdio.h>
#include <stdlib.h>

static void start_device_atomic(struct registry *registry);

void target_request_let_go(struct target_request *request)
{
    if (!target_request_is_working(request)) {
        request->lane->target.chunks -= request->slice.chunk != NULL && request->type != WIRE_ATOMIC;
        slice_close(&request->slice);
        hold_release(&request->hold);
    }
}

void target_request_free(struct target_request *request)
{
    target_request_let_go(request);
    list_remove(&request->node);
    free(request);
}

void target_request_stop(struct target_request *request, enum answer answer)
{
    /* What has been done in full is not taken back, so that the initiator hears the truth. */
    bool is_landing = slice_is_copying(&request->slice) && (request->type == WIRE_PUT || request->has_read);
    if (request->answer == ANSWER_DONE && !is_landing) {
        request->answer = answer;
    }
    if (!slice_is_copying(&request->slice)) {
        list_remove(&request->turn); /* the first in line is always copying */
    }
    target_request_let_go(request);
}

static void recall(struct hold *hold)
{
    struct target_request *request = CONTAINER_OF(hold, struct target_request, hold);
    target_request_stop(request, ANSWER_REVOKED);
    lane_want_write(&request->lane->lane);
}

static bool cut_off(struct hold *hold)
{
    struct target_request *request = CONTAINER_OF(hold, struct target_request, hold);
    if (request->slice.is_lent) {
        session_abandon(request->lane->lane.session, UCOMM_E_TIMEOUT,
                        "the peer stalled in the middle of a get, and was cut off by a revoke");
    }
    return true;
}

static void explain(struct hold *hold, char awaited[AWAITED_MAX])
{
    const struct target_request *request = CONTAINER_OF(hold, struct target_request, hold);
    snprintf(awaited, AWAITED_MAX, "%s %s", request->slice.is_lent ? "a fragment to be taken in by" : "a CUDA copy for",
             request->lane->lane.session->owner->peer);
}

static void fail_on_device(struct target_request *request, const struct failure *failure)
{
    request->answer = ANSWER_CUT;
    struct failure told;
    failure_record(&told, failure->status, "serving a region: %s", failure->cause);
    session_abandon(request->lane->lane.session, told.status, told.cause);
}

/* The endpoint, and so the lane, must outlive the copy. */
static bool start_copy(struct target_request *request, enum copy_direction direction)
{
    struct failure failure;
    if (chunk_copy(request->slice.chunk, direction, &request->slice.layout, &failure) != UCOMM_OK) {
        fail_on_device(request, &failure);
        return false;
    }
    rma_lane_traffic(request->lane)->bytes_staged += request->type != WIRE_ATOMIC ? request->slice.length : 0;
    struct operation_owner *owner = request->lane->lane.session->owner;
    owner->pending++;
    engine_hold(owner->engine);
    return true;
}

/* Returns whether the new value is on its way to the device. */
static bool write_device_atomic(struct target_request *request)
{
    if (request->has_read || request->answer != ANSWER_DONE) {
        return false;
    }
    request->has_read = true;
    request->previous = atomic_apply(&request->atomic, request->slice.chunk->bytes);
    return start_copy(request, TO_DEVICE);
}

static void copied(struct chunk *chunk, const struct failure *failure)
{
    struct target_request *request = CONTAINER_OF(chunk->taker, struct target_request, slice);
    struct rma_lane *lane = request->lane;
    struct operation_owner *owner = lane->lane.session->owner;
    owner->pending--;
    engine_release(owner->engine);
    if (failure != NULL) {
        fail_on_device(request, failure);
    }
    if (request->type == WIRE_ATOMIC) {
        if (write_device_atomic(request)) {
            return;
        }
        list_remove(&request->turn);
        start_device_atomic(lane->registry);
    }
    if (rma_lane_has_ended(lane)) {
        target_request_free(request);
        operation_owner_requeue(owner);
        return;
    }
    if (request->type != WIRE_GET || request->answer != ANSWER_DONE) {
        target_request_let_go(request);
    }
    lane_want_write(&lane->lane);
}

static bool stage(struct target_request *request)
{
    struct failure failure;
    if (slice_stage(&request->slice, copied, &failure) != UCOMM_OK) {
        fail_on_device(request, &failure);
        return false;
    }
    request->lane->target.chunks += request->type != WIRE_ATOMIC;
    return true;
}

/* It is a read and then a write, so the worker does one at a time. */
static void start_device_atomic(struct registry *registry)
{
    LIST_FOR_EACH (node, &registry->device_atomics) {
        struct target_request *request = CONTAINER_OF(node, struct target_request, turn);
        if (slice_is_copying(&request->slice) || (stage(request) && start_copy(request, TO_HOST))) {
            return;
        }
        target_request_stop(request, ANSWER_CUT);
    }
}

static void start_atomic(struct target_request *request)
{
    if (request->slice.layout.device != NULL) {
        list_append(&request->lane->registry->device_atomics, &request->turn);
        start_device_atomic(request->lane->registry);
    } else {
        request->previous = atomic_apply(&request->atomic, request->slice.layout.pieces->bytes);
        target_request_let_go(request);
    }
}

static void start_put(struct target_request *request)
{
    bool is_on_device = request->slice.layout.device != NULL;
    if (request->slice.moved == request->slice.length) {
        if (is_on_device) {
            start_copy(request, TO_DEVICE);
        }
        target_request_let_go(request);
    } else if (is_on_device && !stage(request)) {
        target_request_let_go(request);
    }
}

void target_request_start(struct target_request *request)
{
    if (request->answer != ANSWER_DONE) {
        return;
    }
    if (request->type == WIRE_PUT) {
        start_put(request);
    } else if (request->type == WIRE_ATOMIC) {
        start_atomic(request);
    } else if (request->type == WIRE_GET && request->slice.layout.device != NULL && stage(request)) {
        start_copy(request, TO_HOST);
    }
}

static enum answer judge(const struct exported_key *exported, struct request_head head, uint8_t type)
{
    if (exported == NULL || exported->is_revoked) {
        return ANSWER_REVOKED;
    }
    if ((head.rights & ~exported->region->rights) != 0) {
        return ANSWER_DENIED;
    }
    if (head.reach > exported->region->length) {
        return ANSWER_OUT_OF_RANGE;
    }
    return type == WIRE_NOTIFY && exported->region->on_notify == NULL ? ANSWER_NOT_HEARD : ANSWER_DONE;
}

static void add_piece(struct target_request *request, uint64_t offset, size_t length)
{
    if (request->answer == ANSWER_DONE) {
        const ucomm_region *region = request->hold.exported->region;
        slice_add(&request->slice, region->data + offset, length, region->device);
    } else {
        request->slice.length += length;
    }
}

static bool read_table(struct target_request *request, uint64_t reach, const uint8_t *table, size_t size)
{
    if (size % TABLE_ENTRY_SIZE != 0 || size > (size_t)SLICE_BLOCKS_MAX * TABLE_ENTRY_SIZE) {
        return false;
    }
    for (const uint8_t *entry = table; entry < table + size; entry += TABLE_ENTRY_SIZE) {
        uint64_t offset = load_le(entry, 8);
        size_t length = load_le(entry + 8, 4);
        if (length == 0 || offset > reach || length > reach - offset ||
            length > SLICE_BYTES_MAX - request->slice.length) {
            return false;
        }
        add_piece(request, offset, length);
    }
    return request->slice.layout.device == NULL || request->lane->target.chunks < CHUNKS_IN_FLIGHT;
}

static bool read_atomic(struct target_request *request, struct request_head head, const uint8_t *body, size_t size)
{
    size_t width = atomic_width(head.detail);
    if (size != ATOMIC_SIZE || !atomic_is_known(head.detail) || head.reach < width || head.reach % width != 0) {
        return false;
    }
    request->atomic = (struct atomic){head.detail, load_le(body, 8), load_le(body + 8, 8)};
    add_piece(request, head.reach - width, width);
    return true;
}

static bool read_body(struct target_request *request, struct request_head head, const uint8_t *body, size_t size)
{
    switch (request->type) {
    case WIRE_PUT:
        return head.rights == UCOMM_ACCESS_WRITE && read_table(request, head.reach, body, size);
    case WIRE_GET:
        return head.rights == UCOMM_ACCESS_READ && read_table(request, head.reach, body, size);
    case WIRE_ATOMIC:
        return head.rights == UCOMM_ACCESS_ATOMIC && read_atomic(request, head, body, size);
    case WIRE_NOTIFY:
        request->notification_size = size;
        memcpy(request->notification, body, size);
        return size >= NOTIFICATION_SIZE && size <= NOTIFICATION_SIZE + UCOMM_NOTIFY_MAX;
    default:
        request->paths = head.detail;
        return request->type == WIRE_ATTACH && size == 0;
    }
}

bool target_request_read(struct rma_lane *lane, const struct wire_frame *frame, struct target_request **request)
{
    static const struct hold_kind kind = {recall, cut_off, explain};

    *request = NULL;
    if (frame->length < HEAD_SIZE) {
        return false;
    }
    size_t size = frame->length - HEAD_SIZE;
    bool is_notification = frame->type == WIRE_NOTIFY;
    struct target_request *made = malloc(sizeof *made + (is_notification ? size : 0));
    if (made != NULL) {
        *made = (struct target_request){.lane = lane, .type = frame->type};
    }
    if (made == NULL || !slice_open(&made->slice, is_notification ? 0 : size / TABLE_ENTRY_SIZE)) {
        free(made);
        session_run_out_of_memory(lane->lane.session);
        return true;
    }
    list_init(&made->node);
    list_init(&made->turn);
    struct request_head head = head_read(frame->payload);
    struct exported_key *exported = exported_key_find(lane->registry, frame->word);
    made->answer = judge(exported, head, frame->type);
    if (made->answer == ANSWER_DONE) {
        hold_take(&made->hold, &kind, exported);
    }
    if (!read_body(made, head, frame->payload + HEAD_SIZE, size)) {
        target_request_free(made);
        return false;
    }
    *request = made;
    return true;
}
