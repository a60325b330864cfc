#include "kernel.h"

#include <stdatomic.h>

#define MOST_KERNELS 64
#define FILL_BLOCKS 64
#define FILL_THREADS 256

// spin() runs until flags[0] is set, or else sets flags[1] at its time limit. The double emulates each kernel by name.
static const char ptx[] = ".version 7.0\n"
                          ".target sm_52\n"
                          ".address_size 64\n"
                          ".visible .entry spin(.param .u64 flags, .param .u64 limit_ns)\n"
                          "{\n"
                          "    .reg .pred %p;\n"
                          "    .reg .u32 %flag;\n"
                          "    .reg .u64 %flags, %limit, %start, %spent;\n"
                          "    ld.param.u64 %flags, [flags];\n"
                          "    ld.param.u64 %limit, [limit_ns];\n"
                          "    cvta.to.global.u64 %flags, %flags;\n"
                          "    mov.u64 %start, %globaltimer;\n"
                          "AGAIN:\n"
                          "    ld.volatile.global.u32 %flag, [%flags];\n"
                          "    setp.ne.u32 %p, %flag, 0;\n"
                          "    @%p ret;\n"
                          "    mov.u64 %spent, %globaltimer;\n"
                          "    sub.u64 %spent, %spent, %start;\n"
                          "    setp.lt.s64 %p, %spent, %limit;\n"
                          "    @%p bra AGAIN;\n"
                          "    st.volatile.global.u32 [%flags+4], 1;\n"
                          "    membar.sys;\n"
                          "    ret;\n"
                          "}\n"
                          ".visible .entry fill(.param .u64 data, .param .u64 size, .param .u32 value)\n"
                          "{\n"
                          "    .reg .pred %p;\n"
                          "    .reg .u32 %value, %block, %blocks, %thread, %threads;\n"
                          "    .reg .u64 %data, %size, %index, %stride, %at;\n"
                          "    ld.param.u64 %data, [data];\n"
                          "    ld.param.u64 %size, [size];\n"
                          "    ld.param.u32 %value, [value];\n"
                          "    cvta.to.global.u64 %data, %data;\n"
                          "    mov.u32 %block, %ctaid.x;\n"
                          "    mov.u32 %blocks, %nctaid.x;\n"
                          "    mov.u32 %thread, %tid.x;\n"
                          "    mov.u32 %threads, %ntid.x;\n"
                          "    mad.lo.u32 %thread, %block, %threads, %thread;\n"
                          "    cvt.u64.u32 %index, %thread;\n"
                          "    mul.wide.u32 %stride, %blocks, %threads;\n"
                          "NEXT:\n"
                          "    setp.ge.u64 %p, %index, %size;\n"
                          "    @%p ret;\n"
                          "    add.u64 %at, %data, %index;\n"
                          "    st.global.u8 [%at], %value;\n"
                          "    add.u64 %index, %index, %stride;\n"
                          "    bra NEXT;\n"
                          "}\n"
                          ".visible .entry fault(.param .u64 nowhere)\n"
                          "{\n"
                          "    .reg .u64 %nowhere;\n"
                          "    ld.param.u64 %nowhere, [nowhere];\n"
                          "    st.volatile.global.u32 [%nowhere], 1;\n"
                          "    ret;\n"
                          "}\n";

// It lies in mapped pinned memory, and starts with the flags of spin().
struct kernel {
    atomic_uint may_end;
    atomic_uint gave_up;
    cudaStream_t stream;
    bool may_give_up;
    bool is_taken;
};

// The kernels as one context has them. They go with the context.
typedef struct module {
    unsigned long long context_id;
    CUfunction spin;
    CUfunction fill;
    CUfunction fault;
    struct module *next;
} module;

static kernel *kernels;
static module *modules;

CUcontext context_on(int device)
{
    CUcontext context = NULL;
    assert_driver(DRIVER(cuInit)(0));
#if CUDA_VERSION >= 13000
    assert_driver(DRIVER(cuCtxCreate)(&context, NULL, 0, device));
#else
    assert_driver(DRIVER(cuCtxCreate)(&context, 0, device));
#endif
    return context;
}

cudaStream_t stream_on(int device)
{
    cudaStream_t stream = NULL;
    assert_cuda(cudaSetDevice(device));
    assert_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

void stream_copy(cudaStream_t stream, const buffer *to, const buffer *from)
{
    assert_cuda(cudaMemcpyAsync(to->data, from->data, from->size, cudaMemcpyDefault, stream));
}

// The memory belongs to a primary context, which the runtime keeps for good, whereas the current one may be destroyed.
static void allocate_kernels(CUcontext current)
{
    CUdevice device = 0;
    assert_driver(DRIVER(cuCtxGetDevice)(&device));
    assert_cuda(cudaSetDevice(device));
    assert_cuda(
        cudaHostAlloc((void **)&kernels, MOST_KERNELS * sizeof *kernels, cudaHostAllocMapped | cudaHostAllocPortable));
    memset(kernels, 0, MOST_KERNELS * sizeof *kernels);
    assert_driver(DRIVER(cuCtxSetCurrent)(current));
}

static CUcontext current_context(void)
{
    CUcontext context = NULL;
    if (DRIVER(cuCtxGetCurrent)(&context) != CUDA_SUCCESS || context == NULL) {
        assert_cuda(cudaSetDevice(0));
        assert_driver(DRIVER(cuCtxGetCurrent)(&context));
    }
    return context;
}

static const module *current_module(void)
{
    CUcontext context = current_context();
    module loaded = {.next = modules};
    assert_driver(DRIVER(cuCtxGetId)(context, &loaded.context_id));
    for (const module *each = modules; each != NULL; each = each->next) {
        if (each->context_id == loaded.context_id) {
            return each;
        }
    }
    if (kernels == NULL) {
        allocate_kernels(context);
    }
    // The driver may load a kernel only when it is asked for, so all are asked for before any runs.
    CUmodule handle = NULL;
    assert_driver(DRIVER(cuModuleLoadData)(&handle, ptx));
    assert_driver(DRIVER(cuModuleGetFunction)(&loaded.spin, handle, "spin"));
    assert_driver(DRIVER(cuModuleGetFunction)(&loaded.fill, handle, "fill"));
    assert_driver(DRIVER(cuModuleGetFunction)(&loaded.fault, handle, "fault"));
    modules = allocate(sizeof *modules);
    *modules = loaded;
    return modules;
}

void kernel_prepare(void)
{
    current_module();
}

void kernel_fill(cudaStream_t stream, const buffer *b, unsigned char byte)
{
    void *data = b->data;
    uint64_t size = b->size;
    uint32_t value = byte;
    void *parameters[] = {&data, &size, &value};
    CUfunction fill = current_module()->fill;
    assert_driver(DRIVER(cuLaunchKernel)(fill, FILL_BLOCKS, 1, 1, FILL_THREADS, 1, 1, 0, stream, parameters, NULL));
}

void kernel_fill_now(const buffer *b, unsigned char byte)
{
    kernel_fill(cudaStreamLegacy, b, byte);
    assert_cuda(cudaStreamSynchronize(cudaStreamLegacy));
}

size_t count_filled(const buffer *b, unsigned char byte)
{
    unsigned char *bytes = allocate(b->size);
    unsigned char expected[4 * KIB];
    size_t count = 0;
    memset(expected, byte, sizeof expected);
    assert_cuda(cudaDeviceSynchronize());
    assert_cuda(cudaMemcpy(bytes, b->data, b->size, cudaMemcpyDefault));
    while (b->size - count >= sizeof expected && memcmp(bytes + count, expected, sizeof expected) == 0) {
        count += sizeof expected;
    }
    for (size_t i = count; i < b->size; i++) {
        count += bytes[i] == byte;
    }
    free(bytes);
    return count;
}

void kernel_fault(cudaStream_t stream)
{
    void *nowhere = NULL;
    void *parameters[] = {&nowhere};
    CUfunction fault = current_module()->fault;
    assert_driver(DRIVER(cuLaunchKernel)(fault, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL));
}

kernel *kernel_start_for(cudaStream_t stream, unsigned limit_ms)
{
    CUfunction spin = current_module()->spin;
    kernel *running = kernels;
    while (running->is_taken) {
        running++;
        assert_true(running < kernels + MOST_KERNELS);
    }
    *running = (kernel){.stream = stream, .may_give_up = true, .is_taken = true};
    uint64_t limit_ns = (uint64_t)limit_ms * 1000000;
    void *parameters[] = {&running, &limit_ns};
    assert_driver(DRIVER(cuLaunchKernel)(spin, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL));
    return running;
}

kernel *kernel_start(cudaStream_t stream)
{
    kernel *running = kernel_start_for(stream, PATIENCE_MS);
    running->may_give_up = false;
    return running;
}

bool kernel_gave_up(const kernel *running)
{
    return running->gave_up != 0;
}

void kernel_release(kernel *running)
{
    running->may_end = 1;
}

cudaError_t kernel_end(kernel *running)
{
    kernel_release(running);
    cudaError_t status = cudaStreamSynchronize(running->stream);
    assert_true(running->may_give_up || !kernel_gave_up(running));
    running->is_taken = false;
    return status;
}
