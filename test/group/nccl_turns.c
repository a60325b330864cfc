// Groups that share a GPU take turns on it. The double of NCCL runs one kernel at a time on a device, as a GPU may.
#include "on_nccl.h"

#define WAITS_FOR_TURN "turn"
#define THREADS 3

// Runs a collective, so that the group has its communicator.
static ucomm_group *warm(member *self, ucomm_group *group)
{
    finish(self, start_on_device(group, ALLREDUCE, 10, 0));
    return group;
}

static void start_later(member *self, trial *t, uint64_t *state)
{
    if (random_next(state) % 2 == 0) {
        loop_run_for(&self->loop, 1);
    }
    trial_start(t, NULL);
}

// Each pair of the three ranks has a group. At first every rank begins with the next rank's, which is a cycle.
static void call_in_any_order(member *self)
{
    ucomm_group *groups[3] = {[2] = self->group};
    for (int first = 0; first < 3; first++) {
        bool is_member = self->rank != (first + 2) % 3;
        ucomm_group *child = member_split(self, is_member ? 0 : UCOMM_NO_COLOR);
        if (is_member) {
            groups[self->rank != first] = child;
        }
    }
    uint64_t state = (uint64_t)self->rank;
    for (int round = 0; round < 30; round++) {
        trial *trials[3];
        for (int i = 0; i < 3; i++) {
            trials[i] = prepare_on_device(groups[i], round % 2 == 0 ? ALLREDUCE : ALLTOALL, 10);
        }
        uint64_t first = round < 2 ? 0 : random_next(&state);
        for (uint64_t i = 0; i < 3; i++) {
            start_later(self, trials[(first % 3 + i) % 3], &state);
        }
        finish_all(&self->loop, trials, 3);
    }
    assert_int_equal(nccl_double_count().launches, 90);
    assert_int_equal(nccl_double_count().overlaps, 0);
    member_destroy(self, groups[0]);
    member_destroy(self, groups[1]);
}

static void groups_in_a_cycle_can_be_called_in_any_order(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 3, .prepare = take_own_gpu, .body = call_in_any_order});
}

// A worker of its own, and a group on it that has the same ranks as the first.
typedef struct sibling {
    member member;
    char id[UCOMM_GROUP_ID_MAX];
    pthread_t thread;
} sibling;

static void sibling_prepare(member *self, sibling *other)
{
    outcome end;
    *other = (sibling){.member = {.briefing = self->briefing, .rank = self->rank}};
    if (self->rank == 0) {
        assert_ok(ucomm_group_id_create(self->loop.worker, GROUP_OPTIONS(), NULL, NULL, other->id, sizeof other->id));
    }
    assert_ok(
        ucomm_broadcast(self->group, other->id, sizeof other->id, UCOMM_TYPE_UINT8, 0, NULL, record, fresh(&end)));
    await(&self->loop, &end, UCOMM_OK);

    member_bind(&other->member, self->rank % 2);
    assert_ok(ucomm_group_join(other->member.loop.worker, other->id, self->rank, self->briefing.size, GROUP_OPTIONS(),
                               record, fresh(&end), &other->member.group));
    await_true(&self->loop, loop_run_until(&other->member.loop, &end.calls, 1, 1));
    assert_ended(&end, UCOMM_OK);
}

static void *sum_repeatedly(void *arg)
{
    member *self = arg;
    assert_cuda(cudaSetDevice(self->rank % 2));
    trial *t = prepare_on_device(self->group, ALLREDUCE, 10);
    for (int i = 0; i < 30; i++) {
        trial_start(t, NULL);
        await(&self->loop, &t->end, UCOMM_OK);
    }
    trial_check(t);
    member_destroy(self, self->group);
    loop_close(&self->loop);
    return NULL;
}

static void sum_on_threads(member *self)
{
    sibling others[THREADS];
    for (int i = 0; i < THREADS; i++) {
        sibling_prepare(self, &others[i]);
    }
    member_barrier(self);
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_create(&others[i].thread, NULL, sum_repeatedly, &others[i].member), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        await_true(&self->loop, pthread_tryjoin_np(others[i].thread, NULL) == 0);
    }
    assert_int_equal(nccl_double_count().launches, THREADS * 30);
    assert_int_equal(nccl_double_count().overlaps, 0);
}

static void workers_on_other_threads_share_the_turn(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 2, .prepare = take_own_gpu, .body = sum_on_threads});
}

// Rank 1 lets the first collective begin only when the second has ended: by calling it late, and then by its stream.
static void overtake(member *self)
{
    ucomm_group *other = warm(self, member_split(self, 0));
    cudaStream_t stream = stream_on(self->rank);
    for (int uses_stream = 0; uses_stream < 2; uses_stream++) {
        trial *trials[] = {prepare_on_device(self->group, ALLREDUCE, 10), prepare_on_device(other, ALLREDUCE, 20)};
        kernel *running = self->rank == 1 && uses_stream ? kernel_start(stream) : NULL;
        if (self->rank == 0 || uses_stream) {
            trial_start(trials[0], OP(.stream = stream));
        }
        await_true(&self->loop, self->rank == 1 || waits_for(&self->loop, trials[0], "rank 1"));
        trial_start(trials[1], NULL);
        await(&self->loop, &trials[1]->end, UCOMM_OK);
        if (running) {
            kernel_finish(running);
        } else if (self->rank == 1) {
            trial_start(trials[0], NULL);
        }
        finish_all(&self->loop, trials, 2);
    }
    assert_cuda(cudaStreamDestroy(stream));
    member_destroy(self, other);
}

static void a_collective_that_waits_for_a_rank_or_a_stream_holds_no_turn(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 2, .prepare = take_own_gpu, .body = overtake});
}

// Whichever way the groups are ordered, none may finish its queue before the others have begun theirs.
static void queue_many(member *self)
{
    enum {
        GROUPS = 3,
        QUEUED = 8,
        TRIALS = GROUPS * QUEUED
    };
    ucomm_group *groups[GROUPS];
    trial *trials[TRIALS];
    for (int i = 0; i < GROUPS; i++) {
        groups[i] = warm(self, member_split(self, 0));
    }
    for (size_t i = 0; i < TRIALS; i++) {
        trials[i] = prepare_on_device(groups[i / QUEUED], ALLREDUCE, 10);
    }
    for (size_t i = 0; i < TRIALS; i++) {
        trial_start(trials[i], NULL);
    }
    for (size_t last = QUEUED - 1; last < TRIALS; last += QUEUED) {
        await(&self->loop, &trials[last]->end, UCOMM_OK);
        for (size_t first = 0; first < TRIALS; first += QUEUED) {
            assert_between(trials[first]->end.order, 1, trials[last]->end.order);
        }
    }
    finish_all(&self->loop, trials, TRIALS);
    assert_int_equal(nccl_double_count().overlaps, 0);
    for (int i = 0; i < GROUPS; i++) {
        member_destroy(self, groups[i]);
    }
}

static void busy_groups_starve_no_other(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 2, .prepare = take_own_gpu, .body = queue_many});
}

// Returns once the collective is on the GPU, where it stays until it is aborted.
static trial *stall(member *self, const ucomm_op_options *options)
{
    trial *t = prepare_on_device(self->group, ALLREDUCE, 10);
    size_t before = nccl_double_count().launches;
    nccl_double_expect(NCCL_DOUBLE_STALL);
    trial_start(t, options);
    await_true(&self->loop, nccl_double_count().launches > before || t->end.calls > 0);
    nccl_double_expect(NCCL_DOUBLE_NONE);
    return t;
}

enum {
    IS_CANCELED,
    TIMES_OUT,
    IS_LEFT,
    LOSES_ITS_WORKER,
    ENDINGS
};

static void end_the_holder(member *self)
{
    int ending = self->briefing.variant;
    sibling holder;
    sibling_prepare(self, &holder);
    test_loop *its_loop = &holder.member.loop;
    ucomm_op_id id = 0;
    trial *waiting = prepare_on_device(warm(self, self->group), ALLREDUCE, 20);
    member_barrier(self);
    trial *stalled = stall(&holder.member, OP(.id = &id));
    trial_start(waiting, NULL);
    await_true(&self->loop, waits_for(&self->loop, waiting, WAITS_FOR_TURN));
    process_meet(self->parent, &self->loop);

    if (ending == LOSES_ITS_WORKER) {
        loop_close(its_loop);
    } else if (self->rank == 0 && ending == IS_CANCELED) {
        assert_ok(ucomm_cancel(its_loop->worker, id));
    } else if (self->rank == 0 && ending == TIMES_OUT) {
        assert_ok(ucomm_barrier(holder.member.group, OP(.timeout_ms = 1), NULL, NULL));
    } else if (self->rank == 0) {
        assert_ok(ucomm_group_destroy(holder.member.group, NULL, NULL, NULL));
    }
    if (ending != LOSES_ITS_WORKER) {
        await_count(its_loop, &stalled->end.calls, 1);
    }
    assert_true(stalled->end.calls == 1 && stalled->end.status != UCOMM_OK);
    finish(self, waiting);
    assert_int_equal(nccl_double_count().overlaps, 0);
    trial_free(stalled);
    if (ending != LOSES_ITS_WORKER) {
        loop_close(its_loop);
    }
}

static void a_holder_that_fails_gives_the_turn_back_after_its_abort(const setup *given)
{
    (void)given;
    for (int ending = 0; ending < ENDINGS; ending++) {
        team t;
        team_start(&t, &(briefing){.size = 2, .variant = ending, .prepare = take_own_gpu, .body = end_the_holder});
        team_meet(&t, UCOMM_NO_RANK);
        team_finish(&t);
    }
}

// The abort of the first waiter's communicator waits for the stalled kernel, but its callback must not.
static void give_up_waiting(member *self)
{
    ucomm_group *groups[] = {warm(self, member_split(self, 0)), warm(self, member_split(self, 0))};
    trial *waiting[] = {prepare_on_device(groups[0], ALLREDUCE, 20), prepare_on_device(groups[1], ALLREDUCE, 30)};
    trial *stalled = stall(self, NULL);
    for (int i = 0; i < 2; i++) {
        trial_start(waiting[i], NULL);
        await_true(&self->loop, waits_for(&self->loop, waiting[i], WAITS_FOR_TURN));
    }
    process_meet(self->parent, &self->loop);
    if (self->rank == 0) {
        assert_ok(ucomm_barrier(groups[0], OP(.timeout_ms = 1), NULL, NULL));
    }
    await_blame(&self->loop, &waiting[0]->end, UCOMM_E_TIMEOUT, 0);
    process_meet(self->parent, &self->loop);
    member_destroy(self, self->group);
    self->group = NULL;
    finish(self, waiting[1]);
    trial_free(waiting[0]);
    trial_free(stalled);
    member_destroy(self, groups[0]);
    member_destroy(self, groups[1]);
}

static void a_waiter_that_fails_leaves_the_queue_at_once(const setup *given)
{
    (void)given;
    team t;
    team_start(&t, &(briefing){.size = 2, .prepare = take_own_gpu, .body = give_up_waiting});
    team_meet(&t, UCOMM_NO_RANK);
    team_meet(&t, UCOMM_NO_RANK);
    team_finish(&t);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(groups_in_a_cycle_can_be_called_in_any_order, ONCE),
        TEST(workers_on_other_threads_share_the_turn, ONCE),
        TEST(a_collective_that_waits_for_a_rank_or_a_stream_holds_no_turn, ONCE),
        TEST(busy_groups_starve_no_other, ONCE),
        TEST(a_holder_that_fails_gives_the_turn_back_after_its_abort, ONCE),
        TEST(a_waiter_that_fails_leaves_the_queue_at_once, ONCE),
    };
    process_run_if_child();
    prepare_for_nccl();
    return RUN_TESTS(tests, argc, argv);
}
