// The RDMA link as a cluster uses it: many peers, several adapters, limits, and faults.
#include "cases.h"

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(sharing_spans_peers_and_directions, ONCE),
        TEST(sharing_stays_within_one_worker, ONCE),
        TEST(sharing_within_a_process_takes_a_second_ucp_worker, ONCE),
        TEST(sharing_ends_with_the_last_link, ONCE),
        TEST(sharing_links_are_not_capped_one_by_one, ONCE),
        TEST(sharing_spills_into_a_second_ucp_worker, ONCE),
        TEST(sharing_leaves_ud_a_private_worker_on_two_adapters, ONCE),
        TEST(isolation_from_a_peer_killed_in_mid_transfer, ONCE),
        TEST(isolation_from_a_forced_close_in_mid_transfer, ONCE),
        TEST(isolation_from_a_peer_cut_off_by_a_revoke, ONCE),
        TEST(isolation_from_a_flooded_peer_that_resumes, ONCE),
        TEST(isolation_from_a_flooded_peer_that_is_killed, ONCE),
        TEST(isolation_from_abandoned_handshakes, ONCE),
        TEST(isolation_from_peers_killed_in_their_handshake, ONCE),
        TEST(siblings_opened_from_both_sides_end_apart, ONCE),
        TEST(siblings_opened_after_abandoned_ones_end_apart, ONCE),
        TEST(scale_64_peers_at_once_get_rdma_at_a_flat_cost, ONCE),
        TEST(scale_64_peers_at_once_live_within_the_limit, ONCE),
        TEST(memlock_keeps_a_worker_to_one_adapter, ONCE),
        TEST(memlock_sends_workers_that_do_not_fit_to_tcp, ONCE),
        TEST(memlock_too_small_for_any_link_gives_tcp, ONCE),
        TEST(memlock_does_not_bind_a_process_with_cap_ipc_lock, ONCE),
        TEST(memlock_is_no_fallback_where_rdma_is_left_out, ONCE),
        TEST(adapters_that_are_up_serve_new_connections, ONCE),
        TEST(versions_of_ucx_use_rdma_together, ONCE),
        TEST(srd_on_every_adapter_gives_tcp, ONCE),
        TEST(srd_on_one_adapter_leaves_the_others_in_use, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
