#include "on_device.h"

#include <ftw.h>

static char folder[] = "/tmp/ucomm-nccl-double-XXXXXX";

static void *copy_in(const void *bytes, size_t size)
{
    void *memory = NULL;
    assert_cuda(cudaMalloc(&memory, size));
    assert_cuda(cudaMemcpy(memory, bytes, size, cudaMemcpyDefault));
    assert_cuda(cudaDeviceSynchronize());
    return memory;
}

static void copy_out(void *bytes, const void *from, size_t size)
{
    assert_cuda(cudaMemcpy(bytes, from, size, cudaMemcpyDefault));
}

static void free_memory(void *memory)
{
    assert_cuda(cudaFree(memory));
}

const trial_memory device_memory = {copy_in, copy_out, free_memory};

void member_bind(member *self, int device)
{
    assert_cuda(cudaSetDevice(device));
    loop_open_with(&self->loop, DRIVER_EPOLL, NULL,
                   OPTIONS(worker, .flags = UCOMM_WORKER_BIND_DEVICE, .device = device));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
}

void prepare_for_nccl(void)
{
    assert_non_null(mkdtemp(folder));
    atexit(remove_folder);
    setenv("NCCL_DOUBLE_FOLDER", folder, 1);
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    setenv("NCCL_NET", "Socket", 1);
}

trial *prepare_on_device(ucomm_group *group, trial_kind kind, size_t count)
{
    const trial_spec spec = {.kind = kind,
                             .type = UCOMM_TYPE_INT32,
                             .reduction = UCOMM_REDUCE_SUM,
                             .count = count,
                             .input_memory = &device_memory,
                             .output_memory = &device_memory};
    return trial_prepare(group, &spec);
}

trial *start_on_device(ucomm_group *group, trial_kind kind, size_t count, uint32_t timeout_ms)
{
    trial *t = prepare_on_device(group, kind, count);
    trial_start(t, OP(.timeout_ms = timeout_ms));
    return t;
}

void finish_all(test_loop *loop, trial **trials, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        await(loop, &trials[i]->end, UCOMM_OK);
    }
    for (size_t i = 0; i < count; i++) {
        trial_check(trials[i]);
    }
}

bool waits_for(test_loop *loop, const trial *t, const char *text)
{
    ucomm_pending *list = NULL;
    bool is_found = false;
    assert_ok(ucomm_worker_pending(loop->worker, &list));
    for (const ucomm_pending *each = list; each; each = each->next) {
        is_found |= each->arg == &t->end && strstr(each->waits_for, text) != NULL;
    }
    assert_ok(ucomm_pending_free(list));
    return is_found;
}

size_t try_all_on_device(member *self)
{
    uint64_t state = 1;
    size_t tried = 0;
    for (trial_kind kind = ALLREDUCE; kind < TRIAL_KINDS; kind++) {
        for (int i = 0; i < 4; i++, tried++) {
            trial_spec spec = trial_random_spec(&state, self->briefing.size, KIB);
            spec.kind = kind;
            // NCCL has these reductions, and gives the same bits for them in any order.
            spec.type =
                spec.type == UCOMM_TYPE_INT16 || spec.type == UCOMM_TYPE_UINT16 ? UCOMM_TYPE_BFLOAT16 : spec.type;
            spec.reduction = UCOMM_REDUCE_SUM + spec.reduction % 4;
            spec.count += i == 0 ? 600 * KIB / width_of(spec.type) : 1;
            spec.is_in_place = i == 1;
            spec.input_memory = &device_memory;
            spec.output_memory = &device_memory;
            trial *t = trial_prepare(self->group, &spec);
            trial_start(t, OP(.memory = UCOMM_MEMORY_CUDA));
            await_count(&self->loop, &t->end.calls, 1);
            trial_check(t);
        }
    }
    return tried;
}

static void try_on_stream(member *self, cudaStream_t stream)
{
    const trial_spec spec = {.kind = ALLREDUCE,
                             .type = UCOMM_TYPE_FLOAT,
                             .reduction = UCOMM_REDUCE_SUM,
                             .count = 999,
                             .input_memory = &device_memory,
                             .output_memory = &device_memory};
    trial *t = trial_prepare(self->group, &spec);
    void *source = copy_in(t->input.wanted, t->input.size);
    assert_cuda(cudaMemset(t->input.buffer, 0, t->input.size));
    assert_cuda(cudaDeviceSynchronize());

    kernel *running = kernel_start(stream);
    assert_cuda(cudaMemcpyAsync(t->input.buffer, source, t->input.size, cudaMemcpyDefault, stream));
    trial_start(t, OP(.stream = stream));
    loop_run_for(&self->loop, 30);
    assert_pending(&t->end);
    kernel_release(running);
    await_count(&self->loop, &t->end.calls, 1);
    kernel_finish(running);
    trial_check(t);
    free_memory(source);
}

void try_behind_a_kernel(member *self, int device)
{
    cudaStream_t stream = stream_on(device);
    try_on_stream(self, stream);
    assert_cuda(cudaStreamDestroy(stream));
    try_on_stream(self, cudaStreamLegacy);
    try_on_stream(self, cudaStreamPerThread);
}
