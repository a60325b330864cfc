// Collectives on device buffers. It is built for the doubles of CUDA and NCCL, and for real GPUs.
#include "on_device.h"

#if defined(ON_REAL_GPUS) || defined(ON_NCCL_DOUBLE)
#define MAY_HAVE_NCCL
#endif

// A briefing's variant.
enum {
    ON_ONE_GPU,
    ON_OWN_GPUS
};

static void assert_backend(const ucomm_group *group, int backend)
{
    if (ucomm_group_backend(group) != backend) {
        fail_at(HERE, "the group has the other back end (%s)", ucomm_group_backend_reason(group));
    }
}

static void share_a_gpu(member *self)
{
    member_bind(self, 0);
}

static void try_everything(member *self, int backend)
{
    int device = self->briefing.variant == ON_OWN_GPUS ? self->rank : 0;
    assert_backend(self->group, backend);
    try_all_on_device(self);
    try_behind_a_kernel(self, device);

    // If it is staged, it is long enough to go in segments.
    trial *t = start_on_device(self->group, ALLREDUCE, 1100 * KIB, 0);
    finish_all(&self->loop, &t, 1);
}

static void stage_everything(member *self)
{
    try_everything(self, UCOMM_BACKEND_STAGED);
}

static void ranks_that_share_a_gpu_stage_their_buffers(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 3, .prepare = share_a_gpu, .body = stage_everything});
}

static void mix_memories(member *self)
{
    assert_backend(self->group, UCOMM_BACKEND_STAGED);
    uint64_t state = 1;
    uint64_t own_state = (uint64_t)self->rank;
    for (int i = 0; i < 80; i++) {
        trial_spec spec = trial_random_spec(&state, self->briefing.size, 3 * MIB);
        spec.input_memory = random_next(&own_state) % 2 == 0 ? &device_memory : NULL;
        spec.output_memory = random_next(&own_state) % 2 == 0 ? &device_memory : NULL;
        spec.count = i % 16 == 0 ? spec.count : spec.count / 16;
        trial_run(self, &spec);
    }
}

static void host_and_device_buffers_mix(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 2, .body = mix_memories});
}

static void take_own_gpu(member *self)
{
    member_bind(self, self->rank);
}

static void take_own_gpu_without_nccl(member *self)
{
    take_own_gpu(self);
    self->flags = UCOMM_GROUP_NO_NCCL;
}

static void ranks_on_two_gpus_stage_their_buffers(const setup *given)
{
    (void)given;
    skip_without_gpus(2);
    team_run(
        &(briefing){.size = 2, .variant = ON_OWN_GPUS, .prepare = take_own_gpu_without_nccl, .body = stage_everything});
}

#ifdef MAY_HAVE_NCCL
// It asks a group of one, since the library knows best which builds and which versions of NCCL will do.
static void skip_without_nccl(void)
{
    party p = {.size = 1, .endpoint.struct_size = sizeof p.endpoint};
    loop_open_with(&p.loop, DRIVER_EPOLL, NULL, OPTIONS(worker, .flags = UCOMM_WORKER_BIND_DEVICE));
    party_make_id(&p, 0);
    party_form(&p);
    char reason[256];
    snprintf(reason, sizeof reason, "%s", ucomm_group_backend_reason(p.groups[0]));
    party_close(&p);
    if (strstr(reason, "libnccl")) {
        skip_because(reason);
    }
}

// NCCL lets two ranks share a GPU if it takes them to be on different hosts. They then talk through its sockets.
static void share_a_gpu_as_another_host(member *self)
{
    char host[32];
    snprintf(host, sizeof host, "host-%d", self->rank);
    setenv("NCCL_HOSTID", host, 1);
    setenv("NCCL_MNNVL_ENABLE", "0", 1);
    share_a_gpu(self);
}

static void start_on_nccl(team *t, int size, int variant, void (*body)(member *self))
{
    skip_without_gpus(variant == ON_OWN_GPUS ? size : 1);
    skip_without_nccl();
    team_start(t, &(briefing){.size = size,
                              .variant = variant,
                              .prepare = variant == ON_OWN_GPUS ? take_own_gpu : share_a_gpu_as_another_host,
                              .body = body});
}

static void run_on_nccl(int size, int variant, void (*body)(member *self))
{
    team t;
    start_on_nccl(&t, size, variant, body);
    team_finish(&t);
}

static void give_everything_to_nccl(member *self)
{
    try_everything(self, UCOMM_BACKEND_NCCL);
}

static void nccl_serves_a_lone_rank(const setup *given)
{
    (void)given;
    run_on_nccl(1, ON_OWN_GPUS, give_everything_to_nccl);
}

static void nccl_serves_ranks_on_two_gpus(const setup *given)
{
    (void)given;
    run_on_nccl(2, ON_OWN_GPUS, give_everything_to_nccl);
}

static void nccl_serves_two_host_ids_on_one_gpu(const setup *given)
{
    (void)given;
    run_on_nccl(2, ON_ONE_GPU, give_everything_to_nccl);
}

static void call_in_opposite_orders(member *self)
{
    ucomm_group *groups[] = {self->group, member_split(self, 0)};
    for (int round = 0; round < 10; round++) {
        trial *trials[2];
        for (int i = 0; i < 2; i++) {
            assert_backend(groups[i], UCOMM_BACKEND_NCCL);
            trials[i] = prepare_on_device(groups[i], ALLREDUCE, 64 * KIB);
        }
        trial_start(trials[self->rank], NULL);
        trial_start(trials[1 - self->rank], NULL);
        finish_all(&self->loop, trials, 2);
    }
    member_destroy(self, groups[1]);
}

static void two_nccl_groups_can_be_called_in_opposite_orders(const setup *given)
{
    (void)given;
    run_on_nccl(2, ON_ONE_GPU, call_in_opposite_orders);
}

static void sum_and_check(member *self)
{
    assert_backend(self->group, UCOMM_BACKEND_NCCL);
    trial *t = start_on_device(self->group, ALLREDUCE, 100, 0);
    finish_all(&self->loop, &t, 1);
}

// Rank 0 sends its part of the check, and pauses. That lets rank 1 get as far as taking its turn, where it stops for
// good. So rank 0 launches alone, which also shows that an uncontended collective has no third round.
static void outlive_rank_1(member *self)
{
    sum_and_check(self);
    trial *t = prepare_on_device(self->group, ALLREDUCE, 100);
    process_meet(self->parent, &self->loop);
    for (int rank = 0; rank < 2; rank++) {
        if (self->rank == rank) {
            trial_start(t, NULL);
            await_true(&self->loop, waits_for(&self->loop, t, rank == 0 ? "rank 1" : "rank 0"));
            loop_run_until_quiet(&self->loop);
        }
        process_meet(self->parent, NULL);
    }
    if (self->rank == 1) {
        process_meet(self->parent, NULL);
        pause();
    }
    await_true(&self->loop, waits_for(&self->loop, t, "NCCL"));
    loop_run_for(&self->loop, 100); // The kernel begins to spin.
    assert_pending(&t->end);
    process_meet(self->parent, &self->loop);
    await_count(&self->loop, &t->end.calls, 1);
    if (t->end.status != UCOMM_E_DEVICE) { // NCCL may be the first to notice.
        await_blame(&self->loop, &t->end, UCOMM_E_PEER_LOST, 1);
    }
    assert_cuda(cudaDeviceSynchronize());
    trial_free(t);
    member_shrink(self, 0);
    sum_and_check(self);
}

static void nccl_is_aborted_when_a_rank_is_killed_in_a_collective(const setup *given)
{
    (void)given;
    team t;
    start_on_nccl(&t, 2, ON_ONE_GPU, outlive_rank_1);
    for (int meeting = 0; meeting < 4; meeting++) {
        team_meet(&t, UCOMM_NO_RANK);
    }
    process_kill(&t.ranks[1]);
    team_finish(&t);
}
#endif

static void a_stream_that_is_late_names_its_own_rank(const setup *given)
{
    party p;
    party_open(&p, given, 2);
    cudaStream_t stream = stream_on(0);
    kernel *running = kernel_start(stream);
    assert_ok(ucomm_barrier(p.groups[0], NULL, record, fresh(&p.ends[0])));
    assert_ok(ucomm_barrier(p.groups[1], OP(.stream = stream, .timeout_ms = 50), record, fresh(&p.ends[1])));
    await_blame(&p.loop, &p.ends[0], UCOMM_E_TIMEOUT, 1);
    await_blame(&p.loop, &p.ends[1], UCOMM_E_TIMEOUT, 1);
    assert_contains(p.ends[0].message, "rank 1 & barrier & stream");
    kernel_finish(running);
    party_close(&p);
    assert_cuda(cudaStreamDestroy(stream));
}

int main(int argc, char **argv)
{
    process_run_if_child();
    skip_without_gpus(1);
    prepare_for_nccl();
    const test_case tests[] = {
        TEST(ranks_that_share_a_gpu_stage_their_buffers, ONCE),
        TEST(host_and_device_buffers_mix, ONCE),
        TEST(ranks_on_two_gpus_stage_their_buffers, ONCE),
#ifdef MAY_HAVE_NCCL
        TEST(nccl_serves_a_lone_rank, ONCE),
        TEST(nccl_serves_ranks_on_two_gpus, ONCE),
        TEST(nccl_serves_two_host_ids_on_one_gpu, ONCE),
        TEST(two_nccl_groups_can_be_called_in_opposite_orders, ONCE),
        TEST(nccl_is_aborted_when_a_rank_is_killed_in_a_collective, ONCE),
#endif
        TEST(a_stream_that_is_late_names_its_own_rank, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
