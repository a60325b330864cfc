#include "relay.h"

#include <poll.h>
#include <sys/socket.h>

static bool copy_some(relay *r, int from, int to)
{
    char data[4096];
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control;
    struct iovec part = {data, sizeof data};
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    ssize_t count = recvmsg(from, &message, MSG_CMSG_CLOEXEC);
    if (count <= 0) {
        return false;
    }
    if (to == r->onward && atomic_exchange(&r->damages, false)) {
        data[count - 1] ^= 1;
    }
    r->descriptors += message.msg_controllen > 0;
    part.iov_len = (size_t)count;
    return sendmsg(to, &message, MSG_NOSIGNAL) == count;
}

static void *run(void *arg)
{
    relay *r = arg;
    struct pollfd ends[] = {{.fd = r->listener, .events = POLLIN}, {.fd = r->onward, .events = POLLIN}};
    ends[0].fd = poll(ends, 1, PATIENCE_MS) == 1 ? accept4(r->listener, NULL, NULL, SOCK_CLOEXEC) : -1;
    for (bool goes_on = ends[0].fd >= 0; goes_on && poll(ends, COUNT(ends), PATIENCE_MS) > 0;) {
        size_t from = ends[0].revents != 0 ? 0 : 1;
        goes_on = copy_some(r, ends[from].fd, ends[1 - from].fd);
    }
    close(ends[0].fd);
    close(r->onward);
    close(r->listener);
    return NULL;
}

void relay_start(relay *r, int listener, int onward)
{
    *r = (relay){.listener = listener, .onward = onward};
    assert_int_equal(pthread_create(&r->thread, NULL, run, r), 0);
}

void relay_finish(relay *r)
{
    assert_int_equal(pthread_join(r->thread, NULL), 0);
}
