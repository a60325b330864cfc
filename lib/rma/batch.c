#include "rma/batch.h"

#include "base/bytes.h"
#include "base/failure.h"

#include <stdlib.h>

void batch_hold(ucomm_batch *batch)
{
    if (batch != NULL) {
        atomic_fetch_add(&batch->holders, 1);
    }
}

void batch_release(ucomm_batch *batch)
{
    if (batch != NULL && atomic_fetch_sub(&batch->holders, 1) == 1) {
        free(batch);
    }
}

/* Returns NULL without memory. */
static ucomm_batch *make_batch(size_t count)
{
    bool is_possible = count <= PTRDIFF_MAX / sizeof(ucomm_block);
    ucomm_batch *batch = is_possible ? malloc(sizeof *batch + count * sizeof(ucomm_block)) : NULL;
    if (batch != NULL) {
        *batch = (ucomm_batch){.holders = 1};
    }
    return batch;
}

/* Whether first + count * step is a possible size. */
static bool fits(uint64_t first, uint64_t count, uint64_t step)
{
    return first <= PTRDIFF_MAX && (count == 0 || step <= (PTRDIFF_MAX - first) / count);
}

static bool continues(const ucomm_block *before, const ucomm_block *block)
{
    return before->local_offset + before->length == block->local_offset &&
           before->remote_offset + before->length == block->remote_offset;
}

static int fill(ucomm_batch *batch, const ucomm_block *blocks, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const ucomm_block *block = &blocks[i];
        if (!fits(larger(larger(block->local_offset, block->remote_offset), batch->total), 1, block->length)) {
            return FAIL_CALL(UCOMM_E_INVALID, "block %zu overflows: its end, or the total so far, is past 2^63 - 1", i);
        }
        batch->total += block->length;
        batch->local_reach = larger(batch->local_reach, block->local_offset + block->length);
        batch->remote_reach = larger(batch->remote_reach, block->remote_offset + block->length);
        if (kept > 0 && continues(&batch->blocks[kept - 1], block)) {
            batch->blocks[kept - 1].length += block->length;
        } else if (block->length > 0) {
            batch->blocks[kept++] = *block;
        }
    }
    batch->shortest = batch->total;
    for (size_t i = 0; i < kept; i++) {
        batch->shortest = smaller(batch->shortest, batch->blocks[i].length);
    }
    return UCOMM_OK;
}

int ucomm_batch_create(const ucomm_block *blocks, size_t count, ucomm_batch **batch)
{
    TRY_NOT_NULL(batch, "the place for the batch");
    *batch = NULL;
    if (blocks == NULL && count > 0) {
        return FAIL_NULL("the list of blocks");
    }
    ucomm_batch *made = make_batch(count);
    int status = made != NULL ? fill(made, blocks, count) : FAIL_NO_MEMORY(call_failure());
    if (status != UCOMM_OK) {
        free(made);
        return status;
    }
    *batch = made;
    return UCOMM_OK;
}

int ucomm_batch_create_strided(size_t count, uint64_t length, uint64_t local_stride, uint64_t remote_stride,
                               ucomm_batch **batch)
{
    TRY_NOT_NULL(batch, "the place for the batch");
    *batch = NULL;
    if (count > 0 && !fits(length, count - 1, larger(larger(local_stride, remote_stride), length))) {
        return FAIL_CALL(UCOMM_E_INVALID, "the pattern overflows: its end, or its total, is past 2^63 - 1");
    }
    if (count == 0 || (local_stride == length && remote_stride == length)) {
        return ucomm_batch_create(&(ucomm_block){.length = count * length}, 1, batch);
    }
    ucomm_batch *made = make_batch(1);
    if (made == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    made->is_strided = true;
    made->blocks[0] = (ucomm_block){local_stride, remote_stride, length};
    made->total = count * length;
    made->shortest = length;
    made->local_reach = (count - 1) * local_stride + length;
    made->remote_reach = (count - 1) * remote_stride + length;
    *batch = made;
    return UCOMM_OK;
}

int ucomm_batch_destroy(ucomm_batch *batch)
{
    batch_release(batch);
    return UCOMM_OK;
}
