/* A small device message goes eagerly from a copy in host memory. The copies of the sends that are next in turn are
 * made together, as far as the credit reaches. */
#ifndef UCOMM_MESSAGE_HOST_COPY_H
#define UCOMM_MESSAGE_HOST_COPY_H

#include "message/message_op.h"

struct host_copy {
    struct transfer transfer;
    struct message_op *send;
    uint8_t bytes[];
};

/* The lane is asked to write when the copy is there. A failure ends the send. */
void host_copy_start(struct message_op *send);

static inline bool host_copy_is_under_way(const struct message_op *send)
{
    return send->extras.host_copy != NULL && !transfer_is_idle(&send->extras.host_copy->transfer);
}

#endif
