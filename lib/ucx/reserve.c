#include "ucx/reserve.h"

#include "base/bytes.h"

#include <sys/mman.h>

/* glibc grows its heap by 128 KiB more than it needs, and UCX 1.13 maps pages of its own. */
#define SHARE (192 * KIB)

_Thread_local struct ucx_reserve *ucx_current_reserve;

bool ucx_reserve_open(struct ucx_reserve *reserve)
{
    void *start = mmap(NULL, 2 * SHARE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *reserve = (struct ucx_reserve){start, start != MAP_FAILED ? 2 * SHARE : 0};
    return start != MAP_FAILED;
}

bool ucx_reserve_draw(struct ucx_reserve *reserve)
{
    if (reserve->size <= SHARE) {
        return false;
    }
    reserve->size = SHARE;
    return munmap(reserve->start + SHARE, SHARE) == 0;
}

void ucx_reserve_close(struct ucx_reserve *reserve)
{
    if (reserve->size > 0) {
        munmap(reserve->start, reserve->size);
    }
    reserve->size = 0;
}
