// Every way of sending against every way of receiving, with seeded random lengths, headers and cuts on both sides.
#include "support/messages.h"

#define SEEDS 24
#define ID 1

typedef enum shape {
    WHOLE,
    GATHERED,
    FRAMED,
    SHAPES
} shape;

typedef struct trial {
    pair *p;
    uint64_t random;
    buffer_list source;
    buffer_list frames; // As the receiver should see them.
    ucomm_op_options sending;
    buffer_list target; // Without buffers if the library places the payload.
    bool is_borrowed;
    outcome sent;
    outcome received;
} trial;

static size_t roll(trial *t, size_t bound)
{
    return random_below(&t->random, bound);
}

static size_t roll_length(trial *t)
{
    const size_t bounds[] = {1, 16, 2000, 2000, 70 * KIB, LARGE_SIZE};
    const size_t fragments[] = {32 * KIB, 64 * KIB};
    return roll(t, 4) == 0 ? fragments[roll(t, 2)] - roll(t, 100) : roll(t, bounds[roll(t, COUNT(bounds))]);
}

static size_t roll_count(trial *t)
{
    const size_t bounds[] = {2, 8, 8, 100, 9000};
    return 1 + roll(t, bounds[roll(t, COUNT(bounds))]);
}

static void choose_target(trial *t, size_t count)
{
    t->target = list_cut_at_random(t->source.length + roll(t, 2) * roll(t, 100), count, &t->random);
}

static void send_tagged(trial *t)
{
    if (t->source.count == 1 && t->sending.flags == 0) {
        assert_ok(ucomm_send(t->p->near, t->source.buffers[0].data, t->source.length, &t->sending, INTO(&t->sent)));
    } else {
        assert_ok(ucomm_sendv(t->p->near, ALL_OF(t->source), &t->sending, INTO(&t->sent)));
    }
    if (roll(t, 2) == 0) { // Otherwise the receive is posted before the message arrives.
        loop_run_until_quiet(&t->p->loop);
    }
}

static ucomm_endpoint *roll_receiver(trial *t)
{
    return roll(t, 2) == 0 ? t->p->far : ucomm_worker_any_endpoint(t->p->loop.worker);
}

static void receive_claim(trial *t, ucomm_claim *claim)
{
    if (roll(t, 2) == 0) {
        choose_target(t, roll_count(t));
    }
    assert_ok(ucomm_claim_recv(claim, ALL_OF(t->target), OP(.flags = t->target.buffers ? 0 : UCOMM_RECV_ALLOCATE),
                               INTO(&t->received)));
}

static void into_one_buffer(trial *t)
{
    send_tagged(t);
    choose_target(t, 1);
    assert_ok(ucomm_recv(roll_receiver(t), t->target.buffers[0].data, t->target.length, NULL, INTO(&t->received)));
}

static void into_a_list(trial *t)
{
    send_tagged(t);
    choose_target(t, roll_count(t));
    assert_ok(ucomm_recvv(roll_receiver(t), ALL_OF(t->target), NULL, INTO(&t->received)));
}

static void into_an_allocation(trial *t)
{
    send_tagged(t);
    assert_ok(ucomm_recv(roll_receiver(t), NULL, 0, OP(.flags = UCOMM_RECV_ALLOCATE), INTO(&t->received)));
}

static void through_a_claim(trial *t)
{
    send_tagged(t);
    receive_claim(t, await_claim(&t->p->loop, roll_receiver(t), 0));
}

static void to_a_handler(trial *t)
{
    t->is_borrowed = roll(t, 2) == 0;
    assert_ok(ucomm_worker_set_handler(t->p->loop.worker, ID, OP(.flags = t->is_borrowed ? 0 : UCOMM_RECV_ALLOCATE),
                                       INTO(&t->received)));
    assert_ok(ucomm_send_to_handler(t->p->near, ID, ALL_OF(t->source), &t->sending, INTO(&t->sent)));
}

static void through_a_handlers_claim(trial *t)
{
    mailbox *box = mailbox_open(t->p, ID, OP(.flags = UCOMM_RECV_CLAIM));
    assert_ok(ucomm_send_to_handler(t->p->near, ID, ALL_OF(t->source), &t->sending, INTO(&t->sent)));
    await_count(&t->p->loop, &box->count, 1);
    receive_claim(t, box->messages[0].claim);
}

static void as_a_request(trial *t)
{
    t->is_borrowed = true;
    assert_ok(ucomm_worker_set_handler(t->p->loop.worker, ID, NULL, INTO(&t->received)));
    assert_ok(ucomm_call(t->p->near, ID, ALL_OF(t->source), NULL, 0, &t->sending, INTO(&t->sent)));
    await(&t->p->loop, &t->received, UCOMM_OK);
    assert_ok(ucomm_reply(t->p->loop.worker, t->received.call, NULL, 0, NULL, NULL, NULL));
}

static void as_a_reply(trial *t)
{
    mailbox *box = mailbox_open(t->p, ID, NULL);
    if (roll(t, 2) == 0) {
        choose_target(t, 1);
    }
    assert_ok(ucomm_call(t->p->far, ID, NULL, 0, t->target.buffers ? t->target.buffers[0].data : NULL, t->target.length,
                         OP(.flags = t->target.buffers ? 0 : UCOMM_RECV_ALLOCATE), INTO(&t->received)));
    await_count(&t->p->loop, &box->count, 1);
    assert_ok(ucomm_reply(t->p->loop.worker, box->messages[0].call, ALL_OF(t->source), &t->sending, INTO(&t->sent)));
}

static void (*const ways[])(trial *t) = {into_one_buffer, into_a_list,  into_an_allocation,       through_a_claim,
                                         to_a_handler,    as_a_request, through_a_handlers_claim, as_a_reply};

static void run_trial(pair *p, shape how, size_t way, uint64_t seed)
{
    trial t = {.p = p, .random = seed};
    size_t length = roll_length(&t);
    size_t header_length = roll(&t, 2) == 0 ? 0 : roll_length(&t) % (UCOMM_HEADER_MAX + 1);
    t.source = list_filled(list_cut_at_random(length, how == WHOLE ? 1 : roll_count(&t), &t.random), seed);
    t.frames = how == FRAMED ? t.source : LIST(length);
    t.sending = *OP(.flags = how == FRAMED ? UCOMM_SEND_FRAMES : 0, HEADER(header_length, ~seed));
    ways[way](&t);
    await(&p->loop, &t.received, UCOMM_OK);
    await(&p->loop, &t.sent, UCOMM_OK);

    assert_ptr_equal(t.received.endpoint, p->far);
    assert_int_equal(t.received.length, length);
    assert_header(&t.received, header_length, ~seed);
    if (t.target.buffers) {
        assert_list_holds(t.target, length, seed);
        if (how == FRAMED || header_length > 0) {
            assert_described(&t.received, t.frames);
        }
    } else {
        assert_placed(&t.received, t.frames, seed);
        if (!t.is_borrowed) {
            free_blocks(&t.received, NULL);
        }
    }
    assert_ok(ucomm_worker_set_handler(p->loop.worker, ID, NULL, NULL, NULL));
    scratch_release();
}

static void every_way_of_sending_goes_with_every_way_of_receiving(const setup *given)
{
    const uint64_t limits[] = {0, 1, 40 * KIB};
    uint64_t seed = 0;
    for (size_t i = 0; i < COUNT(limits); i++) {
        setup limited = *given;
        limited.endpoint.unclaimed_limit = limits[i];
        pair p;
        pair_open(&p, &limited);
        for (size_t j = 0; j < SEEDS / COUNT(limits) * SHAPES * COUNT(ways); j++) {
            run_trial(&p, (shape)(j % SHAPES), j / SHAPES % COUNT(ways), seed++);
        }
        pair_close(&p);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(every_way_of_sending_goes_with_every_way_of_receiving, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
