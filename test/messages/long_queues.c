// Thousands of tags that are matched out of order, where the library works ahead, behave as a few do.
#include "support/messages.h"

#include <unistd.h>

#define DEPTH 10000 // Their receives fill two huge pages.
#define SPARE_TAG ((uint64_t)DEPTH)

static uint64_t *numbers_in_order(size_t count)
{
    uint64_t *numbers = scratch_allocate(count * sizeof *numbers);
    for (size_t i = 0; i < count; i++) {
        numbers[i] = i;
    }
    return numbers;
}

static uint64_t *shuffled_numbers(size_t count)
{
    uint64_t *numbers = numbers_in_order(count);
    uint64_t random = count;
    for (size_t left = count; left > 1; left--) {
        uint64_t *chosen = &numbers[random_below(&random, left)];
        uint64_t last = numbers[left - 1];
        numbers[left - 1] = *chosen;
        *chosen = last;
    }
    return numbers;
}

static void send_number(pair *p, uint64_t tag, uint64_t number)
{
    assert_ok(ucomm_send(p->near, scratch_copy(&number, sizeof number), sizeof number, OP(.tag = tag), NULL, NULL));
}

static void open_with_room(pair *p, const setup *given, size_t messages)
{
    setup roomy = *given;
    roomy.endpoint.unclaimed_limit = messages * KIB;
    pair_open(p, &roomy);
}

// Every tag below `depth` waits at `far` with itself as its message, and the queue has been searched.
static void open_with_long_queue(pair *p, const setup *given, size_t depth)
{
    open_with_room(p, given, depth);
    for (uint64_t tag = 0; tag <= depth; tag++) {
        send_number(p, tag, tag);
    }
    outcome last;
    assert_ok(ucomm_probe(p->far, OP(.tag = depth), record, fresh(&last)));
    await(&p->loop, &last, UCOMM_OK);
    start_recv(p->far, scratch_allocate(sizeof(uint64_t)), sizeof(uint64_t), OP(.tag = depth), &last);
    await(&p->loop, &last, UCOMM_OK);
}

typedef struct receipt {
    outcome result;
    uint64_t number;
} receipt;

static void start_receipt(ucomm_endpoint *endpoint, const ucomm_op_options *options, receipt *into)
{
    into->number = UINT64_MAX;
    start_recv(endpoint, &into->number, sizeof into->number, options, &into->result);
}

#define await_number(p, receipt, expected)                                                                             \
    (await(&(p)->loop, &(receipt)->result, UCOMM_OK), assert_int_equal((receipt)->number, expected))

static void queued_messages_are_received_in_any_order(const setup *given)
{
    enum {
        DEEP = 70000 // The index of their tags fills huge pages.
    };
    pair p;
    open_with_long_queue(&p, given, DEEP);
    uint64_t *tags = shuffled_numbers(DEEP);
    uint64_t *got = scratch_allocate(DEEP * sizeof *got);
    tally received = {0};
    for (size_t i = 0; i < DEEP; i++) {
        assert_ok(ucomm_recv(p.far, &got[i], sizeof got[i], OP(.tag = tags[i]), count_result, &received));
    }
    await_count(&p.loop, &received.calls, DEEP);
    assert_int_equal(received.failures, 0);
    assert_memory_equal(got, tags, DEEP * sizeof *got);
    assert_no_message(&p.loop, p.far);
    pair_close(&p);
}

static void posted_receives_are_matched_in_any_order_and_those_of_one_tag_in_turn(const setup *given)
{
    const size_t count = 2 * (size_t)DEPTH;
    pair p;
    open_with_room(&p, given, count);
    uint64_t *got = scratch_allocate(count * sizeof *got);
    tally received = {0};
    for (size_t i = 0; i < count; i++) {
        assert_ok(ucomm_recv(p.far, &got[i], sizeof got[i], OP(.tag = i / 2), count_result, &received));
    }
    uint64_t *tags = shuffled_numbers(DEPTH);
    for (size_t i = 0; i < count; i++) {
        send_number(&p, tags[i / 2], 2 * tags[i / 2] + i % 2);
    }
    await_count(&p.loop, &received.calls, count);
    assert_int_equal(received.failures, 0);
    assert_memory_equal(got, numbers_in_order(count), count * sizeof *got);
    pair_close(&p);
}

static void nothing_overtakes_a_receive(const setup *given)
{
    pair p;
    open_with_long_queue(&p, given, DEPTH);
    receipt exact;
    receipt later;
    start_receipt(p.far, OP(.tag = 0), &exact);
    start_receipt(p.far, OP(.tag_ignore = UINT64_MAX), &later);
    await_number(&p, &exact, 0);
    await_number(&p, &later, 1);

    start_receipt(p.far, OP(.tag = 2), &exact);
    start_receipt(ucomm_worker_any_endpoint(p.loop.worker), OP(.tag_ignore = UINT64_MAX), &later);
    await_number(&p, &exact, 2);
    await_number(&p, &later, 3);

    start_receipt(p.far, OP(.tag = 500), &exact);
    assert_status(ucomm_try_probe(p.far, OP(.tag = 500), NULL, NULL, NULL), UCOMM_E_NOT_FOUND);
    await_number(&p, &exact, 500);

    start_receipt(p.far, OP(.tag = SPARE_TAG), &exact);
    start_receipt(p.far, OP(.tag = SPARE_TAG), &later);
    send_number(&p, SPARE_TAG, 1);
    send_number(&p, SPARE_TAG, 2);
    await_number(&p, &exact, 1);
    await_number(&p, &later, 2);
    pair_close(&p);
}

static void only_a_receive_without_a_message_is_canceled_or_times_out(const setup *given)
{
    pair p;
    open_with_long_queue(&p, given, DEPTH);
    ucomm_op_id id = 0;
    receipt matched;
    receipt unmatched;
    start_receipt(p.far, OP(.tag = 500, .id = &id), &matched);
    assert_status(ucomm_cancel(p.loop.worker, id), UCOMM_E_NOT_FOUND);
    start_receipt(p.far, OP(.tag = SPARE_TAG, .id = &id), &unmatched);
    assert_ok(ucomm_cancel(p.loop.worker, id));
    await_number(&p, &matched, 500);
    await(&p.loop, &unmatched.result, UCOMM_E_CANCELED);

    start_receipt(p.far, OP(.tag = 501, .timeout_ms = 1), &matched);
    start_receipt(p.far, OP(.tag = SPARE_TAG, .timeout_ms = 1), &unmatched);
    usleep(5000);
    await_number(&p, &matched, 501);
    await(&p.loop, &unmatched.result, UCOMM_E_TIMEOUT);
    pair_close(&p);
}

typedef void ending(pair *p);

static void check_receives_just_before(const setup *given, ending *end, int status_of_unmatched)
{
    pair p;
    open_with_long_queue(&p, given, DEPTH);
    receipt matched;
    receipt unmatched;
    start_receipt(p.far, OP(.tag = 500), &matched);
    start_receipt(p.far, OP(.tag = SPARE_TAG), &unmatched);
    end(&p);
    if (end != pair_close) {
        await_count(&p.loop, &unmatched.result.calls, 1);
        pair_close(&p);
    }
    assert_ended(&matched.result, UCOMM_OK);
    assert_int_equal(matched.number, 500);
    assert_ended(&unmatched.result, status_of_unmatched);
}

static void close_receiver(pair *p)
{
    assert_ok(ucomm_endpoint_close(p->far, NULL, NULL, NULL));
}

static void force_receiver(pair *p)
{
    ucomm_close_options forced = {.struct_size = sizeof forced, .flags = UCOMM_CLOSE_FORCE};
    assert_ok(ucomm_endpoint_close(p->far, &forced, NULL, NULL));
}

static void close_sender(pair *p)
{
    assert_ok(ucomm_endpoint_close(p->near, NULL, NULL, NULL));
}

static void a_receive_gets_its_message_however_the_endpoint_then_ends(const setup *given)
{
    check_receives_just_before(given, close_receiver, UCOMM_E_CANCELED);
    check_receives_just_before(given, force_receiver, UCOMM_E_CANCELED);
    check_receives_just_before(given, close_sender, UCOMM_E_CLOSED);
    check_receives_just_before(given, pair_close, UCOMM_E_CANCELED);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(queued_messages_are_received_in_any_order, ONCE),
        TEST(posted_receives_are_matched_in_any_order_and_those_of_one_tag_in_turn, EACH_LINK),
        TEST(nothing_overtakes_a_receive, ONCE),
        TEST(only_a_receive_without_a_message_is_canceled_or_times_out, ONCE),
        TEST(a_receive_gets_its_message_however_the_endpoint_then_ends, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
