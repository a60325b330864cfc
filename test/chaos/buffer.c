#include "buffer.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "board.h"

enum {
    QUARANTINE = 4096
};

static unsigned char *map_inaccessible(void *address, size_t length, int flags)
{
    void *mapping = mmap(address, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
    CHECK(mapping != MAP_FAILED, "cannot map a buffer: %s", strerror(errno));
    return mapping;
}

struct buffer buffer_create(size_t length)
{
    size_t page = (size_t)getpagesize();
    size_t usable = (length + page - 1) / page * page;
    unsigned char *mapping = map_inaccessible(NULL, usable + page, 0);
    struct buffer buffer = {mapping + usable - length, length, mapping, usable + page};
    buffer_protect(&buffer, PROT_READ | PROT_WRITE);
    return buffer;
}

void buffer_protect(const struct buffer *buffer, int protection)
{
    size_t usable = buffer->mapping_length - (size_t)getpagesize();
    CHECK(mprotect(buffer->mapping, usable, protection) == 0, "cannot protect a buffer: %s", strerror(errno));
}

void buffer_give_up(const struct buffer *buffer)
{
    static struct buffer quarantine[QUARANTINE];
    static size_t next;
    if (!buffer->mapping) {
        return;
    }
    map_inaccessible(buffer->mapping, buffer->mapping_length, MAP_FIXED);
    struct buffer *oldest = &quarantine[next++ % QUARANTINE];
    if (oldest->mapping) {
        munmap(oldest->mapping, oldest->mapping_length);
    }
    *oldest = *buffer;
}
