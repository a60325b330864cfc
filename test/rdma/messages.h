// Frames, calls and the byte stream on the RDMA link. They run with link.c's tests, so that the machine boots once.
#ifndef TEST_RDMA_MESSAGES_H
#define TEST_RDMA_MESSAGES_H

#include "support/support.h"

void large_frames_go_by_rendezvous_among_small_ones(const setup *given);
void a_call_is_answered(const setup *given);
void the_byte_stream_arrives_in_order(const setup *given);

#endif
