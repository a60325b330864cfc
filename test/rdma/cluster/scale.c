// Many peers that connect at once, and what each costs.
#include "cases.h"
#include "node.h"
#include "verbs_usage.h"

enum {
    NODES = 4,
    PEERS = 64
};

// Starts the nodes, from which the hub gets PEERS more connections.
static void connect_at_once(member *hub, node *nodes)
{
    size_t earlier = hub->count;
    for (size_t i = 0; i < NODES; i++) {
        node_start(&nodes[i], hub);
    }
    for (size_t i = 0; i < NODES; i++) {
        node_order(&nodes[i], dial_and_await, order_towards(hub, PEERS / NODES));
    }
    for (size_t i = 0; i < NODES; i++) {
        node_result(&nodes[i], hub);
    }
    member_await(hub, earlier + PEERS);
}

static void echo_on_all_at_once(member *hub, size_t size)
{
    char *source = pattern_new(size, size);
    char *targets = allocate(hub->count * size);
    tally ended = {0};
    for (size_t i = 0; i < hub->count; i++) {
        assert_ok(ucomm_recv(hub->ends[i], targets + i * size, size, OP(.tag = 1), count_result, &ended));
        assert_ok(ucomm_send(hub->ends[i], source, size, OP(.tag = 1), count_result, &ended));
    }
    await_count(&hub->pair.loop, &ended.calls, 2 * hub->count);
    assert_ok(ended.last_failure);
    for (size_t i = 0; i < hub->count; i++) {
        assert_pattern(targets + i * size, size, size);
    }
    free(source);
    free(targets);
}

static void finish_all(member *hub, node *nodes)
{
    for (size_t i = 0; i < NODES; i++) {
        node_finish(&nodes[i], hub);
    }
    member_close(hub);
}

static double growth(size_t before, size_t after, size_t parts)
{
    return ((double)after - (double)before) / (double)parts;
}

static void print_cost(const char *whose, verbs_usage before, verbs_usage after, size_t peers)
{
    printf("COST: %s: %.1f descriptors, %.1f KiB pinned, %.1f KiB resident, %.1f queue pairs\n", whose,
           growth(before.descriptors, after.descriptors, peers),
           growth(before.pinned_bytes, after.pinned_bytes, peers * KIB),
           growth(before.resident_bytes, after.resident_bytes, peers * KIB),
           growth(before.queue_pairs, after.queue_pairs, peers));
}

void scale_64_peers_at_once_get_rdma_at_a_flat_cost(const setup *given)
{
    (void)given;
    require_no_memlock_limit();
    member hub;
    node first;
    node nodes[NODES];
    member_open(&hub, &default_links);
    node_start(&first, &hub);
    verbs_usage with_none = verbs_usage_now();
    assert_rdma(node_connect(&first, &hub));
    echo_on_all_at_once(&hub, SMALL_SIZE);
    verbs_usage with_one = verbs_usage_now();

    connect_at_once(&hub, nodes);
    for (size_t i = 0; i < hub.count; i++) {
        assert_rdma(hub.ends[i]);
    }
    echo_on_all_at_once(&hub, SMALL_SIZE);
    verbs_usage with_all = verbs_usage_now();
    with_all.descriptors -= NODES; // The test's own, to the nodes.
    print_cost("the first peer", with_none, with_one, 1);
    print_cost("each further peer", with_one, with_all, PEERS);
    assert_int_equal(with_all.descriptors, with_one.descriptors + PEERS);
    assert_true(with_all.pinned_bytes < with_one.pinned_bytes + PEERS * 64 * KIB);
    assert_int_equal(worker_fallbacks(&hub), 0);

    echo_on_all_at_once(&hub, EAGER_LIMIT);
    verbs_usage after_burst = verbs_usage_now();
    after_burst.descriptors -= NODES;
    print_cost("each further peer, once all have echoed 64 KiB at once", with_one, after_burst, PEERS);
    echo_on_all_at_once(&hub, EAGER_LIMIT + 1);
    node_finish(&first, &hub);
    finish_all(&hub, nodes);
}

void scale_64_peers_at_once_live_within_the_limit(const setup *given)
{
    (void)given;
    require_memlock_limit();
    member hub;
    node nodes[NODES];
    size_t fallbacks = 0;
    member_open(&hub, &default_links);
    connect_at_once(&hub, nodes);
    for (size_t i = 0; i < PEERS; i++) {
        if (ucomm_endpoint_link(hub.ends[i]) != UCOMM_LINK_RDMA) {
            assert_fell_back(hub.ends[i], "ulimit -l");
            fallbacks++;
        }
    }
    printf("COST: %zu of %d peers got RDMA, with %zu KiB pinned\n", PEERS - fallbacks, PEERS,
           verbs_usage_now().pinned_bytes / KIB);
    assert_true(fallbacks < PEERS);
    assert_int_equal(worker_fallbacks(&hub), fallbacks);
    echo_on_all_at_once(&hub, EAGER_LIMIT);
    echo_on_all_at_once(&hub, LONG_ECHO);
    finish_all(&hub, nodes);
}
