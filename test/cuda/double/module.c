/* Test double: modules and launches. It runs no PTX, but knows the kernels of ../kernel.c by their names. */
#include "internal.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    KERNEL_COUNT = 3,
    POLL_US = 200
};

typedef CUresult launcher(struct CUstream_st stream, void **parameters);

struct CUfunc_st {
    CUcontext context;
    uint64_t context_id;
    launcher *launch; /* NULL if the module lacks the kernel. */
};

struct CUmod_st {
    struct CUfunc_st functions[KERNEL_COUNT];
};

typedef struct spinner {
    atomic_uint *may_end, *gave_up;
    uint64_t limit_ns;
} spinner;

static void spin(void *arg)
{
    const spinner *self = arg;
    for (uint64_t start = now_ns(); *self->may_end == 0; usleep(POLL_US)) {
        if (now_ns() - start >= self->limit_ns) {
            *self->gave_up = 1;
            return;
        }
    }
}

/* spin(uint32_t flags[2], uint64_t limit_ns) */
static CUresult launch_spin(struct CUstream_st stream, void **parameters)
{
    char *storage;
    memory_kind kind;
    TRY(allocation_resolve(*(void **)parameters[0], 2 * sizeof(atomic_uint), &storage, &kind));
    if (kind == MEMORY_PAGEABLE) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    spinner *self = malloc(sizeof *self);
    if (self == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    atomic_uint *flags = (atomic_uint *)storage;
    *self = (spinner){&flags[0], &flags[1], *(uint64_t *)parameters[1]};
    queue_submit(stream, &(job){.kind = JOB_KERNEL, .function = spin, .arg = self, .owned = self});
    return CUDA_SUCCESS;
}

/* fill(char *data, uint64_t size, uint32_t byte) */
static CUresult launch_fill(struct CUstream_st stream, void **parameters)
{
    job fill;
    TRY(describe_fill(&fill, *(void **)parameters[0], (unsigned char)*(uint32_t *)parameters[2],
                      *(uint64_t *)parameters[1]));
    queue_submit(stream, &fill);
    return CUDA_SUCCESS;
}

static void fault(void *context)
{
    ((CUcontext)context)->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
}

/* fault(uint32_t *nowhere) */
static CUresult launch_fault(struct CUstream_st stream, void **parameters)
{
    (void)parameters;
    queue_submit(stream, &(job){.kind = JOB_KERNEL, .function = fault, .arg = stream.context});
    return CUDA_SUCCESS;
}

static const struct {
    const char *name;
    launcher *launch;
} kernels[KERNEL_COUNT] = {{"spin", launch_spin}, {"fill", launch_fill}, {"fault", launch_fault}};

/* It waits for the kernels of its own context. */
CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    COUNT_CALL();
    count_wait();
    CUcontext context;
    TRY(require_healthy_context(&context));
    queue_wait_for_kernels(queue_mark_context(context));
    *module = malloc(sizeof **module);
    if (*module == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < KERNEL_COUNT; i++) {
        char entry[32];
        snprintf(entry, sizeof entry, ".entry %s(", kernels[i].name);
        (*module)->functions[i] =
            (struct CUfunc_st){context, context->id, strstr(image, entry) != NULL ? kernels[i].launch : NULL};
    }
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    COUNT_CALL();
    TRY(require_driver());
    for (size_t i = 0; i < KERNEL_COUNT; i++) {
        if (strcmp(name, kernels[i].name) == 0 && hmod->functions[i].launch != NULL) {
            *hfunc = &hmod->functions[i];
            return require_same_life((*hfunc)->context, (*hfunc)->context_id);
        }
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY, unsigned int gridDimZ,
                        unsigned int blockDimX, unsigned int blockDimY, unsigned int blockDimZ,
                        unsigned int sharedMemBytes, CUstream hStream, void **kernelParams, void **extra)
{
    COUNT_CALL();
    (void)sharedMemBytes;
    struct CUstream_st stream;
    TRY(require_stream(hStream, &stream));
    if (f == NULL || f->context_id != stream.context_id) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    bool has_threads = gridDimX > 0 && gridDimY > 0 && gridDimZ > 0 && blockDimX > 0 && blockDimY > 0 && blockDimZ > 0;
    return has_threads && kernelParams != NULL && extra == NULL ? f->launch(stream, kernelParams)
                                                                : CUDA_ERROR_INVALID_VALUE;
}

int cuda_double_launch(void *stream, void (*function)(void *arg), void *arg)
{
    struct CUstream_st found;
    CUresult status = require_stream(stream, &found);
    if (status == CUDA_SUCCESS) {
        queue_submit(found, &(job){.kind = JOB_KERNEL, .function = function, .arg = arg});
    }
    return (int)status;
}
