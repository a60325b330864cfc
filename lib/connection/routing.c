/* A connection's table of sessions: routing frames to their lanes, and giving the lanes their turns on the link. */
#include "connection/descriptors.h"
#include "connection/internal.h"
#include "connection/lane.h"

#include <stdlib.h>

/* Returns NULL if the frame is to be dropped, as it is if its session has ended. */
static struct session *addressee(struct connection *connection, uint16_t route)
{
    unsigned number = route >> LANE_BITS;
    if (number >= connection->numbers_used) {
        CONNECTION_BREAK(connection, UCOMM_E_PROTOCOL, "the peer sent a frame for an unknown endpoint");
        return NULL;
    }
    struct session *session = connection->by_number[number];
    return session != NULL && !session_is_failing(session) ? session : NULL;
}

/* A frame on the link proves that the session is open at the peer. The LINK_READY or JOINED that says so travels on the
 * socket, and may arrive later. */
OFF_HOT_PATH static bool open_early(struct session *session)
{
    if (connection_is_failing(session->connection)) {
        return false; /* the session is about to move to another connection */
    }
    if (session->route == 0) {
        handshake_assume_peer_ready(session->connection);
    } else if (session->state == SESSION_ASKING) {
        session_open(session);
    }
    if (session->state != SESSION_OPEN) {
        session_break(session, UCOMM_E_PROTOCOL, "the peer sent a frame before the endpoint was open");
    }
    return !session_is_failing(session);
}

OFF_HOT_PATH static void refuse_frame(struct session *session, const struct wire_frame *frame)
{
    session_break(session, UCOMM_E_PROTOCOL, "the peer sent a frame of type %u that breaks the rules", frame->type);
}

OFF_HOT_PATH static void take_any_frame(struct link_client *client, const struct wire_frame *frame)
{
    struct connection *connection = CONTAINER_OF(client, struct connection, client);
    struct session *session = addressee(connection, frame->route);
    if (session == NULL || (session->state != SESSION_OPEN && !open_early(session))) {
        return;
    }
    struct lane *lane = session->lanes[frame->route % LANES];
    if (lane == NULL) {
        lane = session->events->open_lane(session, frame->route % LANES);
    }
    connection->last_lane = lane;
    connection->last_route = frame->route;
    if (lane == NULL || !lane->kind->take_frame(lane, frame)) {
        refuse_frame(session, frame);
    }
}

/* Most frames are for the lane of the frame before. Finding it afresh takes four loads, each waiting for the last. */
static void take_link_frame(struct link_client *client, const struct wire_frame *frame)
{
    const struct connection *connection = CONTAINER_OF(client, struct connection, client);
    struct lane *lane = connection->last_lane;
    if (UNLIKELY(lane == NULL || frame->route != connection->last_route || session_is_failing(lane->session))) {
        take_any_frame(client, frame);
    } else if (UNLIKELY(!lane->kind->take_frame(lane, frame))) {
        refuse_frame(lane->session, frame);
    }
}

/* Only for the lane of the frame before. For another, the first piece is copied, and that finds the lane. */
struct iovec routing_find_room(struct wire_socket *socket, const struct wire_frame *frame)
{
    const struct connection *connection = CONTAINER_OF(socket, struct connection, socket);
    struct lane *lane = connection->last_lane;
    if (lane == NULL || frame->route != connection->last_route || connection_is_failing(connection) ||
        session_is_failing(lane->session) || lane->kind->find_room == NULL) {
        return (struct iovec){0};
    }
    return lane->kind->find_room(lane, frame);
}

/* Each lane gets at most one turn. One that wants another goes behind those that had none. */
static void write_lanes(struct link_client *client)
{
    struct connection *connection = CONTAINER_OF(client, struct connection, client);
    struct link *link = connection->links.link;
    struct list due;
    list_init(&due);
    list_move_all(&due, &connection->writers);
    while (!list_is_empty(&due) && link_has_room(link)) {
        struct lane *lane = CONTAINER_OF(due.next, struct lane, turn);
        list_remove(&lane->turn);
        ASSERT(lane->session->state == SESSION_OPEN);
        lane_write(lane);
    }
    list_move_all(&due, &connection->writers);
    list_move_all(&connection->writers, &due);
    if (!list_is_empty(&connection->writers)) {
        link_want_write(link);
    }
}

bool routing_take_socket_frame(struct connection *connection, const struct wire_frame *frame)
{
    if (frame->type == WIRE_JOIN) {
        return joining_take_request(connection, frame);
    }
    if (frame->type >= WIRE_FIRST_OUT_OF_BAND && frame->type <= WIRE_LAST_OUT_OF_BAND) {
        take_link_frame(&connection->client, frame);
        return true;
    }
    if (frame->type < WIRE_CLOSE || frame->type > WIRE_GOAWAY) {
        return false;
    }
    struct session *session = addressee(connection, frame->route);
    if (session != NULL && (frame->type == WIRE_JOINED || frame->type == WIRE_JOIN_REFUSED)) {
        return joining_take_answer(session, frame);
    }
    if (session != NULL) {
        session_take_close_frame(session, frame);
    }
    return true;
}

void routing_remove(struct session *session)
{
    if (list_is_linked(&session->node)) {
        list_remove(&session->node);
        session->connection->by_number[session->route >> LANE_BITS] = NULL;
        session->connection->last_lane = NULL;
        descriptors_drop(session);
    }
    timer_stop(&session->worker->engine, &session->timer);
}

static bool grow_table(struct connection *connection, unsigned number)
{
    size_t size = 2 * (size_t)number + 1;
    struct session **table = (struct session **)calloc(size, sizeof(struct session *));
    if (table == NULL) {
        return false;
    }
    memcpy((void *)table, (void *)connection->by_number, connection->numbers_used * sizeof(struct session *));
    if (connection->by_number != &connection->first) {
        free((void *)connection->by_number);
    }
    connection->by_number = table;
    connection->table_size = size;
    return true;
}

bool routing_add(struct connection *connection, struct session *session, unsigned number)
{
    if (number >= connection->table_size && !grow_table(connection, number)) {
        return false;
    }
    connection->numbers_used = number + 1;
    connection->is_shared |= number > 0;
    if (session != NULL) {
        if (session->connection != NULL) {
            routing_remove(session);
            connection_release(session->connection);
        }
        connection->by_number[number] = session;
        connection->holders++;
        list_append(&connection->sessions, &session->node);
        session->connection = connection;
        session->route = (uint16_t)(number << LANE_BITS);
        session->state = SESSION_WAITING;
        session->owner->peer = connection->peer_text;
    }
    return true;
}

void routing_init(struct connection *connection)
{
    connection->client = (struct link_client){take_link_frame, write_lanes};
    connection->by_number = &connection->first;
    connection->table_size = 1;
    list_init(&connection->writers);
    list_init(&connection->sessions);
}
