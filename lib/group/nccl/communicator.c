/* Making and aborting a communicator allocate and free CUDA memory, which may wait for the whole device. So each
 * communicator has a thread that does both, and sleeps in between. Since that thread exists already, an abort cannot
 * fail for lack of resources. */
#include "base/program_state.h"
#include "core/blocking_job.h"
#include "group/nccl/calls.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

_Static_assert(sizeof(struct nccl_id) == sizeof(ncclUniqueId), "the ranks must pass the whole id");

enum comm_state {
    COMM_IDLE,
    COMM_STARTING,  /* NCCL is making the communicator */
    COMM_ENQUEUING, /* NCCL has the call, but may not have put it on the stream yet */
    COMM_RUNNING,   /* until the stream reaches the mark */
    COMM_ABORTING
};

struct communicator {
    struct blocking_job thread;
    ucomm_group *group;
    struct communicator **home;
    ncclUniqueId id;
    enum comm_state state;
    bool is_launched; /* NCCL may be using the collective's buffers */
    struct stream_mark *mark;
    struct poller poller;
    sem_t must_abort;

    /* The thread writes the next three, and then sets `is_made`. They are the loop's until it posts `must_abort`. */
    ncclComm_t handle;
    cuda_stream *stream;
    struct failure making;
    atomic_bool is_made;
};

static void fail(ucomm_group *group, const struct failure *failure)
{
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
static void on_device(struct communicator *comm, int (*action)(struct communicator *comm, struct failure *failure))
{
    struct failure failure;
    int status = cuda_enter(comm->group->worker->bound_context, &failure);
    if (status == UCOMM_OK) {
        status = action(comm, &failure);
        cuda_leave();
    }
    if (status != UCOMM_OK) {
        fail(comm->group, &failure);
    }
}

static void stream_has_passed(void *owner, const struct failure *failure)
{
    struct communicator *comm = owner;
    comm->mark = NULL;
    comm->is_launched = false;
    runner_wake(comm->group);
    if (comm->state == COMM_ABORTING) {
        return;
    }
    comm->state = COMM_IDLE;
    /* The stream does not show whether the kernel failed, so ask NCCL. */
    struct failure late;
    ncclResult_t result = ncclSuccess;
    if (failure == NULL) {
        nccl.ncclCommGetAsyncError(comm->handle, &result);
        failure = check(result, "run the collective", &late) != UCOMM_OK ? &late : NULL;
    }
    if (failure != NULL) {
        fail(comm->group, failure);
    }
}

static int mark_stream(struct communicator *comm, struct failure *failure)
{
    int status = stream_mark_set(comm->group->worker, comm->stream, NULL, stream_has_passed, comm, &comm->mark);
    if (status != UCOMM_OK) {
        *failure = *call_failure();
    }
    return status;
}

static int enqueue(struct communicator *comm, struct failure *failure)
{
    comm->state = COMM_ENQUEUING;
    comm->is_launched = true;
    struct program_state program;
    program_state_suspend(&program);
    ncclResult_t result = nccl_enqueue(comm->group, comm->handle, comm->stream);
    program_state_resume(&program);
    return check(result, "start the collective", failure);
}

static int advance(struct communicator *comm, struct failure *failure)
{
    ncclResult_t result = ncclSuccess;
    ncclResult_t asking = nccl.ncclCommGetAsyncError(comm->handle, &result);
    const char *action = comm->state == COMM_STARTING ? "make its communicator" : "run the collective";
    int status = check(asking != ncclSuccess ? asking : result, action, failure);
    if (status != UCOMM_OK || result == ncclInProgress || comm->state == COMM_RUNNING) {
        return status;
    }
    if (comm->state == COMM_STARTING) {
        comm->state = COMM_IDLE;
        runner_wake(comm->group);
        return UCOMM_OK;
    }
    comm->state = COMM_RUNNING;
    return mark_stream(comm, failure);
}

static bool poll_comm(struct poller *poller)
{
    struct communicator *comm = CONTAINER_OF(poller, struct communicator, poller);
    enum comm_state before = comm->state;
    if (before == COMM_IDLE || before == COMM_ABORTING) {
        poller_stop(poller);
    } else if (comm->is_made && comm->making.status != UCOMM_OK) {
        fail(comm->group, &comm->making);
    } else if (comm->is_made) {
        on_device(comm, advance);
    }
    return comm->state != before;
}

/* NCCL has no descriptor to wait on, so while it is busy the engine polls from a timer. */
static bool arm_if_idle(struct poller *poller)
{
    return CONTAINER_OF(poller, struct communicator, poller)->state == COMM_IDLE;
}

/* On the thread. */
static void make(struct communicator *comm)
{
    const ucomm_group *group = comm->group;
    if (cuda_enter(group->worker->bound_context, &comm->making) != UCOMM_OK) {
        return;
    }
    if (cuda_create_stream(&comm->stream, &comm->making) == UCOMM_OK) {
        ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
        config.blocking = 0;
        check(nccl.ncclCommInitRankConfig(&comm->handle, group->size, comm->id, group->rank, &config),
              "make its communicator", &comm->making);
    } else {
        comm->stream = NULL;
    }
    cuda_leave();
}

/* On the thread. A healthy communicator is aborted too: ncclCommDestroy may wait for any rank, and an abort only for
 * ranks of this host that relay through this one. An abort drops what NCCL has not sent, even after ncclCommFinalize.
 * That is why no collective completes before every rank has its result. */
static void unmake(const struct communicator *comm)
{
    struct failure ignored;
    bool has_entered = cuda_enter(comm->group->worker->bound_context, &ignored) == UCOMM_OK;
    if (comm->handle != NULL) {
        nccl.ncclCommAbort(comm->handle);
    }
    if (has_entered && comm->stream != NULL) {
        /* A kernel that had not begun still runs, if only to see that it has been aborted. */
        cuda_wait_for_stream(comm->stream, &ignored);
        cuda_destroy_stream(comm->stream);
    }
    if (has_entered) {
        cuda_leave();
    }
}

static void run_thread(struct blocking_job *thread)
{
    struct communicator *comm = CONTAINER_OF(thread, struct communicator, thread);
    make(comm);
    comm->is_made = true;
    while (sem_wait(&comm->must_abort) != 0 && errno == EINTR) {
    }
    unmake(comm);
}

static void aborted(struct blocking_job *thread)
{
    struct communicator *comm = CONTAINER_OF(thread, struct communicator, thread);
    ucomm_group *group = comm->group;
    *comm->home = NULL;
    if (comm->mark != NULL) {
        stream_mark_drop(comm->mark);
    }
    poller_stop(&comm->poller);
    sem_destroy(&comm->must_abort);
    blocking_job_drop(thread);
    runner_wake(group);
    engine_release(group_engine(group));
}

static int start(ucomm_group *group, const struct nccl_id *id, struct communicator **home, struct failure *failure)
{
    struct communicator *comm = malloc(sizeof *comm);
    if (comm == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    *comm = (struct communicator){
        .thread = {.work = run_thread, .done = aborted}, .group = group, .home = home, .state = COMM_STARTING};
    memcpy(&comm->id, id, sizeof comm->id);
    poller_init(&comm->poller, group_engine(group), poll_comm, arm_if_idle);
    sem_init(&comm->must_abort, 0, 0);
    int status = blocking_job_start(&comm->thread, group_engine(group), failure);
    if (status != UCOMM_OK) {
        sem_destroy(&comm->must_abort);
        free(comm);
        return status;
    }
    *home = comm;
    return UCOMM_OK;
}

void communicator_make(ucomm_group *group, const struct nccl_id *id, struct communicator **home)
{
    struct failure failure;
    if (start(group, id, home, &failure) == UCOMM_OK) {
        poller_touch(&(*home)->poller);
    } else {
        fail(group, &failure);
    }
}

bool communicator_is_idle(const struct communicator *comm)
{
    return comm->state == COMM_IDLE;
}

void communicator_launch(struct communicator *comm)
{
    ASSERT(comm->state == COMM_IDLE);
    on_device(comm, enqueue);
    poller_touch(&comm->poller);
}

bool communicator_is_launched(const struct communicator *comm)
{
    return comm->is_launched;
}

/* The mark stays. The abort ends NCCL's kernel at once, but then frees memory, which waits for everybody's kernels. */
void communicator_abort(struct communicator *comm)
{
    ASSERT(comm->state != COMM_ABORTING);
    comm->state = COMM_ABORTING;
    engine_hold(group_engine(comm->group)); /* a worker that is destroyed keeps its CUDA context until the release */
    sem_post(&comm->must_abort);
}

bool nccl_make_id(ucomm_group *group, struct nccl_id *id)
{
    struct failure failure;
    ncclUniqueId made = {{0}};
    struct program_state program;
    program_state_suspend(&program);
    int status = check(nccl.ncclGetUniqueId(&made), "make an id", &failure);
    program_state_resume(&program);
    memcpy(id, &made, sizeof *id);
    if (status != UCOMM_OK) {
        fail(group, &failure);
    }
    return status == UCOMM_OK;
}
