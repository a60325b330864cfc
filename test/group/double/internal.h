/* Every call of the double's is a launch: parcels that go out, and parcels that come in and are stored or combined. */
#ifndef NCCL_DOUBLE_INTERNAL_H
#define NCCL_DOUBLE_INTERNAL_H

#include "nccl_double.h"

#include <cuda.h>
#include <nccl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#define RANKS_MAX 8
#define DEVICES_MAX 2
#define ARENA_BYTES ((size_t)24 << 20)

typedef struct parcel {
    char *device; /* NULL if there is none */
    size_t size;
    char *pinned;
    unsigned number; /* among those between the two ranks */
} parcel;

typedef struct launch {
    struct launch *earlier;
    ncclComm_t communicator;
    cudaStream_t stream;
    parcel out[RANKS_MAX];
    parcel in[RANKS_MAX];
    bool reduces; /* all that come in, into the first */
    ncclDataType_t type;
    ncclRedOp_t reduction;
    nccl_double_mishap mishap;
    size_t launches_before; /* in this process, when it was called */
    double called_at_ms;
    bool has_proxy;
    pthread_t proxy;
} launch;

struct ncclComm {
    char name[sizeof(ncclUniqueId)];
    int rank;
    int size;
    CUcontext context;
    CUdevice device;
    char *arena; /* pinned, for the parcels of the latest launch */
    bool has_started;
    int polls_left; /* until what is in progress gets on */
    launch *pending;
    launch *launched;
    unsigned sent[RANKS_MAX];
    unsigned received[RANKS_MAX];
    atomic_bool is_aborted;
    atomic_int error;
};

extern atomic_size_t nccl_double_overlaps;

/* Puts it on its stream, from another thread. A failure becomes the communicator's error. */
void launch_enqueue(launch *self);

/* They must have left the device. */
void launch_free_all(launch *latest);

size_t type_size(ncclDataType_t type);

/* A file from one rank to another. Taking returns false if it is not there yet, or has another size. */
void file_put(const struct ncclComm *communicator, int to, unsigned number, const void *bytes, size_t size);
bool file_take(const struct ncclComm *communicator, int from, unsigned number, void *bytes, size_t size);

#endif
