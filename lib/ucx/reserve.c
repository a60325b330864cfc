#include "ucx/reserve.h"

#include "base/bytes.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

/* glibc grows its heap by 128 KiB more than it needs, and UCX 1.13 maps pages of its own. */
#define SHARE (192 * KIB)
#define FULL_SIZE (4 * SHARE)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list full = {&full, &full};
static struct list drawn = {&drawn, &drawn}; /* only the last may have a share to spare */
static atomic_bool needs_refill;

bool ucx_reserve_open(struct ucx_reserve *reserve)
{
    void *start = mmap(NULL, FULL_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start != MAP_FAILED) {
        *reserve = (struct ucx_reserve){.start = start, .size = FULL_SIZE};
        pthread_mutex_lock(&lock);
        list_append(&full, &reserve->node);
        pthread_mutex_unlock(&lock);
    }
    return start != MAP_FAILED;
}

static struct ucx_reserve *find_spare_share(void)
{
    if (list_is_empty(&drawn) || CONTAINER_OF(drawn.previous, struct ucx_reserve, node)->size == SHARE) {
        if (list_is_empty(&full)) {
            return NULL;
        }
        list_move(&drawn, full.next);
    }
    return CONTAINER_OF(drawn.previous, struct ucx_reserve, node);
}

bool ucx_reserve_draw(size_t size)
{
    pthread_mutex_lock(&lock);
    struct ucx_reserve *reserve = size > 0 && size <= SHARE ? find_spare_share() : NULL;
    if (reserve != NULL) {
        reserve->size -= SHARE;
        munmap(reserve->start + reserve->size, SHARE);
        needs_refill = true;
    }
    pthread_mutex_unlock(&lock);
    return reserve != NULL;
}

void ucx_reserve_refill_all(void)
{
    if (!needs_refill) {
        return;
    }
    pthread_mutex_lock(&lock);
    LIST_FOR_EACH (node, &drawn) {
        struct ucx_reserve *reserve = CONTAINER_OF(node, struct ucx_reserve, node);
        void *start = mremap(reserve->start, reserve->size, FULL_SIZE, MREMAP_MAYMOVE);
        if (start == MAP_FAILED) {
            break;
        }
        reserve->start = start;
        reserve->size = FULL_SIZE;
        list_move(&full, node);
    }
    needs_refill = !list_is_empty(&drawn);
    pthread_mutex_unlock(&lock);
}

void ucx_reserve_close(struct ucx_reserve *reserve)
{
    pthread_mutex_lock(&lock);
    if (reserve->size > 0) {
        list_remove(&reserve->node);
        munmap(reserve->start, reserve->size);
        reserve->size = 0;
    }
    pthread_mutex_unlock(&lock);
}
