// Messages match receives in the order sent, whatever their sizes and whichever side is first.
#include "support/support.h"

// More than the announcements that an endpoint keeps, and more bytes than its credit.
#define BURST 3000

typedef struct burst {
    size_t sizes[BURST];
    void *buffers[BURST];
    outcome results[BURST];
} burst;

static burst *burst_new(void)
{
    static const size_t ceilings[] = {2, 100, 100, 100, 1100, 1100, 1100, 9000, 9000, 70000};
    burst *messages = allocate(sizeof *messages);
    uint64_t random = 1;
    for (size_t i = 0; i < BURST; i++) {
        size_t ceiling = i % 100 == 50 ? 400 * KIB : ceilings[random_next(&random) % COUNT(ceilings)];
        messages->sizes[i] = random_next(&random) % ceiling;
        messages->buffers[i] = allocate(messages->sizes[i]);
    }
    return messages;
}

static burst *send_burst(ucomm_endpoint *endpoint)
{
    burst *messages = burst_new();
    for (size_t i = 0; i < BURST; i++) {
        pattern_fill(messages->buffers[i], messages->sizes[i], i);
        start_send(endpoint, messages->buffers[i], messages->sizes[i], OP(.tag = i), &messages->results[i]);
    }
    return messages;
}

static burst *receive_burst(ucomm_endpoint *endpoint)
{
    burst *messages = burst_new();
    for (size_t i = 0; i < BURST; i++) {
        start_recv(endpoint, messages->buffers[i], messages->sizes[i], OP(.tag_ignore = UINT64_MAX),
                   &messages->results[i]);
    }
    return messages;
}

static void check_and_free(test_loop *loop, burst *messages)
{
    for (size_t i = 0; i < BURST; i++) {
        await(loop, &messages->results[i], UCOMM_OK);
        assert_int_equal(messages->results[i].tag, i);
        assert_int_equal(messages->results[i].length, messages->sizes[i]);
        assert_pattern(messages->buffers[i], messages->sizes[i], i);
        free(messages->buffers[i]);
    }
    free(messages);
}

static void exchange_bursts(pair *p)
{
    burst *incoming = receive_burst(p->near);
    burst *outgoing = send_burst(p->near);
    check_and_free(&p->loop, incoming);
    check_and_free(&p->loop, outgoing);
    process_meet(&p->peer, &p->loop);
}

static void crossing_bursts_keep_their_order(const setup *given)
{
    pair p;
    pair_open_remote(&p, given, exchange_bursts);
    exchange_bursts(&p);
    pair_close(&p);
}

static void a_burst_that_waited_keeps_its_order(const setup *given)
{
    pair p;
    pair_open(&p, given);
    burst *outgoing = send_burst(p.near);
    loop_run_for(&p.loop, 50);
    check_and_free(&p.loop, receive_burst(p.far));
    check_and_free(&p.loop, outgoing);
    pair_close(&p);
}

static void a_burst_sent_before_the_connection_is_up_keeps_its_order(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    outcome connected;
    burst *outgoing = send_burst(start_connect(&p, ucomm_listener_address(p.listener), NULL, &connected));
    await_count(&p.loop, &p.accepted.count, 1);
    check_and_free(&p.loop, receive_burst(p.accepted.last));
    check_and_free(&p.loop, outgoing);
    assert_ended(&connected, UCOMM_OK);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(crossing_bursts_keep_their_order, EACH_LINK | EACH_DRIVER),
        TEST(a_burst_that_waited_keeps_its_order, EACH_LINK),
        TEST(a_burst_sent_before_the_connection_is_up_keeps_its_order, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
