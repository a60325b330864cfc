#include "base/program_state.h"
#include "core/blocking_job.h"
#include "group/nccl/calls.h"

#include <stdlib.h>

enum comm_state {
    COMM_IDLE,
    COMM_STARTING,  /* NCCL is making the communicator */
    COMM_ENQUEUING, /* NCCL has the call, but may not have put it on the stream yet */
    COMM_RUNNING,   /* until the stream reaches the mark */
    COMM_ABORTING
};

/* What the ranks sum before each call, in this host's byte order. */
struct signature_check {
    uint64_t balance; /* see nccl_count_balance */
    union {
        ncclUniqueId id; /* only before the first call; zeros on every rank but 0 */
        uint64_t words[sizeof(ncclUniqueId) / sizeof(uint64_t)];
    };
};

struct nccl_comm {
    ucomm_group *group;
    enum comm_state state;
    enum {
        UNCHECKED,
        CHECKING,
        LAUNCHED,
        CLOSING
    } phase;
    ncclComm_t handle; /* NULL before it is made, and once it is being aborted */
    cuda_stream *stream;
    bool is_stream_busy; /* something may be on it */
    struct stream_mark *mark;
    struct poller poller;
    struct signature_check signature_check;
};

struct abort_job {
    struct blocking_job blocking_job;
    struct nccl_comm *comm;
    ncclComm_t handle;
    cuda_context *context;
};

static void fail(const struct nccl_comm *comm, const struct failure *failure)
{
    ucomm_group *group = comm->group;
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

/* Runs the action with the worker's CUDA context current. A failure fails the group. */
static void on_device(struct nccl_comm *comm, int (*action)(struct nccl_comm *comm, struct failure *failure))
{
    struct failure failure;
    int status = cuda_enter(comm->group->worker->bound_context, &failure);
    if (status == UCOMM_OK) {
        status = action(comm, &failure);
        cuda_leave();
    }
    if (status != UCOMM_OK) {
        fail(comm, &failure);
    }
}

static int destroy_stream(struct nccl_comm *comm, struct failure *failure)
{
    (void)failure;
    cuda_destroy_stream(comm->stream);
    comm->stream = NULL;
    return UCOMM_OK;
}

static void become_idle(struct nccl_comm *comm)
{
    comm->state = COMM_IDLE;
    comm->is_stream_busy = false;
    if (comm->handle == NULL && comm->stream != NULL) {
        on_device(comm, destroy_stream); /* now: a worker that is destroyed releases its context before its groups */
    }
    runner_wake(comm->group);
}

static void stream_has_passed(void *owner, const struct failure *failure)
{
    struct nccl_comm *comm = owner;
    comm->mark = NULL;
    become_idle(comm);
    /* The stream does not show whether the kernel failed, so ask NCCL. */
    struct failure late;
    ncclResult_t result = ncclSuccess;
    if (failure == NULL && comm->handle != NULL) {
        nccl.ncclCommGetAsyncError(comm->handle, &result);
        failure = check(result, "run the collective", &late) != UCOMM_OK ? &late : NULL;
    }
    if (failure != NULL) {
        fail(comm, failure);
    }
}

static int mark_stream(struct nccl_comm *comm, struct failure *failure)
{
    int status = stream_mark_set(comm->group->worker, comm->stream, NULL, stream_has_passed, comm, &comm->mark);
    if (status != UCOMM_OK) {
        *failure = *call_failure();
    }
    return status;
}

static int enqueue(struct nccl_comm *comm, struct failure *failure)
{
    if (comm->stream == NULL) {
        TRY(cuda_create_stream(&comm->stream, failure));
    }
    comm->state = COMM_ENQUEUING;
    comm->is_stream_busy = true;
    struct program_state program;
    program_state_suspend(&program);
    ncclResult_t result = nccl_enqueue(comm->group, comm->handle, comm->stream);
    program_state_resume(&program);
    return check(result, "start the collective", failure);
}

static int advance(struct nccl_comm *comm, struct failure *failure)
{
    ncclResult_t result = ncclSuccess;
    ncclResult_t asking = nccl.ncclCommGetAsyncError(comm->handle, &result);
    const char *action = comm->state == COMM_STARTING ? "make its communicator" : "run the collective";
    int status = check(asking != ncclSuccess ? asking : result, action, failure);
    if (status != UCOMM_OK || result == ncclInProgress || comm->state == COMM_RUNNING) {
        return status;
    }
    if (comm->state == COMM_STARTING) {
        return enqueue(comm, failure);
    }
    comm->state = COMM_RUNNING;
    return mark_stream(comm, failure);
}

static bool poll_comm(struct poller *poller)
{
    struct nccl_comm *comm = CONTAINER_OF(poller, struct nccl_comm, poller);
    enum comm_state before = comm->state;
    if (before == COMM_IDLE || comm->handle == NULL) {
        poller_stop(poller);
        return false;
    }
    on_device(comm, advance);
    return comm->state != before;
}

/* NCCL has no descriptor to wait on, so while it is busy the engine polls from a timer. */
static bool arm_if_idle(struct poller *poller)
{
    return CONTAINER_OF(poller, struct nccl_comm, poller)->state == COMM_IDLE;
}

static int make_id(struct nccl_comm *comm, struct failure *failure)
{
    struct program_state program;
    program_state_suspend(&program);
    ncclResult_t result = nccl.ncclGetUniqueId(&comm->signature_check.id);
    program_state_resume(&program);
    return check(result, "make an id", failure);
}

static void plan_signature_check(ucomm_group *group)
{
    struct runner *runner = &group->runner;
    bool is_first = runner->comm == NULL;
    if (is_first) {
        runner->comm = calloc(1, sizeof *runner->comm);
        if (runner->comm == NULL) {
            group_run_out_of_memory(group);
            return;
        }
        runner->comm->group = group;
        poller_init(&runner->comm->poller, group_engine(group), poll_comm, arm_if_idle);
    }
    struct signature_check *signature_check = &runner->comm->signature_check;
    if (is_first && group->rank == 0) {
        on_device(runner->comm, make_id);
    }
    signature_check->balance = kind_has_private_counts(runner->current->kind) ? nccl_count_balance(group) : 0;
    plan_begin_sum(&runner->plan, &signature_check->balance, is_first ? sizeof *signature_check / sizeof(uint64_t) : 1);
}

static int start(struct nccl_comm *comm, struct failure *failure)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    comm->state = COMM_STARTING;
    struct program_state program;
    program_state_suspend(&program);
    ncclResult_t result = nccl.ncclCommInitRankConfig(&comm->handle, comm->group->size, comm->signature_check.id,
                                                      comm->group->rank, &config);
    program_state_resume(&program);
    return check(result, "make its communicator", failure);
}

static void launch(ucomm_group *group)
{
    struct nccl_comm *comm = group->runner.comm;
    ASSERT(comm->state == COMM_IDLE);
    if (comm->signature_check.balance != 0) {
        group_fail(group, UCOMM_E_INVALID, UCOMM_NO_RANK,
                   "the ranks' counts differ: what one has for another is not what that one expects");
        return;
    }
    on_device(comm, comm->handle == NULL ? start : enqueue);
    poller_touch(&comm->poller);
}

OFF_HOT_PATH enum route_move nccl_next(ucomm_group *group)
{
    struct nccl_comm *comm = group->runner.comm;
    if (comm == NULL || comm->phase == UNCHECKED) {
        plan_signature_check(group);
        if (group_has_failed(group)) {
            return ROUTE_WAIT;
        }
        group->runner.comm->phase = CHECKING;
        return ROUTE_EXCHANGE;
    }
    if (comm->phase == CHECKING) {
        comm->phase = LAUNCHED;
        launch(group);
        return ROUTE_WAIT;
    }
    if (comm->phase == CLOSING) {
        comm->phase = UNCHECKED;
        return ROUTE_DONE;
    }
    if (nccl_is_busy(comm)) {
        return ROUTE_WAIT;
    }
    comm->phase = CLOSING;
    plan_begin_sum(&group->runner.plan, NULL, 0);
    return ROUTE_EXCHANGE;
}

static void abort_communicator(struct blocking_job *blocking_job)
{
    const struct abort_job *aborting = CONTAINER_OF(blocking_job, struct abort_job, blocking_job);
    struct failure ignored;
    bool has_entered = cuda_enter(aborting->context, &ignored) == UCOMM_OK;
    nccl.ncclCommAbort(aborting->handle);
    if (has_entered) {
        cuda_leave();
    }
}

/* A kernel that had not begun still runs, if only to see that it has been aborted. */
static int wait_for_stream(struct nccl_comm *comm, struct failure *failure)
{
    if (mark_stream(comm, failure) != UCOMM_OK) {
        cuda_wait_for_stream(comm->stream, failure);
    }
    return UCOMM_OK;
}

static void end_abort(struct nccl_comm *comm)
{
    if (comm->is_stream_busy) {
        on_device(comm, wait_for_stream);
    }
    if (comm->mark == NULL) {
        become_idle(comm);
    }
}

static void aborted(struct blocking_job *blocking_job)
{
    struct nccl_comm *comm = CONTAINER_OF(blocking_job, struct abort_job, blocking_job)->comm;
    blocking_job_drop(blocking_job);
    end_abort(comm);
    engine_release(group_engine(comm->group));
}

/* A healthy communicator is aborted too: ncclCommDestroy may wait for any rank, and an abort only for ranks of this
 * host that relay through this one. An abort drops what NCCL has not sent, even after ncclCommFinalize. That is why the
 * runner completes no collective before every rank has its result. */
void nccl_halt(ucomm_group *group)
{
    struct nccl_comm *comm = group->runner.comm;
    if (comm == NULL) {
        return;
    }
    if (comm->handle == NULL) {
        become_idle(comm);
        return;
    }
    if (comm->mark != NULL) {
        stream_mark_drop(comm->mark);
        comm->mark = NULL;
    }
    struct abort_job here = {
        {.work = abort_communicator, .done = aborted}, comm, comm->handle, group->worker->bound_context};
    comm->handle = NULL;
    comm->state = COMM_ABORTING;
    struct failure ignored;
    struct abort_job *aborting = malloc(sizeof *aborting);
    if (aborting != NULL) {
        memcpy(aborting, &here, sizeof here);
    }
    if (aborting != NULL && blocking_job_start(&aborting->blocking_job, group_engine(group), &ignored) == UCOMM_OK) {
        engine_hold(group_engine(group));
        return;
    }
    free(aborting);
    abort_communicator(&here.blocking_job);
    end_abort(comm);
}

bool nccl_is_busy(const struct nccl_comm *comm)
{
    return comm != NULL && comm->state != COMM_IDLE;
}

void nccl_free(struct nccl_comm *comm)
{
    if (comm != NULL) {
        poller_stop(&comm->poller);
        free(comm);
    }
}
