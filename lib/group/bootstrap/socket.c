#include "group/bootstrap/socket.h"

#include "base/clock.h"
#include "base/process.h"
#include "connection/hello.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>

/* How long a socket gets to greet. */
#define PATIENCE (10 * SECOND)

#define KEEPALIVE_SECONDS 5
#define KEEPALIVE_PROBES 5

void bootstrap_socket_drop(struct bootstrap_socket *socket)
{
    if (socket == NULL || socket->is_dropped) {
        return;
    }
    socket->is_dropped = true;
    list_remove(&socket->node);
    timer_stop(socket->wire.engine, &socket->silence);
    if (socket->dialer != NULL) {
        dialer_stop(socket->dialer);
    }
    task_queue(socket->wire.engine, &socket->process);
}

void bootstrap_socket_drop_all(struct list *sockets)
{
    LIST_FOR_EACH (node, sockets) {
        bootstrap_socket_drop(bootstrap_socket_at(node));
    }
}

bool bootstrap_socket_any_has_news(const struct list *sockets)
{
    LIST_FOR_EACH (node, sockets) {
        const struct bootstrap_socket *socket = bootstrap_socket_at(node);
        if (socket->wire.has_ended || watch_is_ready(&socket->wire.watch) ||
            (socket->dialer != NULL && dialer_has_news(socket->dialer))) {
            return true;
        }
    }
    return false;
}

int bootstrap_socket_take_socket(struct bootstrap_socket *socket)
{
    int fd = socket->wire.watch.fd;
    watch_stop(socket->wire.engine, &socket->wire.watch);
    socket->wire.watch.fd = -1;
    bootstrap_socket_drop(socket);
    return fd;
}

static void end(struct bootstrap_socket *socket, const struct failure *why)
{
    bootstrap_socket_drop(socket);
    if (socket->events->ended != NULL) {
        socket->events->ended(socket, why);
    }
}

static void refuse_version(struct bootstrap_socket *socket, unsigned theirs)
{
    char reason[WIRE_STATUS_TEXT_MAX];
    uint8_t bytes[WIRE_STATUS_SIZE_MAX];
    snprintf(reason, sizeof reason, "it speaks version %d of the group protocol, and the caller version %u",
             GROUP_VERSION, theirs);
    bootstrap_socket_send(socket, refusal_encode(UCOMM_E_PROTOCOL, reason, bytes));
}

static void take_frame(struct wire_socket *wire, const struct wire_frame *frame)
{
    static const struct failure stranger = {UCOMM_E_PROTOCOL, "what answered there is not a rank of this version"};

    struct bootstrap_socket *socket = CONTAINER_OF(wire, struct bootstrap_socket, wire);
    if (socket->is_dropped) {
        return;
    }
    if (socket->dialer != NULL && frame->type == WIRE_REFUSAL && hello_has_magic(frame)) {
        struct failure refusal;
        socket->was_turned_away = refusal_decode(frame, &refusal) == UCOMM_E_REFUSED;
        end(socket, &refusal);
        return;
    }
    if (socket->dialer == NULL && !socket->has_heard) {
        if (greeting_version(frame) != GROUP_VERSION) {
            refuse_version(socket, greeting_version(frame));
        }
        if (!greeting_decode(frame, &socket->greeting)) {
            end(socket, &stranger);
            return;
        }
        socket->rank = socket->greeting.rank;
        timer_stop(wire->engine, &socket->silence);
    } else if (frame->type == GROUP_GREETING) {
        end(socket, &stranger);
        return;
    }
    socket->has_heard = true;
    if (!socket->events->heard(socket, frame) && !socket->is_dropped) {
        end(socket, &stranger);
    }
}

static void dial(struct bootstrap_socket *socket)
{
    socket->dialled_at = clock_now();
    dialer_start(socket->dialer);
}

static void process(struct task *task)
{
    static const struct failure hung_up = {UCOMM_E_REFUSED, "it hung up without an answer"};

    struct bootstrap_socket *socket = CONTAINER_OF(task, struct bootstrap_socket, process);
    if (socket->is_dropped) {
        wire_socket_close(&socket->wire);
        free(socket->dialer);
        free(socket);
    } else if (socket->wire.has_ended &&
               (socket->has_heard || socket->dialer == NULL || socket->wire.error == EPROTO)) {
        struct failure why;
        wire_socket_explain_end(&socket->wire, &why);
        end(socket, &why);
    } else if (socket->wire.has_ended) {
        wire_socket_close(&socket->wire);
        if (socket->greeted_late) {
            dial(socket); /* our own loop was away, and the other side took us for a silent stranger */
        } else {
            dialer_resume(socket->dialer, &hung_up); /* another host may have one of its addresses */
        }
    }
}

/* A line, and the handshake that may follow, can wait long for a busy rank. This ends it if that rank's host has gone.
 */
static void open_socket(struct bootstrap_socket *socket, int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_SECONDS}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){KEEPALIVE_SECONDS}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){KEEPALIVE_PROBES}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    wire_socket_open(&socket->wire, fd);
}

static void dialled(void *owner, int fd)
{
    struct bootstrap_socket *socket = owner;
    if (fd < 0) {
        end(socket, &socket->dialer->failure);
        return;
    }
    uint8_t bytes[GREETING_MAX];
    socket->greeted_late = clock_now() - socket->dialled_at > PATIENCE / 2;
    open_socket(socket, fd);
    if (socket->events->connected != NULL) {
        const union socket_address local = socket_local_address(fd);
        socket->events->connected(socket, &local);
    }
    if (!socket->is_dropped) {
        bootstrap_socket_send(socket, greeting_encode(&socket->greeting, bytes));
    }
}

static void stayed_silent(struct timer *timer)
{
    end(CONTAINER_OF(timer, struct bootstrap_socket, silence), &(struct failure){UCOMM_E_TIMEOUT, "it did not greet"});
}

static struct bootstrap_socket *bootstrap_socket_create(struct engine *engine,
                                                        const struct bootstrap_socket_events *events, void *owner)
{
    struct bootstrap_socket *socket = malloc(sizeof *socket);
    if (socket != NULL) {
        *socket = (struct bootstrap_socket){
            .events = events, .owner = owner, .rank = UCOMM_NO_RANK, .silence.expire = stayed_silent};
        list_init(&socket->node);
        task_init(&socket->process, process);
        wire_socket_init(&socket->wire, engine, take_frame, &socket->process);
    }
    return socket;
}

struct bootstrap_socket *bootstrap_socket_dial(struct engine *engine, const struct address *address, bool retries,
                                               const struct greeting *greeting,
                                               const struct bootstrap_socket_events *events, void *owner)
{
    struct dialer *dialer = malloc(sizeof *dialer);
    struct bootstrap_socket *socket = dialer != NULL ? bootstrap_socket_create(engine, events, owner) : NULL;
    if (socket == NULL) {
        free(dialer);
        return NULL;
    }
    *dialer =
        (struct dialer){.engine = engine, .address = *address, .retries = retries, .done = dialled, .owner = socket};
    socket->dialer = dialer;
    socket->greeting = *greeting;
    socket->greeting.callee = address->listener_id;
    dial(socket);
    return socket;
}

struct bootstrap_socket *bootstrap_socket_accept(struct engine *engine, int fd,
                                                 const struct bootstrap_socket_events *events, void *owner)
{
    struct bootstrap_socket *socket = bootstrap_socket_create(engine, events, owner);
    if (socket == NULL) {
        private_close(fd);
        return NULL;
    }
    open_socket(socket, fd);
    timer_start(engine, &socket->silence, clock_now() + PATIENCE);
    return socket;
}
