#include "connection/trunk.h"

#include "connection/joining.h"
#include "connection/lane.h"

#include <stdlib.h>

static struct trunk *trunk_of(struct connection *connection)
{
    return CONTAINER_OF(connection, struct trunk, connection);
}

static struct session *session_at(struct list *node)
{
    return CONTAINER_OF(node, struct session, node);
}

/* NULL if the frame is to be dropped. */
static struct session *addressee(struct trunk *trunk, uint16_t route)
{
    unsigned number = route >> LANE_BITS;
    if (number >= trunk->numbers_used) {
        connection_break(&trunk->connection, UCOMM_E_PROTOCOL, "the peer sent a frame for an unknown endpoint");
        return NULL;
    }
    struct session *session = trunk->by_number[number];
    return session != NULL && !session_is_failing(session) ? session : NULL;
}

/* The peer sends only once the session is open on its side. Its word of that goes on the socket, and may come later. */
OFF_HOT_PATH static bool open_early(struct session *session)
{
    if (session->route == 0) {
        connection_assume_peer_ready(&session->trunk->connection);
    } else if (session->state == SESSION_ASKING) {
        session_open(session);
    }
    if (!session->has_opened) {
        session_break(session, UCOMM_E_PROTOCOL, "the peer sent a frame before the endpoint was open");
    }
    return !session_is_failing(session);
}

static void take_link_frame(struct link_client *client, const struct wire_frame *frame)
{
    struct session *session = addressee(CONTAINER_OF(client, struct trunk, client), frame->route);
    if (session == NULL || (!session->has_opened && !open_early(session))) {
        return;
    }
    struct lane *lane = session->lanes[frame->route % LANES];
    if (lane == NULL) {
        lane = session->events->open_lane(session, frame->route % LANES);
    }
    if (lane == NULL || !lane->kind->take_frame(lane, frame)) {
        session_break(session, UCOMM_E_PROTOCOL, "the peer sent a frame of type %u that breaks the rules", frame->type);
    }
}

static struct zero_copy_part *claim_part(struct link_client *client, const struct zero_copy_name *name, size_t length)
{
    struct session *session = addressee(CONTAINER_OF(client, struct trunk, client), name->route);
    struct lane *lane = session != NULL ? session->lanes[name->route % LANES] : NULL;
    return lane != NULL && lane->kind->claim_part != NULL ? lane->kind->claim_part(lane, name, length) : NULL;
}

/* Each lane gets at most one turn. One that wants another goes behind those that had none. */
static void write_lanes(struct link_client *client)
{
    struct trunk *trunk = CONTAINER_OF(client, struct trunk, client);
    struct link *link = trunk->connection.link;
    struct list due;
    list_init(&due);
    list_move_all(&due, &trunk->writers);
    while (!list_is_empty(&due) && link_has_room(link)) {
        struct lane *lane = CONTAINER_OF(due.next, struct lane, turn);
        list_remove(&lane->turn);
        lane_write(lane);
    }
    list_move_all(&due, &trunk->writers);
    list_move_all(&trunk->writers, &due);
    if (!list_is_empty(&trunk->writers)) {
        link_want_write(link);
    }
}

static bool take_control_frame(struct connection *connection, const struct wire_frame *frame)
{
    struct trunk *trunk = trunk_of(connection);
    if (frame->type == WIRE_JOIN) {
        return joining_take_request(trunk, frame);
    }
    if (frame->type >= WIRE_FIRST_OUT_OF_BAND && frame->type < WIRE_SLOTS) {
        take_link_frame(&trunk->client, frame);
        return true;
    }
    if (frame->type < WIRE_CLOSE || frame->type > WIRE_JOIN_REFUSED) {
        return false;
    }
    struct session *session = addressee(trunk, frame->route);
    if (session != NULL && frame->type > WIRE_JOIN) {
        return joining_take_answer(session, frame);
    }
    if (session != NULL) {
        session_take_close_frame(session, frame);
    }
    return true;
}

static void greeted(struct connection *connection)
{
    struct session *first = trunk_of(connection)->by_number[0];
    first->state = SESSION_ADMITTING;
    first->events->greeted(first);
}

static void opened(struct connection *connection)
{
    LIST_FOR_EACH (node, &trunk_of(connection)->sessions) {
        if (session_at(node)->route == 0) {
            session_open(session_at(node));
        } else {
            joining_ask(session_at(node));
        }
    }
}

static void zero_copy_path_settled(struct connection *connection)
{
    LIST_FOR_EACH (node, &trunk_of(connection)->sessions) {
        session_tell_lanes(session_at(node), LANE_ZERO_COPY_SETTLED);
    }
}

/* Only a session that is alone waits for the socket. */
static void flushed(struct connection *connection)
{
    struct trunk *trunk = trunk_of(connection);
    if (trunk_has_only(trunk, session_at(trunk->sessions.next))) {
        session_counts_changed(session_at(trunk->sessions.next));
    }
}

static enum expectation expectation(struct connection *connection)
{
    enum expectation most = EXPECTS_NOTHING;
    LIST_FOR_EACH (node, &trunk_of(connection)->sessions) {
        const struct close_handshake *close_handshake = &session_at(node)->close_handshake;
        if (!close_handshake_excuses_peer(close_handshake) && most != EXPECTS_MORE) {
            most = close_handshake->has_fin ? EXPECTS_MORE : EXPECTS_PERHAPS_MORE;
        }
    }
    return most;
}

static void failing(struct connection *connection)
{
    struct trunk *trunk = trunk_of(connection);
    trunk_retire(trunk);
    LIST_FOR_EACH (node, &trunk->sessions) {
        struct session *session = session_at(node);
        if (connection->peer_is_gone && session->has_opened) {
            session_conclude(session, &connection->end);
        } else if (!joining_may_move(session)) {
            session_break(session, connection->end.status, "%s", connection->end.cause);
        }
    }
}

static void release(struct trunk *trunk)
{
    if (--trunk->holders == 0) {
        if (trunk->by_number != &trunk->first) {
            free((void *)trunk->by_number);
        }
        free(trunk->address);
        free(trunk);
    }
}

static void ended(struct connection *connection)
{
    struct trunk *trunk = trunk_of(connection);
    LIST_FOR_EACH (node, &trunk->sessions) {
        struct session *session = session_at(node);
        if (session_is_failing(session) || !session->events->try_elsewhere(session)) {
            session_break(session, connection->end.status, "%s", connection->end.cause);
            session_tear_down(session);
        }
    }
    release(trunk);
}

void trunk_remove_session(struct session *session)
{
    if (list_is_linked(&session->node)) {
        list_remove(&session->node);
        session->trunk->by_number[session->route >> LANE_BITS] = NULL;
    }
    timer_stop(&session->worker->engine, &session->timer);
}

void trunk_let_go(struct session *session)
{
    if (session->trunk != NULL) {
        trunk_remove_session(session);
        release(session->trunk);
    }
}

static bool grow_table(struct trunk *trunk, unsigned number)
{
    size_t size = 2 * (size_t)number + 1;
    struct session **table = (struct session **)calloc(size, sizeof(struct session *));
    if (table == NULL) {
        return false;
    }
    memcpy((void *)table, (void *)trunk->by_number, trunk->numbers_used * sizeof(struct session *));
    if (trunk->by_number != &trunk->first) {
        free((void *)trunk->by_number);
    }
    trunk->by_number = table;
    trunk->table_size = size;
    return true;
}

bool trunk_add_session(struct trunk *trunk, struct session *session, unsigned number)
{
    if (number >= trunk->table_size && !grow_table(trunk, number)) {
        return false;
    }
    trunk->numbers_used = number + 1;
    trunk->is_shared |= number > 0;
    if (session != NULL) {
        trunk_let_go(session);
        trunk->by_number[number] = session;
        trunk->holders++;
        list_append(&trunk->sessions, &session->node);
        session->trunk = trunk;
        session->route = (uint16_t)(number << LANE_BITS);
        session->state = SESSION_WAITING;
        session->owner->peer = trunk->connection.peer_text;
    }
    return true;
}

bool trunk_create(struct session *first, const ucomm_endpoint_options *settings)
{
    static const struct connection_events events = {
        greeted, opened, zero_copy_path_settled, take_control_frame, flushed, expectation, failing, ended};

    struct trunk *trunk = malloc(sizeof *trunk);
    if (trunk == NULL) {
        return false;
    }
    /* The connection is a holder too, until it has ended. */
    *trunk = (struct trunk){.client = {take_link_frame, write_lanes, claim_part},
                            .by_number = &trunk->first,
                            .table_size = 1,
                            .holders = 1};
    list_init(&trunk->writers);
    list_init(&trunk->sessions);
    list_init(&trunk->node);
    connection_init(&trunk->connection, first->worker, settings, &events, &trunk->client);
    return trunk_add_session(trunk, first, 0);
}
