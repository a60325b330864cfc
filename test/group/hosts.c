// A group across network namespaces, two ranks on each.
#include "network/hosts.h"
#include "trial.h"

#include <fcntl.h>
#include <sched.h>

#define HOSTS 3
#define SIZE (2 * HOSTS)
#define ROOT_ADDRESS "192.0.2.1:7000"
#define PARTITION_TIMEOUT_MS 3000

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

// The last host is cut off in the middle, and each side then goes on by itself.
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
    if (!is_cut_off) {
        assert_int_equal(member_shrink(self, 2000), self->rank);
        assert_int_equal(ucomm_group_size(self->group), SIZE - 2);
        trial_run(self, &(trial_spec){
                            .kind = ALLREDUCE, .type = UCOMM_TYPE_INT32, .reduction = UCOMM_REDUCE_SUM, .count = 7});
    }
    self->group = NULL; // Closing would wait for those that cannot be reached.
}

static void a_group_spans_hosts_and_survives_losing_one(const setup *given)
{
    (void)given;
    if (hosts_unavailable()) {
        skip_because(hosts_unavailable());
    }
    test_host home = {open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC)};
    test_host network = switch_create();
    team t = {.size = SIZE};
    for (int number = 1; number <= HOSTS; number++) {
        test_host host = host_create();
        host_plug(host, network, number);
        host_enter(host);
        for (int rank = 2 * number - 2; rank < 2 * number; rank++) {
            team_start_rank(&t, rank);
            team_brief_rank(&t, rank,
                            &(briefing){.size = SIZE, .prepare = listen_everywhere, .body = work_across_hosts},
                            ROOT_ADDRESS);
        }
        host_enter(home);
    }
    team_meet(&t, UCOMM_NO_RANK);
    switch_cut(network, HOSTS);
    team_meet(&t, UCOMM_NO_RANK);
    team_finish(&t);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(a_group_spans_hosts_and_survives_losing_one, ONCE)};
    return RUN_TESTS(tests, argc, argv);
}
