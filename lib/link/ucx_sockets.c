/* Finds the sockets of UCX's tcp, which UCX does not show, and shuts them for writing when the link ends.
 *
 * As a worker is destroyed, UCX writes a last message to each socket and spins until the kernel takes it. If the socket
 * is full and the peer is stopped or cut off, the whole loop hangs. Shutting the socket makes that write fail. What the
 * kernel has taken is still sent.
 */
#include "base/text.h"
#include "link/ucx_link.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* With NET_DEVICES a worker may have many interfaces. */
#define WATCHED_MAX 128

struct watched {
    int fds[WATCHED_MAX];
    size_t count;
};

/* The list is empty if the descriptor is not an epoll set. */
static int list_watched(int epoll_fd, struct watched *watched, struct failure *failure)
{
    static const char label[] = "tfd:";
    char path[64];
    snprintf(path, sizeof path, "/proc/thread-self/fdinfo/%d", epoll_fd);
    watched->count = 0;
    FILE *info = fopen(path, "re");
    if (info == NULL) {
        return FAIL_ERRNO(failure, errno, UCOMM_E_UNSUPPORTED, "cannot look for UCX's sockets in /proc");
    }
    char line[256];
    while (watched->count < WATCHED_MAX && fgets(line, sizeof line, info) != NULL) {
        if (text_starts_with(line, label)) {
            watched->fds[watched->count++] = (int)strtol(line + strlen(label), NULL, 10);
        }
    }
    fclose(info);
    return UCOMM_OK;
}

/* Returns 0 if it is not a socket. */
static ino_t inode_of_socket(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

/* The worker's descriptor watches an epoll set for each interface, and that watches the interface's sockets. */
int ucx_sockets_find(ucp_worker_h worker, struct ucx_sockets *sockets, struct failure *failure)
{
    int worker_fd = -1;
    ucp_worker_get_efd(worker, &worker_fd);
    struct watched interfaces;
    int status = list_watched(worker_fd, &interfaces, failure);
    for (size_t i = 0; i < interfaces.count && status == UCOMM_OK; i++) {
        struct watched watched;
        status = list_watched(interfaces.fds[i], &watched, failure);
        for (size_t j = 0; j < watched.count && sockets->count < UCX_SOCKETS_MAX; j++) {
            sockets->items[sockets->count++] = (struct ucx_socket){watched.fds[j], inode_of_socket(watched.fds[j])};
        }
    }
    return status;
}

void ucx_sockets_shut(const struct ucx_sockets *sockets)
{
    for (const struct ucx_socket *socket = sockets->items; socket < sockets->items + sockets->count; socket++) {
        if (inode_of_socket(socket->fd) == socket->inode) {
            shutdown(socket->fd, SHUT_WR);
        }
    }
}
