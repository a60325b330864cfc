#include "rma/target.h"

#include "rma/attachment.h"
#include "rma/job.h"

#include <stdio.h>

static struct job *oldest(const struct rma_lane *lane)
{
    return list_is_empty(&lane->target.jobs) ? NULL : job_at(lane->target.jobs.next);
}

static void deliver_notice(const struct job *job)
{
    const ucomm_region *region = job->hold.grant->region;
    size_t header_length = job->notice_size - NOTICE_SIZE;
    region->on_notify(&(ucomm_result){.endpoint = job->lane->lane.session->owner->endpoint,
                                      .rank = job->lane->lane.session->owner->rank,
                                      .tag = load_le(job->notice, 8),
                                      .length = load_le(job->notice + 8, 8),
                                      .message = "success",
                                      .header = header_length > 0 ? job->notice + NOTICE_SIZE : NULL,
                                      .header_length = header_length},
                      region->arg);
}

/* All in one task, so that they cannot arrive faster than they are delivered. */
static void deliver_notices(struct task *task)
{
    struct target *target = CONTAINER_OF(task, struct target, notifier);
    LIST_FOR_EACH (node, &target->notices) {
        deliver_notice(job_at(node));
        if (process_is_forked) {
            return;
        }
        job_free(job_at(node));
    }
}

static void let_notice_be(struct hold *hold)
{
    (void)hold;
}

static bool notice_is_due(struct hold *hold)
{
    (void)hold;
    return true;
}

static void explain_notice(struct hold *hold, char awaited[AWAITED_MAX])
{
    snprintf(awaited, AWAITED_MAX, "on_notify to be called for %s",
             CONTAINER_OF(hold, struct job, hold)->lane->lane.session->owner->peer);
}

/* Its initiator has been told that it is delivered, so a revoke waits for that. */
static void queue_notice(struct job *job)
{
    static const struct hold_kind kind = {let_notice_be, notice_is_due, explain_notice};
    job->hold.kind = &kind;
    list_move(&job->lane->target.notices, &job->node);
    if (job->lane->target.may_notify) {
        target_start_notices(job->lane);
    }
}

static void answer(struct job *job)
{
    struct rma_lane *lane = job->lane;
    bool is_done = job->answer == ANSWER_DONE;
    uint8_t previous[8];
    store_le(previous, sizeof previous, job->previous);
    if (!is_done || job->type != FRAME_ATTACH || !attachment_offer(lane, job->hold.grant, job->ways)) {
        lane_note(&lane->lane, (struct frame){.type = FRAME_ANSWER,
                                              .word = job->answer,
                                              .length = is_done && job->type == FRAME_ATOMIC ? sizeof previous : 0,
                                              .payload = previous});
    }
    lane->target.job_count--;
    if (is_done && job->type == FRAME_PUT) {
        rma_lane_traffic(lane)->bytes_served_in += job->slice.length;
    } else if (is_done && job->type == FRAME_GET) {
        rma_lane_traffic(lane)->bytes_served_out += job->slice.length;
    }
    if (is_done && job->type == FRAME_NOTIFY) {
        queue_notice(job);
    } else {
        job_free(job);
    }
}

static bool has_data_to_send(const struct job *job)
{
    return job->type == FRAME_GET && job->answer == ANSWER_DONE && job->slice.moved < job->slice.length;
}

/* An attach can arrive just before the session opens, and which ways there are is not known until then. */
static bool is_due(const struct job *job)
{
    const struct session *session = job->lane->lane.session;
    return job != job->lane->target.filling && !job_is_working(job) && !session_is_doomed(session) &&
           (job->type != FRAME_ATTACH || session->link != NULL);
}

/* Returns a get that is next, and whose data is ready to be sent. */
static struct job *answer_finished(struct rma_lane *lane)
{
    struct job *job;
    while ((job = oldest(lane)) != NULL && is_due(job)) {
        if (has_data_to_send(job)) {
            return job;
        }
        answer(job);
    }
    return NULL;
}

static void advance(struct rma_lane *lane)
{
    if (answer_finished(lane) != NULL) {
        lane_want_write(&lane->lane);
    }
}

bool target_take_request(struct rma_lane *lane, const struct frame *frame)
{
    struct target *target = &lane->target;
    struct job *job;
    if (target->filling != NULL || target->job_count == WINDOW_REQUESTS || !job_read(lane, frame, &job)) {
        return false;
    }
    if (job != NULL) {
        list_append(&target->jobs, &job->node);
        target->job_count++;
        if (job->type == FRAME_PUT && job->slice.length > 0) {
            target->filling = job;
        }
        job_start(job);
        advance(lane);
    }
    return true;
}

bool target_take_data(struct rma_lane *lane, const struct frame *frame)
{
    struct job *job = lane->target.filling;
    if (job == NULL || !slice_fill(&job->slice, frame)) {
        return false;
    }
    if (job->slice.moved == job->slice.length) {
        lane->target.filling = NULL;
        job_start(job);
        advance(lane);
    }
    return true;
}

bool target_take_cut(struct rma_lane *lane)
{
    struct job *job = lane->target.filling;
    if (job == NULL) {
        return false;
    }
    lane->target.filling = NULL;
    job_stop(job, ANSWER_CUT);
    advance(lane);
    return true;
}

void target_take_back_loan(struct rma_lane *lane)
{
    struct job *job = oldest(lane);
    if (job != NULL && job->slice.is_lent) {
        job->slice.is_lent = false;
        if (!has_data_to_send(job)) {
            job_let_go(job);
        }
    }
}

void target_write(struct rma_lane *lane, unsigned fragments)
{
    struct job *job;
    while ((job = answer_finished(lane)) != NULL && lane_write_notes(&lane->lane)) {
        if (!slice_send(&job->slice, &lane->lane, FLOW_TO_INITIATOR, &fragments)) {
            return;
        }
    }
    lane_write_notes(&lane->lane);
}

bool target_is_lending(const struct rma_lane *lane)
{
    return oldest(lane) != NULL && oldest(lane)->slice.is_lent;
}

void target_init(struct rma_lane *lane)
{
    struct target *target = &lane->target;
    list_init(&target->jobs);
    list_init(&target->notices);
    list_init(&target->attachments);
    task_init(&target->notifier, deliver_notices);
}

void target_start_notices(struct rma_lane *lane)
{
    lane->target.may_notify = true;
    if (!list_is_empty(&lane->target.notices)) {
        task_queue(lane->registry->owner.engine, &lane->target.notifier);
    }
}

/* A job whose copy is in flight frees itself. */
void target_end(struct rma_lane *lane)
{
    lane->target.filling = NULL;
    LIST_FOR_EACH (node, &lane->target.jobs) {
        struct job *job = job_at(node);
        job->slice.is_lent = false;
        job_stop(job, ANSWER_CUT);
        if (!job_is_working(job)) {
            job_free(job);
        }
    }
    attachments_end(lane);
}

void target_free(struct rma_lane *lane)
{
    task_cancel(&lane->target.notifier);
    LIST_FOR_EACH (node, &lane->target.notices) {
        job_free(job_at(node));
    }
}
