#include "connection/connection.h"

#include "base/clock.h"
#include "connection/handshake.h"
#include "connection/zero_copy_path.h"

#include <stdarg.h>
#include <stdio.h>

/* The socket's end can overtake data on a network link, so a loss is reported once the link has been this quiet. */
#define LINGER (20 * MILLISECOND)

/* For longer when a goodbye has said that more is coming. This is also how long a failed link waits for the socket to
 * tell whether the peer closed or died. */
#define PATIENCE SECOND

void connection_break(struct connection *connection, int status, const char *format, ...)
{
    if (connection_is_failing(connection)) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(connection->end.cause, sizeof connection->end.cause, format, arguments);
    va_end(arguments);
    connection->end.status = status;
    task_queue(&connection->worker->engine, &connection->process);
    connection->events->failing(connection);
}

static void take_frame(struct wire_socket *socket, const struct wire_frame *frame)
{
    struct connection *connection = CONTAINER_OF(socket, struct connection, socket);
    if (connection_is_failing(connection)) {
        return;
    }
    if (connection->state != CONNECTION_OPEN) {
        handshake_take(connection, frame);
    } else if (frame->type >= WIRE_EAGER && connection->link_kind == UCOMM_LINK_SOCKET) {
        connection->client->take_frame(connection->client, frame);
    } else if (wire_is_of_link_setup(frame)) {
        zero_copy_path_take(connection, frame);
    } else if (frame->type != WIRE_HEARTBEAT && !connection->events->take_frame(connection, frame)) {
        connection_break(connection, UCOMM_E_PROTOCOL, "the peer sent a frame of the unknown or unexpected type %u",
                         frame->type);
    }
}

static const struct failure *link_failure(const struct connection *connection)
{
    const struct link *second = connection->cuda_ipc.state == SETUP_UP ? connection->cuda_ipc.link : NULL;
    if (connection->link->failure.status != UCOMM_OK) {
        return &connection->link->failure;
    }
    return second != NULL && second->failure.status != UCOMM_OK ? &second->failure : NULL;
}

/* The peer will not be heard from again. */
static void conclude(struct connection *connection)
{
    struct failure failure;
    const struct failure *broken_link = link_failure(connection);
    connection->peer_is_gone = true;
    if (connection->liveness.cause != NULL) {
        connection_break(connection, UCOMM_E_PEER_LOST, "%s", connection->liveness.cause);
    } else if (connection->socket.has_ended || broken_link == NULL) {
        wire_socket_explain_end(&connection->socket, &failure);
        connection_break(connection, failure.status, "%s", failure.cause);
    } else {
        connection_break(connection,
                         broken_link->status == UCOMM_E_UNREACHABLE ? UCOMM_E_PEER_LOST : broken_link->status, "%s",
                         broken_link->cause);
    }
}

static void linger_passed(struct timer *timer)
{
    struct connection *connection = CONTAINER_OF(timer, struct connection, timer);
    link_drain(connection->link);
    if (connection->socket.has_ended && connection->link->packets_taken != connection->packets_before_linger) {
        task_queue(&connection->worker->engine, &connection->process);
    } else {
        conclude(connection);
    }
}

static void linger(struct connection *connection, uint64_t duration)
{
    connection->packets_before_linger = connection->link->packets_taken;
    connection->timer.expire = linger_passed;
    timer_start(&connection->worker->engine, &connection->timer, clock_now() + duration);
}

static void process_after_socket_end(struct connection *connection)
{
    /* Writing to a dead peer's socket would reset it, and discard what it had sent. */
    connection->link->is_muted = true;
    link_drain(connection->link);
    bool is_slower = connection->link_kind == UCOMM_LINK_TCP || connection->link_kind == UCOMM_LINK_RDMA;
    enum expectation expectation = connection->events->expectation(connection);
    if (is_slower && link_failure(connection) == NULL && expectation != EXPECTS_NOTHING) {
        linger(connection, expectation == EXPECTS_MORE ? PATIENCE : LINGER);
    } else {
        conclude(connection);
    }
}

static void process_open(struct connection *connection)
{
    zero_copy_path_process(connection);
    const struct failure *broken_link = link_failure(connection);
    if (connection->socket.has_ended) {
        process_after_socket_end(connection);
    } else if (connection->liveness.cause != NULL) {
        link_drain(connection->link);
        conclude(connection);
    } else if (broken_link != NULL && !timer_is_running(&connection->timer)) {
        linger(connection, broken_link->status == UCOMM_E_UNREACHABLE ? PATIENCE : 0);
    } else if (connection->socket.output.size == 0) {
        connection->events->flushed(connection);
    }
}

static void tear_down(struct connection *connection)
{
    connection->state = CONNECTION_ENDED;
    connection->link = NULL;
    timer_stop(&connection->worker->engine, &connection->timer);
    liveness_stop(&connection->liveness);
    handshake_stop(connection);
    link_setup_stop(&connection->cuda_ipc);
    link_setup_stop(&connection->data);
    wire_socket_close(&connection->socket);
    task_cancel(&connection->process);
    connection->events->ended(connection);
}

static void process(struct task *task)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, process);
    if (!connection_is_failing(connection) && connection->state != CONNECTION_OPEN) {
        handshake_process(connection);
    } else if (!connection_is_failing(connection)) {
        process_open(connection);
    }
    if (connection_is_failing(connection)) {
        tear_down(connection);
    }
}

void connection_init(struct connection *connection, ucomm_worker *worker, const ucomm_endpoint_options *settings,
                     const struct connection_events *events, struct link_client *client)
{
    *connection = (struct connection){
        .worker = worker, .events = events, .client = client, .settings = *settings, .peer_text = "a peer"};
    task_init(&connection->process, process);
    wire_socket_init(&connection->socket, &worker->engine, take_frame, &connection->process);
}
