/* A session is what the user knows as a connection: its lanes, its closing handshake and its end. One or more share a
 * trunk, which is the socket and the link. The last to end takes the trunk with it.
 *
 * As with a connection, whatever tears a session down runs from its `review` task.
 */
#ifndef UCOMM_CONNECTION_SESSION_H
#define UCOMM_CONNECTION_SESSION_H

#include "connection/close_handshake.h"
#include "connection/connection.h"

/* A frame's route is its session's number above its lane's. The numbers are the wire format. */
#define LANE_BITS 3
#define SESSIONS_MAX (1U << (16 - LANE_BITS))

enum lane_number {
    LANE_TAGGED = 0,
    LANE_REQUESTS = 1,
    LANE_REPLIES = 2,
    LANE_BYTES = 3,
    LANE_RMA = 4,
    LANE_COLLECTIVES = 5,
    LANES = 1 << LANE_BITS
};

enum lane_event {
    LANE_OPENED,
    LANE_ZERO_COPY_SETTLED,
    LANE_CLOSING,      /* our user has closed the endpoint, perhaps by force */
    LANE_PEER_CLOSING, /* it may come again, once the answers that the peer's CLOSE overtook are in */
    LANE_BREAKING,     /* it is about to end by this side's doing, and the socket can still be written to */
    LANE_ENDED         /* no link touches any buffer of it again */
};

enum session_state {
    SESSION_WAITING,   /* for the trunk to open */
    SESSION_ASKING,    /* for the listener's answer to its JOIN */
    SESSION_ADMITTING, /* for session_admit or session_refuse */
    SESSION_OPEN,
    SESSION_ENDED
};

struct lane;
struct session;
struct trunk;

/* These may finish operations and queue tasks, but must not free the session. */
struct session_events {
    void (*greeted)(struct session *session); /* only on the listener's side */
    void (*opened)(struct session *session);
    void (*ending)(struct session *session); /* exactly once, before its lanes hear of the end, */
    void (*ended)(struct session *session);  /* and after */

    /* The peer has used a lane that is not there yet. Returns NULL, and may break the session, if it cannot be. */
    struct lane *(*open_lane)(struct session *session, unsigned number);

    /* The peer asks for another session like this one. Returns NULL if its listener has gone, or without memory. */
    struct session *(*make_sibling)(struct session *session);

    /* The trunk that it was to share will not have it. Returns whether it has been put on another. */
    bool (*try_elsewhere)(struct session *session);
};

struct session {
    struct link *link; /* set while it is open */
    struct trunk *trunk;
    ucomm_worker *worker;
    uint16_t route;
    enum session_state state;
    struct close_handshake close_handshake;
    struct traffic traffic;
    struct lane *lanes[LANES];
    struct operation_owner *owner;
    uint64_t unclaimed_limit; /* of each lane */
    uint64_t queued_bytes;
    int unheard_failure; /* the status of a send that failed with no callback to tell */

    const struct session_events *events;
    struct list node;
    struct task process;
    struct timer timer; /* until it is open, its deadline; after a RESET, the wait for what that overtook */
    bool has_opened;
    bool peer_has_dropped_it; /* so that it need not be told */
    uint64_t sent_before_reset;

    /* Once its status is set the session takes in nothing more, and soon ends. */
    struct failure end;
    int abandoned_with; /* the status that was given to session_abandon, if that has ended it */
};

void session_init(struct session *session, ucomm_worker *worker, const struct session_events *events,
                  struct operation_owner *owner, uint64_t unclaimed_limit);

/* Frees its lanes and lets go of its trunk. It has ended, or has never had a trunk. */
void session_free(struct session *session);

void session_admit(struct session *session);
void session_refuse(struct session *session, int status, const char *reason);

/* Begins the closing handshake, now or as soon as the session is open. */
void session_close(struct session *session);

/* Ends it without waiting. The first cause stands. */
PRINTF_LIKE(3) void session_break(struct session *session, int status, const char *format, ...);

/* As session_break with UCOMM_E_PEER_LOST, because a transfer has failed midway with `status`. */
void session_abandon(struct session *session, int status, const char *cause);

/* As session_break with UCOMM_E_CANCELED, but telling the peer if nothing of ours is lost. */
void session_leave(struct session *session, const char *cause);

static inline bool session_is_failing(const struct session *session)
{
    return session->end.status != UCOMM_OK;
}

static inline void session_run_out_of_memory(struct session *session)
{
    session_break(session, UCOMM_E_NO_RESOURCE, "out of memory");
}

/* Call after changing the farewell's counts. */
static inline void session_counts_changed(struct session *session)
{
    if (session->close_handshake.has_begun && session->state == SESSION_OPEN) {
        task_queue(&session->worker->engine, &session->process);
    }
}

static inline void session_count_arrival(struct session *session)
{
    session->close_handshake.arrived++;
    session_counts_changed(session);
}

/* A send or an access holds up our FIN from its beginning to its end. */
static inline void session_begin_send(struct session *session)
{
    session->close_handshake.sends_pending++;
}

static inline void session_end_send(struct session *session)
{
    session->close_handshake.sends_pending--;
    session_counts_changed(session);
}

/* For whatever the peer counts with session_count_arrival, so that a close cannot overtake it. */
static inline void session_count_departure(struct session *session)
{
    session->close_handshake.sent++;
}

/* These two count the answers to RTS frames, which a CLOSE can overtake. */
static inline void session_count_answer_out(struct session *session)
{
    session->close_handshake.answered++;
}

static inline void session_count_answer_in(struct session *session)
{
    session->close_handshake.answers++;
}

/* Whether either side has begun to close or drop it. */
static inline bool session_is_closing(const struct session *session)
{
    return session->close_handshake.has_begun;
}

/* Whether the peer's user has closed it, so that no more messages will be matched. */
static inline bool session_peer_is_closing(const struct session *session)
{
    return session->close_handshake.has_close;
}

/* Whether every answer that the closing peer will ever give has arrived. */
static inline bool session_has_all_answers(const struct session *session)
{
    return session->close_handshake.answers >= session->close_handshake.peer_answered;
}

static inline bool session_has_sent_fin(const struct session *session)
{
    return session->close_handshake.said_fin;
}

/* Whether the peer has nothing under way, and will start nothing. */
static inline bool session_has_received_fin(const struct session *session)
{
    return session->close_handshake.has_fin;
}

/* Whether the peer has ended its side already. */
static inline bool session_peer_has_ended(const struct session *session)
{
    return session->peer_has_dropped_it;
}

static inline bool session_has_opened(const struct session *session)
{
    return session->has_opened;
}

static inline bool session_has_ended(const struct session *session)
{
    return session->state == SESSION_ENDED;
}

/* These two are for the user's messages. */
static inline void session_count_message_in(struct session *session, size_t length)
{
    session->traffic.messages_received++;
    session->traffic.bytes_received += length;
    session_count_arrival(session);
}

static inline void session_count_message_out(struct session *session, size_t length)
{
    session->traffic.messages_sent++;
    session->traffic.bytes_sent += length;
    session_count_departure(session);
}

/* What all of its operations wait for while it is not open, or NULL. */
const char *session_obstacle(const struct session *session);

/* For trunk.c and joining.c. */
void session_open(struct session *session);
void session_take_close_frame(struct session *session, const struct wire_frame *frame);
void session_tell_lanes(struct session *session, enum lane_event event);
void session_conclude(struct session *session, const struct failure *otherwise);
void session_tear_down(struct session *session);

#endif
