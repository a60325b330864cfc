#include "net/long_data.h"

#include <linux/sock_diag.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/socket.h>

/* The kernel may take less than it has room for: when it is short of memory, or under tcp_notsent_lowat. While this
 * many sockets of the process have had to keep a long rest, none starts a long frame. */
#define LONG_RESTS_MAX 16

#define BATCH (256 * KIB)

/* What a slow sender has sent is read after this many looks, so that it is not taken for a stalled one. */
#define EMPTY_LOOKS_MAX 512

static atomic_uint long_rests;

size_t long_data_longest(int fd)
{
    uint32_t memory[SK_MEMINFO_VARS] = {0};
    if (atomic_load_explicit(&long_rests, memory_order_relaxed) >= LONG_RESTS_MAX ||
        getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){sizeof memory}) != 0) {
        return WIRE_PAYLOAD_MAX;
    }
    /* TCP counts in the first and a Unix socket in the second. Both charge for their bookkeeping too. */
    size_t used = larger(memory[SK_MEMINFO_WMEM_QUEUED], memory[SK_MEMINFO_WMEM_ALLOC]);
    size_t room = memory[SK_MEMINFO_SNDBUF] - smaller(used, memory[SK_MEMINFO_SNDBUF]);
    room = (room - room / 16) / WIRE_PAYLOAD_MAX * WIRE_PAYLOAD_MAX;
    return larger(WIRE_PAYLOAD_MAX, smaller(room, WIRE_LONG_DATA_MAX));
}

void long_data_note_rest(struct long_data *self, size_t size)
{
    if (self->has_long_rest && size == 0) {
        self->has_long_rest = false;
        atomic_fetch_sub_explicit(&long_rests, 1, memory_order_relaxed);
    } else if (!self->has_long_rest && size > WIRE_HEADER_SIZE + WIRE_PAYLOAD_MAX) {
        self->has_long_rest = true;
        atomic_fetch_add_explicit(&long_rests, 1, memory_order_relaxed);
    }
}

/* A recv takes the lock that arriving segments need, and a poll does not. The mark is never above what is left of the
 * frame, which is sure to come. */
bool long_data_has_batch(struct long_data *self, int fd)
{
    int batch = (int)smaller(self->unread.length, BATCH);
    if (batch != self->low_water) {
        self->low_water = batch;
        setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &batch, sizeof batch);
    }
    if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 0 && ++self->empty_looks < EMPTY_LOOKS_MAX) {
        return false;
    }
    self->empty_looks = 0;
    return true;
}

/* Lowering the mark makes the kernel report what is there already. */
void long_data_stop_batching(struct long_data *self, int fd)
{
    if (self->low_water != 0) {
        self->low_water = 0;
        setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &(int){1}, sizeof(int));
    }
}
