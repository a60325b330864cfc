// The RDMA link, between two processes. It is written for an emulated device, on which everything is slow.
#include "cell.h"
#include "fixture.h"
#include "late_arming.h"
#include "messages.h"
#include "remote_access.h"
#include "rma/landings.h"
#include "rma/mistakes.h"
#include "rma/scenarios.h"
#include "support/messages.h"
#include "support/mock_clock.h"
#include "switches.h"

#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>

#define DEADLINE_MS 10000 // The tests move the library's clock to it. Much more would look like a partition.
#define MOMENT_MS 1000
#define BURST 1500 // More than may be announced at once.

static void rdma_echo_peer(pair *p)
{
    assert_rdma(p->near);
    echo_peer(p);
}

// The listener still serves a new peer, and then the pair is closed.
static void assert_recovers(pair *p)
{
    pair_connect_remote(p, rdma_echo_peer);
    assert_rdma(p->near);
    assert_echo(&p->loop, p->near, LARGE_SIZE);
    close_in_order(p);
    pair_close(p);
}

static void rdma_is_chosen_without_shared_memory(const setup *given)
{
    (void)given;
    pair p;
    log_book_open(UCOMM_LOG_WARNING);
    open_on(&p, UCOMM_LINK_RDMA | UCOMM_LINK_TCP | UCOMM_LINK_SOCKET, rdma_echo_peer);
    assert_int_equal(log_book_count(UCOMM_LOG_WARNING, "invalid configuration"), 0);
    log_book_close();
    printf("UCX %s uses %s\n", ucomm_ucx_version(), ucomm_endpoint_transports(p.near));
    assert_echo(&p.loop, p.near, SMALL_SIZE);
    assert_path(p.near, UCOMM_MEMORY_HOST, UCOMM_PATH_RDMA, "");
    assert_echo(&p.loop, p.near, LARGE_SIZE);
    assert_int_equal(counters_of(p.near).bytes_direct, 2 * LARGE_SIZE);
    close_in_order(&p);
    pair_close(&p);
}

static void ucx_tls_can_ask_for_rdma(const setup *given)
{
    (void)given;
    pair p;
    setenv("UCX_TLS", "rc", 1);
    open_on(&p, 0, rdma_echo_peer);
    assert_echo(&p.loop, p.near, SMALL_SIZE);
    close_in_order(&p);
    pair_close(&p);
}

static void every_size_is_echoed(const setup *given)
{
    (void)given;
    static const size_t sizes[] = {
        0,   1,          100, 1024, FRAGMENT - 1, FRAGMENT, FRAGMENT + 1, EAGER_LIMIT - 1, EAGER_LIMIT, EAGER_LIMIT + 1,
        MIB, 5 * MIB + 3};
    pair p;
    open_on(&p, UCOMM_LINK_RDMA, rdma_echo_peer);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        assert_echo(&p.loop, p.near, sizes[i]);
    }
    close_in_order(&p);
    pair_close(&p);
}

static void no_wake_up_is_lost(const setup *given)
{
    setenv(LATE_ARMING_VARIABLE, "1", 1);
    every_size_is_echoed(given);
}

static size_t burst_length(size_t index)
{
    if (index % 50 == 49) {
        return (index % 100 == 99 ? EAGER_LIMIT : 3 * (size_t)FRAGMENT) + index;
    }
    return index * 37 % (FRAGMENT / 4);
}

// Sends a burst and closes at once.
static void bursting_peer(pair *p)
{
    void *sources[BURST];
    tally sent = {0};
    for (size_t i = 0; i < BURST; i++) {
        sources[i] = pattern_new(burst_length(i), i);
        assert_ok(ucomm_send(p->near, sources[i], burst_length(i), OP(.tag = i), count_result, &sent));
    }
    outcome closed;
    start_close(p->near, OPTIONS(close, .timeout_ms = PATIENCE_MS), &closed);
    await(&p->loop, &closed, UCOMM_OK);
    assert_int_equal(sent.calls, BURST);
    assert_int_equal(sent.failures, 0);
    for (size_t i = 0; i < BURST; i++) {
        free(sources[i]);
    }
}

static void a_close_delivers_a_burst_in_order(const setup *given)
{
    (void)given;
    static char target[EAGER_LIMIT + BURST];
    pair p;
    outcome received;
    open_on(&p, UCOMM_LINK_RDMA, bursting_peer);
    for (size_t i = 0; i < BURST; i++) {
        start_recv(p.near, target, sizeof target, OP(.tag_ignore = UINT64_MAX), &received);
        await(&p.loop, &received, UCOMM_OK);
        assert_int_equal(received.tag, i);
        assert_int_equal(received.length, burst_length(i));
        assert_pattern(target, received.length, i);
    }
    start_recv(p.near, target, sizeof target, OP(.tag_ignore = UINT64_MAX), &received);
    await(&p.loop, &received, UCOMM_E_CLOSED);
    pair_close(&p);
}

// A transfer that is moving. Its buffer is mapped, so that a late touch is a crash.
typedef struct transfer {
    unsigned char *buffer;
    outcome ended;
} transfer;

static void start_transfer(pair *p, transfer *t, bool sends, uint32_t timeout_ms)
{
    t->buffer = mmap(NULL, HUGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    assert_true(t->buffer != MAP_FAILED);
    process_meet(&p->peer, &p->loop); // Getting the pages takes seconds, which must not count against the timeout.
    if (sends) {
        t->buffer[0] = 1;
        start_send(p->near, t->buffer, HUGE_SIZE, OP(.timeout_ms = timeout_ms), &t->ended);
    } else {
        start_recv(p->near, t->buffer, HUGE_SIZE, OP(.timeout_ms = timeout_ms), &t->ended);
    }
}

static void await_first_byte(pair *p, const transfer *t)
{
    double deadline = now_ms() + PATIENCE_MS;
    while (!*(volatile unsigned char *)t->buffer && !t->ended.calls && now_ms() < deadline) {
        loop_run_for(&p->loop, 1);
    }
    if (t->ended.calls) {
        fail_at(HERE, "the receive ended before it was seen to move: %s", t->ended.message);
    }
    assert_int_equal(t->buffer[0], 1);
}

// An adapter writes past page protection, so a receiver also looks at whether anything more arrives.
static void finish_transfer(pair *p, transfer *t, int expected)
{
    await(&p->loop, &t->ended, expected);
    size_t page = (size_t)getpagesize();
    for (size_t at = 0; at < HUGE_SIZE; at += page) {
        t->buffer[at] = 2;
    }
    assert_int_equal(mprotect(t->buffer, HUGE_SIZE, PROT_NONE), 0);
    loop_run_for(&p->loop, 100);
    assert_int_equal(mprotect(t->buffer, HUGE_SIZE, PROT_READ), 0);
    for (size_t at = 0; at < HUGE_SIZE; at += page) {
        assert_int_equal(t->buffer[at], 2);
    }
    munmap(t->buffer, HUGE_SIZE);
}

// Each of these two meets the test once the payload is moving, and expects to lose it.
static void sending_peer(pair *p)
{
    transfer t;
    start_transfer(p, &t, true, 0);
    process_meet(&p->peer, &p->loop);
    finish_transfer(p, &t, UCOMM_E_PEER_LOST);
}

static void receiving_peer(pair *p)
{
    transfer t;
    start_transfer(p, &t, false, 0);
    await_first_byte(p, &t);
    process_meet(&p->peer, &p->loop);
    finish_transfer(p, &t, UCOMM_E_PEER_LOST);
}

static void open_in_mid_transfer(pair *p, transfer *t, bool sends, uint32_t timeout_ms)
{
    open_on(p, UCOMM_LINK_RDMA, sends ? receiving_peer : sending_peer);
    start_transfer(p, t, sends, timeout_ms);
    if (!sends) {
        await_first_byte(p, t);
    }
    process_meet(&p->peer, &p->loop);
}

static void a_timeout_in_mid_transfer_breaks_the_connection(const setup *given)
{
    (void)given;
    require_no_memlock_limit();
    for (int sends = 0; sends < 2; sends++) {
        pair p;
        transfer t;
        open_in_mid_transfer(&p, &t, sends, DEADLINE_MS);
        mock_clock_advance(MS(DEADLINE_MS));
        finish_transfer(&p, &t, UCOMM_E_TIMEOUT);
        pair_close(&p);
    }
}

static void peer_whose_transfers_are_given_up(pair *p)
{
    for (int sends = 0; sends < 2; sends++) {
        transfer t;
        start_transfer(p, &t, sends, 0);
        if (!sends) {
            await_first_byte(p, &t);
        }
        process_meet(&p->peer, &p->loop);
        finish_transfer(p, &t, sends ? UCOMM_E_REFUSED : UCOMM_E_CANCELED);
    }
    echo_peer(p);
}

// There every payload is copied, so a timeout ends only its own operation.
static void a_timeout_in_mid_transfer_is_survived_on_ud(const setup *given)
{
    (void)given;
    pair p;
    transfer t;
    setenv("UCX_TLS", "ud", 1);
    open_on(&p, UCOMM_LINK_RDMA, peer_whose_transfers_are_given_up);
    for (int sends = 1; sends >= 0; sends--) {
        start_transfer(&p, &t, sends, DEADLINE_MS);
        if (!sends) {
            await_first_byte(&p, &t);
        }
        process_meet(&p.peer, &p.loop);
        mock_clock_advance(MS(DEADLINE_MS));
        finish_transfer(&p, &t, UCOMM_E_TIMEOUT);
    }
    assert_ok(ucomm_claim_refuse(await_claim(&p.loop, p.near, 0), NULL));
    assert_echo(&p.loop, p.near, LARGE_SIZE);
    assert_int_equal(counters_of(p.near).bytes_direct, 0);
    close_in_order(&p);
    pair_close(&p);
}

static void a_peer_killed_in_mid_transfer_is_lost(const setup *given)
{
    (void)given;
    for (int sends = 0; sends < 2; sends++) {
        pair p;
        transfer t;
        open_in_mid_transfer(&p, &t, sends, 0);
        process_kill(&p.peer);
        finish_transfer(&p, &t, UCOMM_E_PEER_LOST);
        assert_recovers(&p);
    }
}

static void send_and_stop_the_reader(pair *p, process *reader, ucomm_endpoint *to, const void *bytes, outcome *sent)
{
    process_meet(reader, &p->loop);
    start_send(to, bytes, HUGE_SIZE, NULL, sent);
    process_meet(reader, &p->loop);
    process_stop(reader);
}

// The two sends share a registration, which must outlive the first.
static void two_peers_that_read_one_buffer_can_die(const setup *given)
{
    (void)given;
    mallopt(M_PERTURB, 0xa5); // So that a use of freed memory crashes.
    pair p;
    open_on(&p, UCOMM_LINK_RDMA, receiving_peer);
    process first = p.peer;
    ucomm_endpoint *to_first = p.near;
    size_t fds_with_one_peer = count_fds();
    pair_connect_remote(&p, receiving_peer); // Before the sends, since a fork empties UCX's cache of registrations.

    char *bytes = mmap(NULL, HUGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    assert_true(bytes != MAP_FAILED);
    bytes[0] = 1;
    outcome sent[2];
    send_and_stop_the_reader(&p, &first, to_first, bytes, &sent[0]);
    send_and_stop_the_reader(&p, &p.peer, p.near, bytes, &sent[1]);

    process_kill(&first);
    await(&p.loop, &sent[0], UCOMM_E_PEER_LOST);
    loop_run_for(&p.loop, 300);
    assert_pending(&sent[1]);
    process_kill(&p.peer);
    await(&p.loop, &sent[1], UCOMM_E_PEER_LOST);
    munmap(bytes, HUGE_SIZE);

    pair_connect_remote(&p, rdma_echo_peer);
    assert_int_equal(count_fds(), fds_with_one_peer);
    assert_echo(&p.loop, p.near, LARGE_SIZE);
    close_in_order(&p);
    pair_close(&p);
    mallopt(M_PERTURB, 0);
}

// Verbs keeps every registered page from a child, so none of the link's may also hold the program's data.
static void a_forked_child_has_the_whole_heap(const setup *given)
{
    (void)given;
    void *volatile large = malloc(16 * MIB);
    free(large); // From now on glibc takes smaller blocks from the heap, in place of mapping them.
    pair p;
    open_on(&p, UCOMM_LINK_RDMA, rdma_echo_peer);
    assert_echo(&p.loop, p.near, LARGE_SIZE);

    void **chain = NULL; // Long enough to fill every gap.
    for (size_t i = mallinfo2().fordblks / 32; i > 0; i--) {
        void **block = malloc(sizeof *block);
        assert_non_null(block);
        *block = chain;
        chain = block;
    }
    process child = {.pid = fork(), .channel = -1};
    assert_true(child.pid >= 0);
    if (child.pid == 0) {
        signal(SIGSEGV, SIG_DFL);
    }
    while (chain != NULL) {
        void **next = *chain;
        free(chain);
        chain = next;
    }
    if (child.pid == 0) {
        _exit(0);
    }
    assert_int_equal(process_wait(&child), 0);
    close_in_order(&p);
    pair_close(&p);
}

static void a_close_towards_a_stopped_peer_ends_by_its_deadline(const setup *given)
{
    (void)given;
    pair p;
    transfer t;
    outcome closed;
    open_in_mid_transfer(&p, &t, true, 0);
    process_stop(&p.peer);
    start_close(p.near, OPTIONS(close, .timeout_ms = DEADLINE_MS), &closed);
    loop_run_for(&p.loop, 10);
    assert_pending(&closed);
    double due = now_ms();
    mock_clock_advance(MS(DEADLINE_MS));
    await(&p.loop, &closed, UCOMM_E_TIMEOUT);
    assert_between(closed.at_ms - due, 0, DEADLINE_MS / 2.0);
    process_resume(&p.peer);
    finish_transfer(&p, &t, UCOMM_E_CANCELED);
    pair_close(&p);
}

// Its adapter runs out of receive buffers, and the sender's has to keep trying.
static void a_stopped_peer_is_waited_for(const setup *given)
{
    (void)given;
    static char bytes[FRAGMENT];
    enum {
        MESSAGES = 300
    };
    pair p;
    tally sent = {0};
    outcome step;
    open_on(&p, UCOMM_LINK_RDMA, rdma_echo_peer);
    process_stop(&p.peer);
    void *source = pattern_new(FRAGMENT, 1);
    for (uint64_t tag = 0; tag < MESSAGES; tag++) {
        assert_ok(ucomm_send(p.near, source, FRAGMENT, OP(.tag = tag), count_result, &sent));
    }
    loop_run_for(&p.loop, MOMENT_MS);
    process_resume(&p.peer);
    for (uint64_t tag = 0; tag < MESSAGES; tag++) {
        start_recv(p.near, bytes, sizeof bytes, OP(.tag_ignore = UINT64_MAX), &step);
        await(&p.loop, &step, UCOMM_OK);
        assert_int_equal(step.tag, tag);
        assert_pattern(bytes, FRAGMENT, 1);
    }
    close_in_order(&p);
    assert_int_equal(sent.failures, 0);
    free(source);
    pair_close(&p);
}

static void a_peer_killed_while_idle_is_lost(const setup *given)
{
    (void)given;
    pair p;
    outcome over;
    open_on(&p, UCOMM_LINK_RDMA, idle_peer);
    watch_close(p.near, &over);
    process_kill(&p.peer);
    await(&p.loop, &over, UCOMM_E_PEER_LOST);
    assert_recovers(&p);
}

// With a connection manager UCX learns of the peer's end by itself, and tears down in another way.
#define THROUGH_RDMACM(test)                                                                                           \
    static void rdmacm_##test(const setup *given)                                                                      \
    {                                                                                                                  \
        setenv("UCOMM_INFINIBAND", "true", 1);                                                                         \
        setenv("UCOMM_RDMACM", "true", 1);                                                                             \
        test(given);                                                                                                   \
    }

THROUGH_RDMACM(every_size_is_echoed)
THROUGH_RDMACM(a_close_delivers_a_burst_in_order)
THROUGH_RDMACM(a_timeout_in_mid_transfer_breaks_the_connection)
THROUGH_RDMACM(a_peer_killed_while_idle_is_lost)
THROUGH_RDMACM(a_peer_killed_in_mid_transfer_is_lost)

// A scenario of test/rma, under one of the setups in remote_access.h.
#define RMA_PATH(path, conditions, scenario)                                                                           \
    static void rma_##path##_##scenario(const setup *given)                                                            \
    {                                                                                                                  \
        (void)given;                                                                                                   \
        scenario(conditions());                                                                                        \
    }
#define RMA_SERVED(scenario) RMA_PATH(served, served_over_rdma, scenario)
#define RMA_BOTH_PATHS(scenario) RMA_SERVED(scenario) RMA_PATH(direct, over_rdma, scenario)
#define RMA_BOTH_PATHS_UNLIMITED(scenario) RMA_SERVED(scenario) RMA_PATH(direct, unlimited_over_rdma, scenario)
#define TEST_BOTH_PATHS(scenario) TEST(rma_served_##scenario, ONCE), TEST(rma_direct_##scenario, ONCE)

RMA_BOTH_PATHS(an_access_outside_the_region_is_refused)
RMA_BOTH_PATHS(each_access_needs_its_right)
RMA_BOTH_PATHS(a_damaged_key_is_refused)
RMA_BOTH_PATHS(the_target_checks_what_a_key_claims)
RMA_BOTH_PATHS(a_stale_or_foreign_key_is_refused)
RMA_BOTH_PATHS(each_operation_changes_its_word_alone)
RMA_BOTH_PATHS_UNLIMITED(ten_thousand_blocks_are_there_at_the_notification)
RMA_BOTH_PATHS_UNLIMITED(a_worker_flush_waits_for_every_endpoint)
RMA_BOTH_PATHS_UNLIMITED(the_target_outlives_an_initiator_that_is_killed)
RMA_SERVED(accesses_fail_when_their_target_is_killed)

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(rdma_is_chosen_without_shared_memory, ONCE),
        TEST(ucx_tls_can_ask_for_rdma, ONCE),
        TEST(every_size_is_echoed, ONCE),
        TEST(no_wake_up_is_lost, ONCE),
        TEST(a_close_delivers_a_burst_in_order, ONCE),
        TEST(large_frames_go_by_rendezvous_among_small_ones, ONCE),
        TEST(a_call_is_answered, ONCE),
        TEST(the_byte_stream_arrives_in_order, ONCE),
        TEST(a_timeout_in_mid_transfer_breaks_the_connection, ONCE),
        TEST(a_timeout_in_mid_transfer_is_survived_on_ud, ONCE),
        TEST(a_stopped_peer_is_waited_for, ONCE),
        TEST(a_close_towards_a_stopped_peer_ends_by_its_deadline, ONCE),
        TEST(a_peer_killed_while_idle_is_lost, ONCE),
        TEST(a_peer_killed_in_mid_transfer_is_lost, ONCE),
        TEST(two_peers_that_read_one_buffer_can_die, ONCE),
        TEST(a_forked_child_has_the_whole_heap, ONCE),
        TEST(abandoned_connects_are_survived, ONCE),
        TEST(each_switch_gives_its_link, ONCE),
        TEST(a_key_of_the_rdma_transport_takes_effect, ONCE),
        TEST(rdmacm_needs_only_one_side_to_ask, ONCE),
        TEST(rdmacm_gives_way_to_addresses_off_the_device, ONCE),
        TEST(rdmacm_survives_abandoned_connects, ONCE),
        TEST(rdmacm_every_size_is_echoed, ONCE),
        TEST(rdmacm_a_close_delivers_a_burst_in_order, ONCE),
        TEST(rdmacm_a_timeout_in_mid_transfer_breaks_the_connection, ONCE),
        TEST(rdmacm_a_peer_killed_while_idle_is_lost, ONCE),
        TEST(rdmacm_a_peer_killed_in_mid_transfer_is_lost, ONCE),
        TEST(a_direct_put_and_get_complete_while_the_target_is_stopped, ONCE),
        TEST(batches_land_before_their_notification_on_both_paths, ONCE),
        TEST(atomics_are_served_and_so_mix_with_the_targets_own, ONCE),
        TEST(a_running_initiator_lets_go_at_a_cancel_and_a_revoke, ONCE),
        TEST(a_revoke_cuts_off_an_initiator_that_is_stopped, ONCE),
        TEST(a_forced_close_abandons_a_direct_transfer, ONCE),
        TEST(a_region_is_direct_with_and_without_rdmacm, ONCE),
        TEST_BOTH_PATHS(an_access_outside_the_region_is_refused),
        TEST_BOTH_PATHS(each_access_needs_its_right),
        TEST_BOTH_PATHS(a_damaged_key_is_refused),
        TEST_BOTH_PATHS(the_target_checks_what_a_key_claims),
        TEST_BOTH_PATHS(a_stale_or_foreign_key_is_refused),
        TEST_BOTH_PATHS(each_operation_changes_its_word_alone),
        TEST_BOTH_PATHS(ten_thousand_blocks_are_there_at_the_notification),
        TEST_BOTH_PATHS(a_worker_flush_waits_for_every_endpoint),
        TEST_BOTH_PATHS(the_target_outlives_an_initiator_that_is_killed),
        TEST(rma_served_accesses_fail_when_their_target_is_killed, ONCE),
        TEST(rma_direct_transfers_fail_when_their_target_is_killed, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
