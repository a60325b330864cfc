#include "direct_access.h"

#include "rma/site.h"

#define REGION_SIZE (512 * KIB + 8)

lent_region lend_region(member *m)
{
    lent_region lent;
    ucomm_region *region;
    ucomm_buffer whole;
    assert_ok(ucomm_region_allocate(m->pair.loop.worker, REGION_SIZE, ALL_RIGHTS,
                                    OPTIONS(region, .flags = UCOMM_REGION_DIRECT), &region));
    assert_ok(ucomm_region_buffer(region, &whole));
    assert_ok(ucomm_region_export(region, lent.key));
    lent.data = whole.data;
    return lent;
}

static size_t put_and_get(member *self, const order *given)
{
    static const size_t sizes[] = {8, 20 * KIB, REGION_SIZE};
    outcome ended;
    ucomm_remote *remote;
    assert_ok(ucomm_remote_import(given->endpoint, given->key, UCOMM_KEY_SIZE, NULL, record, fresh(&ended), &remote));
    await(&self->pair.loop, &ended, UCOMM_OK);
    assert_int_equal(ucomm_remote_direct(remote), UCOMM_DIRECT_HOST);
    process_meet(&self->pair.peer, &self->pair.loop);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        void *buffer = pattern_new(sizes[i], given->number);
        start_put(remote, 0, buffer, sizes[i], NULL, &ended);
        await(&self->pair.loop, &ended, UCOMM_OK);
        memset(buffer, 0, sizes[i]);
        start_get(remote, 0, buffer, sizes[i], NULL, &ended);
        await(&self->pair.loop, &ended, UCOMM_OK);
        assert_pattern(buffer, sizes[i], given->number);
        free(buffer);
    }
    assert_ok(ucomm_remote_destroy(remote));
    process_meet(&self->pair.peer, NULL);
    return 0;
}

void assert_direct_access(member *hub, node *n, ucomm_endpoint *endpoint, const lent_region *region)
{
    static size_t seed;
    order given = {.endpoint = endpoint, .number = ++seed};
    memcpy(given.key, region->key, sizeof given.key);
    node_order(n, put_and_get, given);
    process_meet(&n->process, &hub->pair.loop);
    process_meet(&n->process, NULL);
    node_result(n, hub);
    assert_pattern(region->data, REGION_SIZE, given.number);
}
