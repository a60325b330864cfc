// Scenarios with a second process that is stopped, which test/rdma plays too.
#ifndef TEST_RMA_SCENARIOS_H
#define TEST_RMA_SCENARIOS_H

#include "site.h"

void direct_accesses_complete_while_the_target_is_stopped(const setup *given);

// The second process puts a batch, or gets, again and again until that fails. It is stopped in the middle of one.
void start_stopped_initiator(pair *p, exported *target, const setup *given, bool is_put);

// Refills the region, resumes the initiator, and asserts that it fails with that status and changes nothing.
void assert_resumed_initiator_fails(pair *p, const exported *target, int expected);

#endif
