/* The target's half of the lane: it checks each request, does it, and answers in order. */
#ifndef UCOMM_RMA_TARGET_H
#define UCOMM_RMA_TARGET_H

#include "rma/rma_lane.h"

void target_init(struct rma_lane *lane);
void target_start_notifications(struct rma_lane *lane);
void target_end(struct rma_lane *lane);
void target_free(struct rma_lane *lane);

/* These return false if the frame breaks the protocol. */
bool target_take_request(struct rma_lane *lane, const struct wire_frame *frame);
bool target_take_data(struct rma_lane *lane, const struct wire_frame *frame);
bool target_take_cut(struct rma_lane *lane);

struct iovec target_find_room(struct rma_lane *lane);
void target_write(struct rma_lane *lane);

#endif
