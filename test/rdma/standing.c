#include "standing.h"

static struct {
    site *site;
    bool is_in_use;
    ucomm_counters client_before;
    ucomm_counters server_before;
} standing;

void standing_close(void)
{
    // After a failure, pending callbacks would write to the stack of a test that is over. The workers are abandoned.
    if (standing.site != NULL && !standing.is_in_use) {
        site_close(standing.site);
        free(standing.site);
    }
    standing.site = NULL;
    standing.is_in_use = false;
    spy_refuse(NOWHERE, 0);
}

stepped *standing_connection(void)
{
    if (standing.site == NULL || standing.is_in_use) {
        standing_close();
        standing.site = allocate(sizeof *standing.site);
        standing.is_in_use = true;
        spied_open(&standing.site->s);
    }
    stepped *s = &standing.site->s;
    standing.is_in_use = true;
    spied_settle(s);
    standing.client_before = counters_of(s->client.near);
    standing.server_before = counters_of(s->server.near);
    return s;
}

site *standing_site(size_t kind, size_t size)
{
    stepped *s = standing_connection();
    site *at = standing.site;
    s->server.setup.size = kind;
    export_region(&at->target, &s->server, size, ALL_RIGHTS);
    at->remote = site_import(at, at->target.key, UCOMM_OK);
    assert_true(kind == ON_DEVICE || (ucomm_remote_direct(at->remote) != 0) == (kind == DIRECT_ON_HOST));
    spied_settle(s);
    return at;
}

ucomm_counters standing_counters(const ucomm_endpoint *endpoint)
{
    const ucomm_counters *before =
        endpoint == standing.site->s.client.near ? &standing.client_before : &standing.server_before;
    ucomm_counters counters = counters_of(endpoint);
    counters.bytes_direct -= before->bytes_direct;
    counters.bytes_staged -= before->bytes_staged;
    counters.bytes_fallback -= before->bytes_fallback;
    counters.bytes_served_in -= before->bytes_served_in;
    counters.registrations -= before->registrations;
    return counters;
}

static void assert_nothing_pending(const pair *side)
{
    ucomm_pending *list;
    assert_ok(ucomm_worker_pending(side->loop.worker, &list));
    if (list != NULL) {
        fail_at(HERE, "the test has left a %s", list->description);
    }
}

void standing_finish(void)
{
    site *at = standing.site;
    if (at->remote != NULL) {
        outcome revoked;
        assert_ok(ucomm_remote_destroy(at->remote));
        at->remote = NULL;
        start_revoke(at->target.region, NULL, NULL, &revoked);
        site_await(at, &revoked, UCOMM_OK);
        assert_ok(ucomm_region_destroy(at->target.region));
    }
    assert_nothing_pending(&at->s.client);
    assert_nothing_pending(&at->s.server);
    spy_refuse(NOWHERE, 0);
    standing.is_in_use = false;
}
