#include "rma/target_request.h"

#include <stdio.h>
#include <stdlib.h>

static void start_device_atomics(struct registry *registry);

void target_request_free(struct target_request *request)
{
    ASSERT(!target_request_is_working(request));
    hold_release(&request->hold);
    layout_close(&request->layout);
    list_remove(&request->node);
    free(request);
}

void target_request_stop(struct target_request *request, enum answer answer)
{
    /* A write that is all on its way to the device is not taken back, so that the initiator hears the truth. */
    struct transfer *transfer = &request->transfer;
    if (transfer->state == TRANSFER_DRAINING && transfer->kind->is_incoming) {
        return;
    }
    if (request->answer == ANSWER_DONE) {
        request->answer = answer;
    }
    if (transfer_is_idle(transfer)) {
        list_remove(&request->turn);
        hold_release(&request->hold);
    } else {
        transfer_abort(transfer);
    }
}

void target_request_end(struct target_request *request)
{
    target_request_stop(request, ANSWER_CUT);
    if (!target_request_is_working(request)) {
        target_request_free(request);
        return;
    }
    /* As an operation would, it keeps the endpoint, and so the lane, from being freed. */
    struct operation_owner *owner = request->lane->lane.session->owner;
    request->outlives_lane = true;
    owner->pending++;
    engine_hold(owner->engine);
}

static void recall(struct hold *hold)
{
    struct target_request *request = CONTAINER_OF(hold, struct target_request, hold);
    target_request_stop(request, ANSWER_REVOKED);
    lane_want_write(&request->lane->lane);
}

/* It has been stopped, and a CUDA copy ends by itself. */
static bool cut_off(struct hold *hold)
{
    (void)hold;
    return true;
}

static void explain(struct hold *hold, char awaited[AWAITED_MAX])
{
    const struct target_request *request = CONTAINER_OF(hold, struct target_request, hold);
    snprintf(awaited, AWAITED_MAX, "a CUDA copy for %s", request->lane->lane.session->owner->peer);
}

static struct target_request *request_with(const struct transfer *transfer)
{
    return CONTAINER_OF(transfer, struct target_request, transfer);
}

static void transfer_failed(struct transfer *transfer, const struct failure *failure)
{
    struct target_request *request = request_with(transfer);
    request->answer = ANSWER_CUT;
    struct failure told;
    failure_record(&told, failure->status, "serving a region: %s", failure->cause);
    session_abandon(request->lane->lane.session, told.status, told.cause);
}

/* Whether it is served only because its region could not be registered for RDMA. */
static bool is_fallback(const struct target_request *request)
{
    const struct link *link = request->lane->lane.session->link;
    const ucomm_region *region = request->hold.exported != NULL ? request->hold.exported->region : NULL;
    return link != NULL && link->capabilities.is_one_sided && request->type != WIRE_ATOMIC && region != NULL &&
           region->is_direct && !link_memory_is_registered(&region->link_memory);
}

static void transfer_done(struct transfer *transfer, bool is_complete)
{
    struct target_request *request = request_with(transfer);
    struct lane *lane = &request->lane->lane;
    if (is_complete && is_fallback(request)) {
        rma_lane_traffic(request->lane)->bytes_fallback += transfer->size;
    }
    if (!request->outlives_lane) {
        hold_release(&request->hold);
        lane_want_write(lane);
        return;
    }
    struct operation_owner *owner = lane->session->owner;
    target_request_free(request);
    owner->pending--;
    engine_release(owner->engine);
    operation_owner_requeue(owner);
}

static void atomic_done(struct transfer *transfer, bool is_complete)
{
    struct registry *registry = request_with(transfer)->lane->registry;
    list_remove(&request_with(transfer)->turn);
    transfer_done(transfer, is_complete);
    start_device_atomics(registry);
}

static void exchange_word(struct transfer *transfer, struct chunk *chunk)
{
    uint8_t *word = (uint8_t *)&request_with(transfer)->word;
    memcpy(transfer->kind->is_incoming ? chunk->bytes : word, transfer->kind->is_incoming ? word : chunk->bytes,
           chunk->length);
}

static void copy_word(struct target_request *request, const struct transfer_kind *kind)
{
    transfer_init(&request->transfer, kind, &request->lane->target.atomics, &request->layout,
                  layout_size(&request->layout));
    transfer_start(&request->transfer, 0);
}

static void word_was_read(struct transfer *transfer, bool is_complete)
{
    static const struct transfer_kind write = {
        .is_incoming = true, .done = atomic_done, .failed = transfer_failed, .exchange = exchange_word};
    struct target_request *request = request_with(transfer);
    if (is_complete) {
        request->previous = atomic_apply(&request->atomic, &request->word);
        copy_word(request, &write);
    } else {
        atomic_done(transfer, false);
    }
}

/* An atomic on device memory is a read and then a write, so the worker does one at a time. */
static void start_device_atomics(struct registry *registry)
{
    static const struct transfer_kind read = {
        .done = word_was_read, .failed = transfer_failed, .exchange = exchange_word};
    if (registry->is_starting_atomic) {
        return; /* one has failed at once, and the loop below goes on to the next */
    }
    registry->is_starting_atomic = true;
    while (!list_is_empty(&registry->device_atomics)) {
        struct target_request *first = CONTAINER_OF(registry->device_atomics.next, struct target_request, turn);
        if (!transfer_is_idle(&first->transfer)) {
            break;
        }
        copy_word(first, &read);
    }
    registry->is_starting_atomic = false;
}

void target_request_start(struct target_request *request)
{
    if (request->answer != ANSWER_DONE) {
        return;
    }
    if (request->type == WIRE_ATOMIC && request->layout.device != NULL) {
        list_append(&request->lane->registry->device_atomics, &request->turn);
        start_device_atomics(request->lane->registry);
    } else if (request->type == WIRE_ATOMIC) {
        request->previous = atomic_apply(&request->atomic, request->layout.pieces->bytes);
        hold_release(&request->hold);
    } else if (request->transfer.size > 0) {
        transfer_start(&request->transfer, request->type == WIRE_PUT ? request->transfer.size : 0);
    }
}

static enum answer check_key(const struct exported_key *exported, const struct rma_lane *lane, struct request_head head,
                             uint8_t type)
{
    /* The endpoint is checked first, so that no answer tells another endpoint that the key exists. */
    if (exported == NULL || exported->is_revoked || (exported->scope.lane != NULL && exported->scope.lane != lane)) {
        return ANSWER_REVOKED;
    }
    if ((head.rights & ~exported->scope.rights) != 0) {
        return ANSWER_DENIED;
    }
    if (head.reach > exported->scope.length) {
        return ANSWER_OUT_OF_RANGE;
    }
    return type == WIRE_NOTIFY && exported->region->on_notify == NULL ? ANSWER_NO_ON_NOTIFY : ANSWER_DONE;
}

static void add_piece(struct target_request *request, uint64_t offset, size_t length)
{
    if (request->answer == ANSWER_DONE) {
        const struct exported_key *exported = request->hold.exported;
        layout_extend(&request->layout, exported->scope.data + offset, length,
                      (struct place){.device = exported->region->device});
    }
}

static bool read_table(struct target_request *request, uint64_t reach, const uint8_t *table, size_t size)
{
    static const struct transfer_kind put = {.is_incoming = true, .done = transfer_done, .failed = transfer_failed};
    static const struct transfer_kind get = {
        .done = transfer_done, .failed = transfer_failed, .label = rma_label_fragment};
    if (size % TABLE_ENTRY_SIZE != 0 || size > (size_t)SLICE_BLOCKS_MAX * TABLE_ENTRY_SIZE) {
        return false;
    }
    size_t total = 0;
    for (const uint8_t *entry = table; entry < table + size; entry += TABLE_ENTRY_SIZE) {
        uint64_t offset = load_le(entry, 8);
        size_t length = load_le(entry + 8, 4);
        if (length == 0 || offset > reach || length > reach - offset || length > SLICE_BYTES_MAX - total) {
            return false;
        }
        add_piece(request, offset, length);
        total += length;
    }
    struct target *target = &request->lane->target;
    bool is_put = request->type == WIRE_PUT;
    transfer_init(&request->transfer, is_put ? &put : &get, is_put ? &target->puts : &target->gets, &request->layout,
                  total);
    request->transfer.id = FLOW_TO_INITIATOR;

    /* A put's data follows with no grant, so the window must leave a chunk for it. */
    return request->layout.device == NULL || target->puts.chunk_count + target->gets.chunk_count < CHUNKS_IN_FLIGHT;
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
        return (head.rights == UCOMM_ACCESS_READ || head.rights == UCOMM_ACCESS_WRITE) && size >= NOTIFICATION_SIZE &&
               size <= NOTIFICATION_SIZE + UCOMM_NOTIFY_MAX;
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
    if (made == NULL || !layout_open(&made->layout, is_notification ? 0 : size / TABLE_ENTRY_SIZE)) {
        free(made);
        session_run_out_of_memory(lane->lane.session);
        return true;
    }
    list_init(&made->node);
    list_init(&made->turn);
    struct request_head head = head_read(frame->payload);
    struct exported_key *exported = exported_key_find(lane->registry, frame->word);
    made->answer = check_key(exported, lane, head, frame->type);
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
