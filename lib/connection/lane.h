/* A lane is one kind of traffic within a session. The lanes of a connection take turns on its link, and each bounds
 * what it has under way by itself, so that none can block another. */
#ifndef UCOMM_CONNECTION_LANE_H
#define UCOMM_CONNECTION_LANE_H

#include "connection/session.h"

/* None of these runs a user's callback. Only `find_room` and `is_lending` may be NULL. The first three are never
 * called once the session is failing. */
struct lane_kind {
    bool (*take_frame)(struct lane *lane, const struct wire_frame *frame); /* false if it breaks the protocol */

    /* Where take_frame would now copy the first bytes of this DATA, which have yet to be read; empty if there is no
     * such place in host memory. A payload that has been read into that place is not copied. */
    struct iovec (*find_room)(struct lane *lane, const struct wire_frame *frame);

    /* The lane's turn on the link. Its control frames have gone. */
    void (*write)(struct lane *lane);
    void (*on_event)(struct lane *lane, enum lane_event event);

    /* Whether the link may yet touch one of the lane's buffers. Only ending the whole connection stops that. */
    bool (*is_lending)(const struct lane *lane);
    void (*free)(struct lane *lane); /* after LANE_ENDED, and once no operation is pending */

    /* Its control frames may be counted with session_count_departure, and so must be written before the socket ends. */
    bool counts_control_frames;
};

struct lane {
    const struct lane_kind *kind;
    struct session *session;
    uint16_t number;
    struct list turn;                /* linked while it waits to write */
    struct byte_queue control_queue; /* small frames that wait for room on the link, and go before all else */
    uint64_t control_written;        /* the bytes that have left that queue */
};

/* Frames may arrive for it before the session is open. A lane that is made later gets only the later events. */
void lane_init(struct lane *lane, const struct lane_kind *kind, struct session *session, enum lane_number number);

static inline struct connection *lane_connection(const struct lane *lane)
{
    return lane->session->connection;
}

static inline void lane_want_write(struct lane *lane)
{
    struct session *session = lane->session;
    if (session->link != NULL) {
        if (!list_is_linked(&lane->turn)) {
            list_append(&session->connection->writers, &lane->turn);
        }
        link_want_write(session->link);
    }
}

/* Whether lane_send may be called: the session is open, and no control frame would be overtaken. */
static inline bool lane_is_clear(const struct lane *lane)
{
    return lane->session->link != NULL && !session_is_failing(lane->session) && lane->control_queue.size == 0;
}

/* Returns false if the link is full. The lane is then asked to write later. */
static ALWAYS_INLINE bool lane_send(struct lane *lane, struct wire_frame frame)
{
    frame.route = lane->session->route | lane->number;
    bool is_taken = link_send(lane->session->link, &frame);
    if (!is_taken) {
        lane_want_write(lane);
    }
    return is_taken;
}

/* Room for composing one fragment. NULL means that the link is full, as for lane_send. */
uint8_t *lane_scratch(struct lane *lane);

/* Queues a frame of at most 8 KiB. Safe from anywhere; without memory it breaks the session. */
void lane_queue_control(struct lane *lane, struct wire_frame frame);

/* Takes the lane's turn now, if the link has room. Only from a task. */
void lane_flush(struct lane *lane);

/* For session.c, and for a `write` that has queued control frames itself. Returns whether all have gone. */
bool lane_write_control(struct lane *lane);

/* For routing.c. */
void lane_write(struct lane *lane);

#endif
