#include "lend/doorbell.h"

#include "base/process.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

static int open_socket(struct doorbell *doorbell)
{
    doorbell->fd = private_datagram_socket(AF_UNIX);
    return doorbell->fd >= 0 ? 0 : errno;
}

int doorbell_create(struct doorbell *doorbell)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (open_socket(doorbell) != 0 || bind(doorbell->fd, (struct sockaddr *)&address, sizeof(sa_family_t)) != 0 ||
        getsockname(doorbell->fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0) {
        return errno;
    }
    memcpy(doorbell->name, address.sun_path + 1, DOORBELL_NAME_SIZE);
    return 0;
}

int doorbell_open(struct doorbell *doorbell, const uint8_t *name)
{
    memcpy(doorbell->name, name, DOORBELL_NAME_SIZE);
    return open_socket(doorbell);
}

void doorbell_close(const struct doorbell *doorbell)
{
    if (doorbell->fd >= 0) {
        private_close(doorbell->fd);
    }
}

/* It fails if the pool has gone, or if earlier rings are still unread. Neither needs another. */
void doorbell_ring(const struct doorbell *doorbell)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path + 1, doorbell->name, DOORBELL_NAME_SIZE);
    sendto(doorbell->fd, "", 0, MSG_NOSIGNAL, (struct sockaddr *)&address,
           offsetof(struct sockaddr_un, sun_path) + 1 + DOORBELL_NAME_SIZE);
}

void doorbell_answer(const struct doorbell *doorbell)
{
    recv(doorbell->fd, &(uint8_t){0}, 1, 0);
}
