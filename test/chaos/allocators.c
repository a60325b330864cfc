// The allocators that receives and handlers name. All but malloc are small, so that they often run out.
#include <stdlib.h>

#include "device.h"
#include "peer.h"

enum {
    POOL_SIZE = 96 << 10,
    GUARDED_BYTES = 128 << 10,
    GUARDED_BLOCKS = 64
};

struct allocators allocators;
static struct buffer blocks[GUARDED_BLOCKS];
static size_t guarded_bytes;

static struct buffer *find_block(const void *data)
{
    for (struct buffer *block = blocks; block < blocks + GUARDED_BLOCKS; block++) {
        if (block->data == data) {
            return block;
        }
    }
    return NULL;
}

static void *allocate_guarded(size_t size, void *unused)
{
    (void)unused;
    CHECK(size > 0, "an allocator was asked for nothing");
    struct buffer *block = find_block(NULL);
    if (!block || guarded_bytes + size > GUARDED_BYTES) {
        allocators.refusals++;
        return NULL;
    }
    *block = buffer_create(size);
    guarded_bytes += size;
    return block->data;
}

static void free_guarded(void *data, size_t size, void *unused)
{
    (void)unused;
    struct buffer *block = find_block(data);
    CHECK(data && block && block->length == size, "an allocator got back a block that it does not have out");
    device_check_untouched(data, size);
    buffer_give_up(block);
    *block = (struct buffer){0};
    guarded_bytes -= size;
}

void allocators_create(void)
{
    ucomm_allocator_options hooks = {.struct_size = sizeof hooks, .allocate = allocate_guarded, .free = free_guarded};
    ucomm_allocator_options pool = {.struct_size = sizeof pool, .pool_size = POOL_SIZE};
    CALL(ucomm_allocator_create(&hooks, &allocators.guarded));
    CALL(ucomm_allocator_create(&pool, &allocators.host_pool));
    if (HAS_DEVICE) {
        pool.memory = UCOMM_MEMORY_CUDA;
        CALL(ucomm_allocator_create(&pool, &allocators.device_pool));
    }
}

static void check_pool_is_whole(ucomm_allocator *pool)
{
    void *everything;
    if (pool) {
        CHECK(ucomm_allocate(pool, POOL_SIZE, &everything) == UCOMM_OK, "leak in a pool: %s", ucomm_last_error());
        CALL(ucomm_free(pool, everything, POOL_SIZE));
    }
}

void allocators_check_nothing_is_out(void)
{
    CHECK(guarded_bytes == 0, "leak: %zu bytes were never given back to an allocator", guarded_bytes);
    check_pool_is_whole(allocators.host_pool);
    check_pool_is_whole(allocators.device_pool);
}

void allocators_destroy(void)
{
    CALL(ucomm_allocator_destroy(allocators.guarded));
    CALL(ucomm_allocator_destroy(allocators.host_pool));
    if (allocators.device_pool) {
        CALL(ucomm_allocator_destroy(allocators.device_pool));
    }
}

void allocators_take_back(const ucomm_op_options *options, const ucomm_result *result)
{
    for (size_t i = 0; i < result->frame_count; i++) {
        const ucomm_buffer *frame = &result->frames[i];
        ucomm_allocator *from =
            frame->memory == UCOMM_MEMORY_CUDA ? options->device_allocator : options->host_allocator;
        if (from) {
            CALL(ucomm_free(from, frame->data, frame->length));
        } else {
            free(frame->data);
        }
    }
}
