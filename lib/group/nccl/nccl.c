#include "base/program_state.h"
#include "core/blocking_job.h"
#include "group/collective/signature.h"
#include "group/nccl/nccl_calls.h"

#include <stdlib.h>

enum team_state {
    TEAM_RESTING,
    TEAM_STARTING,  /* NCCL is making the communicator */
    TEAM_ENQUEUING, /* it has the call, but may not have put it on the stream yet */
    TEAM_RUNNING,   /* until the stream reaches the mark */
    TEAM_ABORTING
};

/* What the ranks add up before each call, in this host's byte order. */
struct signature_check {
    uint64_t balance; /* a hash of each block that is given, less one of each that is taken */
    union {
        ncclUniqueId id; /* rank 0's, the first time */
        uint64_t words[sizeof(ncclUniqueId) / sizeof(uint64_t)];
    };
};

struct nccl_team {
    ucomm_group *group;
    enum team_state state;
    ncclComm_t communicator; /* NULL before it is made, and once it is being aborted */
    cuda_stream *stream;
    bool is_stream_busy; /* something may be on it */
    struct stream_mark *mark;
    struct poller poller;
    struct signature_check signature_check;
};

struct abort_blocking_job {
    struct blocking_job blocking_job;
    struct nccl_team *team;
    ncclComm_t communicator;
    cuda_context *context;
};

static void fail(const struct nccl_team *team, const struct failure *failure)
{
    ucomm_group *group = team->group;
    group_fail(group, failure->status, group->rank, "rank %d has failed: %s", group->rank, failure->cause);
}

static int check(ncclResult_t result, const char *action, struct failure *failure)
{
    if (result == ncclSuccess || result == ncclInProgress) {
        return UCOMM_OK;
    }
    return FAIL(failure, UCOMM_E_DEVICE, "NCCL could not %s: %s (%d)", action, nccl.ncclGetErrorString(result),
                (int)result);
}

/* Does it with the worker's context current. */
static void on_device(struct nccl_team *team, int (*action)(struct nccl_team *team, struct failure *failure))
{
    struct failure failure;
    int status = cuda_enter(team->group->worker->bound_context, &failure);
    if (status == UCOMM_OK) {
        status = action(team, &failure);
        cuda_leave();
    }
    if (status != UCOMM_OK) {
        fail(team, &failure);
    }
}

static int destroy_stream(struct nccl_team *team, struct failure *failure)
{
    (void)failure;
    cuda_destroy_stream(team->stream);
    team->stream = NULL;
    return UCOMM_OK;
}

static void arm_poller(struct nccl_team *team)
{
    team->state = TEAM_RESTING;
    team->is_stream_busy = false;
    if (team->communicator == NULL && team->stream != NULL) {
        on_device(team, destroy_stream); /* now, since a worker that is destroyed lets go of its context first */
    }
    runner_wake(team->group);
}

static void stream_has_passed(void *owner, const struct failure *failure)
{
    struct nccl_team *team = owner;
    team->mark = NULL;
    arm_poller(team);
    /* A kernel that gave up leaves the stream as one that succeeded does. */
    struct failure late;
    ncclResult_t result = ncclSuccess;
    if (failure == NULL && team->communicator != NULL) {
        nccl.ncclCommGetAsyncError(team->communicator, &result);
        failure = check(result, "run the collective", &late) != UCOMM_OK ? &late : NULL;
    }
    if (failure != NULL) {
        fail(team, failure);
    }
}

static int mark_stream(struct nccl_team *team, struct failure *failure)
{
    int status = stream_mark_set(team->group->worker, team->stream, NULL, stream_has_passed, team, &team->mark);
    if (status != UCOMM_OK) {
        *failure = *call_failure();
    }
    return status;
}

static int enqueue(struct nccl_team *team, struct failure *failure)
{
    if (team->stream == NULL) {
        int status = cuda_create_stream(&team->stream, failure);
        if (status != UCOMM_OK) {
            return status;
        }
    }
    team->state = TEAM_ENQUEUING;
    team->is_stream_busy = true;
    struct program_state program;
    program_state_suspend(&program);
    ncclResult_t result = nccl_enqueue(team->group, team->communicator, team->stream);
    program_state_resume(&program);
    return check(result, "start the collective", failure);
}

static int move_on(struct nccl_team *team, struct failure *failure)
{
    ncclResult_t result = ncclSuccess;
    ncclResult_t asking = nccl.ncclCommGetAsyncError(team->communicator, &result);
    const char *action = team->state == TEAM_STARTING ? "make its communicator" : "run the collective";
    int status = check(asking != ncclSuccess ? asking : result, action, failure);
    if (status != UCOMM_OK || result == ncclInProgress || team->state == TEAM_RUNNING) {
        return status;
    }
    if (team->state == TEAM_STARTING) {
        return enqueue(team, failure);
    }
    team->state = TEAM_RUNNING;
    return mark_stream(team, failure);
}

static bool poll_team(struct poller *poller)
{
    struct nccl_team *team = CONTAINER_OF(poller, struct nccl_team, poller);
    enum team_state before = team->state;
    if (before == TEAM_RESTING || team->communicator == NULL) {
        poller_stop(poller);
        return false;
    }
    on_device(team, move_on);
    return team->state != before;
}

/* NCCL has no descriptor, so the engine goes on polling from a timer. */
static bool arm_if_idle(struct poller *poller)
{
    return CONTAINER_OF(poller, struct nccl_team, poller)->state == TEAM_RESTING;
}

static uint64_t balance_of(const ucomm_group *group)
{
    uint64_t balance = 0;
    uint64_t self = (uint64_t)group->rank;
    for (int rank = 0; rank < group->size; rank++) {
        size_t given = nccl_block_given(group, rank).length;
        size_t taken = nccl_block_taken(group, rank).length;
        balance += token_derive(self, given, (uint64_t)rank) - token_derive((uint64_t)rank, taken, self);
    }
    return balance;
}

static int make_id(struct nccl_team *team, struct failure *failure)
{
    struct program_state program;
    program_state_suspend(&program);
    ncclResult_t result = nccl.ncclGetUniqueId(&team->signature_check.id);
    program_state_resume(&program);
    return check(result, "make an id", failure);
}

OFF_HOT_PATH void nccl_plan_signature_check(ucomm_group *group)
{
    struct runner *runner = &group->runner;
    bool is_first = runner->team == NULL;
    if (is_first) {
        runner->team = calloc(1, sizeof *runner->team);
        if (runner->team == NULL) {
            group_run_out_of_memory(group);
            return;
        }
        runner->team->group = group;
        poller_init(&runner->team->poller, group_engine(group), poll_team, arm_if_idle);
    }
    struct signature_check *signature_check = &runner->team->signature_check;
    if (is_first && group->rank == 0) {
        on_device(runner->team, make_id);
    }
    signature_check->balance = kind_has_private_counts(runner->current->kind) ? balance_of(group) : 0;
    plan_begin_sum(&runner->plan, &signature_check->balance, is_first ? sizeof *signature_check / sizeof(uint64_t) : 1);
}

static int start(struct nccl_team *team, struct failure *failure)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    team->state = TEAM_STARTING;
    struct program_state program;
    program_state_suspend(&program);
    ncclResult_t result = nccl.ncclCommInitRankConfig(&team->communicator, team->group->size, team->signature_check.id,
                                                      team->group->rank, &config);
    program_state_resume(&program);
    return check(result, "make its communicator", failure);
}

OFF_HOT_PATH void nccl_launch(ucomm_group *group)
{
    struct nccl_team *team = group->runner.team;
    if (team->signature_check.balance != 0) {
        group_fail(group, UCOMM_E_INVALID, UCOMM_NO_RANK,
                   "the ranks' counts differ: what one has for another is not what that one expects");
        return;
    }
    on_device(team, team->communicator == NULL ? start : enqueue);
    poller_touch(&team->poller);
}

static void abort_communicator(struct blocking_job *blocking_job)
{
    const struct abort_blocking_job *aborting = CONTAINER_OF(blocking_job, struct abort_blocking_job, blocking_job);
    struct failure ignored;
    bool has_entered = cuda_enter(aborting->context, &ignored) == UCOMM_OK;
    nccl.ncclCommAbort(aborting->communicator);
    if (has_entered) {
        cuda_leave();
    }
}

/* A kernel that had not begun still runs, if only to see that it has been aborted. */
static int wait_for_stream(struct nccl_team *team, struct failure *failure)
{
    if (mark_stream(team, failure) != UCOMM_OK) {
        cuda_wait_for_context();
    }
    return UCOMM_OK;
}

static void end_abort(struct nccl_team *team)
{
    if (team->is_stream_busy) {
        on_device(team, wait_for_stream);
    }
    if (team->mark == NULL) {
        arm_poller(team);
    }
}

static void aborted(struct blocking_job *blocking_job)
{
    struct nccl_team *team = CONTAINER_OF(blocking_job, struct abort_blocking_job, blocking_job)->team;
    blocking_job_drop(blocking_job);
    end_abort(team);
    engine_release(group_engine(team->group));
}

/* Aborting is also how a healthy one is freed: destroying it may wait for any other rank, and aborting only for those
 * on this host that relay through this one. It drops what NCCL has yet to send, even after ncclCommFinalize, which is
 * why the runner ends no collective before every rank has its result. */
void nccl_halt(ucomm_group *group)
{
    struct nccl_team *team = group->runner.team;
    if (team == NULL) {
        return;
    }
    if (team->communicator == NULL) {
        arm_poller(team);
        return;
    }
    if (team->mark != NULL) {
        stream_mark_drop(team->mark);
        team->mark = NULL;
    }
    struct abort_blocking_job here = {
        {.work = abort_communicator, .done = aborted}, team, team->communicator, group->worker->bound_context};
    team->communicator = NULL;
    team->state = TEAM_ABORTING;
    struct failure ignored;
    struct abort_blocking_job *aborting = malloc(sizeof *aborting);
    if (aborting != NULL) {
        memcpy(aborting, &here, sizeof here);
    }
    if (aborting != NULL && blocking_job_start(&aborting->blocking_job, group_engine(group), &ignored) == UCOMM_OK) {
        engine_hold(group_engine(group));
        return;
    }
    free(aborting);
    abort_communicator(&here.blocking_job);
    end_abort(team);
}

bool nccl_is_busy(const struct nccl_team *team)
{
    return team != NULL && team->state != TEAM_RESTING;
}

void nccl_free(struct nccl_team *team)
{
    if (team != NULL) {
        poller_stop(&team->poller);
        free(team);
    }
}
