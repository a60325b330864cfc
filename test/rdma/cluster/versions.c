// Peers that have another version of UCX.
#include "cases.h"
#include "direct_access.h"
#include "faults.h"

static void check_every_size(member *hub, ucomm_endpoint *endpoint)
{
    static const size_t sizes[] = {0, 1, 1024, FRAGMENT, FRAGMENT + 1, EAGER_LIMIT, EAGER_LIMIT + 1, MIB + 3};
    assert_healthy(hub, endpoint);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        assert_echo(&hub->pair.loop, endpoint, sizes[i]);
    }
}

static void check_with(member *hub, const char *library_folder, const lent_region *region)
{
    node n;
    setenv("LD_LIBRARY_PATH", library_folder, 1);
    node_start(&n, hub);
    printf("UCX %s with %s\n", ucomm_ucx_version(), n.ucx_version);
    assert_string_not_equal(n.ucx_version, ucomm_ucx_version());
    ucomm_endpoint *accepted = node_connect(&n, hub);
    ucomm_endpoint *dialled = member_connect(hub, n.address);
    check_every_size(hub, accepted);
    check_every_size(hub, dialled);
    assert_direct_access(hub, &n, accepted, region);
    assert_direct_access(hub, &n, dialled, region);

    guarded op;
    outcome over;
    watch_close(dialled, &over);
    transfer_begin(&op, hub, &n, accepted, true);
    process_kill(&n.process);
    transfer_end(&op, hub, UCOMM_E_PEER_LOST);
    await(&hub->pair.loop, &over, UCOMM_E_PEER_LOST);
}

// The matrix gives each version its turn as the hub. A peer of the hub's own version shares the UCP worker throughout.
void versions_of_ucx_use_rdma_together(const setup *given)
{
    (void)given;
    const char *others = getenv("UCOMM_TEST_OTHER_UCX");
    if (others == NULL || *others == '\0') {
        skip_because("UCOMM_TEST_OTHER_UCX does not list the library folders of other versions of UCX");
    }
    member hub;
    node bystander;
    member_open(&hub, &patient_links);
    node_start(&bystander, &hub);
    ucomm_endpoint *to_bystander = node_connect(&bystander, &hub);
    lent_region region = lend_region(&hub);
    char *folders = strdup(others);
    for (char *rest = folders; rest != NULL;) {
        check_with(&hub, strsep(&rest, ":"), &region);
        assert_healthy(&hub, to_bystander);
    }
    free(folders);
    node_finish(&bystander, &hub);
    member_close(&hub);
}
