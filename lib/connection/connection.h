/* A connection is a control socket, the links that were agreed over it, and the sessions that share them. It routes
 * frames to the sessions' lanes, and gives the lanes their turns on the data link.
 *
 * The first session comes with the hellos. The side that dialled adds others with JOIN. The connection ends with its
 * last session, or by a fault, which ends all its sessions. It is freed with the last session that was on it.
 *
 * Sockets, links and timers only record what has happened, and queue the `process` task. Whatever tears something down
 * runs from that task, where no call into a link is under way.
 */
#ifndef UCOMM_CONNECTION_CONNECTION_H
#define UCOMM_CONNECTION_CONNECTION_H

#include "connection/liveness.h"
#include "link/link_set.h"
#include "net/dialer.h"
#include "net/move.h"

enum connection_state {
    CONNECTION_DIALING,
    CONNECTION_GREETING,    /* waiting for the peer's hello */
    CONNECTION_MISDIRECTED, /* another listener has the port; once it has hung up, the dialling goes on */
    CONNECTION_ADMITTING,   /* waiting for its first session to be admitted or refused */
    CONNECTION_MOVING,      /* to a Unix socket */
    CONNECTION_LINKING,
    CONNECTION_OPEN,
    CONNECTION_ENDED
};

/* Why it ends, which decides what becomes of its sessions. */
enum connection_ending {
    ENDING_FAULT,       /* they fail with it */
    ENDING_PEER_GONE,   /* each has been closed or lost, depending on what has arrived */
    ENDING_TURNED_AWAY, /* the listener has refused the first; the others dial again */
    ENDING_BY_SESSION   /* a session has ended it, through no fault of the peer's */
};

struct session;

/* Makes the listener's side of a session that the peer adds. It returns NULL without memory. */
struct session_factory {
    struct session *(*make)(struct session_factory *factory);
};

/* What a client tells the listener's user. All the sessions of a connection have the same. */
struct credentials {
    const void *bytes;
    size_t length;
};

struct connection {
    struct link_client client;
    struct lane *last_lane; /* that took a frame, or NULL; its session is open */
    uint16_t last_route;
    struct session **by_number; /* NULL where a session has ended; a number is never used again */
    unsigned numbers_used;
    size_t table_size;
    struct session *first; /* the whole table, until there is a second session */
    struct list writers;   /* the lanes that wait for a turn */
    bool is_shared;        /* or may become so */
    enum connection_state state;

    /* Once its status is set the connection takes in nothing more, and `process` tears it down. */
    struct failure end;
    enum connection_ending ending;

    struct link_set links;
    ucomm_worker *worker;
    struct task process;
    struct timer timer; /* the handshake's deadline; later, the wait for what the socket's end has overtaken */
    ucomm_endpoint_options settings;
    struct list sessions; /* those that have not ended */
    size_t holders;       /* its sessions that have not been freed, and itself until it has ended */

    /* For sharing. The first three are set only if we dialled it with a pool. */
    struct list *pool;
    struct list pool_node;           /* unlinked once it takes no more sessions */
    struct address *address;         /* from malloc */
    struct session_factory *factory; /* set by the listener while that is open; without it every JOIN is refused */

    struct credentials credentials; /* from malloc, with a zero byte behind them, unless they are empty */
    char *identity;                 /* from malloc; NULL unless the peer has proved a name */

    struct wire_socket socket;
    struct dialer *dialer; /* until the listener's hello has come */
    struct move move;
    struct hello ours;
    struct hello theirs;
    struct liveness liveness;
    uint32_t round_trip_us; /* 0 unless the link is a TCP connection, and has no relay */
    uint64_t packets_before_linger;

    union socket_address local;
    union socket_address remote;
    char local_text[UNIX_TEXT_MAX];
    char peer_text[ADDRESS_TEXT_MAX];
};

/* Checks the options, and fills in the context's defaults. A failure is recorded as the call's. */
int settings_read(const struct own_settings *own, const ucomm_endpoint_options *given,
                  ucomm_endpoint_options *settings);

/* The same, but a field that is 0 takes its value from `base`, which has been read. */
int settings_read_over(const struct own_settings *own, const ucomm_endpoint_options *base,
                       const ucomm_endpoint_options *given, ucomm_endpoint_options *settings);

/* Puts a session, whose `deadline` and `retries` are set, on a connection to the address. With a `pool` it shares a
 * suitable connection from there, or adds a new one to it. Returns false without memory, having changed nothing. */
bool connection_dial(struct session *session, const struct address *address, const ucomm_endpoint_options *settings,
                     const struct credentials *credentials, struct list *pool);

/* Makes a connection for `first`, which leaves any that it was on. Returns false without memory. */
bool connection_create(struct session *first, const ucomm_endpoint_options *settings);

/* These give such a connection a private socket that is connected already, and its TLS session or NULL: as the
 * listener, and as the client. */
void connection_answer(struct connection *connection, int fd, struct tls *tls, uint32_t timeout_ms);
void connection_greet(struct connection *connection, int fd, struct tls *tls, uint32_t timeout_ms);

static inline const char *connection_identity(const struct connection *connection)
{
    return connection->identity != NULL ? connection->identity : "";
}

static inline bool connection_is_failing(const struct connection *connection)
{
    return connection->end.status != UCOMM_OK;
}

/* How much must be under way to keep the link busy. */
static inline size_t connection_bytes_to_fill_path(const struct connection *connection)
{
    enum {
        BYTES_AT_THE_ENDS = MIB,
        BYTES_PER_MICROSECOND = 12500 /* 100 Gbit/s */
    };
    return BYTES_AT_THE_ENDS + (size_t)connection->round_trip_us * BYTES_PER_MICROSECOND;
}

/* Whether the peer may be given direct access to memory, or we to the peer's. Not on a shared connection, whose
 * sessions must be able to end alone. Behind a relay only RDMA is allowed, since the socket's end does not prove there
 * that the peer has unmapped the memory. */
static inline bool connection_permits_direct_access(const struct connection *connection)
{
    const struct link *link = connection->links.link;
    return !connection->is_shared &&
           (!connection->liveness.is_relayed || (link != NULL && link->capabilities.is_one_sided));
}

#endif
