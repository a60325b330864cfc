#include "connection/descriptors.h"

#include "connection/connection.h"

/* The mark 0 is the connection's own. */
static uint64_t mark_of(const struct session *session)
{
    return (uint64_t)(session->route >> LANE_BITS) + 1;
}

int descriptors_check(const struct session *session, struct failure *failure)
{
    return session->connection->socket.passes_descriptors
               ? UCOMM_OK
               : FAIL(failure, UCOMM_E_UNSUPPORTED, "the connection has no Unix socket to pass memory over");
}

int descriptors_pass(struct session *session, int fd, uint64_t *number, struct failure *failure)
{
    *number = 0;
    TRY(descriptors_check(session, failure));
    int error = wire_socket_pass(&session->connection->socket, fd, mark_of(session), number);
    if (error != 0) {
        *number = 0;
        return FAIL_ERRNO(failure, error, UCOMM_E_NO_RESOURCE, "cannot pass a descriptor");
    }
    return UCOMM_OK;
}

int descriptors_claim(struct session *session, uint64_t number)
{
    return wire_socket_claim(&session->connection->socket, number);
}

void descriptors_take_frame(struct connection *connection, const struct wire_frame *frame)
{
    uint64_t mark = frame->word;
    passing_mark_next(&connection->socket.passing, mark);
    if (mark != 0 && (mark > connection->numbers_used || connection->by_number[mark - 1] == NULL)) {
        passing_drop(&connection->socket.passing, mark);
    }
}

void descriptors_drop(const struct session *session)
{
    passing_drop(&session->connection->socket.passing, mark_of(session));
}
