/* Takes the place of this folder's other files in a build without CUDA. Every buffer is then host memory. */
#include "cuda/driver.h"

/* NOLINTBEGIN(misc-unused-parameters, bugprone-macro-parentheses) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

const char *cuda_absence = "libucomm was built without CUDA";

/* clang-format off */
#define DOES_NOTHING(function) void function {}
#define FAILS(function) int function { return FAIL(failure, UCOMM_E_UNSUPPORTED, "%s", cuda_absence); }
#define RETURNS(value, declaration) declaration { return value; }

DOES_NOTHING(cuda_load(void))
DOES_NOTHING(cuda_release_primary_context(int ordinal))
DOES_NOTHING(cuda_unmap(void *mapping))
DOES_NOTHING(cuda_pop_context(void))
DOES_NOTHING(cuda_leave(void))
DOES_NOTHING(cuda_destroy_stream(cuda_stream *stream))
DOES_NOTHING(cuda_destroy_event(cuda_event *event))
DOES_NOTHING(cuda_free_device(void *memory))
DOES_NOTHING(cuda_free_pinned(void *memory))
FAILS(cuda_initialise(int ordinal, struct failure *failure))
FAILS(cuda_retain_primary_context(int ordinal, cuda_context **context, struct failure *failure))
FAILS(cuda_find_stream_context(cuda_stream *stream, cuda_context **context, struct failure *failure))
FAILS(cuda_export(const struct cuda_allocation *allocation, struct cuda_export *exported, struct failure *failure))
FAILS(cuda_map(const struct cuda_export *exported, void **mapping, struct failure *failure))
FAILS(cuda_push_context(cuda_context *context, struct failure *failure))
FAILS(cuda_enter(cuda_context *context, struct failure *failure))
FAILS(cuda_create_stream(cuda_stream **stream, struct failure *failure))
FAILS(cuda_create_event(cuda_event **event, struct failure *failure))
FAILS(cuda_mark_stream(cuda_stream *stream, cuda_event *mark, struct failure *failure))
FAILS(cuda_allocate_device(size_t size, void **memory, struct failure *failure))
FAILS(cuda_allocate_pinned(size_t size, void **memory, struct failure *failure))
FAILS(cuda_find_legacy_work(cuda_stream **stand_in, cuda_stream **busy, struct failure *failure))
FAILS(cuda_wait_for_stream(cuda_stream *stream, struct failure *failure))
FAILS(cuda_start_copies(const cuda_address *to, const cuda_address *from, const size_t *sizes, size_t count,
                        cuda_stream *stream, struct failure *failure))
FAILS(cuda_end_copies(cuda_stream *stream, cuda_event *done, struct failure *failure))
FAILS(cuda_query_event(cuda_event *event, const char *action, struct failure *failure))
RETURNS(false, bool cuda_identify(int ordinal, struct cuda_identity *identity))
RETURNS(false, bool cuda_identify_context(cuda_context *context, struct cuda_identity *identity))
RETURNS(-1, int cuda_other_device_in_use(int ordinal))
RETURNS(false, bool cuda_find_allocation(const void *pointer, struct cuda_allocation *allocation))
RETURNS(false, bool cuda_stream_is_per_thread(const cuda_stream *stream))
RETURNS(NULL, cuda_context *cuda_current_context(void))
RETURNS(-1, int cuda_hold_context(cuda_context *context))
/* clang-format on */
/* NOLINTEND(misc-unused-parameters, bugprone-macro-parentheses) */
