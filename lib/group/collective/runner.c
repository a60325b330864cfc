#include "group/collective/runner.h"

#include "group/collective/signature.h"
#include "group/fault.h"
#include "group/nccl/nccl.h"

#include <stdio.h>

/* So much is copied before the loop gets a turn. */
#define COPY_SLICE MIB

/* The search for a late rank starts half the timeout before the deadline, but no sooner than this, and is repeated at
 * half the remaining time down to the other. */
#define LONGEST_INQUIRY (500 * MILLISECOND)
#define SHORTEST_INQUIRY (20 * MILLISECOND)

/* The most that a collective gets anew if our own loop was away when a search or the deadline was due. */
#define REPRIEVE (250 * MILLISECOND)

static struct collective *first_in_queue(const struct runner *runner)
{
    return CONTAINER_OF(runner->queue.next, struct collective, operation.task.node);
}

static bool is_on_host(const struct collective *collective)
{
    return collective->input.device == NULL && collective->output.device == NULL && !collective->uses_nccl;
}

static void end(ucomm_group *group, struct collective *collective, int status)
{
    struct runner *runner = &group->runner;
    if (collective == runner->current) {
        runner->current = NULL;
        runner->stage = RUNNER_IDLE;
        step_io_stop(&runner->io);
        plan_end(&runner->plan);
        if (!is_on_host(collective)) {
            mirror_clear(&runner->mirror);
            runner->has_run_nccl = false;
        }
    }
    runner->finished += status == UCOMM_OK;
    timer_stop(group_engine(group), &collective->inquiry);
    collective_release(collective);
    operation_finish(&collective->operation, status, group->fault.failure.cause);
}

static void plan_step(struct runner *runner)
{
    runner->stage = plan_next(&runner->plan, &runner->io.step) ? RUNNER_PLANNED : RUNNER_EXCHANGED;
}

static void begin_exchange(ucomm_group *group, uint8_t *input, uint8_t *output)
{
    struct runner *runner = &group->runner;
    if (runner->has_run_nccl) {
        plan_begin_sum(&runner->plan, NULL, 0);
    } else if (runner->current->uses_nccl) {
        nccl_plan_signature_check(group);
    } else if (!plan_begin(&runner->plan, runner->current, input, output)) {
        group_run_out_of_memory(group);
    }
    if (!group_has_failed(group)) {
        plan_step(runner);
        step_io_begin(group, runner->current->signature);
    }
}

static bool begin(ucomm_group *group)
{
    struct runner *runner = &group->runner;
    if (list_is_empty(&runner->queue)) {
        return false;
    }
    struct collective *collective = first_in_queue(runner);
    if (runner->finished >= group->horizon) {
        fault_blame_leaver(group);
        return true;
    }
    if (collective->mark != NULL) {
        return false;
    }
    runner->current = collective;
    if (is_on_host(collective) || collective->uses_nccl) {
        begin_exchange(group, collective->input.data, collective->output.data);
    } else {
        runner->stage = RUNNER_LOADING;
        mirror_load(group);
    }
    return true;
}

/* Returns whether the copy is done. */
OFF_HOT_PATH static bool copy_slice(ucomm_group *group)
{
    struct step *step = &group->runner.io.step;
    size_t size = smaller(step->copy_length, COPY_SLICE);
    memcpy(step->copy_to, step->copy_from, size);
    step->copy_to += size;
    step->copy_from += size;
    step->copy_length -= size;
    if (step->copy_length > 0) {
        runner_wake(group);
    }
    return step->copy_length == 0;
}

static void end_exchange(ucomm_group *group)
{
    struct runner *runner = &group->runner;
    step_io_stop(&runner->io);
    if (is_on_host(runner->current) || runner->has_run_nccl) {
        end(group, runner->current, UCOMM_OK);
    } else if (runner->current->uses_nccl) {
        runner->stage = RUNNER_ON_NCCL;
        nccl_launch(group);
    } else {
        runner->stage = RUNNER_UNLOADING;
        mirror_unload(group);
    }
}

/* Returns false when there is nothing to do but wait. */
static bool move_on(ucomm_group *group)
{
    struct runner *runner = &group->runner;
    switch (runner->stage) {
    case RUNNER_IDLE:
        return begin(group);
    case RUNNER_PLANNED:
        runner->stage = RUNNER_POSTED;
        step_io_post(group);
        return true;
    case RUNNER_POSTED:
        if ((runner->io.step.copy_length > 0 && !copy_slice(group)) || !step_io_is_done(&runner->io)) {
            return false;
        }
        plan_step(runner);
        return true;
    case RUNNER_EXCHANGED:
        end_exchange(group);
        return true;
    default:
        if (runner_is_busy(runner)) {
            return false;
        }
        if (runner->stage == RUNNER_UNLOADING) {
            end(group, runner->current, UCOMM_OK);
        } else {
            runner->has_run_nccl = runner->stage == RUNNER_ON_NCCL;
            begin_exchange(group, runner->mirror.input, runner->mirror.output);
        }
        return true;
    }
}

OFF_HOT_PATH static void end_all(ucomm_group *group)
{
    struct runner *runner = &group->runner;
    if (runner_is_busy(runner)) {
        return;
    }
    while (!list_is_empty(&runner->queue)) {
        end(group, first_in_queue(runner), group->fault.failure.status);
    }
    operation_owner_requeue(&group->owner);
}

static void advance(ucomm_group *group)
{
    group->runner.is_advancing = true;
    while (!group_has_failed(group) && move_on(group)) {
    }
    group->runner.is_advancing = false;
    if (group_has_failed(group)) {
        end_all(group);
    }
}

HOT_PATH static void woken(struct task *task)
{
    advance(CONTAINER_OF(task, ucomm_group, runner.task));
}

void runner_wake(ucomm_group *group)
{
    task_queue(group_engine(group), &group->runner.task);
}

/* Nothing may be sent from here, but a collective that is over need not wait a round of polls for its task. */
void runner_note_step_done(ucomm_group *group)
{
    struct runner *runner = &group->runner;
    if (runner->is_advancing || group_has_failed(group)) {
        return;
    }
    if (runner->io.step.copy_length == 0) {
        plan_step(runner);
    }
    if (runner->stage == RUNNER_EXCHANGED && is_on_host(runner->current)) {
        end(group, runner->current, UCOMM_OK);
    }
    if (!list_is_empty(&runner->queue)) {
        runner_wake(group);
    }
}

static void inquire(struct timer *timer)
{
    struct collective *collective = CONTAINER_OF(timer, struct collective, inquiry);
    const struct operation *operation = &collective->operation;
    uint64_t deadline = operation->deadline.node.key;
    uint64_t now = clock_now();
    fault_inquire(group_of(operation));
    if (now + 2 * SHORTEST_INQUIRY <= deadline) {
        collective->inquiry_lead = (deadline - now) / 2;
        timer_start(operation->owner->engine, timer, deadline - collective->inquiry_lead);
    } else if (collective->inquiry_lead > 0) {
        collective->inquiry_lead = 0; /* the loop may yet go away, so it looks once more, just ahead of the deadline */
        timer_start(operation->owner->engine, timer, deadline - 1);
    }
}

/* The collective is catching up, so the rank that it waits for keeps changing. */
static void inquire_often(struct timer *timer)
{
    const struct operation *operation = &CONTAINER_OF(timer, struct collective, inquiry)->operation;
    fault_inquire(group_of(operation));
    timer_start(operation->owner->engine, timer, clock_now() + SHORTEST_INQUIRY);
}

/* Without the reprieve it would blame the rank that it happens to wait for, which has long been waiting for us. */
static void deadline_nears(struct timer *timer)
{
    struct collective *collective = CONTAINER_OF(timer, struct collective, inquiry);
    struct operation *operation = &collective->operation;
    uint64_t now = clock_now();
    uint64_t deadline = operation->deadline.node.key;
    bool is_overdue = now >= deadline + SHORTEST_INQUIRY;
    uint64_t fair_deadline = now + (is_overdue ? REPRIEVE : smaller(collective->inquiry_lead, REPRIEVE));
    if (fair_deadline >= deadline + SHORTEST_INQUIRY) {
        timer_start(operation->owner->engine, &operation->deadline, fair_deadline);
        timer->expire = inquire_often;
        inquire_often(timer);
    } else {
        inquire(timer);
    }
}

void runner_submit(ucomm_group *group, struct collective *collective, uint32_t timeout_ms)
{
    struct runner *runner = &group->runner;
    bool is_first = list_is_empty(&runner->queue);
    runner->started++;
    list_append(&runner->queue, &collective->operation.task.node);
    if (is_first || group_has_failed(group)) {
        advance(group);
    }
    /* Afterwards, so that the clock is read while the first message travels. */
    if (timeout_ms != 0 && collective->operation.kind != NULL) {
        uint64_t timeout = span_of_timeout(timeout_ms);
        uint64_t deadline = clock_now() + timeout;
        collective->inquiry.expire = deadline_nears;
        collective->inquiry_lead = smaller(timeout / 2, LONGEST_INQUIRY);
        timer_start(group_engine(group), &collective->operation.deadline, deadline);
        timer_start(group_engine(group), &collective->inquiry, deadline - collective->inquiry_lead);
    }
}

/* From a task, since the link may be reading a buffer further up the stack. */
void runner_halt(ucomm_group *group)
{
    step_io_stop(&group->runner.io);
    nccl_halt(group);
    runner_wake(group);
}

bool runner_is_busy(const struct runner *runner)
{
    return runner->io.borrower != NULL || runner->mirror.copies > 0 || nccl_is_busy(runner->team);
}

/* NCCL does not say whom it waits for, so the question goes round the ring to the first rank that does not answer. */
struct peer *runner_awaited(ucomm_group *group)
{
    const struct runner *runner = &group->runner;
    if (runner->stage == RUNNER_ON_NCCL && !group_has_failed(group)) {
        return group->peers[wrap_rank(group->rank + 1, group->size)];
    }
    return runner->io.from != NULL ? runner->io.from : runner->io.to;
}

static void blame_late_rank(struct operation *operation, const char *name)
{
    ucomm_group *group = group_of(operation);
    int suspect = fault_inquire(group);
    if (suspect == group->rank) {
        char awaited[AWAITED_MAX];
        runner_explain(operation, awaited);
        group_fail(group, UCOMM_E_TIMEOUT, suspect, "rank %d was late: its %s timed out waiting for %s", suspect, name,
                   awaited);
    } else {
        group_fail(group, UCOMM_E_TIMEOUT, suspect, "rank %d was late: rank %d's %s timed out waiting for it", suspect,
                   group->rank, name);
    }
}

int runner_abort(struct operation *operation, int status)
{
    ucomm_group *group = group_of(operation);
    const char *name = collective_traits[CONTAINER_OF(operation, struct collective, operation)->kind].name;
    if (group_has_failed(group)) {
        return UCOMM_E_NOT_FOUND;
    }
    if (status == UCOMM_E_TIMEOUT) {
        blame_late_rank(operation, name);
    } else {
        group_fail(group, status, group->rank, "rank %d canceled its %s", group->rank, name);
    }
    return UCOMM_OK;
}

void runner_explain(struct operation *operation, char awaited[AWAITED_MAX])
{
    ucomm_group *group = group_of(operation);
    const struct runner *runner = &group->runner;
    const struct peer *peer = runner_awaited(group);
    if (operation != &first_in_queue(runner)->operation) {
        snprintf(awaited, AWAITED_MAX, "the collectives before it");
    } else if (runner_is_busy(runner)) {
        snprintf(awaited, AWAITED_MAX, "%s", nccl_is_busy(runner->team) ? "NCCL" : "CUDA copies");
    } else if (peer != NULL) {
        snprintf(awaited, AWAITED_MAX, "rank %d", peer->rank);
    } else {
        snprintf(awaited, AWAITED_MAX, "%s", first_in_queue(runner)->mark != NULL ? "a CUDA stream" : "the loop");
    }
}

void runner_init(struct runner *runner)
{
    list_init(&runner->queue);
    list_init(&runner->io.early_peers);
    task_init(&runner->task, woken);
}

void runner_free(struct runner *runner)
{
    task_cancel(&runner->task);
    plan_free(&runner->plan);
    nccl_free(runner->team);
}
