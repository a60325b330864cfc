/* Test double: asynchronous copies, alone and in batches. */
#include "internal.h"

#include <stdlib.h>

CUresult describe_copy(job *copy, const void *to, const void *from, size_t length)
{
    *copy = (job){.kind = JOB_COPY, .to_address = to, .from_address = from, .length = length};
    TRY(allocation_resolve(to, length, &copy->to_storage, &copy->to_kind));
    return allocation_resolve(from, length, &copy->from_storage, &copy->from_kind);
}

CUresult describe_fill(job *fill, const void *to, unsigned char byte, size_t length)
{
    *fill = (job){.kind = JOB_FILL, .to_address = to, .byte = byte, .length = length};
    TRY(allocation_resolve(to, length, &fill->to_storage, &fill->to_kind));
    return fill->to_kind != MEMORY_PAGEABLE ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* Gives the index of a refused copy in `*accepted`. Pageable memory makes it wait for the stream, as `blocks` does. */
static CUresult start_copies(struct CUstream_st stream, const job *copies, size_t count, bool blocks, size_t *accepted)
{
    *accepted = queue_submit_copies(stream, copies, count);
    for (const job *each = copies; each < copies + *accepted; each++) {
        if (is_host_kind(each->to_kind) || is_host_kind(each->from_kind)) {
            counters.staged_bytes += each->length;
        } else {
            counters.direct_bytes += each->length;
        }
        if (each->to_kind == MEMORY_PAGEABLE || each->from_kind == MEMORY_PAGEABLE) {
            counters.unpinned_copies++;
            blocks = true;
        }
    }
    if (blocks) {
        count_wait();
        TRY(queue_wait(queue_mark(stream)));
    }
    return *accepted == count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult copy_one(CUdeviceptr to, CUdeviceptr from, size_t length, CUstream handle)
{
    struct CUstream_st stream;
    TRY(require_stream(handle, &stream));
    if (length == 0) {
        return CUDA_SUCCESS;
    }
    job copy;
    size_t accepted;
    TRY(describe_copy(&copy, as_pointer(to), as_pointer(from), length));
    return start_copies(stream, &copy, 1, false, &accepted);
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
    COUNT_CALL();
    return copy_one(dst, src, ByteCount, hStream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
    COUNT_CALL();
    if (is_host_kind(allocation_at(as_pointer(dstDevice)).kind) ||
        is_host_kind(allocation_at(as_pointer(srcDevice)).kind)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    return copy_one(dstDevice, srcDevice, ByteCount, hStream);
}

/* CUmemcpyAttributes, which cuda.h has only from CUDA 12.8. */
typedef struct copy_attributes {
    enum {
        ACCESS_IN_STREAM_ORDER = 1,
        ACCESS_DURING_CALL,
        ACCESS_IN_ANY_ORDER
    } source_access;
    CUmemLocation source_hint, destination_hint;
    unsigned flags;
} copy_attributes;

#if CUDA_VERSION >= 12080
_Static_assert(sizeof(copy_attributes) == sizeof(CUmemcpyAttributes), "it is the driver's structure");
#endif

/* Each copy needs attributes: `starts` gives the first copy to which each entry applies. */
static CUresult check_attributes(const copy_attributes *attributes, const size_t *starts, size_t count, size_t copies,
                                 bool *blocks)
{
    if (attributes == NULL || starts == NULL || count == 0 || starts[0] != 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    for (size_t i = 0; i < count; i++) {
        if (starts[i] >= (i + 1 < count ? starts[i + 1] : copies) ||
            attributes[i].source_access < ACCESS_IN_STREAM_ORDER || attributes[i].source_access > ACCESS_IN_ANY_ORDER) {
            return CUDA_ERROR_INVALID_VALUE;
        }
        *blocks = *blocks || attributes[i].source_access == ACCESS_DURING_CALL;
    }
    return CUDA_SUCCESS;
}

/* cuMemcpyBatchAsync as CUDA 12.8 has it. `*failed` is SIZE_MAX for an error that is no single copy's. */
static CUresult copy_batch(CUdeviceptr *to, CUdeviceptr *from, size_t *lengths, size_t count,
                           copy_attributes *attributes, size_t *attribute_starts, size_t attribute_count,
                           size_t *failed, CUstream handle)
{
    COUNT_CALL_AS("cuMemcpyBatchAsync");
    size_t ignored;
    failed = failed != NULL ? failed : &ignored;
    *failed = SIZE_MAX;
    struct CUstream_st stream;
    TRY(require_stream(handle, &stream));
    if (stream.id == LEGACY_STREAM_ID || count == 0 || to == NULL || from == NULL || lengths == NULL) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    bool blocks = false;
    TRY(check_attributes(attributes, attribute_starts, attribute_count, count, &blocks));
    job *copies = calloc(count, sizeof *copies);
    if (copies == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    size_t index = 0;
    while (index < count && lengths[index] > 0 &&
           describe_copy(&copies[index], as_pointer(to[index]), as_pointer(from[index]), lengths[index]) ==
               CUDA_SUCCESS) {
        index++;
    }
    CUresult status = index == count ? start_copies(stream, copies, count, blocks, &index) : CUDA_ERROR_INVALID_VALUE;
    free(copies);
    *failed = index < count ? index : SIZE_MAX;
    return status;
}

/* dlsym() runs this at each look-up. */
__attribute__((used)) static __typeof__(copy_batch) *resolve_batch(void)
{
    return getenv("CUDA_DOUBLE_NO_BATCH") == NULL ? copy_batch : NULL;
}

/* CUDA 13's cuda.h gives the name to a later version, which has no `failed`. */
__typeof__(copy_batch) exported_batch __asm__("cuMemcpyBatchAsync") __attribute__((ifunc("resolve_batch")));
