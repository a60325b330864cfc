// A sender on shared memory that stops, or dies, while it copies a message into the ring.
#include "support/messages.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define SPAN (64 * KIB) // Whole pages, of any size.

static const size_t sizes[] = {64, 600, 20 * KIB}; // In a slot, and in a segment by each kind of copy.

static uint8_t *forbidden;

static void stop_and_then_permit(int number)
{
    (void)number;
    raise(SIGSTOP);
    mprotect(forbidden, SPAN, PROT_READ); // NOLINT(bugprone-signal-handler,cert-sig30-c): it is a bare system call.
}

// The second message's last half is on a page that cannot be read.
static void send_into_a_fault(pair *p)
{
    size_t size = p->setup.size;
    uint8_t *pages = mmap(NULL, 2 * SPAN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(pages != MAP_FAILED);
    forbidden = pages + SPAN;
    uint8_t *source = forbidden - size / 2;
    outcome sent;
    pattern_fill(source, size, 1);
    start_send(p->near, source, size, NULL, &sent);
    await(&p->loop, &sent, UCOMM_OK);

    pattern_fill(source, size, 2);
    assert_int_equal(mprotect(forbidden, SPAN, PROT_NONE), 0);
    signal(SIGSEGV, stop_and_then_permit);
    start_send(p->near, source, size, NULL, &sent);
    await(&p->loop, &sent, UCOMM_OK);
    idle_peer(p);
}

// Returns the buffer of the pending receive.
static uint8_t *stop_sender_in_mid_packet(pair *p, size_t size, outcome *received)
{
    setup unwatched = {.size = size,
                       .endpoint = {.links = UCOMM_LINK_SHARED_MEMORY, .partition_timeout_ms = UINT32_MAX}};
    pair_open_remote(p, &unwatched, send_into_a_fault);
    int state = 0;
    await_true(&p->loop, waitpid(p->peer.pid, &state, WUNTRACED | WNOHANG) == p->peer.pid);
    assert_true(WIFSTOPPED(state));
    assert_next_message(&p->loop, p->near, size, 1);

    uint8_t *target = scratch_allocate(size);
    start_recv(p->near, target, size, NULL, received);
    loop_run_for(&p->loop, 30);
    loop_run_until_quiet(&p->loop);
    assert_int_equal(poll(&(struct pollfd){.fd = ucomm_worker_fd(p->loop.worker), .events = POLLIN}, 1, 100), 0);
    assert_pending(received);
    assert_memory_equal(target, scratch_allocate(size), size);
    return target;
}

static void the_reader_sleeps_until_a_stopped_sender_has_finished(const setup *given)
{
    (void)given;
    for (size_t i = 0; i < COUNT(sizes); i++) {
        pair p;
        outcome received;
        const uint8_t *target = stop_sender_in_mid_packet(&p, sizes[i], &received);
        process_resume(&p.peer);
        await(&p.loop, &received, UCOMM_OK);
        assert_pattern(target, sizes[i], 2);
        pair_close(&p);
    }
}

static void nothing_is_delivered_of_a_killed_senders_packet(const setup *given)
{
    (void)given;
    for (size_t i = 0; i < COUNT(sizes); i++) {
        pair p;
        outcome received;
        const uint8_t *target = stop_sender_in_mid_packet(&p, sizes[i], &received);
        process_kill(&p.peer);
        await(&p.loop, &received, UCOMM_E_PEER_LOST);
        assert_memory_equal(target, scratch_allocate(sizes[i]), sizes[i]);
        pair_close(&p);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_reader_sleeps_until_a_stopped_sender_has_finished, ONCE),
        TEST(nothing_is_delivered_of_a_killed_senders_packet, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
