// A group across network namespaces, two ranks on each.
#include "network/hosts.h"
#include "trial.h"

#include <fcntl.h>
#include <sched.h>

#define HOSTS 3
#define SIZE (2 * HOSTS)
#define ROOT_ADDRESS "192.0.2.1:7000"
#define PARTITION_TIMEOUT_MS 3000
#define LEADER_HEAD_START_MS 300 // It has dialled by then.

static void listen_everywhere(member *self)
{
    self->address = ":0";
    self->partition_timeout_ms = PARTITION_TIMEOUT_MS;
    loop_open(&self->loop, DRIVER_EPOLL, NULL, 0);
}

static void assert_link_to(member *self, int rank, int link)
{
    ucomm_endpoint *endpoint;
    assert_ok(ucomm_group_endpoint(self->group, rank, &endpoint));
    assert_int_equal(ucomm_endpoint_link(endpoint), link);
}

enum {
    SILENT,
    REJECTING, // A firewall answers for the other side, with the error of a closed port.
    SILENT_WITH_MINORITY,
    HEALING,            // This and the later ones heal once the majority has finished and exited.
    HEALING_UNRESOLVED, // ARP has forgotten the other hosts, so the minority's first packets wait inside its own.
    HEALING_DEPOSED,    // The leader that has seen the cut is killed.
    HEALING_STALLED     // Its loop stalls before it can tell of the cut, and its successor begins after the healing.
};

static void shrink_as_minority(member *self)
{
    outcome end;
    ucomm_group *rest;
    int variant = self->briefing.variant;
    bool may = variant == SILENT_WITH_MINORITY;
    bool leads = self->rank == SIZE - 2;
    if (!leads && variant == HEALING_DEPOSED) {
        loop_run_for(&self->loop, LEADER_HEAD_START_MS);
    } else if (!leads && variant == HEALING_STALLED) {
        process_meet(self->parent, NULL);
    }
    assert_ok(ucomm_group_shrink(
        self->group,
        OPTIONS(group, .timeout_ms = variant >= HEALING ? 5000 : 2000, .flags = may ? UCOMM_GROUP_ALLOW_MINORITY : 0),
        record, fresh(&end), &rest));
    if (leads && variant == HEALING_STALLED) {
        loop_run_for(&self->loop, LEADER_HEAD_START_MS);
        process_meet(self->parent, NULL);
    }
    await(&self->loop, &end, may ? UCOMM_OK : UCOMM_E_TIMEOUT);
    if (may) {
        assert_int_equal(ucomm_group_size(rest), 2);
    } else {
        assert_contains(end.message, "majority");
    }
}

// The last host is cut off in the middle, and each side then shrinks.
static void work_across_hosts(member *self)
{
    assert_link_to(self, self->rank ^ 1, UCOMM_LINK_SHARED_MEMORY);
    assert_link_to(self, (self->rank + 2) % SIZE, UCOMM_LINK_TCP);
    for (trial_kind kind = BARRIER; kind < TRIAL_KINDS; kind++) {
        trial_run(self, &(trial_spec){.kind = kind,
                                      .type = UCOMM_TYPE_FLOAT,
                                      .reduction = UCOMM_REDUCE_SUM,
                                      .root = (int)kind % SIZE,
                                      .count = 30011});
    }
    process_meet(self->parent, &self->loop);
    process_meet(self->parent, &self->loop);

    bool is_cut_off = self->rank / 2 == HOSTS - 1;
    outcome end;
    double start = now_ms();
    assert_ok(ucomm_barrier(self->group, NULL, record, fresh(&end)));
    await(&self->loop, &end, UCOMM_E_PEER_LOST);
    assert_between(end.at_ms - start, 0, PARTITION_TIMEOUT_MS + 1000);
    assert_int_not_equal(end.rank / 2 == HOSTS - 1, is_cut_off);
    process_meet(self->parent, &self->loop);
    if (is_cut_off) {
        shrink_as_minority(self);
    } else {
        assert_int_equal(member_shrink(self, 2000), self->rank);
        assert_int_equal(ucomm_group_size(self->group), SIZE - 2);
        trial_run(self, &(trial_spec){
                            .kind = ALLREDUCE, .type = UCOMM_TYPE_INT32, .reduction = UCOMM_REDUCE_SUM, .count = 7});
    }
    if (self->briefing.variant < HEALING) {
        process_meet(self->parent, &self->loop);
    }
    self->group = NULL; // Closing would wait for those that cannot be reached.
}

static void heal_after_majority(team *t, test_host network, int variant)
{
    process *leader = &t->ranks[SIZE - 2];
    for (int rank = 0; rank < SIZE - 2; rank++) {
        assert_int_equal(process_wait(&t->ranks[rank]), 0);
    }
    usleep(900000); // The minority must have been dialling for a second and a heartbeat, however late it began.
    switch_heal(network, HOSTS);
    if (variant == HEALING_DEPOSED) {
        process_kill(leader);
    } else if (variant == HEALING_STALLED) {
        process_meet(&t->ranks[SIZE - 1], NULL);
        usleep(1000000); // Longer than a leader may be silent.
        process_meet(leader, NULL);
    }
}

static void lose_a_host(int variant)
{
    if (hosts_unavailable()) {
        skip_because(hosts_unavailable());
    }
    test_host home = {open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC)};
    test_host network = switch_create();
    team t = {.size = SIZE};
    test_host host;
    for (int number = 1; number <= HOSTS; number++) {
        host = host_create();
        host_plug(host, network, number);
        host_enter(host);
        for (int rank = 2 * number - 2; rank < 2 * number; rank++) {
            team_start_rank(&t, rank);
            team_brief_rank(
                &t, rank,
                &(briefing){.size = SIZE, .variant = variant, .prepare = listen_everywhere, .body = work_across_hosts},
                ROOT_ADDRESS);
        }
        host_enter(home);
    }
    team_meet(&t, UCOMM_NO_RANK);
    switch_cut(network, HOSTS);
    if (variant == REJECTING) {
        host_run(host, "nft 'table inet wall { chain out { type filter hook output priority 0; "
                       "oifname eth0 tcp flags syn reject; }; }'");
    }
    team_meet(&t, UCOMM_NO_RANK);
    if (variant == HEALING_UNRESOLVED) {
        host_run(host, "ip ntable change name arp_cache dev eth0 mcast_probes 30; ip neighbour flush dev eth0");
    }
    team_meet(&t, UCOMM_NO_RANK);
    if (variant >= HEALING) {
        heal_after_majority(&t, network, variant);
    } else {
        team_meet(&t, UCOMM_NO_RANK);
    }
    team_finish(&t);
}

static void a_group_spans_hosts_and_only_the_majority_goes_on(const setup *given)
{
    (void)given;
    lose_a_host(SILENT);
}

static void a_firewall_s_rejection_is_no_death(const setup *given)
{
    (void)given;
    lose_a_host(REJECTING);
}

static void a_minority_that_is_permitted_goes_on_too(const setup *given)
{
    (void)given;
    lose_a_host(SILENT_WITH_MINORITY);
}

static void a_majority_that_has_exited_since_the_cut_still_counts(const setup *given)
{
    (void)given;
    lose_a_host(HEALING);
}

static void it_counts_although_no_packet_to_it_had_left_the_host(const setup *given)
{
    (void)given;
    lose_a_host(HEALING_UNRESOLVED);
}

static void it_counts_for_a_leader_that_takes_over_after_the_cut_has_healed(const setup *given)
{
    (void)given;
    lose_a_host(HEALING_DEPOSED);
}

static void it_counts_if_only_a_leader_that_had_stalled_has_seen_the_cut(const setup *given)
{
    (void)given;
    lose_a_host(HEALING_STALLED);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_group_spans_hosts_and_only_the_majority_goes_on, ONCE),
        TEST(a_firewall_s_rejection_is_no_death, ONCE),
        TEST(a_minority_that_is_permitted_goes_on_too, ONCE),
        TEST(a_majority_that_has_exited_since_the_cut_still_counts, ONCE),
        TEST(it_counts_although_no_packet_to_it_had_left_the_host, ONCE),
        TEST(it_counts_for_a_leader_that_takes_over_after_the_cut_has_healed, ONCE),
        TEST(it_counts_if_only_a_leader_that_had_stalled_has_seen_the_cut, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
