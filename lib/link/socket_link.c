#include "link/socket_link.h"

#include <stdlib.h>

struct socket_link {
    struct link link;
    struct wire_socket *socket;
};

static struct wire_socket *socket_of(struct link *link)
{
    return CONTAINER_OF(link, struct socket_link, link)->socket;
}

static void follow_socket(struct link *link)
{
    link->is_blocked = socket_of(link)->output.size > 0 || socket_of(link)->is_silenced;
}

static bool progress(struct link *link)
{
    bool has_worked = wire_socket_exchange(socket_of(link));
    follow_socket(link);
    return has_worked;
}

static bool arm(struct link *link)
{
    byte_queue_trim(&socket_of(link)->input);
    return true;
}

static bool transmit(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size)
{
    wire_socket_write(socket_of(link), head, head_size, body, body_size);
    follow_socket(link);
    return true;
}

static void destroy(struct link *link)
{
    socket_of(link)->poller = NULL;
    free(CONTAINER_OF(link, struct socket_link, link));
}

struct link *socket_link_open(struct wire_socket *socket, struct link_client *client)
{
    static const struct link_backend backend = {progress, arm, transmit, destroy};
    static const struct link_shape shape = {.fragment = WIRE_PAYLOAD_MAX,
                                            .data_fragment = WIRE_PAYLOAD_MAX,
                                            .pack_limit = 16 * KIB,
                                            .pack_capacity = 64 * KIB,
                                            .calls_kernel = true};

    struct socket_link *self = malloc(sizeof *self);
    if (self == NULL) {
        return NULL;
    }
    link_init(&self->link, socket->engine, &backend, &shape, client, socket->on_change);
    self->socket = socket;
    return &self->link;
}

void socket_link_start(struct link *link)
{
    socket_of(link)->poller = &link->poller;
}
