// Messages in a process whose kernel faults. Built for the test double, and for a real GPU.
#include "duet.h"
#include "kernel.h"

static void assert_host_traffic_and_close(duet *d)
{
    pair_connect(&d->pair);
    assert_transfer(&d->pair.loop, d->pair.near, d->pair.far, SMALL_SIZE);
    assert_transfer(&d->pair.loop, d->pair.far, d->pair.near, LARGE_SIZE);
    duet_close(d);
}

static void send_host_message(pair *p, void *unused)
{
    static char bytes[LARGE_SIZE];
    (void)unused;
    pattern_fill(bytes, sizeof bytes, 1);
    assert_ok(ucomm_send(p->near, bytes, sizeof bytes, NULL, NULL, NULL));
}

static void assert_connection_lives(duet *d)
{
    outcome received;
    void *bytes = allocate(LARGE_SIZE);
    run_errand(&d->pair, send_host_message, NULL, 0);
    start_recv(d->pair.near, bytes, LARGE_SIZE, NULL, &received);
    await_in_turns(&d->pair, &received, UCOMM_OK);
    assert_pattern(bytes, LARGE_SIZE, 1);
    free(bytes);
}

static void assert_both_fail(duet *d)
{
    assert_status(duet_await(d, SELF), UCOMM_E_DEVICE);
    assert_contains(duet_outcome()->message, "CUDA");
    assert_status(duet_await(d, PEER), UCOMM_E_PEER_LOST);
    assert_host_traffic_and_close(d);
}

// The driver must still tell what the buffer is. If the library took it for host memory, the process would crash.
OWN_PROCESS_TEST(a_call_after_a_fault_is_refused)
{
    duet d;
    duet_open(&d, given);
    duet_fault();
    const size_t sizes[] = {SMALL_SIZE, DUET_SIZE};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        assert_status(ucomm_send(d.pair.near, duet_buffer()->data, sizes[i], NULL, NULL, NULL), UCOMM_E_DEVICE);
        assert_status(ucomm_recv(d.pair.near, duet_buffer()->data, sizes[i], NULL, NULL, NULL), UCOMM_E_DEVICE);
    }
    assert_connection_lives(&d);
    assert_host_traffic_and_close(&d);
}

OWN_PROCESS_TEST(a_fault_ends_the_operations_that_wait_for_its_stream)
{
    duet d;
    outcome sent;
    outcome received;
    duet_open(&d, given);
    char *data = duet_buffer()->data;
    cudaStream_t stream = stream_on(0);
    kernel *slow = kernel_start(stream);
    kernel_fault(stream);
    start_send(d.pair.near, data, MIB, OP(.stream = stream), &sent);
    start_recv(d.pair.near, data + MIB, MIB, OP(.stream = stream), &received);
    take_turn(&d.pair, NULL);
    assert_waits(d.pair.loop.worker, &sent, "send", "stream");
    assert_waits(d.pair.loop.worker, &received, "receive", "stream");
    assert_int_not_equal(kernel_end(slow), cudaSuccess);
    duet_expect_fault();
    await(&d.pair.loop, &sent, UCOMM_E_DEVICE);
    await(&d.pair.loop, &received, UCOMM_E_DEVICE);
    assert_true(sent.undelivered);
    cudaStreamDestroy(stream); // It may report the fault again.
    assert_connection_lives(&d);
    assert_host_traffic_and_close(&d);
}

// With no stream to wait for, it is a copy that meets the fault.
static void fault_before(const setup *given, who sender)
{
    duet d;
    duet_open(&d, given);
    duet_fault();
    duet_start(&d, sender, OP(.flags = UCOMM_BUFFER_READY));
    assert_both_fail(&d);
}

OWN_PROCESS_TEST(a_ready_buffer_cannot_be_received_into_after_a_fault)
{
    fault_before(given, PEER);
}

OWN_PROCESS_TEST(a_ready_buffer_cannot_be_staged_after_a_fault)
{
    fault_before(given, SELF);
}

static void fault_midway(duet *d, const setup *given, who sender)
{
    duet_open(d, given);
    duet_start(d, sender, NULL);
    duet_run_until(d, wants_ipc(given) ? HANDLES_SENT : PARTLY_STAGED);
    duet_fault();
}

OWN_PROCESS_TEST(a_receivers_fault_ends_both_sides)
{
    duet d;
    fault_midway(&d, given, PEER);
    assert_both_fail(&d);
}

OWN_PROCESS_TEST(a_senders_fault_ends_both_sides)
{
    duet d;
    fault_midway(&d, given, SELF);
    assert_both_fail(&d);
}

// The copy is the receiver's, in a context that is sound, and the sender's memory lasts as long as its context.
OWN_PROCESS_TEST(a_senders_fault_spoils_no_message_that_it_has_exported)
{
    duet d;
    fault_midway(&d, given, SELF);
    assert_ok(duet_await(&d, PEER));
    assert_ok(duet_await(&d, SELF));
    assert_host_traffic_and_close(&d);
}

OWN_PROCESS_TEST(a_worker_can_be_destroyed_before_it_has_seen_the_fault)
{
    duet d;
    duet_open(&d, given);
    duet_start(&d, PEER, NULL);
    duet_run_until(&d, wants_ipc(given) ? COPY_STARTED : PARTLY_STAGED);
    duet_fault();
    duet_destroy_worker(&d);
    // Which of the two depends on whether a copy was still running.
    assert_ended(duet_outcome(), duet_outcome()->status == UCOMM_E_DEVICE ? UCOMM_E_DEVICE : UCOMM_E_CANCELED);
    assert_status(duet_await(&d, PEER), UCOMM_E_PEER_LOST);
    duet_close(&d);
}

int main(int argc, char **argv)
{
    skip_without_gpus(1);
    const test_case tests[] = {
        TEST(a_call_after_a_fault_is_refused, ONCE),
        TEST(a_fault_ends_the_operations_that_wait_for_its_stream, ONCE),
        STAGED_AND_BY_IPC(a_ready_buffer_cannot_be_received_into_after_a_fault),
        TEST(a_ready_buffer_cannot_be_staged_after_a_fault, EACH_LINK),
        STAGED_AND_BY_IPC(a_receivers_fault_ends_both_sides),
        TEST(a_senders_fault_ends_both_sides, EACH_LINK),
        BY_IPC_ONLY(a_senders_fault_spoils_no_message_that_it_has_exported),
        STAGED_AND_BY_IPC(a_worker_can_be_destroyed_before_it_has_seen_the_fault),
    };
    return RUN_TESTS(tests, argc, argv);
}
