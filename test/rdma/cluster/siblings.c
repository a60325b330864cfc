// Several connections between the same two workers. UCX pairs the endpoints of two UCP workers by the order in which
// they were created, so a wrong pairing shows when one connection's end takes another with it.
#include "cases.h"
#include "faults.h"

enum {
    EACH_WAY = 3
};

static void assert_all_healthy(member *hub, size_t first)
{
    size_t open = 0;
    for (size_t i = first; i < hub->count; i++) {
        if (hub->ends[i] != NULL) {
            assert_healthy(hub, hub->ends[i]);
            open++;
        }
    }
    assert_true(open > 0);
}

static void open_from_both_sides(member *hub, node *n)
{
    size_t earlier = hub->count;
    node_order(n, dial_and_await, order_towards(hub, EACH_WAY));
    member_dial(hub, n->address, EACH_WAY);
    node_result(n, hub);
    member_await(hub, earlier + 2 * (size_t)EACH_WAY);
}

// Opens the connections, and ends all but one of them, each in another way.
static void end_one_by_one(member *hub, node *n)
{
    size_t first = hub->count;
    ucomm_endpoint **ends = &hub->ends[first];
    open_from_both_sides(hub, n);
    assert_all_healthy(hub, first);

    cut_off_by_a_revoke(hub, n, ends[2]);
    assert_all_healthy(hub, first);

    close_by_force(hub, &(order){.endpoint = ends[0]});
    assert_all_healthy(hub, first);

    node_run(n, hub, close_by_force, (order){.endpoint = ends[5]});
    member_drop(hub, ends[5], 0);
    assert_all_healthy(hub, first);

    assert_ok(member_drop(hub, ends[1], 0));
    assert_all_healthy(hub, first);

    cut_off_by_a_revoke(hub, n, ends[3]);
    assert_all_healthy(hub, first);
}

void siblings_opened_from_both_sides_end_apart(const setup *given)
{
    (void)given;
    member hub;
    node n;
    member_open(&hub, &patient_links);
    node_start(&n, &hub);
    end_one_by_one(&hub, &n);
    end_one_by_one(&hub, &n);
    assert_all_healthy(&hub, 0);
    node_finish(&n, &hub);
    member_close(&hub);
}

// An abandoned connect may have made an endpoint on one side only. The first connection keeps both UCP workers alive.
void siblings_opened_after_abandoned_ones_end_apart(const setup *given)
{
    (void)given;
    member hub;
    node n;
    member_open(&hub, &patient_links);
    node_start(&n, &hub);
    ucomm_endpoint *oldest = member_connect(&hub, n.address);
    for (size_t turns = 0; !node_run(&n, &hub, abandon_a_connect, order_towards(&hub, turns)); turns++) {
        assert_echo(&hub.pair.loop, oldest, SMALL_SIZE);
    }
    for (order next = order_towards_node(&n, 0); !abandon_a_connect(&hub, &next); next.number++) {
        assert_echo(&hub.pair.loop, oldest, SMALL_SIZE);
    }
    end_one_by_one(&hub, &n);
    assert_healthy(&hub, oldest);
    node_finish(&n, &hub);
    member_close(&hub);
}
