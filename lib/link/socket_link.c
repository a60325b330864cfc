/* The link of last resort: its frames share the control socket, whose reader passes them to the client. */
#include "link/setup.h"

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
    bool has_worked = wire_socket_poll(socket_of(link));
    follow_socket(link);
    return has_worked;
}

static bool arm(struct link *link)
{
    wire_socket_rest(socket_of(link));
    return true;
}

static void transmit(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size)
{
    wire_socket_write(socket_of(link), head, head_size, body, body_size);
    follow_socket(link);
}

static size_t longest_data(struct link *link)
{
    return link_has_room(link) ? long_data_longest(socket_of(link)->watch.fd) : WIRE_PAYLOAD_MAX;
}

static void destroy(struct link *link)
{
    socket_of(link)->poller = NULL;
    free(CONTAINER_OF(link, struct socket_link, link));
}

/* The link does not poll the socket during set-up, when a frame that it read could destroy it. */
static int start(struct link *link, char *transports, size_t capacity, struct failure *failure)
{
    (void)failure;
    struct wire_socket *socket = socket_of(link);
    socket->poller = &link->poller;
    /* A Unix socket never grows its send buffer, as TCP does. The kernel doubles this, so that two frames fit. */
    if (socket->passes_descriptors) {
        setsockopt(socket->watch.fd, SOL_SOCKET, SO_SNDBUF, &(int){(int)WIRE_LONG_DATA_MAX}, sizeof(int));
    }
    text_add_item(transports, capacity, ",", "socket");
    return UCOMM_OK;
}

static int open_link(const struct link_owner *owner, struct link **link, struct failure *failure)
{
    static const struct link_backend backend = {.progress = progress,
                                                .arm = arm,
                                                .transmit = transmit,
                                                .destroy = destroy,
                                                .start = start,
                                                .longest_data = longest_data};
    static const struct link_shape shape = {.fragment = WIRE_PAYLOAD_MAX,
                                            .data_fragment = WIRE_PAYLOAD_MAX,
                                            .pack_limit = 16 * KIB,
                                            .pack_capacity = 64 * KIB,
                                            .calls_kernel = true};

    struct socket_link *self = malloc(sizeof *self);
    if (self == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    link_init(&self->link, owner->socket->engine, &backend, &shape, owner->client, owner->socket->on_change);
    self->link.capabilities.uses_control_socket = true;
    self->socket = owner->socket;
    *link = &self->link;
    return UCOMM_OK;
}

const struct link_kind socket_kind = {
    .id = UCOMM_LINK_SOCKET, .public_id = UCOMM_LINK_SOCKET, .name = "socket", .open = open_link, .is_private = true};
