// Traps just before and just after each frame that moves a control socket, sets up a link or passes a descriptor. The
// program's own sendmsg() takes the place of the C library's.
#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "net/wire_frame.h" // Only for the numbers on the wire.
#include "peer.h"

enum {
    LINK_ID_MEMFD = 64 // See docs/wire.md.
};

// It checks the buffers, and is there only under a sanitizer.
ssize_t __interceptor_sendmsg(int fd, const struct msghdr *message, int flags) __attribute__((weak));

// Returns AIMS for any other message. The library writes such a frame's header as a part of its own.
static enum aim aim_of(const struct msghdr *message)
{
    struct wire_frame frame;
    if (message->msg_iovlen == 0 || message->msg_iov->iov_len != WIRE_HEADER_SIZE ||
        !wire_read_header(message->msg_iov->iov_base, &frame) ||
        frame.length != (message->msg_iovlen == 2 ? message->msg_iov[1].iov_len : 0)) {
        return AIMS;
    }
    switch (frame.type) {
    case WIRE_MOVE_OFFER:
    case WIRE_MOVED:
    case WIRE_MOVE_PROOF:
        return AIM_MOVE;
    case WIRE_DESCRIPTOR:
        return frame.word == 0 ? AIM_MEMFD_SET_UP : AIM_PASSING;
    case WIRE_LINK_ADDRESS:
    case WIRE_LINK_FLUSHED:
    case WIRE_LINK_READY:
        return frame.word == LINK_ID_MEMFD ? AIM_MEMFD_SET_UP : frame.word == UCOMM_LINK_SOCKET ? AIMS : AIM_UCX_SET_UP;
    default:
        return AIMS;
    }
}

// Without the odds, the first frame of each place would take all the strikes.
static void spring_sometimes(enum aim aim)
{
    if (aim != AIMS && trap_is_wanted(aim) && one_in(3)) {
        int former_errno = errno;
        trap_spring(aim);
        errno = former_errno;
    }
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    enum aim aim = self.worker ? aim_of(message) : AIMS;
    spring_sometimes(aim);
    ssize_t sent =
        __interceptor_sendmsg ? __interceptor_sendmsg(fd, message, flags) : syscall(SYS_sendmsg, fd, message, flags);
    spring_sometimes(aim);
    return sent;
}
