#include "link/ucx_sockets.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* A link has one interface, and that has one socket, or two while both sides are connecting. */
#define WATCHED_MAX 16

struct watched {
    int fds[WATCHED_MAX];
    size_t count;
};

/* Empty for a descriptor that is no epoll set. */
static struct watched watched_by(int epoll_fd)
{
    static const char label[] = "tfd:";
    struct watched watched = {0};
    char path[64];
    snprintf(path, sizeof path, "/proc/thread-self/fdinfo/%d", epoll_fd);
    FILE *info = fopen(path, "re");
    if (info == NULL) {
        return watched;
    }
    char line[256];
    while (watched.count < WATCHED_MAX && fgets(line, sizeof line, info) != NULL) {
        if (text_starts_with(line, label)) {
            watched.fds[watched.count++] = (int)strtol(line + strlen(label), NULL, 10);
        }
    }
    fclose(info);
    return watched;
}

/* The worker's descriptor watches an epoll set for each interface, and that watches the interface's sockets. */
void ucx_sockets_shut(ucp_worker_h worker)
{
    int worker_fd;
    if (ucp_worker_get_efd(worker, &worker_fd) != UCS_OK) {
        return;
    }
    struct watched interfaces = watched_by(worker_fd);
    for (size_t i = 0; i < interfaces.count; i++) {
        struct watched sockets = watched_by(interfaces.fds[i]);
        for (size_t j = 0; j < sockets.count; j++) {
            shutdown(sockets.fds[j], SHUT_WR);
        }
    }
}
