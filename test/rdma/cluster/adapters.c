// An adapter that goes down and comes back. Both processes lose it, since they are in one guest.
#include "cases.h"
#include "direct_access.h"

static char adapter[16]; // Such as "rxe0".
static char interface[16];

static int set_interface(const char *state)
{
    char command[64];
    snprintf(command, sizeof command, "ip link set %s %s", interface, state);
    return system(command); // NOLINT(cert-env33-c): a fixed command, in the test's guest
}

// So that a failure here does not fail the tests that follow.
static void restore_interface(void)
{
    set_interface("up");
}

static void pick_the_first_adapter_of(const ucomm_endpoint *endpoint)
{
    const char *name = strstr(ucomm_endpoint_transports(endpoint), "rxe");
    assert_non_null(name);
    unsigned index = (unsigned)strtoul(name + strlen("rxe"), NULL, 10);
    snprintf(adapter, sizeof adapter, "rxe%u", index);
    snprintf(interface, sizeof interface, "roce%.0u", index); // The first has no number.
    assert_int_equal(atexit(restore_interface), 0);
}

// The port follows its interface a little later.
static bool adapter_is_active(void)
{
    char path[64];
    char state[32] = "";
    snprintf(path, sizeof path, "/sys/class/infiniband/%s/ports/1/state", adapter);
    FILE *file = fopen(path, "re");
    assert_non_null(file);
    assert_non_null(fgets(state, sizeof state, file));
    fclose(file);
    return strstr(state, "ACTIVE") != NULL;
}

// Under the limit there is no room for a second UCP worker beside that of the earlier connections.
static void switch_adapter(member *hub, bool is_up)
{
    for (size_t i = 0; i < hub->count && cell_limits_memlock(); i++) {
        if (hub->ends[i] != NULL) {
            assert_ok(member_drop(hub, hub->ends[i], 0));
        }
    }
    assert_int_equal(set_interface(is_up ? "up" : "down"), 0);
    await_true(&hub->pair.loop, adapter_is_active() == is_up);
}

static void check_connection(member *hub, node *n, ucomm_endpoint *endpoint, const lent_region *region, bool uses_it)
{
    assert_healthy(hub, endpoint);
    if ((strstr(ucomm_endpoint_transports(endpoint), adapter) != NULL) != uses_it) {
        fail_at(HERE, "%s is %s, and the link is %s", adapter, uses_it ? "up" : "down",
                ucomm_endpoint_transports(endpoint));
    }
    assert_direct_access(hub, n, endpoint, region);
}

void adapters_that_are_up_serve_new_connections(const setup *given)
{
    (void)given;
    require_several_adapters();
    member hub;
    node n;
    node newcomer;
    member_open(&hub, &patient_links);
    node_start(&n, &hub);
    lent_region region = lend_region(&hub);
    ucomm_endpoint *first = node_connect(&n, &hub);
    pick_the_first_adapter_of(first);
    check_connection(&hub, &n, first, &region, true);

    switch_adapter(&hub, false);
    check_connection(&hub, &n, node_connect(&n, &hub), &region, false);
    check_connection(&hub, &n, member_connect(&hub, n.address), &region, false);
    node_start(&newcomer, &hub);
    check_connection(&hub, &newcomer, node_connect(&newcomer, &hub), &region, false);

    switch_adapter(&hub, true);
    check_connection(&hub, &n, node_connect(&n, &hub), &region, true);
    check_connection(&hub, &newcomer, member_connect(&hub, newcomer.address), &region, true);
    node_finish(&newcomer, &hub);
    node_finish(&n, &hub);
    member_close(&hub);
}
