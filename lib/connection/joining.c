/* How a session finds a connection to share, and asks the listener to let it join. */
#include "base/program_state.h"
#include "connection/internal.h"

#include <stdlib.h>
#include <strings.h>

static void took_too_long(struct timer *timer)
{
    session_break(CONTAINER_OF(timer, struct session, timer), UCOMM_E_TIMEOUT,
                  "timed out waiting for the connection that it was to share");
}

void joining_ask(struct session *session)
{
    if (!session_is_failing(session)) {
        ASSERT(session->state == SESSION_WAITING && session->route != 0);
        session->state = SESSION_ASKING;
        wire_socket_send(&session->connection->socket,
                         &(struct wire_frame){.type = WIRE_JOIN, .route = session->route});
    }
}

static bool join(struct connection *connection, struct session *session)
{
    if (!routing_add(connection, session, connection->numbers_used)) {
        return false;
    }
    if (connection->numbers_used == SESSIONS_MAX) {
        connection_retire(connection);
    }
    session->timer.expire = took_too_long;
    timer_start(&session->worker->engine, &session->timer, session->deadline);
    if (connection->state == CONNECTION_OPEN) {
        joining_ask(session);
    }
    return true;
}

/* Case matters in a path, and not in a host name. */
static bool is_same_address(const struct address *one, const struct address *other)
{
    return one->listener_id == other->listener_id &&
           (one->is_unix ? strcmp(one->text, other->text)
                         : strcasecmp_l(one->text, other->text, program_state_c_locale())) == 0;
}

static bool are_same_credentials(const struct credentials *one, const struct credentials *other)
{
    return one->length == other->length && (one->length == 0 || memcmp(one->bytes, other->bytes, one->length) == 0);
}

static bool suits(const struct connection *connection, const struct session *session, const struct address *address,
                  const ucomm_endpoint_options *settings, const struct credentials *credentials)
{
    return is_same_address(connection->address, address) &&
           are_same_credentials(&connection->credentials, credentials) &&
           memcmp(&connection->settings, settings, sizeof *settings) == 0 &&
           (connection->dialer == NULL || connection->dialer->retries == session->retries);
}

static bool dial_anew(struct session *session, const struct address *address, const ucomm_endpoint_options *settings,
                      const struct credentials *credentials, struct list *pool)
{
    struct dialer *dialer = malloc(sizeof *dialer);
    struct address *kept = pool != NULL ? malloc(sizeof *kept) : NULL;
    struct credentials copy;
    if (!credentials_copy(&copy, credentials) || dialer == NULL || (pool != NULL && kept == NULL) ||
        !connection_create(session, settings)) {
        free((void *)copy.bytes);
        free(dialer);
        free(kept);
        return false;
    }
    struct connection *connection = session->connection;
    connection->credentials = copy;
    if (pool != NULL) {
        *kept = *address;
        connection->address = kept;
        connection->is_shared = true;
        connection->pool = pool;
        list_append(pool, &connection->pool_node);
    }
    *dialer = (struct dialer){.address = *address, .deadline = session->deadline, .retries = session->retries};
    handshake_dial(connection, dialer);
    return true;
}

bool connection_dial(struct session *session, const struct address *address, const ucomm_endpoint_options *settings,
                     const struct credentials *credentials, struct list *pool)
{
    for (struct list *node = pool != NULL ? pool->next : NULL; node != pool; node = node->next) {
        struct connection *connection = CONTAINER_OF(node, struct connection, pool_node);
        if (suits(connection, session, address, settings, credentials)) {
            return join(connection, session);
        }
    }
    return dial_anew(session, address, settings, credentials, pool);
}

bool joining_try_elsewhere(struct session *session)
{
    const struct connection *old = session->connection;
    ASSERT(old->pool != NULL && !list_is_linked(&old->pool_node));
    /* What kept this connection from opening would keep a new one too, unless it concerned its first session alone. */
    bool is_hopeless = old->links.kind == NULL && old->ending == ENDING_FAULT && old->end.status != UCOMM_E_TIMEOUT;
    return !is_hopeless && connection_dial(session, old->address, &old->settings, &old->credentials, old->pool);
}

static void send_refusal(struct connection *connection, uint16_t route, int status, const char *reason)
{
    uint8_t bytes[WIRE_STATUS_SIZE_MAX];
    struct wire_frame frame = wire_status_encode(WIRE_JOIN_REFUSED, 0, status, reason, bytes);
    frame.route = route;
    wire_socket_send(&connection->socket, &frame);
}

void joining_refuse(struct session *session, int status, const char *reason)
{
    ASSERT(session->state == SESSION_ADMITTING);
    send_refusal(session->connection, session->route, status, reason);
    session->state = SESSION_REFUSED;
}

bool joining_take_request(struct connection *connection, const struct wire_frame *frame)
{
    unsigned number = frame->route >> LANE_BITS;
    if (!connection->ours.is_listener || number < connection->numbers_used) {
        return false;
    }
    if (!routing_add(connection, NULL, number)) {
        CONNECTION_BREAK(connection, UCOMM_E_NO_RESOURCE, "out of memory");
        return true;
    }
    /* A silenced connection is about to hang up, which sends the peer elsewhere too. */
    struct session_factory *factory = connection->socket.is_silenced ? NULL : connection->factory;
    struct session *session = factory != NULL ? factory->make(factory) : NULL;
    if (session == NULL) {
        send_refusal(connection, frame->route, UCOMM_E_NOT_FOUND, "the connection takes no more endpoints");
        return true;
    }
    routing_add(connection, session, number);
    session->state = SESSION_ADMITTING;
    session->events->greeted(session);
    return true;
}

bool joining_take_answer(struct session *session, const struct wire_frame *frame)
{
    if (session->state != SESSION_ASKING) {
        /* The session's first frame on the link can overtake its JOINED, and opens it. */
        return frame->type == WIRE_JOINED && session->state == SESSION_OPEN;
    }
    if (frame->type == WIRE_JOINED) {
        session_open(session);
        return true;
    }
    struct failure failure;
    if (refusal_decode(frame, &failure) == UCOMM_E_NOT_FOUND) {
        connection_retire(session->connection);
        /* An open connection always has a session, so its last one moves only as the connection is torn down. */
        if (session_is_alone(session)) {
            connection_end(session->connection, ENDING_BY_SESSION, UCOMM_E_REFUSED, "%s", failure.cause);
            return true;
        }
        if (joining_try_elsewhere(session)) {
            return true;
        }
        failure.status = UCOMM_E_REFUSED;
    }
    session->state = SESSION_REFUSED;
    session_break(session, failure.status, "%s", failure.cause);
    return true;
}
