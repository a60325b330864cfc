#include "memory/shared_memory.h"

#include "base/log.h"
#include "base/memory_limits.h"
#include "base/process.h"
#include "base/shared_file.h"

#include <errno.h>
#include <sys/mman.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#define PART_OF_DESCRIPTORS 4

/* Asking how much memory is left reads several files, which takes longer than committing this much. */
#define UNCHECKED_SIZE_MAX MIB

/* The limit is the process's, so this counts for all its contexts. */
static atomic_uint descriptors;

/* A memfd's size reserves nothing, so a later touch of a page could raise SIGBUS. Linux before 5.14 lacks the call that
 * fails instead. */
static int commit(uint8_t *data, size_t size, struct failure *failure)
{
    if (madvise(data, size, MADV_POPULATE_WRITE) == 0) {
        return UCOMM_OK;
    }
    if (errno == ENOMEM || errno == EFAULT) {
        return FAIL(failure, UCOMM_E_NO_RESOURCE, "the kernel cannot commit %zu bytes", size);
    }
    memset(data, 0, size);
    return UCOMM_OK;
}

/* Leaves what it has made for the caller to free. */
static int open_and_map(struct shared_memory *memory, const char *name, bool may_peers_write, struct failure *failure)
{
    if (memory->size > UNCHECKED_SIZE_MAX && memory->size > memory_left_to_process()) {
        return FAIL(failure, UCOMM_E_NO_RESOURCE, "the process has fewer than %zu bytes left", memory->size);
    }
    TRY(shared_file_create(name, memory->size, &memory->fd, failure));
    memory->is_shared = true;
    if (++descriptors > process_descriptor_limit() / PART_OF_DESCRIPTORS) {
        return FAIL(failure, UCOMM_E_NO_RESOURCE,
                    "pools and regions have a quarter of the descriptors already (see ulimit -n)");
    }
    void *data;
    TRY(shared_file_map(memory->fd, memory->size, true, &data, failure));
    memory->data = data;
    if (!may_peers_write) {
        TRY(shared_file_make_read_only(&memory->fd, failure));
    }
    if (process_is_in_reserve(memory->fd)) {
        return FAIL(failure, UCOMM_E_NO_RESOURCE, DESCRIPTORS_ARE_SHORT);
    }
    return commit(memory->data, memory->size, failure);
}

bool shared_memory_create(struct shared_memory *memory, const ucomm_context *context, const char *name, size_t size,
                          bool may_peers_write)
{
    if (context->ucx.settings->forbids_mapping || !ucx_runtime_offers(&context->ucx, UCX_SHARED_MEMORY)) {
        return false;
    }
    struct failure failure;
    *memory = (struct shared_memory){.size = size};
    if (open_and_map(memory, name, may_peers_write, &failure) != UCOMM_OK) {
        log_line(UCOMM_LOG_WARNING, "a direct region will be served on this host, or a shared pool copied: %s",
                 failure.cause);
        shared_memory_free(memory);
    }
    return memory->is_shared;
}

bool shared_memory_create_private(struct shared_memory *memory, size_t size, bool is_committed)
{
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | (is_committed ? MAP_POPULATE : 0), -1, 0);
    *memory = (struct shared_memory){.data = data != MAP_FAILED ? data : NULL, .size = size};
    return memory->data != NULL;
}

void shared_memory_free(struct shared_memory *memory)
{
    if (memory->data != NULL) {
        munmap(memory->data, memory->size);
    }
    if (memory->is_shared) {
        private_close(memory->fd);
        descriptors--;
    }
    *memory = (struct shared_memory){0};
}
