#include "group/bootstrap/socket.h"

#include "base/assertion.h"
#include "base/clock.h"
#include "base/process.h"
#include "net/hello.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define GREETING_TIMEOUT (10 * SECOND)

static bool is_dropped(const struct bootstrap_socket *socket)
{
    return socket->state >= SOCKET_CLOSED;
}

void bootstrap_socket_drop(struct bootstrap_socket *socket)
{
    if (socket == NULL || is_dropped(socket)) {
        return;
    }
    socket->state = socket->state == SOCKET_OPEN ? SOCKET_CLOSED : SOCKET_NEVER_OPENED;
    list_remove(&socket->node);
    timer_stop(socket->wire.engine, &socket->greeting_deadline);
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

bool bootstrap_sockets_have_events(const struct list *sockets)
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

int bootstrap_socket_detach(struct bootstrap_socket *socket, struct tls **tls)
{
    int fd = wire_socket_detach(&socket->wire, tls);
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

static void note_turned_away(struct bootstrap_socket *socket)
{
    bootstrap_socket_drop(socket);
    socket->state = SOCKET_TURNED_AWAY;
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
    static const struct failure bad_frame = {UCOMM_E_PROTOCOL, "what answered there is not a rank of this version"};

    struct bootstrap_socket *socket = CONTAINER_OF(wire, struct bootstrap_socket, wire);
    if (is_dropped(socket)) {
        return;
    }
    if (socket->dialer != NULL && frame->type == WIRE_REFUSAL && hello_has_magic(frame)) {
        struct failure refusal;
        if (refusal_decode(frame, &refusal) == UCOMM_E_REFUSED) {
            note_turned_away(socket);
        }
        end(socket, &refusal);
        return;
    }
    if (socket->dialer == NULL && socket->state == SOCKET_OPENING) {
        if (greeting_version(frame) != GROUP_VERSION) {
            refuse_version(socket, greeting_version(frame));
        }
        if (!greeting_decode(frame, &socket->greeting)) {
            end(socket, &bad_frame);
            return;
        }
        socket->rank = socket->greeting.rank;
        timer_stop(wire->engine, &socket->greeting_deadline);
    } else if (frame->type == GROUP_GREETING) {
        end(socket, &bad_frame);
        return;
    }
    socket->state = SOCKET_OPEN;
    if (!socket->events->on_frame(socket, frame) && !is_dropped(socket)) {
        end(socket, &bad_frame);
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
    if (is_dropped(socket)) {
        wire_socket_close(&socket->wire);
        byte_queue_clear(&socket->manifest);
        free(socket->dialer);
        free(socket);
    } else if (socket->wire.has_ended &&
               (socket->state == SOCKET_OPEN || socket->dialer == NULL || socket->wire.error == EPROTO)) {
        struct failure why;
        wire_socket_explain_end(&socket->wire, &why);
        end(socket, &why);
    } else if (socket->wire.has_ended) {
        wire_socket_close(&socket->wire);
        if (socket->greeted_late) {
            dial(socket); /* our loop stalled, and the other side gave up on the greeting */
        } else {
            dialer_resume(socket->dialer, &hung_up); /* the address may have led to another host: try the next */
        }
    }
}

/* The socket, and a handshake after it, may wait long for a busy rank. */
static void open_socket(struct bootstrap_socket *socket, int fd, struct tls *tls)
{
    socket_keep_alive(fd);
    wire_socket_open(&socket->wire, fd, tls);
}

static void dialled(void *owner, int fd, struct tls *tls)
{
    struct bootstrap_socket *socket = owner;
    if (fd < 0) {
        if (socket->dialer->was_turned_away) {
            note_turned_away(socket);
        }
        end(socket, &socket->dialer->failure);
        return;
    }
    ASSERT(socket->state == SOCKET_OPENING);
    uint8_t bytes[GREETING_MAX];
    socket->greeted_late = clock_now() - socket->dialled_at > GREETING_TIMEOUT / 2;
    open_socket(socket, fd, tls);
    if (socket->events->connected != NULL) {
        const union socket_address local = socket_local_address(fd);
        socket->events->connected(socket, &local);
    }
    if (!is_dropped(socket)) {
        bootstrap_socket_send(socket, greeting_encode(&socket->greeting, bytes));
    }
}

static void greeting_timed_out(struct timer *timer)
{
    end(CONTAINER_OF(timer, struct bootstrap_socket, greeting_deadline),
        &(struct failure){UCOMM_E_TIMEOUT, "it did not greet"});
}

static struct bootstrap_socket *create(struct engine *engine, const struct bootstrap_socket_events *events, void *owner)
{
    struct bootstrap_socket *socket = malloc(sizeof *socket);
    if (socket != NULL) {
        *socket = (struct bootstrap_socket){
            .events = events, .owner = owner, .rank = UCOMM_NO_RANK, .greeting_deadline.expire = greeting_timed_out};
        list_init(&socket->node);
        task_init(&socket->process, process);
        wire_socket_init(&socket->wire, engine, take_frame, &socket->process);
    }
    return socket;
}

struct bootstrap_socket *bootstrap_socket_dial(ucomm_worker *worker, const struct address *address, bool retries,
                                               const struct greeting *greeting,
                                               const struct bootstrap_socket_events *events, void *owner)
{
    struct dialer *dialer = malloc(sizeof *dialer);
    struct bootstrap_socket *socket = dialer != NULL ? create(&worker->engine, events, owner) : NULL;
    if (socket == NULL) {
        free(dialer);
        return NULL;
    }
    *dialer = (struct dialer){.engine = &worker->engine,
                              .tls = worker->context->tls,
                              .address = *address,
                              .retries = retries,
                              .done = dialled,
                              .owner = socket};
    socket->dialer = dialer;
    socket->greeting = *greeting;
    socket->greeting.callee = address->listener_id;
    dial(socket);
    return socket;
}

void bootstrap_socket_accept(struct engine *engine, int fd, struct tls *tls,
                             const struct bootstrap_socket_events *events, void *owner, struct list *sockets)
{
    struct bootstrap_socket *socket = create(engine, events, owner);
    if (socket == NULL) {
        private_close(fd);
        tls_destroy(tls);
        return;
    }
    open_socket(socket, fd, tls);
    timer_start(engine, &socket->greeting_deadline, clock_now() + GREETING_TIMEOUT);
    list_append(sockets, &socket->node);
}

void bootstrap_socket_refuse(struct bootstrap_socket *socket, const struct fault *fault)
{
    bootstrap_socket_send(socket, fault_encode(fault));
    bootstrap_socket_drop(socket);
}

void bootstrap_socket_announce(struct bootstrap_socket *socket, struct wire_frame membership)
{
    if (dialer_is_authenticating(socket->dialer)) {
        uint8_t bytes[TLS_MAC_SIZE + DECREE_MAX];
        const struct wire_frame note = {
            .type = WIRE_NOTE, .length = TLS_MAC_SIZE + membership.length, .word = WIRE_MAGIC, .payload = bytes};
        memcpy(bytes + TLS_MAC_SIZE, membership.payload, membership.length);
        bool is_made = tls_mac_make(socket->greeting.token, membership.payload, membership.length, bytes);
        dialer_stop_waiting(socket->dialer, is_made ? &note : NULL);
    }
    bootstrap_socket_send(socket, membership);
}

bool bootstrap_note_read(const struct wire_frame *note, uint64_t token, struct wire_frame *membership)
{
    if (note->length <= TLS_MAC_SIZE) {
        return false;
    }
    *membership = (struct wire_frame){
        .type = GROUP_MEMBERSHIP, .length = note->length - TLS_MAC_SIZE, .payload = note->payload + TLS_MAC_SIZE};
    return tls_mac_matches(token, membership->payload, membership->length, note->payload);
}
