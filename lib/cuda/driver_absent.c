/* Takes the place of driver.c in a build without CUDA. Every buffer is host memory, so the rest is never reached. */
#include "cuda/driver.h"

/* NOLINTBEGIN(misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

const char *cuda_absence = "libucomm was built without CUDA";

static int unsupported(struct failure *failure)
{
    return FAIL(failure, UCOMM_E_UNSUPPORTED, "%s", cuda_absence);
}

void cuda_load(void)
{
}

int cuda_initialise(int ordinal, struct failure *failure)
{
    return unsupported(failure);
}

bool cuda_identify(int ordinal, struct cuda_identity *identity)
{
    return false;
}

bool cuda_identify_context(cuda_context *context, struct cuda_identity *identity)
{
    return false;
}

int cuda_other_device_in_use(int ordinal)
{
    return -1;
}

bool cuda_find_allocation(const void *pointer, struct cuda_allocation *allocation)
{
    return false;
}

int cuda_retain_primary_context(int ordinal, cuda_context **context, struct failure *failure)
{
    return unsupported(failure);
}

void cuda_release_primary_context(int ordinal)
{
}

bool cuda_stream_is_per_thread(const cuda_stream *stream)
{
    return false;
}

int cuda_find_stream_context(cuda_stream *stream, cuda_context **context, struct failure *failure)
{
    return unsupported(failure);
}

cuda_context *cuda_current_context(void)
{
    return NULL;
}

int cuda_export(cuda_context *context, const void *pointer, struct cuda_export *exported, struct failure *failure)
{
    return unsupported(failure);
}

int cuda_map(cuda_context *context, const uint8_t *handle, void **mapping, struct failure *failure)
{
    return unsupported(failure);
}

void cuda_unmap(cuda_context *context, void *mapping)
{
}

int cuda_push_context(cuda_context *context, struct failure *failure)
{
    return unsupported(failure);
}

void cuda_pop_context(void)
{
}

int cuda_enter(cuda_context *context, struct failure *failure)
{
    return unsupported(failure);
}

void cuda_leave(void)
{
}

bool cuda_wait_for_context(void)
{
    return true;
}

int cuda_create_stream(cuda_stream **stream, struct failure *failure)
{
    return unsupported(failure);
}

void cuda_destroy_stream(cuda_stream *stream)
{
}

int cuda_create_event(cuda_event **event, struct failure *failure)
{
    return unsupported(failure);
}

void cuda_destroy_event(cuda_event *event)
{
}

int cuda_mark_stream(cuda_stream *stream, cuda_event *mark, struct failure *failure)
{
    return unsupported(failure);
}

int cuda_query_mark(cuda_event *mark, struct failure *failure)
{
    return unsupported(failure);
}

int cuda_allocate_device(size_t size, void **memory, struct failure *failure)
{
    return unsupported(failure);
}

void cuda_free_device(void *memory)
{
}

int cuda_allocate_pinned(size_t size, void **memory, struct failure *failure)
{
    return unsupported(failure);
}

void cuda_free_pinned(void *memory)
{
}

int cuda_start_copy(void *to, const void *from, size_t size, cuda_stream *stream, struct failure *failure)
{
    return unsupported(failure);
}

int cuda_end_copies(cuda_stream *stream, cuda_event *done, struct failure *failure)
{
    return unsupported(failure);
}

int cuda_query_event(cuda_event *event, struct failure *failure)
{
    return unsupported(failure);
}
/* NOLINTEND(misc-unused-parameters) */
