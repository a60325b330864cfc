// Our side of NCCL, against the TEST DOUBLE in double/. None of this has run on the real one.
#include "on_device.h"

#include <cuda_double.h>
#include <ftw.h>
#include <nccl_double.h>

static char folder[] = "/tmp/ucomm-nccl-double-XXXXXX";

static void run_on_double(briefing told, team *t)
{
    setenv("NCCL_DOUBLE_FOLDER", folder, 1);
    team_start(t, &told);
}

static void run_to_the_end(briefing told)
{
    team t;
    run_on_double(told, &t);
    team_finish(&t);
}

static void take_own_gpu(member *self)
{
    cuda_double_be_machine((char)(self->rank / 2));
    member_bind(self, self->rank % 2);
}

static trial *start_on_device(member *self, trial_kind kind, size_t count, uint32_t timeout_ms)
{
    const trial_spec spec = {.kind = kind, .type = UCOMM_INT32, .reduction = UCOMM_SUM, .count = count, .input_memory = &device_memory, .output_memory = &device_memory};
    trial *t = trial_prepare(self->group, &spec);
    trial_start(t, OP(.timeout_ms = timeout_ms));
    return t;
}

static void check_a_sum(member *self)
{
    trial *t = start_on_device(self, ALLREDUCE, 100, 0);
    await_count(&self->loop, &t->end.calls, 1);
    trial_check(t);
}

static void destroy_group(member *self)
{
    outcome end;
    assert_ok(ucomm_group_destroy(self->group, NULL, record, fresh(&end)));
    await(&self->loop, &end, UCOMM_OK);
    self->group = NULL;
    assert_int_equal(nccl_double_count().communicators, 0);
}

static void use_nccl(member *self)
{
    assert_int_equal(ucomm_group_backend(self->group), UCOMM_BACKEND_NCCL);
    assert_string_equal(ucomm_group_backend_reason(self->group), "");
    trial_run(self, &(trial_spec){.kind = ALLREDUCE, .type = UCOMM_INT32, .reduction = UCOMM_MIN, .count = 9});
    assert_int_equal(nccl_double_count().communicators, 0);

    // The two alltoalls in place are staged, and a rank with nothing to move launches nothing.
    size_t tried = try_all_on_device(self);
    assert_in_range(nccl_double_count().launches, tried - 8, tried - 2);
    void *stream = try_behind_a_kernel(self, self->rank % 2);
    assert_ptr_equal(nccl_double_count().last_stream, stream);
    assert_int_equal(nccl_double_count().communicators, 1);
    destroy_group(self);
}

static void device_buffers_go_to_nccl_on_the_users_stream(const setup *given)
{
    (void)given;
    run_to_the_end((briefing){.size = 3, .prepare = take_own_gpu, .body = use_nccl});
}

static const char *const reasons[] = {"ranks 0 and 2 share a GPU", "rank 2 gave UCOMM_GROUP_NO_NCCL",
                                      "rank 2's worker is not bound"};

static void spoil_rank_2(member *self)
{
    int reason = self->briefing.variant;
    self->flags = self->rank == 2 && reason == 1 ? UCOMM_GROUP_NO_NCCL : 0;
    if (self->rank == 2 && reason == 2) {
        loop_open(&self->loop, DRIVER_EPOLL, NULL, 0);
    } else {
        member_bind(self, self->rank % 2);
    }
}

static void stage_and_then_split(member *self)
{
    assert_int_equal(ucomm_group_backend(self->group), UCOMM_BACKEND_STAGED);
    assert_contains(ucomm_group_backend_reason(self->group), reasons[self->briefing.variant]);
    check_a_sum(self);
    assert_int_equal(nccl_double_count().launches, 0);

    outcome end;
    ucomm_group *whole = self->group;
    assert_ok(ucomm_group_split(whole, self->rank < 2 ? 0 : UCOMM_NO_COLOR, 0, NULL, record, fresh(&end), &self->group));
    await(&self->loop, &end, UCOMM_OK);
    if (self->group) {
        check_a_sum(self);
        assert_int_equal(nccl_double_count().launches, 1);
    }
    assert_ok(ucomm_group_destroy(whole, NULL, record, fresh(&end)));
    await(&self->loop, &end, UCOMM_OK);
}

static void one_unfit_rank_has_all_stage_until_it_is_split_off(const setup *given)
{
    (void)given;
    for (int reason = 0; reason < (int)COUNT(reasons); reason++) {
        run_to_the_end((briefing){.size = 3, .variant = reason, .prepare = spoil_rank_2, .body = stage_and_then_split});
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
    expect_mismatch(self, start_on_device(self, ALLREDUCE, 10 + (size_t)self->rank, 0), "calls differ");
    expect_mismatch(self, start_on_device(self, ALLTOALLV, 10 + (size_t)self->rank, 0), "counts differ");
    const trial_memory *memory = self->rank == 0 ? &device_memory : NULL;
    trial *t = trial_prepare(self->group, &(trial_spec){.kind = ALLGATHER, .type = UCOMM_INT8, .count = 1, .input_memory = memory, .output_memory = memory});
    trial_start(t, NULL);
    expect_mismatch(self, t, "device buffers for NCCL");
    assert_int_equal(nccl_double_count().communicators + nccl_double_count().launches, 0);
}

static void calls_that_differ_never_reach_nccl(const setup *given)
{
    (void)given;
    run_to_the_end((briefing){.size = 2, .prepare = take_own_gpu, .body = disagree});
}

static void expect_failure(member *self, trial *t, int status)
{
    await_blame(&self->loop, &t->end, status, 1);
    assert_int_equal(nccl_double_count().communicators, 0);
    assert_int_equal(cuda_double_copies_touching(t->output.buffer, t->output.size), 0);
    trial_free(t);
    member_shrink(self, 0);
}

static void meet_mishaps(member *self)
{
    for (nccl_double_mishap mishap = NCCL_DOUBLE_FAIL_TO_START; mishap <= NCCL_DOUBLE_FAIL_TO_RUN; mishap++) {
        nccl_double_expect(self->rank == 1 ? mishap : NCCL_DOUBLE_NONE);
        expect_failure(self, start_on_device(self, ALLREDUCE, 100, 0), UCOMM_E_DEVICE);
    }
    nccl_double_expect(NCCL_DOUBLE_NONE);
    check_a_sum(self);
}

static void an_error_of_nccl_fails_the_group(const setup *given)
{
    (void)given;
    run_to_the_end((briefing){.size = 2, .prepare = take_own_gpu, .body = meet_mishaps});
}

// All three are in NCCL, where rank 1 has stalled, when the test kills or stops it.
static void outlive_rank_1(member *self)
{
    bool is_stopped = self->briefing.variant != 0;
    check_a_sum(self);
    nccl_double_expect(self->rank == 1 ? NCCL_DOUBLE_STALL : NCCL_DOUBLE_NONE);
    trial *t = start_on_device(self, ALLREDUCE, 100, is_stopped && self->rank != 1 ? 1000 : 0);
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
        run_on_double((briefing){.size = 3, .variant = stops, .prepare = take_own_gpu, .body = outlive_rank_1}, &t);
        team_meet(&t, UCOMM_NO_RANK);
        (stops ? process_stop : process_kill)(&t.ranks[1]);
        assert_int_equal(process_wait(&t.ranks[0]), 0);
        assert_int_equal(process_wait(&t.ranks[2]), 0);
        if (stops) {
            process_kill(&t.ranks[1]);
        }
    }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(device_buffers_go_to_nccl_on_the_users_stream, ONCE),
        TEST(one_unfit_rank_has_all_stage_until_it_is_split_off, ONCE),
        TEST(calls_that_differ_never_reach_nccl, ONCE),
        TEST(an_error_of_nccl_fails_the_group, ONCE),
        TEST(a_rank_that_dies_or_stops_in_nccl_has_it_aborted, ONCE),
    };
    process_run_if_child();
    assert_non_null(mkdtemp(folder));
    int status = RUN_TESTS(tests, argc, argv);
    nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    return status;
}
