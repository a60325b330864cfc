// Whatever happens to one peer of a shared UCP worker, the others do not notice.
#include "cases.h"
#include "faults.h"
#include "verbs_usage.h"

typedef struct scene {
    member hub;
    node bystander, victim;
    ucomm_endpoint *to_bystander;
} scene;

static void scene_open(scene *s)
{
    member_open(&s->hub, &patient_links);
    node_start(&s->bystander, &s->hub);
    s->to_bystander = node_connect(&s->bystander, &s->hub);
    assert_healthy(&s->hub, s->to_bystander);
}

// The connection is a healthy one on the bystander's UCP worker. Returns the endpoint.
static ucomm_endpoint *check_shared(scene *s, ucomm_endpoint *endpoint)
{
    assert_healthy(&s->hub, endpoint);
    assert_ptr_equal(ucomm_endpoint_ucp_worker(endpoint), ucomm_endpoint_ucp_worker(s->to_bystander));
    return endpoint;
}

static ucomm_endpoint *connect_victim(scene *s)
{
    return check_shared(s, node_connect(&s->victim, &s->hub));
}

static ucomm_endpoint *start_victim(scene *s)
{
    node_start(&s->victim, &s->hub);
    return connect_victim(s);
}

static void assert_unharmed(scene *s)
{
    assert_echoes(&s->hub, s->to_bystander);
    check_shared(s, node_connect(&s->bystander, &s->hub));
    check_shared(s, member_connect(&s->hub, s->bystander.address));
}

// A victim that has survived connects again, and a new process takes the place of one that has not.
static void scene_close(scene *s)
{
    assert_unharmed(s);
    if (s->victim.process.pid == 0) {
        node_start(&s->victim, &s->hub);
    }
    connect_victim(s);
    check_shared(s, member_connect(&s->hub, s->victim.address));
    node_finish(&s->victim, &s->hub);
    assert_echoes(&s->hub, s->to_bystander);
    node_finish(&s->bystander, &s->hub);
    member_close(&s->hub);
}

void isolation_from_a_peer_killed_in_mid_transfer(const setup *given)
{
    (void)given;
    scene s;
    scene_open(&s);
    for (int hub_sends = 0; hub_sends < 2; hub_sends++) {
        guarded op;
        transfer_begin(&op, &s.hub, &s.victim, start_victim(&s), hub_sends);
        process_kill(&s.victim.process);
        assert_echoes(&s.hub, s.to_bystander);
        transfer_end(&op, &s.hub, UCOMM_E_PEER_LOST);
    }
    scene_close(&s);
}

void isolation_from_a_forced_close_in_mid_transfer(const setup *given)
{
    (void)given;
    scene s;
    scene_open(&s);
    node_start(&s.victim, &s.hub);
    for (int hub_closes = 0; hub_closes < 2; hub_closes++) {
        for (int hub_sends = 0; hub_sends < 2; hub_sends++) {
            guarded op;
            ucomm_endpoint *endpoint = connect_victim(&s);
            transfer_begin(&op, &s.hub, &s.victim, endpoint, hub_sends);
            if (hub_closes) {
                close_by_force(&s.hub, &(order){.endpoint = endpoint});
            }
            transfer_resume(&s.hub, &s.victim, !hub_closes);
            assert_echoes(&s.hub, s.to_bystander);
            transfer_end(&op, &s.hub, hub_closes ? UCOMM_E_CANCELED : UCOMM_E_PEER_LOST);
        }
    }
    scene_close(&s);
}

void isolation_from_a_peer_cut_off_by_a_revoke(const setup *given)
{
    (void)given;
    scene s;
    scene_open(&s);
    cut_off_by_a_revoke(&s.hub, &s.victim, start_victim(&s));
    scene_close(&s);
}

#define FLOOD_MESSAGES 1600

// Stops the victim and sends on many links, until its adapter has no receive buffer left and ours must keep trying.
static void open_and_flood(scene *s, tally *sent)
{
    static const char bytes[FRAGMENT / 2];
    size_t links = cell_limits_memlock() ? 40 : 16; // Under the limit each has a much smaller window.
    setenv("UCX_RC_RNR_TIMEOUT", "490ms", 1); // One round of retries on all links takes the emulator 100 ms or more.
    scene_open(s);
    start_victim(s);
    size_t first = s->hub.count;
    member_dial(&s->hub, s->victim.address, links);
    member_await(&s->hub, first + links);
    for (size_t link = first; link < s->hub.count; link++) {
        assert_rdma(s->hub.ends[link]);
        assert_echo(&s->hub.pair.loop, s->hub.ends[link], SMALL_SIZE);
    }
    process_stop(&s->victim.process);
    size_t refusals = count_receiver_not_ready();
    for (size_t i = 0; i < FLOOD_MESSAGES; i++) {
        assert_ok(ucomm_send(s->hub.ends[first + i % links], bytes, sizeof bytes, OP(.tag = TAG_DROPPED), count_result,
                             sent));
        assert_ok(ucomm_worker_progress(s->hub.pair.loop.worker));
    }
    await_true(&s->hub.pair.loop, count_receiver_not_ready() > refusals);
    assert_unharmed(s);
}

static size_t await_dropped(member *self, const order *given)
{
    await_count(&self->pair.loop, &self->dropped, given->number);
    return 0;
}

void isolation_from_a_flooded_peer_that_resumes(const setup *given)
{
    (void)given;
    scene s;
    tally sent = {0};
    open_and_flood(&s, &sent);
    process_resume(&s.victim.process);
    node_run(&s.victim, &s.hub, await_dropped, (order){.number = FLOOD_MESSAGES});
    await_count(&s.hub.pair.loop, &sent.calls, FLOOD_MESSAGES);
    assert_ok(sent.last_failure);
    scene_close(&s);
}

void isolation_from_a_flooded_peer_that_is_killed(const setup *given)
{
    (void)given;
    scene s;
    tally sent = {0};
    open_and_flood(&s, &sent);
    process_kill(&s.victim.process);
    await_count(&s.hub.pair.loop, &sent.calls, FLOOD_MESSAGES);
    scene_close(&s);
}

// Each connect is given up one turn of the loop later than the last, until one gets through.
void isolation_from_abandoned_handshakes(const setup *given)
{
    (void)given;
    scene s;
    scene_open(&s);
    start_victim(&s);
    for (size_t turns = 0; !node_run(&s.victim, &s.hub, abandon_a_connect, order_towards(&s.hub, turns)); turns++) {
        assert_echoes(&s.hub, s.to_bystander);
    }
    for (order next = order_towards_node(&s.victim, 0); !abandon_a_connect(&s.hub, &next); next.number++) {
        assert_echoes(&s.hub, s.to_bystander);
    }
    scene_close(&s);
}

static size_t stall_in_a_handshake(member *self, const order *given)
{
    outcome connected;
    member_begin_handshake(self, given->address, given->number, &connected);
    process_tell(&self->pair.peer, &connected.calls, sizeof connected.calls);
    pause(); // Until the hub kills it.
    return 0;
}

void isolation_from_peers_killed_in_their_handshake(const setup *given)
{
    (void)given;
    scene s;
    scene_open(&s);
    for (size_t turns = 1, got_through = 0; !got_through; turns++) {
        assert_between(turns, 1, HANDSHAKE_TURNS_MAX);
        node_start(&s.victim, &s.hub);
        got_through = node_run(&s.victim, &s.hub, stall_in_a_handshake, order_towards(&s.hub, turns));
        assert_echoes(&s.hub, s.to_bystander);
        process_kill(&s.victim.process);
        assert_echoes(&s.hub, s.to_bystander);
    }
    scene_close(&s);
}
