#include "ucx/reserve.h"

#include "base/bytes.h"

#include <pthread.h>
#include <sys/mman.h>

/* glibc grows its heap by 128 KiB more than it needs, and UCX 1.13 maps pages of its own. */
#define SHARE (192 * KIB)
#define SHARES 4

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list reserves = {&reserves, &reserves};

bool ucx_reserve_open(struct ucx_reserve *reserve)
{
    void *start = mmap(NULL, SHARES * SHARE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start != MAP_FAILED) {
        *reserve = (struct ucx_reserve){.start = start, .size = SHARES * SHARE};
        pthread_mutex_lock(&lock);
        list_append(&reserves, &reserve->node);
        pthread_mutex_unlock(&lock);
    }
    return start != MAP_FAILED;
}

bool ucx_reserve_draw(size_t size)
{
    pthread_mutex_lock(&lock);
    bool is_drawn = size > 0 && size <= SHARE && !list_is_empty(&reserves);
    if (is_drawn) {
        struct ucx_reserve *reserve = CONTAINER_OF(reserves.next, struct ucx_reserve, node);
        reserve->size -= SHARE;
        munmap(reserve->start + reserve->size, SHARE);
        if (reserve->size == SHARE) {
            list_remove(&reserve->node);
        }
    }
    pthread_mutex_unlock(&lock);
    return is_drawn;
}

void ucx_reserve_close(struct ucx_reserve *reserve)
{
    if (reserve->start != NULL) {
        pthread_mutex_lock(&lock);
        list_remove(&reserve->node);
        pthread_mutex_unlock(&lock);
        munmap(reserve->start, reserve->size);
    }
}
