// One conversation is held again and again, with each of the library's allocations failing in turn. Whatever fails,
// every operation ends once, nothing hangs, what is reported as received is right, and nothing leaks.
#include "failing_allocator.h"
#include "support/support.h"

// More operations than the pool starts with, and of every kind: packed, queued, rendezvous, and too much for a socket.
#define MESSAGES 40
#define ALLOCATIONS_MAX 2000

typedef struct conversation {
    test_loop loop;
    arrivals accepted;
    size_t started;
    tally ended;
    uint8_t *sent;
    struct inbox {
        uint8_t *bytes;
        outcome result;
    } inboxes[MESSAGES];
} conversation;

static size_t size_of(size_t message)
{
    const size_t sizes[] = {8, 8, 500, 20 * KIB, LARGE_SIZE};
    return message == MESSAGES - 1 ? 8 * MIB : sizes[message % COUNT(sizes)];
}

static bool succeeded(int status)
{
    if (status != UCOMM_OK) {
        assert_status(status, UCOMM_E_NO_RESOURCE);
        assert_contains(ucomm_last_error(), "memory");
    }
    return status == UCOMM_OK;
}

static void receive_all(conversation *c)
{
    ucomm_endpoint *server = c->accepted.last;
    for (size_t i = 0; i < MESSAGES; i++) {
        struct inbox *inbox = &c->inboxes[i];
        if (!succeeded(ucomm_recv(server, inbox->bytes, size_of(i), OP(.tag = i), record, &inbox->result))) {
            assert_ok(ucomm_recv(server, inbox->bytes, size_of(i), OP(.tag = i), record, &inbox->result));
        }
    }
}

// Returns how many messages arrived.
static size_t talk(conversation *c, uint32_t link)
{
    ucomm_listener *listener;
    ucomm_endpoint *client;
    outcome connected;
    outcome closed;
    const ucomm_endpoint_options *settings = OPTIONS(endpoint, .links = link);
    if (!succeeded(ucomm_listen(c->loop.worker, "127.0.0.1:0", OPTIONS(listen, .endpoint = settings), record_arrival,
                                &c->accepted, &listener))) {
        return 0;
    }
    char address[UCOMM_ADDRESS_MAX];
    snprintf(address, sizeof address, "localhost:%u", ucomm_listener_port(listener));
    if (!succeeded(ucomm_connect(c->loop.worker, address, OPTIONS(connect, .endpoint = settings), record,
                                 fresh(&connected), &client))) {
        return 0;
    }
    c->started += succeeded(ucomm_endpoint_on_close(client, count_result, &c->ended));
    size_t sends = 0;
    for (size_t i = 0; i < MESSAGES; i++) {
        sends += succeeded(ucomm_send(client, c->sent + i, size_of(i), OP(.tag = i), count_result, &c->ended));
    }
    c->started += sends;
    await_count(&c->loop, &connected.calls, 1);
    assert_int_not_equal(connected.status, UCOMM_E_TIMEOUT);

    // The wait lets messages arrive before their receives, which is when they need memory.
    loop_run_for(&c->loop, 2);
    start_close(client, NULL, &closed);
    size_t arrived = 0;
    while (c->accepted.count == 0 && closed.calls == 0) {
        loop_run_for(&c->loop, 1);
    }
    if (c->accepted.count > 0) {
        receive_all(c);
        for (size_t i = 0; i < MESSAGES; i++) {
            await_count(&c->loop, &c->inboxes[i].result.calls, 1);
            if (c->inboxes[i].result.status == UCOMM_OK) {
                assert_int_equal(memcmp(c->inboxes[i].bytes, c->sent + i, size_of(i)), 0);
                arrived++;
            }
        }
    }
    await_count(&c->loop, &closed.calls, 1);
    assert_int_not_equal(closed.status, UCOMM_E_TIMEOUT);
    if (closed.status == UCOMM_OK && connected.status == UCOMM_OK) {
        assert_int_equal(arrived, sends);
    }
    return arrived;
}

// Returns whether an allocation failed.
static bool converse(uint32_t link, long successes, uint8_t *sent)
{
    conversation *c = allocate(sizeof *c);
    c->sent = sent;
    for (size_t i = 0; i < MESSAGES; i++) {
        c->inboxes[i].bytes = allocate(size_of(i));
    }
    loop_open(&c->loop, DRIVER_EPOLL, NULL, 0);
    allocator_fail_after(successes);
    size_t arrived = talk(c, link);
    loop_close(&c->loop);
    bool has_failed = allocator_has_failed();
    assert_int_equal(c->ended.calls, c->started);
    assert_true(has_failed || arrived == MESSAGES);
    for (size_t i = 0; i < MESSAGES; i++) {
        free(c->inboxes[i].bytes);
    }
    free(c);
    return has_failed;
}

static void each_allocation_of_a_conversation_fails_once(const setup *given)
{
    uint8_t *sent = pattern_new(size_of(MESSAGES - 1) + MESSAGES, 1);
    size_t descriptors = count_fds();
    long successes = 0;
    while (converse(given->endpoint.links, successes, sent)) {
        assert_true(++successes < ALLOCATIONS_MAX);
    }
    assert_true(successes > MESSAGES / 2);
    assert_int_equal(count_fds(), descriptors);
    free(sent);
}

static void each_allocation_of_a_worker_fails_once(const setup *given)
{
    (void)given;
    size_t descriptors = count_fds();
    for (long successes = 0;; successes++) {
        ucomm_worker *worker;
        allocator_fail_after(successes);
        bool is_made = succeeded(ucomm_worker_create(NULL, NULL, &worker));
        assert_int_equal(allocator_has_failed(), !is_made);
        if (is_made) {
            assert_true(successes > 0);
            assert_ok(ucomm_worker_destroy(worker));
            break;
        }
    }
    assert_int_equal(count_fds(), descriptors);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(each_allocation_of_a_worker_fails_once, ONCE),
                               TEST(each_allocation_of_a_conversation_fails_once, EACH_LINK)};
    return RUN_TESTS(tests, argc, argv);
}
