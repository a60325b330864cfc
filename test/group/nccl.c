// Our side of NCCL, against the TEST DOUBLE in double/. None of this has run on the real one.
#include "on_nccl.h"

// Makes self->group a child of all its ranks, by splitting or shrinking. Returns the parent.
static ucomm_group *descend(member *self, bool shrinks, uint32_t flags)
{
    outcome end;
    ucomm_group *parent = self->group;
    const ucomm_group_options *options = GROUP_OPTIONS(.flags = flags);
    assert_ok(shrinks ? ucomm_group_shrink(parent, options, record, fresh(&end), &self->group)
                      : ucomm_group_split(parent, 0, 0, options, record, fresh(&end), &self->group));
    await(&self->loop, &end, UCOMM_OK);
    return parent;
}

static void destroy_group(member *self)
{
    member_destroy(self, self->group);
    self->group = NULL;
    assert_int_equal(nccl_double_count().communicators, 0);
}

static void use_nccl(member *self)
{
    assert_int_equal(ucomm_group_backend(self->group), UCOMM_BACKEND_NCCL);
    assert_string_equal(ucomm_group_backend_reason(self->group), "");
    trial_run(self,
              &(trial_spec){.kind = ALLREDUCE, .type = UCOMM_TYPE_INT32, .reduction = UCOMM_REDUCE_MIN, .count = 9});
    assert_int_equal(nccl_double_count().communicators, 0);

    // The two alltoalls in place are staged, and a rank with nothing to move launches nothing.
    size_t tried = try_all_on_device(self);
    assert_between(nccl_double_count().launches, tried - 8, tried - 2);
    try_behind_a_kernel(self, self->rank % 2);
    assert_int_equal(nccl_double_count().communicators, 1);
    destroy_group(self);
}

static void device_buffers_go_to_nccl_behind_the_users_stream(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 3, .prepare = take_own_gpu, .body = use_nccl});
}

// With two ranks an average rounds in the same way wherever it is divided.
static void try_what_nccl_has_and_lacks(member *self)
{
    const struct {
        int type;
        int reduction;
        bool is_for_nccl;
    } cases[] = {{UCOMM_TYPE_FLOAT16, UCOMM_REDUCE_AVG, true},     {UCOMM_TYPE_BFLOAT16, UCOMM_REDUCE_AVG, true},
                 {UCOMM_TYPE_FLOAT16, UCOMM_REDUCE_PRODUCT, true}, {UCOMM_TYPE_INT64, UCOMM_REDUCE_AVG, true},
                 {UCOMM_TYPE_INT16, UCOMM_REDUCE_SUM, false},      {UCOMM_TYPE_UINT16, UCOMM_REDUCE_MAX, false},
                 {UCOMM_TYPE_INT32, UCOMM_REDUCE_XOR, false}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        size_t before = nccl_double_count().launches;
        trial_run(self, &(trial_spec){.kind = ALLREDUCE,
                                      .type = cases[i].type,
                                      .reduction = cases[i].reduction,
                                      .count = 101,
                                      .input_memory = &device_memory,
                                      .output_memory = &device_memory});
        assert_int_equal(nccl_double_count().launches - before, cases[i].is_for_nccl);
    }
}

static void reductions_that_nccl_lacks_are_staged(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 2, .prepare = take_own_gpu, .body = try_what_nccl_has_and_lacks});
}

static void bind_by_local_rank(member *self)
{
    ucomm_worker *worker = self->loop.worker;
    int device = ucomm_group_local_rank(self->group);
    assert_fails(ucomm_worker_bind_device(worker, 99), UCOMM_E_INVALID, "99");
    assert_ok(ucomm_worker_start_thread(worker));
    assert_fails(ucomm_worker_bind_device(worker, device), UCOMM_E_STATE, "progress thread");
    assert_ok(ucomm_worker_stop_thread(worker, 0));
    assert_ok(ucomm_worker_bind_device(worker, device));
    assert_fails(ucomm_worker_bind_device(worker, device), UCOMM_E_STATE, "already");
    assert_cuda(cudaSetDevice(device));
    ucomm_group *parent = descend(self, false, 0);
    assert_int_equal(ucomm_group_backend(parent), UCOMM_BACKEND_STAGED);
    check_a_sum(self);
    assert_int_equal(nccl_double_count().launches, 1);
    member_destroy(self, parent);
}

static void a_worker_that_is_bound_after_the_join_gets_nccl_by_a_split(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 2, .body = bind_by_local_rank});
}

// Both ranks make their calls in one order, but NCCL launches those of rank 1 in the other if it has both.
static void share_a_stream(member *self)
{
    check_a_sum(self);
    ucomm_group *parent = descend(self, false, 0);
    check_a_sum(self);
    trial *first = prepare_on_device(parent, ALLREDUCE, 10);
    trial *second = prepare_on_device(self->group, ALLREDUCE, 20);
    cudaStream_t stream = stream_on(self->rank);

    nccl_double_expect(self->rank == 1 ? NCCL_DOUBLE_BE_OVERTAKEN : NCCL_DOUBLE_NONE);
    trial_start(first, OP(.stream = stream, .timeout_ms = 10000));
    while ((self->rank == 1 ? nccl_double_count().calls : nccl_double_count().launches) < 3 && first->end.calls == 0) {
        loop_run_for(&self->loop, 1);
    }
    nccl_double_expect(NCCL_DOUBLE_NONE);
    trial_start(second, OP(.stream = stream));
    finish_all(&self->loop, (trial *[]){first, second}, 2);
    assert_cuda(cudaStreamDestroy(stream));
    member_destroy(self, parent);
}

static void two_groups_can_share_a_stream(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 2, .prepare = take_own_gpu, .body = share_a_stream});
}

static void broadcast_and_leave(member *self)
{
    nccl_double_expect(NCCL_DOUBLE_SEND_LATE);
    finish(self, start_on_device(self->group, BROADCAST, 100, 10000));
    destroy_group(self);
}

static void a_root_can_leave_as_soon_as_its_broadcast_has_ended(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 2, .prepare = take_own_gpu, .body = broadcast_and_leave});
}

static void decline_nccl_in_a_child(member *self)
{
    bool shrinks = self->briefing.variant != 0;
    for (int generation = 0; generation < 2; generation++) {
        process_meet(self->parent, &self->loop); // Shrinking would fail what another rank has yet to finish.
        ucomm_group *parent = descend(self, shrinks, generation == 0 && self->rank == 1 ? UCOMM_GROUP_NO_NCCL : 0);
        assert_int_equal(ucomm_group_backend(parent), generation == 0 ? UCOMM_BACKEND_NCCL : UCOMM_BACKEND_STAGED);
        assert_int_equal(ucomm_group_backend(self->group), UCOMM_BACKEND_STAGED);
        assert_contains(ucomm_group_backend_reason(self->group), "rank 1 & UCOMM_GROUP_NO_NCCL");
        check_a_sum(self);
        member_destroy(self, parent);
    }
    assert_int_equal(nccl_double_count().calls, 0);
}

static void one_rank_keeps_a_child_and_its_children_from_nccl(const setup *given)
{
    (void)given;
    for (int shrinks = 0; shrinks < 2; shrinks++) {
        team t;
        team_start(
            &t, &(briefing){.size = 3, .variant = shrinks, .prepare = take_own_gpu, .body = decline_nccl_in_a_child});
        team_meet(&t, UCOMM_NO_RANK);
        team_meet(&t, UCOMM_NO_RANK);
        team_finish(&t);
    }
}

enum {
    SHARES_A_GPU,
    IS_A_MIG_INSTANCE,
    DECLINES,
    IS_UNBOUND,
    HAS_OLD_NCCL,
    HAS_OTHER_NCCL,
    HAS_BLOCKING_NCCL
};

static const char *const reasons[] = {[SHARES_A_GPU] = "0 & 2 & GPU",
                                      [IS_A_MIG_INSTANCE] = "0 & 2 & GPU",
                                      [DECLINES] = "rank 2 & UCOMM_GROUP_NO_NCCL",
                                      [IS_UNBOUND] = "rank 2 & bound",
                                      [HAS_OLD_NCCL] = "rank 2 & libnccl.so.2 & 2.27",
                                      [HAS_OTHER_NCCL] = "rank 2 & version",
                                      [HAS_BLOCKING_NCCL] = "rank 2 & NCCL_COMM_BLOCKING"};

static void spoil_rank_2(member *self)
{
    switch (self->rank == 2 ? self->briefing.variant : SHARES_A_GPU) {
    case IS_A_MIG_INSTANCE:
        cuda_double_be_instance(1);
        break;
    case DECLINES:
        self->flags = UCOMM_GROUP_NO_NCCL;
        break;
    case IS_UNBOUND:
        loop_open(&self->loop, DRIVER_EPOLL, NULL, 0);
        return;
    case HAS_OLD_NCCL:
        nccl_double_be_version(22606);
        break;
    case HAS_OTHER_NCCL:
        nccl_double_be_version(22803);
        break;
    case HAS_BLOCKING_NCCL:
        setenv("NCCL_COMM_BLOCKING", "1", 1);
        break;
    default:
        break;
    }
    member_bind(self, self->rank % 2);
}

static void stage_and_then_split(member *self)
{
    assert_int_equal(ucomm_group_backend(self->group), UCOMM_BACKEND_STAGED);
    assert_contains(ucomm_group_backend_reason(self->group), reasons[self->briefing.variant]);
    check_a_sum(self);
    assert_int_equal(nccl_double_count().launches, 0);

    outcome end;
    ucomm_group *whole = self->group;
    assert_ok(
        ucomm_group_split(whole, self->rank < 2 ? 0 : UCOMM_NO_COLOR, 0, NULL, record, fresh(&end), &self->group));
    await(&self->loop, &end, UCOMM_OK);
    if (self->group) {
        check_a_sum(self);
        assert_int_equal(nccl_double_count().launches, 1);
    }
    member_destroy(self, whole);
}

static void trust_fabric_but_on_rank_1(member *self)
{
    setenv("UCOMM_TRUSTED_FABRIC", self->rank == 1 && self->briefing.variant == 0 ? "false" : "true", 1);
    take_own_gpu(self);
}

static void check_backend_for_trust(member *self)
{
    bool all_trust = self->briefing.variant != 0;
    assert_int_equal(ucomm_group_backend(self->group), all_trust ? UCOMM_BACKEND_NCCL : UCOMM_BACKEND_STAGED);
    assert_true(all_trust || contains(ucomm_group_backend_reason(self->group), "rank 1 & trusted-fabric"));
    check_a_sum(self);
}

static void a_secured_group_uses_nccl_only_on_a_trusted_fabric(const setup *given)
{
    (void)given;
    if ((ucomm_features() & UCOMM_FEATURE_TLS) == 0) {
        skip_because("the build has no OpenSSL");
    }
    setenv("UCOMM_SECRET", "a-secret-for-the-tests-and-nothing-else", 1);
    for (int all_trust = 0; all_trust < 2; all_trust++) {
        team_run(&(briefing){
            .size = 2, .variant = all_trust, .prepare = trust_fabric_but_on_rank_1, .body = check_backend_for_trust});
    }
}

static void one_unfit_rank_has_all_stage_until_it_is_split_off(const setup *given)
{
    (void)given;
    for (int reason = 0; reason < (int)COUNT(reasons); reason++) {
        team_run(&(briefing){.size = 3, .variant = reason, .prepare = spoil_rank_2, .body = stage_and_then_split});
    }
}

static void expect_mismatch(member *self, trial *t, const char *cause)
{
    await(&self->loop, &t->end, UCOMM_E_INVALID);
    assert_contains(t->end.message, cause);
    trial_free(t);
    member_shrink(self, 0);
}

static void disagree(member *self)
{
    expect_mismatch(self, start_on_device(self->group, ALLREDUCE, 10 + (size_t)self->rank, 0), "calls");
    expect_mismatch(self, start_on_device(self->group, ALLTOALLV, 10 + (size_t)self->rank, 0), "counts");
    const trial_memory *memory = self->rank == 0 ? &device_memory : NULL;
    trial *t = trial_prepare(
        self->group,
        &(trial_spec){
            .kind = ALLGATHER, .type = UCOMM_TYPE_INT8, .count = 1, .input_memory = memory, .output_memory = memory});
    trial_start(t, NULL);
    expect_mismatch(self, t, "device & NCCL");
    assert_int_equal(nccl_double_count().communicators + nccl_double_count().launches, 0);
}

static void calls_that_differ_never_reach_nccl(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 2, .prepare = take_own_gpu, .body = disagree});
}

// By rank, and then by the other rank. Each has two mistakes whose FNV-1a hashes add up to 0.
static const struct miscount {
    trial_kind kind;
    size_t given[3][3];
    size_t taken[3][3];
} miscounts[] = {
    {ALLTOALLV, {{0, 1}, {3}}, {{0, 1}, {3}}},
    {GATHERV, {{0}, {1}, {3}}, {{0, 2, 4}}},
    {SCATTERV, {{0, 1, 5}}, {{0}, {5}, {1}}},
};

static int start_miscount(member *self, const struct miscount *wrong, uint8_t *input, uint8_t *output, outcome *end)
{
    const size_t *given = wrong->given[self->rank];
    const size_t *taken = wrong->taken[self->rank];
    const ucomm_op_options *options = OP(.memory = UCOMM_MEMORY_CUDA, .timeout_ms = 10000);
    switch (wrong->kind) {
    case GATHERV:
        return ucomm_gatherv(self->group, input, given[0], output, taken, NULL, UCOMM_TYPE_UINT8, 0, options, record,
                             end);
    case SCATTERV:
        return ucomm_scatterv(self->group, input, given, NULL, output, taken[0], UCOMM_TYPE_UINT8, 0, options, record,
                              end);
    default:
        return ucomm_alltoallv(self->group, input, given, NULL, output, taken, NULL, UCOMM_TYPE_UINT8, options, record,
                               end);
    }
}

static void miscount_twice(member *self)
{
    const uint8_t zeros[32] = {0};
    uint8_t *memory = device_memory.copy_in(zeros, sizeof zeros);
    for (size_t i = 0; i < COUNT(miscounts); i++) {
        outcome end;
        assert_ok(start_miscount(self, &miscounts[i], memory, memory + sizeof zeros / 2, fresh(&end)));
        await(&self->loop, &end, UCOMM_E_INVALID);
        assert_contains(end.message, "counts");
        member_shrink(self, 0);
    }
    assert_int_equal(nccl_double_count().calls, 0);
    device_memory.free(memory);
}

static void two_wrong_counts_do_not_cancel_out(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 3, .prepare = take_own_gpu, .body = miscount_twice});
}

static void expect_failure(member *self, trial *t, int status)
{
    await_blame(&self->loop, &t->end, status, 1);
    assert_int_equal(cuda_double_copies_touching(t->output.buffer, t->output.size), 0);
    await_true(&self->loop, nccl_double_count().communicators == 0);
    trial_free(t);
    member_shrink(self, 0);
}

static void meet_mishaps(member *self)
{
    for (nccl_double_mishap mishap = NCCL_DOUBLE_FAIL_TO_START; mishap <= NCCL_DOUBLE_FAIL_TO_RUN; mishap++) {
        nccl_double_expect(self->rank == 1 ? mishap : NCCL_DOUBLE_NONE);
        expect_failure(self, start_on_device(self->group, ALLREDUCE, 100, 0), UCOMM_E_DEVICE);
    }
    nccl_double_expect(NCCL_DOUBLE_NONE);
    check_a_sum(self);
}

static void an_error_of_nccl_fails_the_group(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 2, .prepare = take_own_gpu, .body = meet_mishaps});
}

// All three are in NCCL, where rank 1 has stalled, when the test kills or stops it.
static void outlive_rank_1(member *self)
{
    bool is_stopped = self->briefing.variant != 0;
    check_a_sum(self);
    nccl_double_expect(self->rank == 1 ? NCCL_DOUBLE_STALL : NCCL_DOUBLE_NONE);
    trial *t = start_on_device(self->group, ALLREDUCE, 100, is_stopped && self->rank != 1 ? 1000 : 0);
    while (nccl_double_count().launches < 2 && t->end.calls == 0) {
        loop_run_for(&self->loop, 1);
    }
    process_meet(self->parent, &self->loop);
    expect_failure(self, t, is_stopped ? UCOMM_E_TIMEOUT : UCOMM_E_PEER_LOST);
    assert_int_equal(ucomm_group_backend(self->group), UCOMM_BACKEND_NCCL);
    check_a_sum(self);
    // The worker is destroyed with the communicator alive.
    self->group = NULL;
}

static void a_rank_that_dies_or_stops_in_nccl_has_it_aborted(const setup *given)
{
    (void)given;
    for (int stops = 0; stops < 2; stops++) {
        team t;
        team_start(&t, &(briefing){.size = 3, .variant = stops, .prepare = take_own_gpu, .body = outlive_rank_1});
        team_meet(&t, UCOMM_NO_RANK);
        (stops ? process_stop : process_kill)(&t.ranks[1]);
        assert_int_equal(process_wait(&t.ranks[0]), 0);
        assert_int_equal(process_wait(&t.ranks[2]), 0);
        if (stops) {
            process_kill(&t.ranks[1]);
        }
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(device_buffers_go_to_nccl_behind_the_users_stream, ONCE),
        TEST(reductions_that_nccl_lacks_are_staged, ONCE),
        TEST(a_worker_that_is_bound_after_the_join_gets_nccl_by_a_split, ONCE),
        TEST(two_groups_can_share_a_stream, ONCE),
        TEST(a_root_can_leave_as_soon_as_its_broadcast_has_ended, ONCE),
        TEST(one_rank_keeps_a_child_and_its_children_from_nccl, ONCE),
        TEST(a_secured_group_uses_nccl_only_on_a_trusted_fabric, ONCE),
        TEST(one_unfit_rank_has_all_stage_until_it_is_split_off, ONCE),
        TEST(calls_that_differ_never_reach_nccl, ONCE),
        TEST(two_wrong_counts_do_not_cancel_out, ONCE),
        TEST(an_error_of_nccl_fails_the_group, ONCE),
        TEST(a_rank_that_dies_or_stops_in_nccl_has_it_aborted, ONCE),
    };
    process_run_if_child();
    prepare_for_nccl();
    return RUN_TESTS(tests, argc, argv);
}
