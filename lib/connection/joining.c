#include "connection/joining.h"

static void took_too_long(struct timer *timer)
{
    session_break(CONTAINER_OF(timer, struct session, timer), UCOMM_E_TIMEOUT,
                  "timed out waiting for the connection that it was to share");
}

void joining_ask(struct session *session)
{
    if (!session_is_failing(session)) {
        session->state = SESSION_ASKING;
        wire_socket_send(&session->trunk->connection.socket,
                         &(struct wire_frame){.type = WIRE_JOIN, .route = session->route});
    }
}

bool trunk_join(struct trunk *trunk, struct session *session, uint64_t deadline)
{
    if (!trunk_add_session(trunk, session, trunk->numbers_used)) {
        return false;
    }
    if (trunk->numbers_used == SESSIONS_MAX) {
        trunk_retire(trunk);
    }
    session->timer.expire = took_too_long;
    timer_start(&session->worker->engine, &session->timer, deadline);
    if (trunk->connection.state == CONNECTION_OPEN) {
        joining_ask(session);
    }
    return true;
}

static void say_no(struct trunk *trunk, uint16_t route, int status, const char *reason)
{
    uint8_t bytes[WIRE_STATUS_SIZE_MAX];
    struct wire_frame frame = wire_status_encode(WIRE_JOIN_REFUSED, 0, status, reason, bytes);
    frame.route = route;
    wire_socket_send(&trunk->connection.socket, &frame);
}

void joining_refuse(struct session *session, int status, const char *reason)
{
    say_no(session->trunk, session->route, status, reason);
    session->peer_has_dropped_it = true;
}

bool joining_take_request(struct trunk *trunk, const struct wire_frame *frame)
{
    unsigned number = frame->route >> LANE_BITS;
    if (!trunk->connection.ours.is_listener || number < trunk->numbers_used) {
        return false;
    }
    if (!trunk_add_session(trunk, NULL, number)) {
        connection_break(&trunk->connection, UCOMM_E_NO_RESOURCE, "out of memory");
        return true;
    }
    /* A silenced trunk is about to hang up, which sends the peer elsewhere too. */
    struct session *sibling = CONTAINER_OF(trunk->sessions.previous, struct session, node);
    struct session *session = trunk->connection.socket.is_silenced ? NULL : sibling->events->make_sibling(sibling);
    if (session == NULL) {
        say_no(trunk, frame->route, UCOMM_E_NOT_FOUND, "the connection takes no more endpoints");
        return true;
    }
    trunk_add_session(trunk, session, number);
    session->state = SESSION_ADMITTING;
    session->events->greeted(session);
    return true;
}

bool joining_take_answer(struct session *session, const struct wire_frame *frame)
{
    if (session->state != SESSION_ASKING) {
        return frame->type == WIRE_JOINED && session->has_opened; /* its first frame on the link came sooner */
    }
    if (frame->type == WIRE_JOINED) {
        session_open(session);
        return true;
    }
    struct failure failure;
    if (refusal_decode(frame, &failure) == UCOMM_E_NOT_FOUND) {
        trunk_retire(session->trunk);
        /* A trunk ends only through a session, so its last must stay for that. */
        if (trunk_has_only(session->trunk, session)) {
            session->trunk->was_abandoned = true;
            connection_break(&session->trunk->connection, UCOMM_E_REFUSED, "%s", failure.cause);
            return true;
        }
        if (session->events->try_elsewhere(session)) {
            return true;
        }
        failure.status = UCOMM_E_REFUSED;
    }
    session->peer_has_dropped_it = true;
    session_break(session, failure.status, "%s", failure.cause);
    return true;
}
