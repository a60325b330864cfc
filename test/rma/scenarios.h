// Scenarios with a second process that is stopped or killed, which test/rdma plays too.
#ifndef TEST_RMA_SCENARIOS_H
#define TEST_RMA_SCENARIOS_H

#include "site.h"

void direct_accesses_complete_while_the_target_is_stopped(const setup *given);

// The second process puts a batch, or gets, again and again until that fails. It is stopped in the middle of the first.
void start_stopped_initiator(pair *p, exported *target, const setup *given, bool is_put);

// Refills the region, resumes the initiator, and asserts that it changes nothing. Returns the status that it ends with.
int resume_initiator(pair *p, const exported *target);

void the_target_outlives_an_initiator_that_is_killed(const setup *given);

// A body that shares the key to a region of LONG_SIZE.
void serve_until_killed(pair *p);

// The accesses must be served.
void accesses_fail_when_their_target_is_killed(const setup *given);

#endif
