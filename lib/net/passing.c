#include "net/passing.h"

#include "base/process.h"

#include <errno.h>
#include <string.h>

/* A peer that answers the most attaches at once, and names all its pools, stays below this. */
#define UNCLAIMED_MAX 320

struct unclaimed {
    uint64_t number;
    uint64_t mark;
    int fd;
};

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

/* The length has no padding, in which the kernel would put a second descriptor. */
static struct msghdr message_of(struct iovec *part, union control *control)
{
    return (struct msghdr){
        .msg_iov = part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = CMSG_LEN(sizeof(int))};
}

int passing_send(struct passing *passing, int socket, const void *frame, size_t size, int fd)
{
    union control control = {
        .header = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct iovec part = {(void *)frame, size};
    const struct msghdr message = message_of(&part, &control);
    if (sendmsg(socket, &message, MSG_NOSIGNAL) < 0) {
        return errno;
    }
    passing->sent++;
    return 0;
}

static size_t count_unclaimed(const struct passing *passing)
{
    return passing->unclaimed.size / sizeof(struct unclaimed);
}

static struct unclaimed *unclaimed_of(const struct passing *passing)
{
    return (struct unclaimed *)(void *)byte_queue_front(&passing->unclaimed);
}

/* Returns its descriptor. */
static int take_out(struct passing *passing, size_t index)
{
    struct unclaimed *all = unclaimed_of(passing);
    int fd = all[index].fd;
    memmove(all + 1, all, index * sizeof *all);
    byte_queue_pop(&passing->unclaimed, sizeof *all);
    byte_queue_trim(&passing->unclaimed);
    return fd;
}

static void keep(struct passing *passing, int fd)
{
    if (private_adopt(fd) < 0) {
        return;
    }
    const struct unclaimed arrived = {.number = passing->received, .fd = fd};
    if ((arrived.number != passing->fleeting && process_is_in_reserve(fd)) ||
        !byte_queue_push(&passing->unclaimed, &arrived, sizeof arrived)) {
        private_close(fd);
    } else if (count_unclaimed(passing) > UNCLAIMED_MAX) {
        private_close(take_out(passing, 0));
    }
}

/* A read ends with the first bytes that carry a descriptor, so each is counted, even one that the kernel has dropped.
 */
ssize_t passing_receive(struct passing *passing, int socket, void *bytes, size_t size)
{
    union control control = {0};
    struct iovec part = {bytes, size};
    struct msghdr message = message_of(&part, &control);
    ssize_t count = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    bool has_fd = count > 0 && message.msg_controllen > 0 && control.header.cmsg_type == SCM_RIGHTS;
    passing->received += has_fd || (count > 0 && (message.msg_flags & MSG_CTRUNC) != 0);
    if (has_fd) {
        int fd;
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
        keep(passing, fd);
    }
    return count;
}

int passing_claim(struct passing *passing, uint64_t number)
{
    for (size_t i = 0; i < count_unclaimed(passing); i++) {
        if (unclaimed_of(passing)[i].number == number) {
            return take_out(passing, i);
        }
    }
    return -1;
}

void passing_mark_next(struct passing *passing, uint64_t mark)
{
    passing->marked++;
    for (size_t i = 0; i < count_unclaimed(passing); i++) {
        if (unclaimed_of(passing)[i].number == passing->marked) {
            unclaimed_of(passing)[i].mark = mark;
        }
    }
}

void passing_drop(struct passing *passing, uint64_t mark)
{
    for (size_t i = count_unclaimed(passing); i > 0; i--) {
        if (unclaimed_of(passing)[i - 1].mark == mark) {
            private_close(take_out(passing, i - 1));
        }
    }
}

void passing_clear(struct passing *passing)
{
    while (count_unclaimed(passing) > 0) {
        private_close(take_out(passing, 0));
    }
}
