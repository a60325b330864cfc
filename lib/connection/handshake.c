#include "connection/handshake.h"

#include "base/clock.h"
#include "base/log.h"
#include "connection/link_choice.h"
#include "link/socket_link.h"
#include "ucx/support.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

void handshake_stop(struct connection *connection)
{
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
    if (connection->state == CONNECTION_LINKING) {
        connection_break(connection, UCOMM_E_TIMEOUT, "timed out setting up the link%s",
                         link_setup_delay_hint(&connection->data));
    } else if (connection->state != CONNECTION_DIALING) {
        connection_break(connection, UCOMM_E_TIMEOUT, "timed out waiting for the peer's hello");
    } else if (dialer->failure.status != UCOMM_OK) {
        connection_break(connection, UCOMM_E_TIMEOUT, "timed out; the last try ended with: %s", dialer->failure.cause);
    } else {
        connection_break(connection, UCOMM_E_TIMEOUT, "timed out %s",
                         dialer_is_resolving(dialer) ? "resolving the name"
                                                     : "waiting for the host to take the TCP connection");
    }
}

static void start_clock(struct connection *connection, uint64_t deadline)
{
    connection->deadline = deadline;
    connection->timer.expire = took_too_long;
    timer_start(&connection->worker->engine, &connection->timer, connection->deadline);
}

static void take_socket(struct connection *connection, int fd)
{
    connection->state = CONNECTION_GREETING;
    connection->local = socket_local_address(fd);
    connection->remote = socket_peer_address(fd);
    socket_address_format(&connection->local, connection->local_text);
    if (connection->remote.any.sa_family != AF_UNSPEC) {
        socket_address_format(&connection->remote, connection->peer_text);
    }
    wire_socket_open(&connection->socket, fd);
}

static void say_hello(struct connection *connection)
{
    ucx_runtime_sweep(&connection->worker->context->ucx); /* remnants count against the cap on links */
    connection->ours.links = link_choice_offer(connection);
    connection->ours.ucx_minor_version = (uint16_t)ucx_minor_version();
    connection->ours.unclaimed_limit = connection->settings.unclaimed_limit;
    connection->ours.max_length = connection->settings.max_length;
    connection->ours.max_frames = connection->settings.max_frames;
    connection->ours.partition_timeout_ms = connection->settings.partition_timeout_ms;
    connection->ours.heartbeat_timeout_ms = connection->settings.heartbeat_timeout_ms;
    connection->ours.client_port =
        socket_address_port(connection->ours.is_listener ? &connection->remote : &connection->local);
    connection->ours.identity = identity_of_this_thread();
    uint8_t bytes[HELLO_SIZE];
    struct wire_frame frame = hello_encode(&connection->ours, bytes);
    wire_socket_send(&connection->socket, &frame);
}

static void dialed(void *owner, int fd)
{
    struct connection *connection = owner;
    if (fd < 0) {
        connection_break(connection, connection->dialer->failure.status, "%s", connection->dialer->failure.cause);
    } else {
        take_socket(connection, fd);
        say_hello(connection);
    }
}

void connection_dial(struct connection *connection, struct dialer *dialer, const struct address *address,
                     uint64_t deadline, bool retries)
{
    memcpy(connection->peer_text, address->text, sizeof address->text);
    start_clock(connection, deadline);
    connection->dialer = dialer;
    connection->ours.listener_id = address->listener_id;
    *dialer = (struct dialer){.engine = &connection->worker->engine,
                              .address = *address,
                              .deadline = connection->deadline,
                              .retries = retries,
                              .done = dialed,
                              .owner = connection};
    dialer_start(dialer);
}

void connection_answer(struct connection *connection, int fd, uint32_t timeout_ms)
{
    connection->ours.is_listener = true;
    start_clock(connection, clock_now() + span_of_timeout(timeout_ms));
    take_socket(connection, fd);
}

void connection_greet(struct connection *connection, int fd, uint32_t timeout_ms)
{
    start_clock(connection, clock_now() + span_of_timeout(timeout_ms));
    dialed(connection, fd);
}

static size_t bytes_to_fill_path(const struct connection *connection)
{
    enum {
        BYTES_AT_THE_ENDS = MIB,
        BYTES_PER_MICROSECOND = 12500 /* 100 Gbit/s */
    };
    uint32_t round_trip_us = liveness_round_trip_us(&connection->liveness);
    return round_trip_us == 0 ? 0 : BYTES_AT_THE_ENDS + (size_t)round_trip_us * BYTES_PER_MICROSECOND;
}

static void become_open(struct connection *connection)
{
    struct failure failure;
    struct link *link = connection->data.link;
    if (connection->data.id == UCOMM_LINK_SOCKET) {
        snprintf(connection->transports, TRANSPORTS_MAX, "socket");
        socket_link_start(link);
    } else if (ucx_link_list_transports(link, connection->transports, TRANSPORTS_MAX, &failure) != UCOMM_OK) {
        connection_break(connection, failure.status, "%s", failure.cause);
        return;
    }
    timer_stop(&connection->worker->engine, &connection->timer);
    connection->state = CONNECTION_OPEN;
    connection->link = link;
    connection->link_kind = connection->data.id == LINK_RDMACM ? UCOMM_LINK_RDMA : connection->data.id;
    liveness_start(&connection->liveness, &connection->socket, link, &connection->ours, &connection->theirs);
    if (link->shape.calls_kernel) {
        connection->bytes_to_fill_path = bytes_to_fill_path(connection);
    }

    bool is_last_resort = connection->link_kind == UCOMM_LINK_SOCKET && connection->settings.links != UCOMM_LINK_SOCKET;
    log_line(is_last_resort ? UCOMM_LOG_WARNING : UCOMM_LOG_INFO, "connected with %s over %s%s%s",
             connection->peer_text, connection->transports, connection->link_reason[0] != '\0' ? "; " : "",
             connection->link_reason);
    connection->events->opened(connection);
    task_queue(&connection->worker->engine, &connection->process);
}

/* At once, since the peer's very next frame may belong to the next attempt or to the open connection. */
static void follow_attempt(struct connection *connection)
{
    while (!connection_is_failing(connection) &&
           (connection->data.state == SETUP_IDLE || connection->data.state == SETUP_FAILED)) {
        link_choice_try_next(connection);
    }
    if (connection->data.state == SETUP_UP && !connection_is_failing(connection)) {
        become_open(connection);
    }
}

void connection_assume_peer_ready(struct connection *connection)
{
    struct link_setup *setup = &connection->data;
    if (connection->state == CONNECTION_LINKING && setup->state == SETUP_RUNNING && setup->step == SAID_READY) {
        link_setup_take(setup, &(struct wire_frame){.type = WIRE_LINK_READY, .word = setup->id});
        follow_attempt(connection);
    }
}

static void start_linking(struct connection *connection)
{
    connection->state = CONNECTION_LINKING;
    connection->links_left = link_choice_attempts(connection);
    follow_attempt(connection);
}

void connection_admit(struct connection *connection)
{
    say_hello(connection);
    start_linking(connection);
}

void connection_refuse(struct connection *connection, int status, const char *reason)
{
    uint8_t bytes[WIRE_STATUS_SIZE_MAX];
    struct wire_frame frame = refusal_encode(status, reason, bytes);
    wire_socket_send(&connection->socket, &frame);
    connection_break(connection, status, "turned away: %s", reason);
}

static void take_hello(struct connection *connection, const struct wire_frame *frame)
{
    struct failure failure;
    int status = hello_decode(frame, &connection->theirs, &failure);
    if (status == UCOMM_OK && connection->theirs.is_listener == connection->ours.is_listener) {
        status = FAIL(&failure, UCOMM_E_PROTOCOL, "the peer is not a libucomm: it echoed our hello");
    }
    if (status != UCOMM_OK && connection->ours.is_listener && hello_has_magic(frame)) {
        connection_refuse(connection, UCOMM_E_PROTOCOL, failure.cause);
    } else if (status == UCOMM_E_NOT_FOUND) {
        connection->is_misdirected = true; /* it hangs up next, and then our other addresses are tried */
    } else if (status != UCOMM_OK) {
        connection->was_turned_away = status == UCOMM_E_REFUSED;
        connection_break(connection, status, "%s", failure.cause);
    } else if (connection->ours.is_listener) {
        connection->state = CONNECTION_ADMITTING;
        connection->events->greeted(connection);
    } else {
        handshake_stop(connection);
        start_linking(connection);
    }
}

void handshake_take(struct connection *connection, const struct wire_frame *frame)
{
    if (connection->state == CONNECTION_GREETING) {
        take_hello(connection, frame);
    } else if (connection->state == CONNECTION_LINKING && wire_is_of_link_setup(frame)) {
        follow_attempt(connection); /* its timer may have failed it since the last review */
        link_setup_take(&connection->data, frame);
        follow_attempt(connection);
    } else {
        connection_break(connection, UCOMM_E_PROTOCOL, "the peer sent a frame of type %u during the handshake",
                         frame->type);
    }
}

static void take_socket_end(struct connection *connection)
{
    struct failure failure;
    struct wire_socket *socket = &connection->socket;
    if (socket->error == EPROTO ||
        (connection->state == CONNECTION_GREETING && socket->reads > 0 && !connection->is_misdirected)) {
        connection_break(connection, UCOMM_E_PROTOCOL, "the peer is not a libucomm");
    } else if (socket->error == ENOMEM || connection->dialer == NULL) {
        wire_socket_explain_end(socket, &failure);
        connection_break(connection, failure.status, "%s during the handshake", failure.cause);
    } else {
        /* A port mapper takes connections for a server that is not there yet, and then hangs up. */
        wire_socket_close(socket);
        connection->state = CONNECTION_DIALING;
        failure_record(&failure, UCOMM_E_REFUSED, "%s %s", connection->peer_text,
                       connection->is_misdirected ? "is another listener than the address names, which has gone"
                                                  : "hung up without a hello");
        connection->is_misdirected = false;
        dialer_resume(connection->dialer, &failure);
    }
}

void handshake_process(struct connection *connection)
{
    if (connection->socket.has_ended) {
        take_socket_end(connection);
    } else if (connection->state == CONNECTION_LINKING) {
        link_setup_advance(&connection->data);
        follow_attempt(connection);
    }
}
