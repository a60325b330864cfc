#include "ucx/sockets.h"

#include "base/loaded_library.h"
#include "base/process.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <unistd.h>

static _Thread_local uint64_t claimant;

void ucx_claim_sockets(uint64_t owner)
{
    claimant = owner;
}

/* Ours are tcp's streams and the Unix socket that wakes shared memory, all of which UCX makes nonblocking anyway. It
 * needs its netlink sockets to block, and closes them at once. */
static int open_socket(int family, int type, int protocol)
{
    bool is_ours = claimant != 0 && protocol == 0 && (type == SOCK_STREAM || family == AF_UNIX);
    return is_ours ? private_socket_for(claimant, family, type) : socket(family, type, protocol);
}

static int accept_socket(int listener, struct sockaddr *peer, socklen_t *size)
{
    return private_owner(listener) != 0 ? private_accept_from(listener, peer, size) : accept(listener, peer, size);
}

static int close_descriptor(int fd)
{
    if (private_owner(fd) == 0) {
        return close(fd);
    }
    private_close(fd);
    return 0;
}

/* `close` goes first: a socket that was closed unseen would have a child close whatever had taken its number. */
void ucx_redirect_sockets(const struct dl_phdr_info *library)
{
    if (library_redirect(library, "close", 0, (uintptr_t)close_descriptor)) {
        library_redirect(library, "socket", 0, (uintptr_t)open_socket);
        library_redirect(library, "accept", 0, (uintptr_t)accept_socket);
    }
}

/* If both sides connect at once, UCX may still have the socket that lost. Only the other has carried the warm-up. */
int ucx_find_data_socket(uint64_t owner)
{
    int found = -1;
    uint64_t most_bytes = 0;
    for (int fd = private_find(owner, 0); fd >= 0; fd = private_find(owner, fd + 1)) {
        struct tcp_info info = {0};
        getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
        if (info.tcpi_bytes_received > most_bytes) {
            most_bytes = info.tcpi_bytes_received;
            found = fd;
        }
    }
    return found;
}
