/* The only calls into CUDA. The driver is loaded at run time, and is never initialised or given a context unasked. */
#ifndef UCOMM_CUDA_DRIVER_H
#define UCOMM_CUDA_DRIVER_H

#include "base/failure.h"

#include <stdbool.h>
#include <stddef.h>

/* The tags are CUDA's own, so these are its CUcontext, CUstream and CUevent. */
typedef struct CUctx_st cuda_context;
typedef struct CUstream_st cuda_stream;
typedef struct CUevent_st cuda_event;

struct cuda_allocation {
    cuda_context *context; /* NULL for memory from a pool or the virtual memory API */
    int ordinal;
    bool is_managed;
};

/* NULL once the driver has been loaded; otherwise why there is none. */
extern const char *cuda_absence;

/* Safe to repeat, from any thread. */
void cuda_load(void);

/* Returns false for host memory, pinned or not. */
bool cuda_find_allocation(const void *pointer, struct cuda_allocation *allocation);

int cuda_retain_primary_context(int ordinal, cuda_context **context, struct failure *failure);
void cuda_release_primary_context(int ordinal);

/* The calls below these two need the context current. Leave only what was entered with success. */
int cuda_enter(cuda_context *context, struct failure *failure);
void cuda_leave(void);

/* Blocks until all work in the context has finished, the user's included. Returns false if it has faulted. */
bool cuda_wait_for_context(void);

int cuda_create_stream(cuda_stream **stream, struct failure *failure);
void cuda_destroy_stream(cuda_stream *stream);
int cuda_create_event(cuda_event **event, struct failure *failure);
void cuda_destroy_event(cuda_event *event);
int cuda_allocate_pinned(size_t size, void **memory, struct failure *failure);
void cuda_free_pinned(void *memory);

/* On failure nothing is left in flight. */
int cuda_start_copy(void *to, const void *from, size_t size, cuda_stream *stream, cuda_event *done,
                    struct failure *failure);

/* UCOMM_E_BUSY until the event has fired. */
int cuda_query_event(cuda_event *event, struct failure *failure);

#endif
