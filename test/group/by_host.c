// Groups that have several ranks on each of several hosts. A layout has a letter for each rank's host.
#include "network/hosts.h"
#include "trial.h"

#include <fcntl.h>

#define VECTOR (8 * MIB)

static const char *const layouts[] = {"aabb",     "abab",     "abb",         "aaaaabb",
                                      "abcabcab", "aabbccdd", "abbbcccddee", "cbbaca"};

static void open_layout(party *p, const char *layout)
{
    party_prepare(p, &(setup){.driver = DRIVER_LIBEV, .endpoint.links = UCOMM_LINK_SOCKET}, (int)strlen(layout));
    party_spread(p, layout);
    party_form(p);
}

static void try_on_all(party *p, const trial_spec *spec)
{
    trial *trials[PARTY_MAX] = {0};
    EACH_RANK (p, rank) {
        trials[rank] = trial_prepare(p->groups[rank], spec);
        trial_start(trials[rank], NULL);
    }
    EACH_RANK (p, rank) {
        await_count(&p->loop, &trials[rank]->end.calls, 1);
        trial_check(trials[rank]);
    }
}

static void every_collective_in_every_layout(const setup *given)
{
    (void)given;
    uint64_t state = 1;
    for (size_t i = 0; i < COUNT(layouts); i++) {
        party p;
        open_layout(&p, layouts[i]);
        for (int round = 0; round < 6 * TRIAL_KINDS; round++) {
            trial_spec spec = trial_random_spec(&state, p.size, 200);
            spec.kind = (trial_kind)(round % TRIAL_KINDS);
            spec.count += (size_t)(round % 2) * 17 * KIB / width_of(spec.type) + (round % 3 != 0);
            try_on_all(&p, &spec);
        }
        party_close(&p);
    }
}

static void no_rank_finishes_before_the_last_has_begun(const setup *given)
{
    (void)given;
    enum {
        SIZE = 7
    };
    party p;
    open_layout(&p, "abbcbcc");
    for (int round = 0; round < 2 * TRIAL_KINDS * SIZE; round++) {
        int last = round / 2 % SIZE;
        const trial_spec spec = {.kind = (trial_kind)(round / 2 / SIZE),
                                 .type = UCOMM_TYPE_INT64,
                                 .reduction = UCOMM_REDUCE_SUM,
                                 .root = 2,
                                 .count = round % 2 == 0 ? 1 : 2100};
        trial *trials[SIZE];
        for (int rank = 0; rank < SIZE; rank++) {
            trials[rank] = trial_prepare(p.groups[rank], &spec);
            if (rank != last) {
                trial_start(trials[rank], NULL);
            }
        }
        loop_run_for(&p.loop, 2);
        for (int rank = 0; rank < SIZE; rank++) {
            assert_pending(&trials[rank]->end);
        }
        trial_start(trials[last], NULL);
        for (int rank = 0; rank < SIZE; rank++) {
            await_count(&p.loop, &trials[rank]->end.calls, 1);
            trial_check(trials[rank]);
        }
    }
    party_close(&p);
}

static void ranks_know_their_hosts_and_split_by_them(const setup *given)
{
    (void)given;
    const int hosts[] = {0, 1, 1, 2, 0, 1};
    const int local_ranks[] = {0, 0, 1, 0, 1, 2};
    const int local_sizes[] = {2, 3, 3, 1, 2, 3};
    party p;
    open_layout(&p, "cbbacb");
    ucomm_group *children[COUNT(hosts)];
    for (int rank = 0; rank < (int)COUNT(hosts); rank++) {
        assert_int_equal(ucomm_group_host(p.groups[0], rank), hosts[rank]);
        assert_int_equal(ucomm_group_local_rank(p.groups[rank]), local_ranks[rank]);
        assert_ok(ucomm_group_split(p.groups[rank], ucomm_group_host(p.groups[rank], rank), 0, NULL, record,
                                    fresh(&p.ends[rank]), &children[rank]));
        assert_int_equal(ucomm_group_local_rank(children[rank]), UCOMM_NO_RANK);
    }
    await_all(&p, UCOMM_OK);
    for (int rank = 0; rank < (int)COUNT(hosts); rank++) {
        assert_int_equal(ucomm_group_rank(children[rank]), local_ranks[rank]);
        assert_int_equal(ucomm_group_size(children[rank]), local_sizes[rank]);
    }
    assert_working(&p.loop, children, p.size);
    assert_int_equal(ucomm_group_host(p.groups[0], p.size), UCOMM_NO_COLOR);
    assert_int_equal(ucomm_group_host(NULL, 0), UCOMM_NO_COLOR);
    party_close(&p);
}

static void listen_everywhere(member *self)
{
    self->address = ":0";
    loop_open(&self->loop, DRIVER_EPOLL, NULL, 0);
}

// By this host's eth0, headers and acknowledgements included.
static double bytes_sent(void)
{
    FILE *file = fopen("/proc/self/net/dev", "re");
    assert_non_null(file);
    char line[256] = "";
    while (!strstr(line, "eth0:")) {
        assert_non_null(fgets(line, sizeof line, file));
    }
    fclose(file);
    char *field = strchr(line, ':') + 1;
    for (int received = 0; received < 8; received++) {
        strtod(field, &field);
    }
    return strtod(field, NULL);
}

static void count_traffic(member *self)
{
    const struct {
        trial_kind kind;
        double vectors[2]; // That each host must send.
    } cases[] = {{ALLREDUCE, {1, 1}},
                 {BROADCAST, {1, 0}},
                 {REDUCE, {0, 1}},
                 {ALLGATHER, {0.5, 0.5}},
                 {REDUCE_SCATTER, {0.5, 0.5}}};
    int host = ucomm_group_host(self->group, self->rank);
    for (size_t i = 0; i < (self->briefing.variant ? COUNT(cases) : 1); i++) {
        bool has_blocks = cases[i].kind == ALLGATHER || cases[i].kind == REDUCE_SCATTER;
        member_barrier(self);
        double before = bytes_sent();
        trial_run(self, &(trial_spec){.kind = cases[i].kind,
                                      .type = UCOMM_TYPE_INT64,
                                      .reduction = UCOMM_REDUCE_XOR,
                                      .count = VECTOR / sizeof(int64_t) / (has_blocks ? 8 : 1)});
        member_barrier(self);
        double vectors = (bytes_sent() - before) / VECTOR;
        assert_between(vectors, cases[i].vectors[host], cases[i].vectors[host] + 0.1);
        if (ucomm_group_local_rank(self->group) == 0 && i == 0) {
            printf("an allreduce sent %.3f vectors from host %d\n", vectors, host);
        }
    }
}

static void a_vector_crosses_between_two_network_namespaces_once(const setup *given)
{
    (void)given;
    if (hosts_unavailable()) {
        skip_because(hosts_unavailable());
    }
    const char *const eight_ranks[] = {"aaabbbbb", "abababab"};
    test_host home = {open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC)};
    for (int is_even = 0; is_even < 2; is_even++) {
        test_host network = switch_create();
        test_host hosts[] = {host_create(), host_create()};
        host_plug(hosts[0], network, 1);
        host_plug(hosts[1], network, 2);
        team t = {.size = 8};
        const briefing told = {.size = 8, .variant = is_even, .prepare = listen_everywhere, .body = count_traffic};
        for (int host = 0; host < 2; host++) {
            host_enter(hosts[host]);
            EACH_RANK (&t, rank) {
                if (eight_ranks[is_even][rank] == 'a' + host) {
                    team_start_rank(&t, rank);
                    team_brief_rank(&t, rank, &told, "192.0.2.1:7000");
                }
            }
        }
        host_enter(home);
        team_finish(&t);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(every_collective_in_every_layout, ONCE),
        TEST(no_rank_finishes_before_the_last_has_begun, ONCE),
        TEST(ranks_know_their_hosts_and_split_by_them, ONCE),
        TEST(a_vector_crosses_between_two_network_namespaces_once, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
