/* A connection before it is open: dialling, the hellos, and waiting for a link to come up. */
#include "base/clock.h"
#include "connection/internal.h"
#include "net/unix_peer.h"

#include <errno.h>
#include <stdlib.h>

void handshake_stop(struct connection *connection)
{
    move_stop(&connection->move);
    if (connection->dialer != NULL) {
        dialer_stop(connection->dialer);
        free(connection->dialer);
        connection->dialer = NULL;
    }
}

static void took_too_long(struct timer *timer)
{
    struct connection *connection = CONTAINER_OF(timer, struct connection, timer);
    const struct dialer *dialer = connection->dialer;
    if (connection->state >= CONNECTION_MOVING) {
        CONNECTION_BREAK(connection, UCOMM_E_TIMEOUT, "timed out setting up the link%s",
                         connection->state == CONNECTION_LINKING ? link_setup_stall_hint(&connection->links.data) : "");
    } else if (connection->state != CONNECTION_DIALING) {
        CONNECTION_BREAK(connection, UCOMM_E_TIMEOUT, "timed out waiting for the peer's hello");
    } else if (dialer->failure.status != UCOMM_OK) {
        CONNECTION_BREAK(connection, UCOMM_E_TIMEOUT, "timed out; the last try ended with: %s", dialer->failure.cause);
    } else {
        CONNECTION_BREAK(connection, UCOMM_E_TIMEOUT, "timed out %s%s",
                         dialer_is_resolving(dialer) ? "resolving the name" : "waiting for ",
                         dialer_is_resolving(dialer) ? "" : dialer_awaited(dialer));
    }
}

static void set_deadline(struct connection *connection, uint64_t deadline)
{
    connection->links.deadline = deadline;
    connection->timer.expire = took_too_long;
    timer_start(&connection->worker->engine, &connection->timer, deadline);
}

static void take_socket(struct connection *connection, int fd, struct tls *tls)
{
    ASSERT(connection->state == CONNECTION_DIALING);
    connection->state = CONNECTION_GREETING;
    connection->local = socket_local_address(fd);
    connection->remote = socket_peer_address(fd);
    if (connection->local.any.sa_family == AF_UNIX) {
        unix_socket_describe(fd, connection->ours.is_listener, connection->local_text, connection->peer_text);
    } else {
        socket_address_format(&connection->local, connection->local_text);
        if (connection->remote.any.sa_family != AF_UNSPEC) {
            socket_address_format(&connection->remote, connection->peer_text);
        }
    }
    free(connection->identity); /* of another listener, which had the port */
    connection->identity = tls != NULL ? tls_take_identity(tls) : NULL;
    wire_socket_open(&connection->socket, fd, tls);
    connection->socket.reads_as_chore = true;
    /* The listener's memfd can come in the same read as its hello. */
    connection->socket.passes_descriptors = connection->local.any.sa_family == AF_UNIX && !connection->ours.is_listener;
}

static void send_hello(struct connection *connection)
{
    link_set_offer(&connection->links, &connection->ours);
    connection->ours.unclaimed_limit = connection->settings.unclaimed_limit;
    connection->ours.first_credit = connection->by_number[0]->first_credit;
    connection->ours.max_length = connection->settings.max_length;
    connection->ours.max_frames = connection->settings.max_frames;
    connection->ours.partition_timeout_ms = connection->settings.partition_timeout_ms;
    connection->ours.heartbeat_timeout_ms = connection->settings.heartbeat_timeout_ms;
    connection->ours.client_port =
        socket_address_port(connection->ours.is_listener ? &connection->remote : &connection->local);
    connection->ours.identity = identity_of_this_thread();
    uint8_t bytes[HELLO_SIZE + UCOMM_CREDENTIALS_MAX];
    struct wire_frame frame = hello_encode(&connection->ours, bytes);
    if (!connection->ours.is_listener) {
        copy_bytes(bytes + HELLO_SIZE, connection->credentials.bytes, connection->credentials.length);
        frame.length += (uint32_t)connection->credentials.length;
    }
    wire_socket_send(&connection->socket, &frame);
}

static void dialed(void *owner, int fd, struct tls *tls)
{
    struct connection *connection = owner;
    if (fd < 0) {
        CONNECTION_BREAK(connection, connection->dialer->failure.status, "%s", connection->dialer->failure.cause);
    } else {
        take_socket(connection, fd, tls);
        send_hello(connection);
    }
}

void handshake_dial(struct connection *connection, struct dialer *dialer)
{
    memcpy(connection->peer_text, dialer->address.text, sizeof dialer->address.text);
    set_deadline(connection, dialer->deadline);
    connection->dialer = dialer;
    connection->ours.listener_id = dialer->address.listener_id;
    dialer->engine = &connection->worker->engine;
    dialer->tls = connection->worker->context->tls;
    dialer->done = dialed;
    dialer->owner = connection;
    dialer_start(dialer);
}

void connection_answer(struct connection *connection, int fd, struct tls *tls, uint32_t timeout_ms)
{
    connection->ours.is_listener = true;
    set_deadline(connection, clock_now() + span_of_timeout(timeout_ms));
    take_socket(connection, fd, tls);
}

void connection_greet(struct connection *connection, int fd, struct tls *tls, uint32_t timeout_ms)
{
    set_deadline(connection, clock_now() + span_of_timeout(timeout_ms));
    dialed(connection, fd, tls);
}

static void become_open(struct connection *connection)
{
    struct link *link = connection->links.link;
    timer_stop(&connection->worker->engine, &connection->timer);
    connection->state = CONNECTION_OPEN;
    connection->socket.reads_as_chore = false;
    liveness_start(&connection->liveness, &connection->socket, link, &connection->ours, &connection->theirs);
    if (link->capabilities.uses_control_socket) {
        connection->socket.find_room = routing_find_room;
    }
    if (link->shape.calls_kernel) {
        connection->round_trip_us = liveness_round_trip_us(&connection->liveness);
    }
    LIST_FOR_EACH (node, &connection->sessions) {
        if (session_at(node)->route == 0) {
            session_open(session_at(node));
        } else {
            joining_ask(session_at(node));
        }
    }
    task_queue(&connection->worker->engine, &connection->process);
}

/* `frame` may be NULL. */
static void choose_link(struct connection *connection, const struct wire_frame *frame)
{
    struct failure failure;
    connection->state = CONNECTION_LINKING;
    if (link_set_choose(&connection->links, frame, &failure) != UCOMM_OK) {
        CONNECTION_BREAK(connection, failure.status, "%s", failure.cause);
    } else if (connection->links.link != NULL) {
        become_open(connection);
    }
}

static void follow_move(struct connection *connection, const struct failure *failure)
{
    enum move_state state = connection->move.state;
    if (state == MOVE_BROKEN) {
        CONNECTION_BREAK(connection, failure->status, "%s", failure->cause);
    } else if (state == MOVE_DONE || state == MOVE_STAYED) {
        connection->socket.passes_descriptors = state == MOVE_DONE;
        if (state == MOVE_STAYED) {
            link_set_note_failed_move(&connection->links, failure);
        }
        choose_link(connection, NULL);
    }
}

/* Both hellos are known. */
static void begin_linking(struct connection *connection)
{
    connection->socket.passes_descriptors = /* not if a relay joins this socket to the peer's TCP */
        connection->local.any.sa_family == AF_UNIX && !hellos_show_relay(&connection->ours, &connection->theirs);
    /* TLS does not cover a descriptor, so a process that stands between the two could keep or swap it. */
    connection->socket.distrusts_descriptors =
        connection->socket.passes_descriptors && connection->socket.tls != NULL &&
        unix_peer_is_relay(connection->socket.watch.fd, &connection->ours.identity, &connection->theirs.identity);
    if (connection->socket.passes_descriptors || !link_set_wants_move(&connection->links)) {
        choose_link(connection, NULL);
        return;
    }
    struct failure failure;
    connection->state = CONNECTION_MOVING;
    move_start(&connection->move, connection->worker, &connection->socket, &connection->ours, &connection->theirs,
               &failure);
    follow_move(connection, &failure);
}

/* In this state the peer's LINK_READY is all that is missing, so no link is made or destroyed. */
void handshake_assume_peer_ready(struct connection *connection)
{
    const struct link_setup *setup = &connection->links.data;
    if (connection->state == CONNECTION_LINKING && setup->state == SETUP_READY) {
        choose_link(connection, &(struct wire_frame){.type = WIRE_LINK_READY, .word = setup->kind->id});
    }
}

void handshake_admit(struct connection *connection)
{
    ASSERT(connection->state == CONNECTION_ADMITTING);
    send_hello(connection);
    if (!connection_is_failing(connection)) {
        begin_linking(connection);
    }
}

void handshake_refuse(struct connection *connection, int status, const char *reason)
{
    uint8_t bytes[WIRE_STATUS_SIZE_MAX];
    struct wire_frame frame = refusal_encode(status, reason, bytes);
    wire_socket_send(&connection->socket, &frame);
    CONNECTION_BREAK(connection, status, "turned away: %s", reason);
}

static void ask_for_admission(struct connection *connection, const struct wire_frame *hello)
{
    const struct credentials given = {hello->payload + HELLO_SIZE, hello->length - HELLO_SIZE};
    if (!credentials_copy(&connection->credentials, &given)) {
        handshake_refuse(connection, UCOMM_E_REFUSED, "the listener's process is out of memory");
        return;
    }
    struct session *first = connection->by_number[0];
    connection->state = CONNECTION_ADMITTING;
    first->state = SESSION_ADMITTING;
    first->events->greeted(first);
}

static void take_hello(struct connection *connection, const struct wire_frame *frame)
{
    struct failure failure;
    int status = hello_decode(frame, &connection->theirs, &failure);
    if (status == UCOMM_OK && connection->theirs.is_listener == connection->ours.is_listener) {
        status = FAIL(&failure, UCOMM_E_PROTOCOL, "the peer is not a libucomm: it echoed our hello");
    }
    if (status != UCOMM_OK && connection->ours.is_listener && hello_has_magic(frame)) {
        handshake_refuse(connection, UCOMM_E_PROTOCOL, failure.cause);
    } else if (status == UCOMM_E_NOT_FOUND) {
        connection->state = CONNECTION_MISDIRECTED;
    } else if (status != UCOMM_OK) {
        connection_end(connection, status == UCOMM_E_REFUSED ? ENDING_TURNED_AWAY : ENDING_FAULT, status, "%s",
                       failure.cause);
    } else if (connection->ours.is_listener) {
        ask_for_admission(connection, frame);
    } else {
        handshake_stop(connection);
        begin_linking(connection);
    }
}

void handshake_take(struct connection *connection, const struct wire_frame *frame)
{
    if (connection->state == CONNECTION_GREETING) {
        take_hello(connection, frame);
    } else if (connection->state == CONNECTION_LINKING && wire_is_of_link_setup(frame)) {
        choose_link(connection, frame);
    } else if (connection->state == CONNECTION_LINKING && frame->type == WIRE_DESCRIPTOR) {
        choose_link(connection, NULL); /* at once, or a burst of connects would hold a memfd open for each */
    } else if (connection->state == CONNECTION_MOVING) {
        struct failure failure;
        move_take(&connection->move, frame, &failure);
        follow_move(connection, &failure);
    } else {
        CONNECTION_BREAK(connection, UCOMM_E_PROTOCOL, "the peer sent a frame of type %u during the handshake",
                         frame->type);
    }
}

static void take_socket_end(struct connection *connection)
{
    struct failure failure;
    struct wire_socket *socket = &connection->socket;
    if (socket->error == EPROTONOSUPPORT || socket->error == EBADMSG) {
        connection->worker->past_traffic.connections_denied += socket->error == EPROTONOSUPPORT;
        wire_socket_explain_end(socket, &failure);
        CONNECTION_BREAK(connection, failure.status, "%s", failure.cause);
    } else if (socket->error == EPROTO || (connection->state == CONNECTION_GREETING && socket->reads > 0)) {
        CONNECTION_BREAK(connection, UCOMM_E_PROTOCOL, "the peer is not a libucomm");
    } else if (socket->error == ENOMEM || connection->dialer == NULL) {
        wire_socket_explain_end(socket, &failure);
        CONNECTION_BREAK(connection, failure.status, "%s during the handshake", failure.cause);
    } else {
        /* A port mapper takes connections for a server that is not there yet, and then hangs up. */
        wire_socket_close(socket);
        failure_record(&failure, UCOMM_E_REFUSED, "%s %s", connection->peer_text,
                       connection->state == CONNECTION_MISDIRECTED
                           ? "is another listener than the address names, which has gone"
                           : "hung up without a hello");
        connection->state = CONNECTION_DIALING;
        dialer_resume(connection->dialer, &failure);
    }
}

void handshake_process(struct connection *connection)
{
    if (connection->socket.has_ended) {
        take_socket_end(connection);
    } else if (connection->state == CONNECTION_MOVING) {
        struct failure failure;
        move_advance(&connection->move, &failure);
        follow_move(connection, &failure);
    } else if (connection->state == CONNECTION_LINKING) {
        choose_link(connection, NULL);
    }
}
