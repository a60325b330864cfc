// Remote access over the RDMA link, where a direct region takes UCX's own puts and gets.
#ifndef TEST_RDMA_REMOTE_ACCESS_H
#define TEST_RDMA_REMOTE_ACCESS_H

#include "support/support.h"

// Setups for the scenarios of test/rma. With the first two, regions are direct.
const setup *over_rdma(void);
const setup *unlimited_over_rdma(void); // It skips the test under a limit on locked memory.
const setup *served_over_rdma(void);

void a_direct_put_and_get_complete_while_the_target_is_stopped(const setup *given);
void batches_land_before_their_notification_on_both_paths(const setup *given);
void atomics_are_served_and_so_mix_with_the_targets_own(const setup *given);
void a_running_initiator_lets_go_at_a_cancel_and_a_revoke(const setup *given);
void a_revoke_cuts_off_an_initiator_that_is_stopped(const setup *given);
void a_forced_close_abandons_a_direct_transfer(const setup *given);
void rma_direct_transfers_fail_when_their_target_is_killed(const setup *given);
void a_region_is_direct_with_and_without_rdmacm(const setup *given);

#endif
