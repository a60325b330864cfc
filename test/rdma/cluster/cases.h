// The cases of rdma-cluster. The first word of each name is its file.
#ifndef TEST_RDMA_CLUSTER_CASES_H
#define TEST_RDMA_CLUSTER_CASES_H

#include "support/support.h"

void sharing_spans_peers_and_directions(const setup *given);
void sharing_stays_within_one_worker(const setup *given);
void sharing_within_a_process_takes_a_second_ucp_worker(const setup *given);
void sharing_ends_with_the_last_link(const setup *given);
void sharing_links_are_not_capped_one_by_one(const setup *given);
void sharing_spills_into_a_second_ucp_worker(const setup *given);
void sharing_leaves_ud_a_private_worker_on_two_adapters(const setup *given);
void isolation_from_a_peer_killed_in_mid_transfer(const setup *given);
void isolation_from_a_forced_close_in_mid_transfer(const setup *given);
void isolation_from_a_peer_cut_off_by_a_revoke(const setup *given);
void isolation_from_a_flooded_peer_that_resumes(const setup *given);
void isolation_from_a_flooded_peer_that_is_killed(const setup *given);
void isolation_from_abandoned_handshakes(const setup *given);
void isolation_from_peers_killed_in_their_handshake(const setup *given);
void siblings_opened_from_both_sides_end_apart(const setup *given);
void siblings_opened_after_abandoned_ones_end_apart(const setup *given);
void scale_64_peers_at_once_get_rdma_at_a_flat_cost(const setup *given);
void scale_64_peers_at_once_live_within_the_limit(const setup *given);
void memlock_keeps_a_worker_to_one_adapter(const setup *given);
void memlock_sends_workers_that_do_not_fit_to_tcp(const setup *given);
void memlock_too_small_for_any_link_gives_tcp(const setup *given);
void memlock_does_not_bind_a_process_with_cap_ipc_lock(const setup *given);
void memlock_is_no_fallback_where_rdma_is_left_out(const setup *given);
void adapters_that_are_up_serve_new_connections(const setup *given);
void versions_of_ucx_use_rdma_together(const setup *given);
void srd_on_every_adapter_gives_tcp(const setup *given);
void srd_on_one_adapter_leaves_the_others_in_use(const setup *given);

#endif
