// Collectives on device buffers. It is built for the double of CUDA, where they are staged, and for real GPUs.
#include "on_device.h"

static void share_a_gpu(member *self)
{
    member_bind(self, 0);
}

static void stage_everything(member *self)
{
    assert_int_equal(ucomm_group_backend(self->group), UCOMM_BACKEND_STAGED);
    try_all_on_device(self);
    try_behind_a_kernel(self, 0);
}

static void ranks_that_share_a_gpu_stage_their_buffers(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 3, .prepare = share_a_gpu, .body = stage_everything});
}

static void mix_memories(member *self)
{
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

#ifdef ON_REAL_GPUS
static void take_own_gpu(member *self)
{
    member_bind(self, self->rank);
}

static void take_own_gpu_without_nccl(member *self)
{
    take_own_gpu(self);
    self->flags = UCOMM_GROUP_NO_NCCL;
}

static void try_own_gpu(member *self, int backend)
{
    if (ucomm_group_backend(self->group) != backend) {
        fail_at(HERE, "the group has the other back end (%s)", ucomm_group_backend_reason(self->group));
    }
    try_all_on_device(self);
    try_behind_a_kernel(self, self->rank);
}

static void stage_from_own_gpu(member *self)
{
    try_own_gpu(self, UCOMM_BACKEND_STAGED);
}

static void ranks_on_two_gpus_stage_their_buffers(const setup *given)
{
    (void)given;
    skip_without_gpus(2);
    team_run(&(briefing){.size = 2, .prepare = take_own_gpu_without_nccl, .body = stage_from_own_gpu});
}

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

static void give_everything_to_nccl(member *self)
{
    try_own_gpu(self, UCOMM_BACKEND_NCCL);
}

static void run_on_nccl(int size)
{
    skip_without_gpus(size);
    skip_without_nccl();
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    team_run(&(briefing){.size = size, .prepare = take_own_gpu, .body = give_everything_to_nccl});
}

static void nccl_serves_a_lone_rank(const setup *given)
{
    (void)given;
    run_on_nccl(1);
}

static void nccl_serves_ranks_on_two_gpus(const setup *given)
{
    (void)given;
    run_on_nccl(2);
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
    const test_case tests[] = {
        TEST(ranks_that_share_a_gpu_stage_their_buffers, ONCE),
        TEST(host_and_device_buffers_mix, ONCE),
#ifdef ON_REAL_GPUS
        TEST(ranks_on_two_gpus_stage_their_buffers, ONCE),
        TEST(nccl_serves_a_lone_rank, ONCE),
        TEST(nccl_serves_ranks_on_two_gpus, ONCE),
#endif
        TEST(a_stream_that_is_late_names_its_own_rank, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
