/*
 * Test double: the bytes behind device memory. A process keeps all its blocks in one sparse file, which importers open
 * through /proc. No offset in the file is used twice. A page before each block says who still has it.
 */
#include "internal.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* It reads as zeroes once the block's pages have been given back. */
typedef struct header {
    atomic_uint holders;
    atomic_bool is_importable;
    size_t size;
} header;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* It is open only while it has blocks, so that tests which count descriptors see no leak. */
static struct {
    int fd;
    off_t end;
    size_t blocks;
} file;

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t extent_of(size_t size)
{
    return ((size + page_size() - 1) / page_size() + 1) * page_size();
}

static header *header_of(const block *held)
{
    return (header *)(held->bytes - page_size());
}

static bool map(block *held, int fd)
{
    char *start = mmap(NULL, extent_of(held->name.size), PROT_READ | PROT_WRITE, MAP_SHARED, fd, held->name.offset);
    held->bytes = start != MAP_FAILED ? start + page_size() : NULL;
    return held->bytes != NULL;
}

static void leave_file(void)
{
    pthread_mutex_lock(&lock);
    if (--file.blocks == 0 && file.fd >= 0) {
        close(file.fd);
    }
    pthread_mutex_unlock(&lock);
}

pid_t block_own_pid(void)
{
    char text[16] = "";
    return readlink("/proc/self", text, sizeof text - 1) > 0 ? (pid_t)strtol(text, NULL, 10) : getpid();
}

CUresult block_create(size_t size, block *created)
{
    if (size > DEVICE_BYTES) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    pthread_mutex_lock(&lock);
    if (file.blocks++ == 0) {
        file.fd = memfd_create("cuda_double", MFD_CLOEXEC);
    }
    *created = (block){.name = {.pid = block_own_pid(), .fd = file.fd, .offset = file.end, .size = size}};
    file.end += (off_t)extent_of(size);
    bool has_grown = ftruncate(file.fd, file.end) == 0;
    pthread_mutex_unlock(&lock);

    struct stat status;
    if (!has_grown || fstat(created->name.fd, &status) != 0 || !map(created, created->name.fd)) {
        leave_file();
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    created->name.inode = status.st_ino;
    *header_of(created) = (header){.holders = 1, .is_importable = true, .size = size};
    return CUDA_SUCCESS;
}

static bool join_holders(header *shared)
{
    unsigned holders = shared->is_importable ? shared->holders : 0;
    while (holders > 0 && !atomic_compare_exchange_weak(&shared->holders, &holders, holders + 1)) {
    }
    return holders > 0;
}

CUresult block_import(const block_name *name, block *imported)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", name->pid, name->fd);
    /* The inode shows that it is still the same file. */
    if (stat(path, &status) != 0 || status.st_ino != name->inode || name->size > DEVICE_BYTES ||
        name->offset > status.st_size - (off_t)extent_of(name->size)) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    *imported = (block){.name = *name, .is_imported = true};
    bool is_mapped = map(imported, fd);
    close(fd);
    if (!is_mapped) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    if (header_of(imported)->size != name->size || !join_holders(header_of(imported))) {
        munmap(header_of(imported), extent_of(name->size));
        return CUDA_ERROR_INVALID_HANDLE;
    }
    return CUDA_SUCCESS;
}

bool block_alias(const block *own, void *address, size_t size)
{
    off_t offset = own->name.offset + (off_t)page_size();
    return mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, own->name.fd, offset) != MAP_FAILED;
}

void block_release(const block *held)
{
    header *shared = header_of(held);
    if (!held->is_imported) {
        shared->is_importable = false;
    }
    if (--shared->holders == 0) {
        madvise(shared, extent_of(held->name.size), MADV_REMOVE);
    }
    munmap(shared, extent_of(held->name.size));
    if (!held->is_imported) {
        leave_file();
    }
}
