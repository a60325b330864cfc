// A peer that dies is reported, what it had sent can still be received, and other peers never notice.
#include "support/stepped.h"

static void a_killed_peer_is_reported_within_50_ms(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, idle_peer);
    outcome over;
    watch_close(p.near, &over);
    loop_run_for(&p.loop, 5);
    double signaled = now_ms();
    process_kill(&p.peer);
    // How long the kernel takes to tear a process down is not the library's doing.
    double gone = now_ms();
    await(&p.loop, &over, UCOMM_E_PEER_LOST);
    print_message("reported %.1f ms after the signal\n", over.at_ms - signaled);
    assert_between(over.at_ms - gone, 0, 50);
    assert_contains(over.message, ucomm_endpoint_peer_address(p.near));
    pair_close(&p);
}

static void a_loss_ends_every_operation_and_leaves_the_handle(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, idle_peer);
    guarded send;
    guarded receive;
    guarded_send(&send, p.near, LARGE_SIZE, 0);
    guarded_recv(&receive, p.near, given->size, 0);
    process_kill(&p.peer);
    for (int round = 0; round < 2; round++) {
        await(&p.loop, &send.result, UCOMM_E_PEER_LOST);
        await(&p.loop, &receive.result, UCOMM_E_PEER_LOST);
        guarded_free(&send);
        guarded_free(&receive);
        guarded_send(&send, p.near, given->size, 0);
        guarded_recv(&receive, p.near, given->size, 0);
    }
    outcome over;
    outcome closed;
    watch_close(p.near, &over);
    assert_pending(&over);
    start_close(p.near, NULL, &closed);
    await(&p.loop, &closed, UCOMM_E_PEER_LOST);
    assert_ended(&over, UCOMM_E_PEER_LOST);
    pair_close(&p);
    guarded_free(&send);
    guarded_free(&receive);
}

static void a_close_ends_when_the_peer_dies(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, idle_peer);
    process_stop(&p.peer);
    outcome closed;
    assert_ok(ucomm_send(p.near, "", 1, NULL, NULL, NULL));
    start_close(p.near, NULL, &closed);
    loop_run_for(&p.loop, 5);
    process_kill(&p.peer);
    await(&p.loop, &closed, UCOMM_E_PEER_LOST);
    pair_close(&p);
}

#define LAST_WORDS 20

// Announces one large message, sends small ones, and ends without closing.
static void speak_and_exit(pair *p)
{
    static char large[LARGE_SIZE];
    char small[SMALL_SIZE];
    assert_ok(ucomm_send(p->near, large, sizeof large, OP(.tag = 1), NULL, NULL));
    for (size_t i = 0; i < LAST_WORDS; i++) {
        outcome sent;
        pattern_fill(small, sizeof small, i);
        start_send(p->near, small, sizeof small, NULL, &sent);
        await(&p->loop, &sent, UCOMM_OK);
    }
    _exit(0);
}

static void receive_from_the_dead(pair *p, ucomm_endpoint *endpoint)
{
    outcome step;
    watch_close(endpoint, &step);
    await(&p->loop, &step, UCOMM_E_PEER_LOST);
    void *target = allocate(LARGE_SIZE);
    for (size_t i = 0; i < LAST_WORDS; i++) {
        start_recv(endpoint, target, LARGE_SIZE, NULL, &step);
        await(&p->loop, &step, UCOMM_OK);
        assert_pattern(target, SMALL_SIZE, i);
    }
    for (uint64_t tag = 0; tag <= 1; tag++) {
        start_recv(endpoint, target, LARGE_SIZE, OP(.tag = tag), &step);
        await(&p->loop, &step, UCOMM_E_PEER_LOST);
    }
    free(target);
}

static void messages_outlive_their_sender(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, speak_and_exit);
    assert_int_equal(process_wait(&p.peer), 0);
    receive_from_the_dead(&p, p.near);
    pair_close(&p);
}

static void connect_speak_and_exit(pair *p)
{
    outcome connected;
    p->near = start_connect(p, ucomm_endpoint_peer_address(p->near), NULL, &connected);
    speak_and_exit(p);
}

// The server takes one turn at a time with long pauses, so the client is gone as early in the handshake as it can be.
static void messages_outlive_a_sender_that_dies_as_it_connects(const setup *given)
{
    setup without_spin = *given;
    without_spin.spin_us = UCOMM_SPIN_NONE;
    pair p;
    pair_open_remote(&p, &without_spin, connect_speak_and_exit);
    for (double deadline = now_ms() + PATIENCE_MS; p.accepted.count < 2 && now_ms() < deadline;) {
        usleep(20000);
        assert_ok(ucomm_worker_progress(p.loop.worker));
    }
    assert_int_equal(p.accepted.count, 2);
    receive_from_the_dead(&p, p.accepted.last);
    pair_close(&p);
}

// Stalls in the middle of a payload in each direction.
static void stall_in_mid_transfer(pair *p)
{
    guarded send;
    guarded receive;
    guarded_recv(&receive, p->near, BULK_SIZE, 0);
    guarded_send(&send, p->near, BULK_SIZE, 0);
    for (double deadline = now_ms() + PATIENCE_MS; !guarded_has_begun(&receive) && now_ms() < deadline;) {
        assert_ok(ucomm_worker_progress(p->loop.worker));
    }
    process_meet(&p->peer, NULL);
    pause();
}

static void other_peers_never_notice_a_stall_or_a_death(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, echo_peer);
    ucomm_endpoint *bystander = p.near;
    process bystander_process = p.peer;
    pair_connect_remote(&p, stall_in_mid_transfer);
    guarded send;
    guarded receive;
    guarded_send(&send, p.near, BULK_SIZE, 0);
    guarded_recv(&receive, p.near, BULK_SIZE, 0);
    process_meet(&p.peer, &p.loop);
    assert_echo(&p.loop, bystander, given->size);
    process_kill(&p.peer);
    assert_echo(&p.loop, bystander, given->size);
    await(&p.loop, &send.result, UCOMM_E_PEER_LOST);
    await(&p.loop, &receive.result, UCOMM_E_PEER_LOST);
    assert_echo(&p.loop, bystander, given->size);
    p.peer = bystander_process;
    pair_close(&p);
    guarded_free(&send);
    guarded_free(&receive);
}

static void a_stopped_peer_carries_on_when_it_is_resumed(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, echo_peer);
    process_stop(&p.peer);
    guarded send;
    guarded receive;
    guarded_send(&send, p.near, given->size, 0);
    guarded_recv(&receive, p.near, given->size, 0);
    loop_run_for(&p.loop, 50);
    assert_pending(&receive.result);
    process_resume(&p.peer);
    await(&p.loop, &receive.result, UCOMM_OK);
    await(&p.loop, &send.result, UCOMM_OK);
    pair_close(&p);
    guarded_free(&send);
    guarded_free(&receive);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_killed_peer_is_reported_within_50_ms, EACH_LINK | EACH_DRIVER),
        TEST(a_loss_ends_every_operation_and_leaves_the_handle, EACH_LINK | EACH_SIZE),
        TEST(a_close_ends_when_the_peer_dies, EACH_LINK),
        TEST(messages_outlive_their_sender, EACH_LINK),
        TEST(messages_outlive_a_sender_that_dies_as_it_connects, EACH_LINK),
        TEST(other_peers_never_notice_a_stall_or_a_death, EACH_LINK | EACH_SIZE),
        TEST(a_stopped_peer_carries_on_when_it_is_resumed, EACH_LINK | EACH_SIZE),
    };
    return RUN_TESTS(tests, argc, argv);
}
