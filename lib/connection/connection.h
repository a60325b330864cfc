/* A connection: a control socket, the link that was agreed over it, and its life from dialling to its end.
 *
 * Sockets, links and timers only record what has happened and queue the `review` task. Whatever tears something down
 * runs from that task, where no call into UCX is under way.
 */
#ifndef UCOMM_CONNECTION_CONNECTION_H
#define UCOMM_CONNECTION_CONNECTION_H

#include "connection/hello.h"
#include "connection/link_setup.h"
#include "connection/liveness.h"
#include "connection/settings.h"
#include "net/dialer.h"

enum connection_state {
    CONNECTION_DIALING,
    CONNECTION_GREETING,  /* waiting for the peer's hello */
    CONNECTION_ADMITTING, /* waiting for connection_admit or connection_refuse */
    CONNECTION_LINKING,
    CONNECTION_OPEN,
    CONNECTION_ENDED
};

struct connection;

/* Whether messages may still be on the link, now that the socket has ended. */
enum expectation {
    EXPECTS_NOTHING,
    EXPECTS_PERHAPS_MORE,
    EXPECTS_MORE
};

/* These may finish operations and queue tasks. Only the last may free the connection. */
struct connection_events {
    void (*greeted)(struct connection *connection); /* only on the listener's side */
    void (*opened)(struct connection *connection);
    void (*zero_copy_path_settled)(struct connection *connection);
    bool (*take_frame)(struct connection *connection,
                       const struct wire_frame *frame); /* false if it breaks the protocol */
    void (*flushed)(struct connection *connection);     /* nothing waits to be written to the socket */
    enum expectation (*expectation)(struct connection *connection);
    void (*failing)(struct connection *connection);
    void (*ended)(struct connection *connection); /* exactly once; no link touches any buffer again */
};

#define TRANSPORTS_MAX 192

struct connection {
    ucomm_worker *worker;
    enum connection_state state;
    struct link *link; /* set while it is open */
    struct task process;
    const struct connection_events *events;
    struct link_client *client;
    ucomm_endpoint_options settings;

    struct wire_socket socket;
    struct dialer *dialer;
    uint64_t deadline; /* of the handshake */
    struct timer timer;
    struct hello ours;
    struct hello theirs;
    unsigned links_left;
    bool lacked_resources;
    struct link_setup data;
    struct link_setup cuda_ipc;
    struct device *cuda_ipc_device;
    bool wants_cuda_ipc;
    bool has_reported_cuda_ipc;
    struct liveness liveness;
    size_t bytes_to_fill_path; /* 0 unless the link is a TCP connection whose round trip is known */
    uint64_t packets_before_linger;
    bool is_misdirected;  /* another listener has the port of the one that we dialled */
    bool was_turned_away; /* by the listener's cap or admit hook */
    bool peer_is_gone;    /* that is why it is doomed */

    unsigned link_kind; /* 0 unless it has been open */
    union socket_address local;
    union socket_address remote;
    char local_text[UCOMM_ADDRESS_MAX];
    char peer_text[ADDRESS_TEXT_MAX];
    char transports[TRANSPORTS_MAX];
    char link_reason[CAUSE_MAX];

    /* Once its status is set the connection takes in nothing more, and ends at the next review. */
    struct failure end;
};

void connection_init(struct connection *connection, ucomm_worker *worker, const ucomm_endpoint_options *settings,
                     const struct connection_events *events, struct link_client *client);

/* Takes over the dialer, which is fresh memory from malloc. */
void connection_dial(struct connection *connection, struct dialer *dialer, const struct address *address,
                     uint64_t deadline, bool retries);
void connection_answer(struct connection *connection, int fd, uint32_t timeout_ms);

/* As the side that dials, over a private socket that is connected already. */
void connection_greet(struct connection *connection, int fd, uint32_t timeout_ms);

/* Opens it if only the peer's LINK_READY is missing. Safe in a poller. */
void connection_assume_peer_ready(struct connection *connection);

void connection_admit(struct connection *connection);
void connection_refuse(struct connection *connection, int status, const char *reason);

/* Ends it without waiting. The first cause stands. */
PRINTF_LIKE(3) void connection_break(struct connection *connection, int status, const char *format, ...);

static inline bool connection_is_failing(const struct connection *connection)
{
    return connection->end.status != UCOMM_OK;
}

#endif
