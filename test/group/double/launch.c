#include "../halves.h"
#include "internal.h"

#include <cuda_double.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LATENESS_MS 200

static struct device {
    pthread_mutex_t running; /* held by the kernel that runs */
    atomic_int kernels;      /* launched, and not ended */
} devices[DEVICES_MAX] = {{.running = PTHREAD_MUTEX_INITIALIZER}, {.running = PTHREAD_MUTEX_INITIALIZER}};

atomic_size_t nccl_double_overlaps;

static void name_file(char path[PATH_MAX], const struct ncclComm *communicator, int from, int to, unsigned number)
{
    snprintf(path, PATH_MAX, "%s/%s-%d-%d-%u", getenv("NCCL_DOUBLE_FOLDER"), communicator->name, from, to, number);
}

void file_put(const struct ncclComm *communicator, int to, unsigned number, const void *bytes, size_t size)
{
    char draft[PATH_MAX];
    char path[PATH_MAX];
    name_file(draft, communicator, communicator->rank, -1, number);
    name_file(path, communicator, communicator->rank, to, number);
    FILE *file = fopen(draft, "we");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0 || rename(draft, path) != 0) {
        perror("NCCL's test double cannot write its file");
        abort();
    }
}

bool file_take(const struct ncclComm *communicator, int from, unsigned number, void *bytes, size_t size)
{
    char path[PATH_MAX];
    name_file(path, communicator, from, communicator->rank, number);
    FILE *file = fopen(path, "re");
    if (!file) {
        return false;
    }
    bool fits = fread(bytes, 1, size, file) == size && fgetc(file) == EOF;
    fclose(file);
    return fits;
}

#define EACH_TYPE(X)                                                                                                   \
    X(ncclInt8, int8_t, uint8_t)                                                                                       \
    X(ncclUint8, uint8_t, uint8_t)                                                                                     \
    X(ncclInt32, int32_t, uint32_t)                                                                                    \
    X(ncclUint32, uint32_t, uint32_t)                                                                                  \
    X(ncclInt64, int64_t, uint64_t)                                                                                    \
    X(ncclUint64, uint64_t, uint64_t)                                                                                  \
    X(ncclFloat32, float, float)                                                                                       \
    X(ncclFloat64, double, double)

size_t type_size(ncclDataType_t type)
{
#define SIZE(name, plain, wrapping) [name] = sizeof(plain),
    static const size_t sizes[ncclNumTypes] = {EACH_TYPE(SIZE)[ncclFloat16] = 2, [ncclBfloat16] = 2};
    return sizes[type];
}

/* As in NCCL, an average is a sum in the element's own type. It is divided after the last rank. */
static void combine_halves(const launch *self, uint16_t *into, const uint16_t *other, size_t count, int divisor)
{
    int bits = self->type == ncclFloat16 ? FLOAT16_FRACTION_BITS : BFLOAT16_FRACTION_BITS;
    for (size_t i = 0; i < count; i++) {
        double a = half_to_double(into[i], bits);
        double b = half_to_double(other[i], bits);
        const double results[] = {[ncclSum] = a + b,
                                  [ncclProd] = a * b,
                                  [ncclMax] = a > b ? a : b,
                                  [ncclMin] = a < b ? a : b,
                                  [ncclAvg] = (a + b) / divisor};
        into[i] = half_from_double(results[self->reduction], bits);
    }
}

static void combine(const launch *self, char *into, const char *other, size_t size, int divisor)
{
    if (self->type == ncclFloat16 || self->type == ncclBfloat16) {
        combine_halves(self, (uint16_t *)into, (const uint16_t *)other, size / 2, divisor);
    }
#define COMBINE(name, plain, wrapping)                                                                                 \
    for (size_t i = 0; self->type == (name) && i < size / sizeof(plain); i++) {                                        \
        plain a = ((plain *)into)[i];                                                                                  \
        plain b = ((const plain *)other)[i];                                                                           \
        const plain results[] = {[ncclSum] = (plain)((wrapping)a + (wrapping)b),                                       \
                                 [ncclProd] = (plain)((wrapping)a * (wrapping)b),                                      \
                                 [ncclMax] = a > b ? a : b,                                                            \
                                 [ncclMin] = a < b ? a : b,                                                            \
                                 [ncclAvg] = (plain)((plain)((wrapping)a + (wrapping)b) / (plain)divisor)};            \
        ((plain *)into)[i] = results[self->reduction];                                                                 \
    }
    EACH_TYPE(COMBINE)
}

static void send_to(const launch *self, int rank)
{
    const parcel *out = &self->out[rank];
    if (out->device) {
        file_put(self->communicator, rank, out->number, out->pinned, out->size);
    }
}

/* It stands for NCCL's proxy thread. */
static void *send_late(void *arg)
{
    const launch *self = arg;
    const struct ncclComm *communicator = self->communicator;
    for (int waited = 0; waited < LATENESS_MS && !communicator->is_aborted; waited++) {
        usleep(1000);
    }
    for (int rank = 0; rank < communicator->size && !communicator->is_aborted; rank++) {
        if (rank != communicator->rank) {
            send_to(self, rank);
        }
    }
    return NULL;
}

static void exchange(launch *self)
{
    struct ncclComm *communicator = self->communicator;
    if (self->mishap == NCCL_DOUBLE_FAIL_TO_RUN) {
        communicator->error = ncclSystemError;
        return;
    }
    bool stalls = self->mishap == NCCL_DOUBLE_STALL;
    for (int rank = 0; rank < communicator->size && !stalls; rank++) {
        if (self->mishap != NCCL_DOUBLE_SEND_LATE || rank == communicator->rank) {
            send_to(self, rank);
        }
    }
    self->has_proxy = self->mishap == NCCL_DOUBLE_SEND_LATE && pthread_create(&self->proxy, NULL, send_late, self) == 0;
    for (int rank = 0; rank < communicator->size; rank++) {
        const parcel *in = &self->in[rank];
        while (stalls || (in->device && !file_take(communicator, rank, in->number, in->pinned, in->size))) {
            if (communicator->is_aborted) {
                return;
            }
            usleep(200);
        }
        if (self->reduces && in->device && rank > 0) {
            combine(self, self->in[0].pinned, in->pinned, in->size,
                    rank + 1 == communicator->size ? communicator->size : 1);
        }
    }
}

/* It stands for NCCL's kernel. */
static void run(void *arg)
{
    launch *self = arg;
    struct device *device = &devices[self->communicator->device];
    pthread_mutex_lock(&device->running);
    exchange(self);
    device->kernels--;
    pthread_mutex_unlock(&device->running);
}

/* Returns false if the arena is full. A misaligned parcel faults the next copy, which is one of this launch's. */
static bool pin(const launch *self, parcel *item, unsigned *count, size_t *used)
{
    if (!item->device) {
        return true;
    }
    if (self->reduces && (uintptr_t)item->device % type_size(self->type) != 0) {
        cuda_double_fail_copy(0, CUDA_DOUBLE_FAULT);
    }
    item->number = ++*count;
    item->pinned = self->communicator->arena + *used;
    *used += (item->size + sizeof(double) - 1) / sizeof(double) * sizeof(double);
    return *used <= ARENA_BYTES;
}

static void *enqueue(void *arg)
{
    launch *self = arg;
    struct ncclComm *communicator = self->communicator;
    size_t used = 0;
    bool is_fine = cuCtxPushCurrent(communicator->context) == CUDA_SUCCESS;
    for (int rank = 0; rank < communicator->size; rank++) {
        parcel *out = &self->out[rank];
        is_fine = is_fine && pin(self, out, &communicator->sent[rank], &used) &&
                  pin(self, &self->in[rank], &communicator->received[rank], &used);
        if (is_fine && out->device) {
            is_fine =
                cudaMemcpyAsync(out->pinned, out->device, out->size, cudaMemcpyDefault, self->stream) == cudaSuccess;
        }
    }
    nccl_double_overlaps += is_fine && devices[communicator->device].kernels++ > 0;
    is_fine = is_fine && cuda_double_launch(self->stream, run, self) == CUDA_SUCCESS;
    for (int rank = 0; rank < (self->reduces ? 1 : communicator->size); rank++) {
        const parcel *in = &self->in[rank];
        if (is_fine && in->device) {
            is_fine = cudaMemcpyAsync(in->device, in->pinned, in->size, cudaMemcpyDefault, self->stream) == cudaSuccess;
        }
    }
    if (!is_fine || cuCtxPopCurrent(&(CUcontext){0}) != CUDA_SUCCESS) {
        communicator->error = ncclUnhandledCudaError;
    }
    return NULL;
}

void launch_enqueue(launch *self)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, enqueue, self) != 0 || pthread_join(thread, NULL) != 0) {
        self->communicator->error = ncclSystemError;
    }
}

void launch_free_all(launch *latest)
{
    while (latest) {
        launch *earlier = latest->earlier;
        if (latest->has_proxy) {
            pthread_join(latest->proxy, NULL);
        }
        free(latest);
        latest = earlier;
    }
}
