/* Whether, and over which link, UCX can move a payload straight between the users' buffers.
 *
 * An RDMA link does it itself. A shared-memory connection adds a second link, with CUDA IPC, when a receiver first has
 * a use for it: most connections never do, and it would slow their polling.
 */
#ifndef UCOMM_CONNECTION_ZERO_COPY_PATH_H
#define UCOMM_CONNECTION_ZERO_COPY_PATH_H

#include "connection/connection.h"

enum zero_copy_answer {
    ZERO_COPY_NO,
    ZERO_COPY_YES,
    ZERO_COPY_WAIT /* for the zero_copy_path_settled or opened event */
};

/* The sender's half of the question, for a payload of this length. */
bool zero_copy_path_suits(struct connection *connection, const struct place *place, size_t length);

/* The receiver's, once the sender has said yes. */
enum zero_copy_answer zero_copy_path_request(struct connection *connection, const struct place *place, size_t length);

/* A mapped buffer stays readable after its owner has given up and reused it, so the receiver needs the sender's word
 * that this did not happen. Over RDMA, giving up takes the access away. */
static inline bool zero_copy_path_needs_seal(const struct connection *connection)
{
    return connection->link_kind != UCOMM_LINK_RDMA;
}

/* NULL if no receiver can have been told yes. */
struct link *zero_copy_path_link(const struct connection *connection);

/* The UCOMM_PATH_* value of an open connection, and why it is not a faster one. */
int zero_copy_path_describe(const struct connection *connection, bool is_on_device, const char **reason);

/* For connection.c. */
void zero_copy_path_take(struct connection *connection, const struct wire_frame *frame);
void zero_copy_path_process(struct connection *connection);

#endif
