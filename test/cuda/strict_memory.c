// The test double's rules for IPC and for virtual-memory allocations.
#include "kernel.h"

#include <cuda_double.h>
#include <signal.h>
#include <sys/resource.h>

#define SIZE (64 * KIB)
#define MANY 3000

typedef struct exported {
    CUdeviceptr address;
    unsigned long long id;
    CUipcMemHandle handle;
} exported;

// For each byte that it hears but 0, it frees its allocation, and exports a new one that is filled with the byte.
static void exporter(process *parent)
{
    exported own = {0};
    void *memory = NULL;
    char byte;
    for (process_hear(parent, &byte, 1); byte != 0; process_hear(parent, &byte, 1)) {
        assert_cuda(cudaFree(memory));
        assert_cuda(cudaMalloc(&memory, SIZE));
        assert_cuda(cudaMemset(memory, byte, SIZE));
        assert_cuda(cudaDeviceSynchronize());
        own.address = (uintptr_t)memory;
        assert_driver(cuPointerGetAttribute(&own.id, CU_POINTER_ATTRIBUTE_BUFFER_ID, own.address));
        assert_driver(cuIpcGetMemHandle(&own.handle, own.address));
        process_tell(parent, &own, sizeof own);
    }
}

static exported ask_for(process *peer, char byte)
{
    exported answer;
    process_tell(peer, &byte, 1);
    process_hear(peer, &answer, sizeof answer);
    return answer;
}

static void dismiss(process *peer)
{
    process_tell(peer, "", 1);
    assert_int_equal(process_wait(peer), 0);
}

static CUresult open_handle(CUdeviceptr *mapping, const exported *memory)
{
    return cuIpcOpenMemHandle(mapping, memory->handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
}

// Returns 0 if it cannot be read.
static char byte_at(CUdeviceptr address)
{
    char byte = 0;
    cuMemcpyAsync((uintptr_t)&byte, address, 1, NULL);
    return byte;
}

static void a_mapping_is_counted_and_outlives_the_memory(const setup *given)
{
    (void)given;
    process peer;
    process_start(&peer, exporter);
    assert_cuda(cudaSetDevice(0));
    exported old = ask_for(&peer, 'a');
    CUdeviceptr mapping;
    CUdeviceptr again;
    assert_driver(open_handle(&mapping, &old));
    assert_driver(open_handle(&again, &old));
    assert_int_equal(again, mapping);
    assert_int_equal(cuda_double_count().ipc_mappings, 1);
    assert_driver(cuIpcCloseMemHandle(mapping));

    exported renewed = ask_for(&peer, 'b');
    assert_int_equal(renewed.address, old.address);
    assert_int_not_equal(renewed.id, old.id);
    assert_int_equal(byte_at(mapping + SIZE - 1), 'a');
    assert_int_equal(open_handle(&again, &renewed), CUDA_ERROR_ALREADY_MAPPED);
    assert_driver(cuIpcCloseMemHandle(mapping));
    assert_int_equal(byte_at(mapping), 0);
    assert_int_equal(cuIpcCloseMemHandle(mapping), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(open_handle(&again, &old), CUDA_ERROR_INVALID_HANDLE);
    assert_driver(open_handle(&mapping, &renewed));
    assert_int_equal(byte_at(mapping), 'b');
    assert_driver(cuIpcCloseMemHandle(mapping));
    dismiss(&peer);
}

static void opening_waits_or_fails_on_request_and_closing_always_waits(const setup *given)
{
    (void)given;
    process peer;
    process_start(&peer, exporter);
    exported memory = ask_for(&peer, 'a');
    cudaStream_t stream = stream_on(0);
    CUdeviceptr mapping;
    cuda_double_refuse_ipc();
    cuda_double_wait_in_ipc_open();
    kernel *running = kernel_start_for(stream, 20);
    assert_int_equal(open_handle(&mapping, &memory), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    assert_true(kernel_gave_up(running));
    kernel_finish(running);

    cuda_double_behave();
    running = kernel_start(stream);
    assert_driver(open_handle(&mapping, &memory));
    kernel_finish(running);

    running = kernel_start_for(stream, 20);
    assert_driver(cuIpcCloseMemHandle(mapping));
    assert_true(kernel_gave_up(running));
    kernel_finish(running);
    assert_cuda(cudaStreamDestroy(stream));
    dismiss(&peer);
}

static void close_under_a_copy(process *parent)
{
    exported memory;
    CUdeviceptr mapping;
    process_hear(parent, &memory, sizeof memory);
    cudaStream_t stream = stream_on(0);
    assert_driver(open_handle(&mapping, &memory));
    cuda_double_hold_copies(0);
    assert_driver(cuMemcpyAsync(mapping, mapping + 1, 1, stream));
    assert_int_equal(setrlimit(RLIMIT_CORE, &(struct rlimit){0}), 0);
    process_meet(parent, NULL);
    cuIpcCloseMemHandle(mapping);
}

static void closing_a_mapping_under_a_copy_aborts(const setup *given)
{
    (void)given;
    process peer;
    process importer;
    process_start(&peer, exporter);
    process_start(&importer, close_under_a_copy);
    exported memory = ask_for(&peer, 'a');
    process_tell(&importer, &memory, sizeof memory);
    process_meet(&importer, NULL);
    assert_int_equal(process_wait(&importer), 128 + SIGABRT);
    dismiss(&peer);
}

static void import_in_two_contexts(process *parent)
{
    exported memory;
    CUcontext primary;
    CUdeviceptr mapping;
    CUdeviceptr second;
    process_hear(parent, &memory, sizeof memory);
    assert_driver(cuInit(0));
    assert_driver(cuDevicePrimaryCtxRetain(&primary, 0));
    assert_driver(cuCtxPushCurrent(primary));
    assert_driver(open_handle(&mapping, &memory));
    context_on(0);
    assert_int_equal(open_handle(&second, &memory), CUDA_ERROR_INVALID_CONTEXT);
    assert_driver(cuDevicePrimaryCtxRelease(0));
    assert_int_equal(byte_at(mapping), 0);
    assert_driver(open_handle(&second, &memory));
    assert_int_equal(byte_at(second), 'a');
}

static void one_context_of_a_device_has_the_mappings_until_it_is_reset(const setup *given)
{
    (void)given;
    process peer;
    process importer;
    process_start(&peer, exporter);
    process_start(&importer, import_in_two_contexts);
    exported memory = ask_for(&peer, 'a');
    process_tell(&importer, &memory, sizeof memory);
    assert_int_equal(process_wait(&importer), 0);
    dismiss(&peer);
}

static void allocate_many(process *parent)
{
    (void)parent;
    static CUdeviceptr addresses[MANY];
    assert_cuda(cudaSetDevice(0));
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}), 0);
    for (size_t i = 0; i < MANY; i++) {
        assert_driver(cuMemAlloc(&addresses[i], i + 1));
    }
    for (size_t i = 0; i < MANY; i++) {
        CUdeviceptr base;
        size_t size;
        assert_driver(cuMemGetAddressRange(&base, &size, addresses[i] + i));
        assert_int_equal(base, addresses[i]);
        assert_int_equal(size, i + 1);
        assert_driver(cuMemFree(addresses[i]));
    }
}

static void thousands_of_allocations_need_few_descriptors(const setup *given)
{
    (void)given;
    process child;
    process_start(&child, allocate_many);
    assert_int_equal(process_wait(&child), 0);
}

static void virtual_memory_has_no_context_and_no_handle(const setup *given)
{
    (void)given;
    buffer b = buffer_filled((placement){.kind = IN_VIRTUAL, .device = 1, .offset = 3}, 5 * MIB, 1);
    CUdeviceptr address = (uintptr_t)b.allocation;
    CUcontext context;
    CUipcMemHandle handle;
    assert_true(buffer_matches(&b, 1));
    assert_placement(b.data, SECOND_DEVICE);
    assert_driver(cuPointerGetAttribute(&context, CU_POINTER_ATTRIBUTE_CONTEXT, address));
    assert_null(context);
    assert_int_equal(cuIpcGetMemHandle(&handle, address), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemFree(address), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemUnmap(address, MIB), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuMemAddressFree(address, 6 * MIB), CUDA_ERROR_INVALID_VALUE);

    CUmemAccessDesc none = {{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 1}, CU_MEM_ACCESS_FLAGS_PROT_NONE};
    assert_int_not_equal(byte_at(address), 0);
    assert_driver(cuMemSetAccess(address, 2 * MIB, &none, 1));
    assert_int_equal(byte_at(address), 0);
    buffer_free(&b);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_mapping_is_counted_and_outlives_the_memory, ONCE),
        TEST(opening_waits_or_fails_on_request_and_closing_always_waits, ONCE),
        TEST(closing_a_mapping_under_a_copy_aborts, ONCE),
        TEST(one_context_of_a_device_has_the_mappings_until_it_is_reset, ONCE),
        TEST(thousands_of_allocations_need_few_descriptors, ONCE),
        TEST(virtual_memory_has_no_context_and_no_handle, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
