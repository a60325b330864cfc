// Which links share a UCP worker, and for how long it lives.
#include "cases.h"
#include "node.h"
#include "verbs_usage.h"

static size_t count_ucp_workers(const member *m)
{
    size_t count = 0;
    for (size_t i = 0; i < m->count; i++) {
        size_t first = 0;
        assert_non_null(ucomm_endpoint_ucp_worker(m->ends[i]));
        while (ucomm_endpoint_ucp_worker(m->ends[first]) != ucomm_endpoint_ucp_worker(m->ends[i])) {
            first++;
        }
        count += first == i;
    }
    return count;
}

static size_t count_own_ucp_workers(member *self, const order *given)
{
    member_await(self, given->number);
    return count_ucp_workers(self);
}

void sharing_spans_peers_and_directions(const setup *given)
{
    (void)given;
    member hub;
    node nodes[2];
    member_open(&hub, &patient_links);
    for (node *n = nodes; n < nodes + COUNT(nodes); n++) {
        node_start(n, &hub);
        assert_healthy(&hub, member_connect(&hub, n->address));
        assert_healthy(&hub, node_connect(n, &hub));
    }
    assert_int_equal(count_ucp_workers(&hub), 1);
    for (node *n = nodes; n < nodes + COUNT(nodes); n++) {
        assert_int_equal(node_run(n, &hub, count_own_ucp_workers, (order){.number = 2}), 1);
        node_finish(n, &hub);
    }
    member_close(&hub);
}

void sharing_stays_within_one_worker(const setup *given)
{
    (void)given;
    require_no_memlock_limit();
    member hubs[2];
    node n;
    member_open(&hubs[0], &patient_links);
    member_open(&hubs[1], &patient_links);
    node_start(&n, &hubs[0]);
    assert_healthy(&hubs[0], member_connect(&hubs[0], n.address));
    assert_healthy(&hubs[1], member_connect(&hubs[1], n.address));
    assert_ptr_not_equal(ucomm_endpoint_ucp_worker(hubs[0].ends[0]), ucomm_endpoint_ucp_worker(hubs[1].ends[0]));
    member_close(&hubs[0]);
    assert_echoes(&hubs[1], hubs[1].ends[0]);
    node_finish(&n, &hubs[1]);
    member_close(&hubs[1]);
}

void sharing_within_a_process_takes_a_second_ucp_worker(const setup *given)
{
    (void)given;
    require_no_memlock_limit();
    pair p;
    pair_open(&p, &patient_links);
    ucomm_endpoint *first_near = p.near;
    ucomm_endpoint *first_far = p.far;
    pair_connect(&p);
    assert_rdma(first_near);
    assert_rdma(p.near);
    assert_ptr_equal(ucomm_endpoint_ucp_worker(p.near), ucomm_endpoint_ucp_worker(first_near));
    assert_ptr_equal(ucomm_endpoint_ucp_worker(p.far), ucomm_endpoint_ucp_worker(first_far));
    assert_ptr_not_equal(ucomm_endpoint_ucp_worker(p.near), ucomm_endpoint_ucp_worker(p.far));
    assert_transfer(&p.loop, first_near, first_far, LONG_ECHO);
    assert_transfer(&p.loop, p.far, p.near, LONG_ECHO);
    pair_close(&p);
}

void sharing_ends_with_the_last_link(const setup *given)
{
    (void)given;
    member hub;
    node n;
    verbs_usage idle[2];
    member_open(&hub, &patient_links);
    node_start(&n, &hub);
    for (size_t round = 0; round < COUNT(idle); round++) {
        ucomm_endpoint *first = member_connect(&hub, n.address);
        ucomm_endpoint *second = node_connect(&n, &hub);
        assert_ok(member_drop(&hub, first, 0));
        assert_rdma(second);
        assert_echo(&hub.pair.loop, second, SMALL_SIZE);
        verbs_usage busy = verbs_usage_now();
        assert_true(busy.queue_pairs > 0);

        assert_ok(member_drop(&hub, second, 0));
        await_true(&hub.pair.loop, verbs_usage_now().queue_pairs == 0);
        idle[round] = verbs_usage_now();
        assert_between(idle[round].pinned_bytes, 0, (double)busy.pinned_bytes / 4);
    }
    assert_int_equal(idle[1].descriptors, idle[0].descriptors);
    assert_int_equal(idle[1].pinned_bytes, idle[0].pinned_bytes);
    node_finish(&n, &hub);
    member_close(&hub);
}

void sharing_links_are_not_capped_one_by_one(const setup *given)
{
    (void)given;
    member hub;
    node n;
    setup capped = patient_links;
    capped.max_ucx_links = 2;
    member_open(&hub, &capped);
    node_start(&n, &hub);
    for (size_t i = 0; i < capped.max_ucx_links + 1; i++) {
        assert_healthy(&hub, member_connect(&hub, n.address));
        assert_healthy(&hub, node_connect(&n, &hub));
    }
    node_finish(&n, &hub);
    member_close(&hub);
}

// That is also more than the default max_ucx_links.
void sharing_spills_into_a_second_ucp_worker(const setup *given)
{
    (void)given;
    require_no_memlock_limit();
    const size_t links = 350;
    member hub;
    node n;
    member_open(&hub, &patient_links);
    node_start(&n, &hub);
    member_dial(&hub, n.address, links);
    member_await(&hub, links);
    for (size_t i = 0; i < links; i++) {
        assert_rdma(hub.ends[i]);
        assert_echo(&hub.pair.loop, hub.ends[i], SMALL_SIZE);
    }
    assert_int_equal(count_ucp_workers(&hub), 2);
    node_finish(&n, &hub);
    member_close(&hub);
}

void sharing_leaves_ud_a_private_worker_on_two_adapters(const setup *given)
{
    (void)given;
    require_no_memlock_limit();
    member hub;
    node n;
    setenv("UCX_TLS", "ud", 1);
    member_open(&hub, &patient_links);
    node_start(&n, &hub);
    assert_healthy(&hub, member_connect(&hub, n.address));
    assert_between(verbs_usage_now().adapters, 1, 2);
    assert_healthy(&hub, node_connect(&n, &hub));
    assert_int_equal(count_ucp_workers(&hub), 2);
    node_finish(&n, &hub);
    member_close(&hub);
}
