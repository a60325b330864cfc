#include "session/session.h"

#include "base/log.h"
#include "session/joining.h"
#include "session/lane.h"

#include <stdarg.h>
#include <stdio.h>

/* How long messages that a RESET has overtaken get to arrive. */
#define RESET_PATIENCE SECOND

static struct frame_socket *socket_of(struct session *session)
{
    return &session->trunk->connection.socket;
}

void session_break(struct session *session, int status, const char *format, ...)
{
    if (session_is_doomed(session)) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(session->end.cause, sizeof session->end.cause, format, arguments);
    va_end(arguments);
    session->end.status = status;
    if (trunk_has_only(session->trunk, session)) {
        trunk_retire(session->trunk);
    }
    task_queue(&session->worker->engine, &session->review);
}

void session_abandon(struct session *session, int status, const char *cause)
{
    if (!session_is_doomed(session)) {
        session->abandoned_with = status;
        session_break(session, UCOMM_E_PEER_LOST, "%s", cause);
    }
}

void session_tell_lanes(struct session *session, enum lane_event event)
{
    for (size_t i = 0; i < LANES; i++) {
        if (session->lanes[i] != NULL) {
            session->lanes[i]->kind->hear(session->lanes[i], event);
        }
    }
}

static bool can_speak(const struct session *session)
{
    return session->state == SESSION_OPEN && !session_is_doomed(session);
}

const char *session_obstacle(const struct session *session)
{
    if (session_is_doomed(session)) {
        return "the loop to report the connection's end";
    }
    return session->state != SESSION_OPEN ? "the connection to come up" : NULL;
}

/* The farewell counts answers and verdicts as they are queued, so they should be ahead of it. */
static void write_notes(struct session *session)
{
    for (size_t i = 0; i < LANES && can_speak(session); i++) {
        if (session->lanes[i] != NULL) {
            lane_write_notes(session->lanes[i]);
        }
    }
}

void session_leave(struct session *session, const char *cause)
{
    write_notes(session);
    if (can_speak(session)) {
        farewell_cut_short(&session->farewell, socket_of(session), session->route);
    }
    session_break(session, UCOMM_E_CANCELED, "%s", cause);
}

void session_close(struct session *session)
{
    session->farewell.has_begun = true;
    session->farewell.is_ours = true;
    write_notes(session);
    if (can_speak(session)) {
        farewell_advance(&session->farewell, socket_of(session), session->route);
    }
    session_counts_changed(session);
}

void session_open(struct session *session)
{
    timer_stop(&session->worker->engine, &session->timer);
    session->state = SESSION_OPEN;
    session->has_opened = true;
    session->link = session->trunk->connection.link;
    session->events->opened(session);
    session_tell_lanes(session, LANE_OPENED);
    for (size_t i = 0; i < LANES; i++) {
        if (session->lanes[i] != NULL) {
            lane_want_write(session->lanes[i]);
        }
    }
    session_counts_changed(session);
}

void session_admit(struct session *session)
{
    if (session->route == 0) {
        session->state = SESSION_WAITING;
        connection_admit(&session->trunk->connection);
    } else {
        frame_socket_send(socket_of(session), &(struct frame){.type = FRAME_JOINED, .route = session->route});
        session_open(session);
    }
}

void session_refuse(struct session *session, int status, const char *reason)
{
    if (session->route == 0) {
        connection_refuse(&session->trunk->connection, status, reason);
    } else {
        joining_refuse(session, status, reason);
        session_break(session, status, "turned away: %s", reason);
    }
}

static void end_in_order(struct session *session)
{
    session_break(session, UCOMM_E_CLOSED, "%s",
                  session->farewell.is_ours ? "the endpoint was closed" : "the peer closed the connection");
}

/* The peer will not be heard from again. Whether that is a close or a loss depends on what has arrived. */
void session_conclude(struct session *session, const struct failure *otherwise)
{
    if (farewell_excuses_peer(&session->farewell)) {
        end_in_order(session);
    } else {
        session_break(session, otherwise->status, "%s", otherwise->cause);
    }
}

static void conclude_after_reset(struct timer *timer)
{
    static const struct failure dropped = {UCOMM_E_PEER_LOST, "the peer dropped the connection"};
    session_conclude(CONTAINER_OF(timer, struct session, timer), &dropped);
}

void session_take_farewell(struct session *session, const struct frame *frame)
{
    if (frame->type != FRAME_RESET) {
        farewell_take(&session->farewell, frame);
    } else {
        session->peer_has_dropped_it = true;
        session->farewell.has_begun = true;
        session->sent_before_reset = frame->word;
        session->timer.expire = conclude_after_reset;
        timer_start(&session->worker->engine, &session->timer,
                    clock_now() + (session->state == SESSION_OPEN ? RESET_PATIENCE : 0));
    }
    if (frame->type == FRAME_NOTICE) {
        session_tell_lanes(session, LANE_PEER_CLOSING);
    }
    session_counts_changed(session);
}

/* A goodbye counts verdicts that have yet to be written, and on the socket link silence would drop them. */
static bool may_have_unwritten_verdict(const struct session *session)
{
    const struct lane *requests = session->lanes[LANE_REQUESTS];
    return requests != NULL && !session->farewell.has_receipt &&
           (requests->notes.size > 0 || session->link->pack_size > 0);
}

static void review_open(struct session *session)
{
    struct farewell *farewell = &session->farewell;
    struct frame_socket *socket = socket_of(session);
    bool is_alone = trunk_has_only(session->trunk, session);
    if (session->peer_has_dropped_it) {
        if (farewell->arrived >= session->sent_before_reset) {
            conclude_after_reset(&session->timer);
        }
        return;
    }
    farewell_advance(farewell, socket, session->route);
    /* The peer may now hang up at any moment, and a byte that it had not read would turn that into a reset. */
    if (is_alone && farewell->said_goodbye && farewell->said_receipt && !may_have_unwritten_verdict(session)) {
        socket->is_silenced = true;
        trunk_retire(session->trunk);
    }
    if (farewell_is_complete(farewell) && (!is_alone || socket->output.size == 0)) {
        session->peer_has_dropped_it = true;
        end_in_order(session);
    } else if (socket->has_ended) {
        task_queue(&session->worker->engine, socket->on_change); /* what it was lingering for may be in */
    }
}

static bool can_end_alone(const struct session *session)
{
    const struct trunk *trunk = session->trunk;
    if (trunk_has_only(trunk, session) || (session->route == 0 && !session->has_opened)) {
        return false;
    }
    for (size_t i = 0; i < LANES; i++) {
        if (session->lanes[i] != NULL && session->lanes[i]->kind->is_lending(session->lanes[i])) {
            return false;
        }
    }
    return true;
}

static void tell_peer_of_end(struct session *session)
{
    if (session->peer_has_dropped_it || session->state == SESSION_WAITING) {
        return;
    }
    if (session->state == SESSION_ADMITTING) {
        joining_refuse(session, UCOMM_E_NOT_FOUND, session->end.cause);
    } else {
        frame_socket_send(
            socket_of(session),
            &(struct frame){.type = FRAME_RESET, .route = session->route, .word = session->farewell.sent});
    }
}

void session_tear_down(struct session *session)
{
    session->state = SESSION_ENDED;
    session->traffic.connections_lost = session->end.status == UCOMM_E_PEER_LOST;
    session->link = NULL;
    trunk_unseat(session);
    task_cancel(&session->review);
    for (size_t i = 0; i < LANES; i++) {
        if (session->lanes[i] != NULL) {
            list_remove(&session->lanes[i]->turn);
            byte_queue_clear(&session->lanes[i]->notes);
        }
    }
    log_line(UCOMM_LOG_INFO, "connection with %s ended: %s", session->owner->peer, session->end.cause);
    session->events->ending(session);
    session_tell_lanes(session, LANE_ENDED);
    session->events->ended(session);
}

static void review(struct task *task)
{
    struct session *session = CONTAINER_OF(task, struct session, review);
    struct trunk *trunk = session->trunk;
    if (can_speak(session)) {
        review_open(session);
    }
    if (!session_is_doomed(session) || connection_is_doomed(&trunk->connection)) {
        return;
    }
    session_tell_lanes(session, LANE_BREAKING);
    if (can_end_alone(session)) {
        tell_peer_of_end(session);
        session_tear_down(session);
    } else {
        trunk->was_abandoned = true;
        connection_break(&trunk->connection, UCOMM_E_PEER_LOST,
                         "another endpoint of the shared connection gave up a transfer that UCX was moving");
    }
}

void session_init(struct session *session, ucomm_worker *worker, const struct session_events *events,
                  struct operation_owner *owner, uint64_t unclaimed_limit)
{
    *session = (struct session){.worker = worker, .events = events, .owner = owner, .unclaimed_limit = unclaimed_limit};
    list_init(&session->node);
    task_init(&session->review, review);
}

void session_free(struct session *session)
{
    for (size_t i = 0; i < LANES; i++) {
        if (session->lanes[i] != NULL) {
            session->lanes[i]->kind->free(session->lanes[i]);
        }
    }
    trunk_let_go(session);
}
