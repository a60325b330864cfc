// A rank that breaks or cannot make a connection is alive, as is the other end. All must still name one rank, and why.
#include "support/timing.h"
#include "team.h"

#include <netinet/in.h>
#include <sys/resource.h>

#define TRANSFER (64 * MIB)
#define TRANSFER_TIMEOUT_MS 700

static void a_transfer_that_times_out_is_no_fault(const setup *given)
{
    party p;
    party_open(&p, given, 4);
    outcome received;
    char *buffers = allocate(2 * TRANSFER);
    buffers[TRANSFER] = 1;
    assert_ok(ucomm_group_recv(p.groups[1], 3, buffers, TRANSFER, OP(.timeout_ms = TRANSFER_TIMEOUT_MS), record,
                               fresh(&received)));
    assert_ok(ucomm_group_send(p.groups[3], 1, buffers + TRANSFER, TRANSFER, NULL, NULL, NULL));
    for (double start = now_ms(); buffers[0] == 0;) {
        assert_between(now_ms() - start, 0, PATIENCE_MS);
        ucomm_worker_progress(p.loop.worker);
    }
    mock_clock_advance(MS(TRANSFER_TIMEOUT_MS));
    await(&p.loop, &received, UCOMM_E_TIMEOUT);
    assert_working(&p.loop, p.groups, 4);
    assert_ok(ucomm_group_recv(p.groups[1], 3, buffers, TRANSFER, NULL, record, fresh(&received)));
    await(&p.loop, &received, UCOMM_OK);
    party_close(&p);
    free(buffers);
}

// A rank is blamed at once for a lack of resources, but one that has hung up may know of an earlier fault.
static void a_hang_up_in_a_link_s_set_up_is_not_blamed_at_once(const setup *given)
{
    const ucomm_endpoint_options *links = OPTIONS(endpoint, .links = UCOMM_LINK_SHARED_MEMORY);
    setenv("UCOMM_MAX_UCX_LINKS", "0", 1);
    size_t failed_passes = 0;
    for (int steps = 0; steps < 32; steps++) {
        party stays;
        pair goes;
        party_prepare(&stays, given, 2);
        pair_prepare(&goes, given);
        int rank = steps % 2;
        ucomm_group *groups[2];
        outcome formed;
        assert_ok(ucomm_group_join(stays.loop.worker, stays.id, rank, 2, GROUP_OPTIONS(.endpoint = links), record,
                                   fresh(&formed), &groups[0]));
        assert_ok(ucomm_group_join(goes.loop.worker, stays.id, 1 - rank, 2, GROUP_OPTIONS(.endpoint = links), NULL,
                                   NULL, &groups[1]));
        for (int step = 0; step < steps / 2; step++) {
            loop_run_until_quiet(&stays.loop);
            loop_run_until_quiet(&goes.loop);
        }
        mock_clock_stop();
        pair_close(&goes);
        loop_run_until_quiet(&stays.loop);
        bool is_at_once = formed.calls > 0;
        run_clock_until(LOOPS(&stays.loop), &formed.calls, MS(70000));
        mock_clock_resume();
        assert_int_equal(formed.calls, 1);
        failed_passes += strstr(formed.message, "cannot pass the memfd") != NULL;
        assert_false(is_at_once && strstr(formed.message, "no link came up") != NULL);
        party_close(&stays);
    }
    print_message("%zu hang-ups came just before the memfd\n", failed_passes);
    assert_true(failed_passes > 0);
}

// Ends the control socket, as a firewall's reset would.
static void cut_connection(const ucomm_endpoint *endpoint)
{
    unsigned long port = strtoul(strrchr(ucomm_endpoint_local_address(endpoint), ':') + 1, NULL, 10);
    size_t cuts = 0;
    for (int fd = 0; fd < FD_SETSIZE; fd++) {
        struct sockaddr_in peer = {0};
        if (getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0 && ntohs(peer.sin_port) == port) {
            cuts += shutdown(fd, SHUT_RDWR) == 0;
        }
    }
    assert_int_equal(cuts, 1);
}

// They do not agree on who is at fault, so each leads at first.
static void two_ranks_that_blame_each_other_still_make_one_group(const setup *given)
{
    party p;
    setup over_tcp = *given;
    over_tcp.endpoint.links = UCOMM_LINK_SOCKET;
    party_open(&p, &over_tcp, 2);
    ucomm_endpoint *endpoint;
    assert_ok(ucomm_group_endpoint(p.groups[0], 1, &endpoint));
    loop_run_until_quiet(&p.loop);
    cut_connection(endpoint);
    loop_run_until_quiet(&p.loop);
    start_barriers(&p, UCOMM_NO_RANK, NULL);
    await_blame(&p.loop, &p.ends[0], UCOMM_E_PEER_LOST, 1);
    await_blame(&p.loop, &p.ends[1], UCOMM_E_PEER_LOST, 0);
    EACH_RANK (&p, rank) {
        assert_ok(ucomm_group_shrink(p.groups[rank], NULL, record, fresh(&p.ends[rank]), &p.groups[rank]));
    }
    await_all(&p, UCOMM_OK);
    assert_int_equal(ucomm_group_size(p.groups[0]), 2);
    assert_working(&p.loop, p.groups, 2);
    party_close(&p);
}

// Returns the limit that there was, which is enough to get some back.
static struct rlimit use_up_descriptors(const process *parent)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){count_fds(), limit.rlim_max}), 0);
    while (dup(parent->channel) >= 0) {
    }
    return limit;
}

// Ranks 0 and 3 are no neighbours, and the gather needs a connection between them.
static void gather_without_descriptors(member *self)
{
    outcome end;
    member_barrier(self);
    struct rlimit limit = self->rank == 3 ? use_up_descriptors(self->parent) : (struct rlimit){0};
    assert_ok(ucomm_gatherv(self->group, NULL, 0, NULL, (size_t[6]){0}, NULL, UCOMM_TYPE_UINT8, 0, NULL, record,
                            fresh(&end)));
    await_blame(&self->loop, &end, UCOMM_E_NO_RESOURCE, 3);
    assert_true(contains(end.message, "descriptors") || contains(end.message, "open files"));
    if (self->rank == 3) {
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void a_rank_that_is_out_of_descriptors_names_itself(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 6, .links = UCOMM_LINK_SOCKET, .body = gather_without_descriptors});
}

static void host_without_descriptors(process *parent)
{
    party p;
    party_prepare(&p, &(setup){0}, 0);
    struct rlimit limit = use_up_descriptors(parent);
    process_tell(parent, p.id, sizeof p.id);
    process_meet(parent, &p.loop);
    setrlimit(RLIMIT_NOFILE, &limit);
    party_close(&p);
}

static void a_meeting_that_is_out_of_descriptors_says_so(const setup *given)
{
    party p;
    process host;
    party_prepare(&p, given, 2);
    process_start(&host, host_without_descriptors);
    process_hear(&host, p.id, sizeof p.id);
    party_join(&p, 0, 0, 2, 0);
    await(&p.loop, &p.ends[0], UCOMM_E_REFUSED);
    assert_contains(p.ends[0].message, "descriptors");
    process_meet(&host, NULL);
    assert_int_equal(process_wait(&host), 0);
    party_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_transfer_that_times_out_is_no_fault, EACH_LINK),
        TEST(a_hang_up_in_a_link_s_set_up_is_not_blamed_at_once, NO_SPIN),
        TEST(two_ranks_that_blame_each_other_still_make_one_group, ONCE),
        TEST(a_rank_that_is_out_of_descriptors_names_itself, ONCE),
        TEST(a_meeting_that_is_out_of_descriptors_says_so, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
