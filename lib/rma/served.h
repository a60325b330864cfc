/* The requests that the target serves: composing them, sending them and taking their answers. */
#ifndef UCOMM_RMA_SERVED_H
#define UCOMM_RMA_SERVED_H

#include "rma/request.h"

/* Makes the notification of a put or a get that has yet to be started. Returns false without memory. */
bool served_prepare_notification(struct access *access, size_t length, uint64_t tag, const void *header,
                                 size_t header_length);

/* These issue a served request: the next slice, or whatever else the access has. They may stop it. */
void served_issue_slice(struct access *access);
void served_issue_rest(struct access *access);

/* These two return false if the frame breaks the protocol. */
bool served_take_data(struct rma_lane *lane, const struct wire_frame *frame);
bool served_take_answer(struct rma_lane *lane, const struct wire_frame *frame);

struct iovec served_find_room(struct rma_lane *lane);
void served_write(struct rma_lane *lane);

#endif
