#include "rma/job.h"

#include <stdio.h>
#include <stdlib.h>

static void start_device_atomic(struct registry *registry);

void job_let_go(struct job *job)
{
    if (!job_is_working(job)) {
        job->lane->target.chunks -= job->slice.chunk != NULL && job->type != FRAME_ATOMIC;
        slice_close(&job->slice);
        hold_release(&job->hold);
    }
}

void job_free(struct job *job)
{
    job_let_go(job);
    list_remove(&job->node);
    free(job);
}

void job_stop(struct job *job, enum answer answer)
{
    /* What has been done in full is not taken back, so that the initiator hears the truth. */
    bool is_landing = slice_is_copying(&job->slice) && (job->type == FRAME_PUT || job->has_read);
    if (job->answer == ANSWER_DONE && !is_landing) {
        job->answer = answer;
    }
    if (!slice_is_copying(&job->slice)) {
        list_remove(&job->turn); /* the first in line is always copying */
    }
    job_let_go(job);
}

static void recall(struct hold *hold)
{
    struct job *job = CONTAINER_OF(hold, struct job, hold);
    job_stop(job, ANSWER_REVOKED);
    lane_want_write(&job->lane->lane);
}

static bool cut_off(struct hold *hold)
{
    struct job *job = CONTAINER_OF(hold, struct job, hold);
    if (job->slice.is_lent) {
        session_abandon(job->lane->lane.session, UCOMM_E_TIMEOUT,
                        "the peer stalled in the middle of a get, and was cut off by a revoke");
    }
    return true;
}

static void explain(struct hold *hold, char awaited[AWAITED_MAX])
{
    const struct job *job = CONTAINER_OF(hold, struct job, hold);
    snprintf(awaited, AWAITED_MAX, "%s %s", job->slice.is_lent ? "a fragment to be taken in by" : "a CUDA copy for",
             job->lane->lane.session->owner->peer);
}

static void fail_on_device(struct job *job, const struct failure *failure)
{
    job->answer = ANSWER_CUT;
    struct failure told;
    failure_record(&told, failure->status, "serving a region: %s", failure->cause);
    session_abandon(job->lane->lane.session, told.status, told.cause);
}

/* The endpoint, and so the lane, must outlive the copy. */
static bool start_copy(struct job *job, enum copy_direction direction)
{
    struct failure failure;
    if (chunk_copy(job->slice.chunk, direction, &job->slice.layout, &failure) != UCOMM_OK) {
        fail_on_device(job, &failure);
        return false;
    }
    rma_lane_traffic(job->lane)->bytes_staged += job->type != FRAME_ATOMIC ? job->slice.length : 0;
    struct operation_owner *owner = job->lane->lane.session->owner;
    owner->pending++;
    engine_hold(owner->engine);
    return true;
}

/* Returns whether the new value is on its way to the device. */
static bool write_device_atomic(struct job *job)
{
    if (job->has_read || job->answer != ANSWER_DONE) {
        return false;
    }
    job->has_read = true;
    job->previous = atomic_apply(&job->atomic, job->slice.chunk->bytes);
    return start_copy(job, TO_DEVICE);
}

static void copied(struct chunk *chunk, const struct failure *failure)
{
    struct job *job = CONTAINER_OF(chunk->taker, struct job, slice);
    struct rma_lane *lane = job->lane;
    struct operation_owner *owner = lane->lane.session->owner;
    owner->pending--;
    engine_release(owner->engine);
    if (failure != NULL) {
        fail_on_device(job, failure);
    }
    if (job->type == FRAME_ATOMIC) {
        if (write_device_atomic(job)) {
            return;
        }
        list_remove(&job->turn);
        start_device_atomic(lane->registry);
    }
    if (rma_lane_has_ended(lane)) {
        job_free(job);
        operation_owner_nudge(owner);
        return;
    }
    if (job->type != FRAME_GET || job->answer != ANSWER_DONE) {
        job_let_go(job);
    }
    lane_want_write(&lane->lane);
}

static bool stage(struct job *job)
{
    struct failure failure;
    if (slice_stage(&job->slice, copied, &failure) != UCOMM_OK) {
        fail_on_device(job, &failure);
        return false;
    }
    job->lane->target.chunks += job->type != FRAME_ATOMIC;
    return true;
}

/* It is a read and then a write, so the worker does one at a time. */
static void start_device_atomic(struct registry *registry)
{
    LIST_FOR_EACH (node, &registry->device_atomics) {
        struct job *job = CONTAINER_OF(node, struct job, turn);
        if (slice_is_copying(&job->slice) || (stage(job) && start_copy(job, TO_HOST))) {
            return;
        }
        job_stop(job, ANSWER_CUT);
    }
}

static void start_atomic(struct job *job)
{
    if (job->slice.layout.device != NULL) {
        list_append(&job->lane->registry->device_atomics, &job->turn);
        start_device_atomic(job->lane->registry);
    } else {
        job->previous = atomic_apply(&job->atomic, job->slice.layout.pieces->bytes);
        job_let_go(job);
    }
}

static void start_put(struct job *job)
{
    bool is_on_device = job->slice.layout.device != NULL;
    if (job->slice.moved == job->slice.length) {
        if (is_on_device) {
            start_copy(job, TO_DEVICE);
        }
        job_let_go(job);
    } else if (is_on_device && !stage(job)) {
        job_let_go(job);
    }
}

void job_start(struct job *job)
{
    if (job->answer != ANSWER_DONE) {
        return;
    }
    if (job->type == FRAME_PUT) {
        start_put(job);
    } else if (job->type == FRAME_ATOMIC) {
        start_atomic(job);
    } else if (job->type == FRAME_GET && job->slice.layout.device != NULL && stage(job)) {
        start_copy(job, TO_HOST);
    }
}

static enum answer judge(const struct grant *grant, struct request_head head, uint8_t type)
{
    if (grant == NULL || grant->is_revoked) {
        return ANSWER_REVOKED;
    }
    if ((head.rights & ~grant->region->rights) != 0) {
        return ANSWER_DENIED;
    }
    if (head.reach > grant->region->length) {
        return ANSWER_OUT_OF_RANGE;
    }
    return type == FRAME_NOTIFY && grant->region->on_notify == NULL ? ANSWER_NOT_HEARD : ANSWER_DONE;
}

static void add_piece(struct job *job, uint64_t offset, size_t length)
{
    if (job->answer == ANSWER_DONE) {
        const ucomm_region *region = job->hold.grant->region;
        slice_add(&job->slice, region->data + offset, length, region->device);
    } else {
        job->slice.length += length;
    }
}

static bool read_table(struct job *job, uint64_t reach, const uint8_t *table, size_t size)
{
    if (size % TABLE_ENTRY_SIZE != 0 || size > (size_t)SLICE_BLOCKS_MAX * TABLE_ENTRY_SIZE) {
        return false;
    }
    for (const uint8_t *entry = table; entry < table + size; entry += TABLE_ENTRY_SIZE) {
        uint64_t offset = load_le(entry, 8);
        size_t length = load_le(entry + 8, 4);
        if (length == 0 || offset > reach || length > reach - offset || length > SLICE_BYTES_MAX - job->slice.length) {
            return false;
        }
        add_piece(job, offset, length);
    }
    return job->slice.layout.device == NULL || job->lane->target.chunks < CHUNKS_IN_FLIGHT;
}

static bool read_atomic(struct job *job, struct request_head head, const uint8_t *body, size_t size)
{
    size_t width = atomic_width(head.detail);
    if (size != ATOMIC_SIZE || !atomic_is_known(head.detail) || head.reach < width || head.reach % width != 0) {
        return false;
    }
    job->atomic = (struct atomic){head.detail, load_le(body, 8), load_le(body + 8, 8)};
    add_piece(job, head.reach - width, width);
    return true;
}

static bool read_body(struct job *job, struct request_head head, const uint8_t *body, size_t size)
{
    switch (job->type) {
    case FRAME_PUT:
        return head.rights == UCOMM_ACCESS_WRITE && read_table(job, head.reach, body, size);
    case FRAME_GET:
        return head.rights == UCOMM_ACCESS_READ && read_table(job, head.reach, body, size);
    case FRAME_ATOMIC:
        return head.rights == UCOMM_ACCESS_ATOMIC && read_atomic(job, head, body, size);
    case FRAME_NOTIFY:
        job->notice_size = size;
        memcpy(job->notice, body, size);
        return size >= NOTICE_SIZE && size <= NOTICE_SIZE + UCOMM_NOTIFY_MAX;
    default:
        job->ways = head.detail;
        return job->type == FRAME_ATTACH && size == 0;
    }
}

bool job_read(struct rma_lane *lane, const struct frame *frame, struct job **job)
{
    static const struct hold_kind kind = {recall, cut_off, explain};

    *job = NULL;
    if (frame->length < HEAD_SIZE) {
        return false;
    }
    size_t size = frame->length - HEAD_SIZE;
    bool is_notice = frame->type == FRAME_NOTIFY;
    struct job *made = malloc(sizeof *made + (is_notice ? size : 0));
    if (made != NULL) {
        *made = (struct job){.lane = lane, .type = frame->type};
    }
    if (made == NULL || !slice_open(&made->slice, is_notice ? 0 : size / TABLE_ENTRY_SIZE)) {
        free(made);
        session_run_out_of_memory(lane->lane.session);
        return true;
    }
    list_init(&made->node);
    list_init(&made->turn);
    struct request_head head = head_read(frame->payload);
    struct grant *grant = grant_find(lane->registry, frame->word);
    made->answer = judge(grant, head, frame->type);
    if (made->answer == ANSWER_DONE) {
        hold_take(&made->hold, &kind, grant);
    }
    if (!read_body(made, head, frame->payload + HEAD_SIZE, size)) {
        job_free(made);
        return false;
    }
    *job = made;
    return true;
}
