// Links under RLIMIT_MEMLOCK, and the count of fallbacks.
#include "cases.h"
#include "node.h"
#include "verbs_usage.h"

void memlock_keeps_a_worker_to_one_adapter(const setup *given)
{
    (void)given;
    require_memlock_limit();
    member hub;
    node n;
    member_open(&hub, &patient_links);
    node_start(&n, &hub);
    ucomm_endpoint *endpoint = member_connect(&hub, n.address);
    assert_healthy(&hub, endpoint);
    assert_int_equal(verbs_usage_now().adapters, 1);
    assert_echo(&hub.pair.loop, endpoint, 9 * MIB); // More than can be registered.
    assert_healthy(&hub, endpoint);
    node_finish(&n, &hub);
    member_close(&hub);
}

static size_t check_own_fallback(member *self, const order *given)
{
    assert_fell_back(given->endpoint, "ulimit -l");
    return worker_fallbacks(self);
}

// Each worker needs a UCP worker of its own, and the limit is the process's.
void memlock_sends_workers_that_do_not_fit_to_tcp(const setup *given)
{
    (void)given;
    require_memlock_limit();
    static member hubs[8];
    member *last = &hubs[COUNT(hubs) - 1];
    node n;
    for (member *hub = hubs; hub <= last; hub++) {
        member_open(hub, &patient_links);
    }
    node_start(&n, hubs);
    for (member *hub = hubs; hub <= last; hub++) {
        ucomm_endpoint *endpoint = member_connect(hub, n.address);
        bool is_rdma = ucomm_endpoint_link(endpoint) == UCOMM_LINK_RDMA;
        if (!is_rdma) {
            assert_fell_back(endpoint, "ulimit -l");
        }
        assert_int_equal(worker_fallbacks(hub), !is_rdma);
    }
    assert_rdma(hubs->ends[0]);
    assert_fell_back(last->ends[0], "ulimit -l");
    for (member *hub = hubs; hub <= last; hub++) {
        assert_echoes(hub, hub->ends[0]);
    }

    for (member *hub = hubs; hub < last; hub++) {
        member_close(hub);
    }
    assert_healthy(last, member_connect(last, n.address));
    assert_int_equal(worker_fallbacks(last), 1);
    node_finish(&n, last);
    member_close(last);
}

// 64 KiB was the default of most distributions, and still is that of some containers.
void memlock_too_small_for_any_link_gives_tcp(const setup *given)
{
    (void)given;
    require_memlock_limit();
    static const rlim_t limits[] = {0, 64 * KIB, 512 * KIB};
    member hub;
    member_open(&hub, &patient_links);
    for (size_t i = 0; i < COUNT(limits); i++) {
        node n;
        node_start_limited(&n, &hub, limits[i]);
        for (size_t made = 1; made <= 2; made++) {
            ucomm_endpoint *endpoint = made == 1 ? node_connect(&n, &hub) : member_connect(&hub, n.address);
            assert_int_equal(ucomm_endpoint_link(endpoint), UCOMM_LINK_TCP);
            assert_echoes(&hub, endpoint);
            assert_int_equal(node_run(&n, &hub, check_own_fallback, (order){.endpoint = endpoint}), made);
        }
        node_finish(&n, &hub);
    }
    member_close(&hub);
}

void memlock_does_not_bind_a_process_with_cap_ipc_lock(const setup *given)
{
    (void)given;
    require_no_memlock_limit();
    member hub;
    node n;
    member_open(&hub, &patient_links);
    node_start_limited(&n, &hub, 64 * KIB);
    assert_healthy(&hub, node_connect(&n, &hub));
    node_finish(&n, &hub);
    member_close(&hub);
}

void memlock_is_no_fallback_where_rdma_is_left_out(const setup *given)
{
    (void)given;
    member hub;
    node n;
    setup only_tcp = patient_links;
    only_tcp.endpoint.links = UCOMM_LINK_TCP | UCOMM_LINK_SOCKET;
    member_open(&hub, &only_tcp);
    node_start(&n, &hub);
    ucomm_endpoint *endpoint = node_connect(&n, &hub);
    assert_int_equal(ucomm_endpoint_link(endpoint), UCOMM_LINK_TCP);
    assert_int_equal(counters_of(endpoint).link_fallbacks, 0);
    assert_int_equal(worker_fallbacks(&hub), 0);
    assert_int_equal(verbs_usage_now().pinned_bytes, 0);
    node_finish(&n, &hub);
    member_close(&hub);
}
