// Which message a receive gets: tags, buffers that are too small, and discarding.
#include "support/support.h"

#define TOP_BIT (UINT64_C(1) << 63)

static const uint64_t sent_tags[] = {0, 1, TOP_BIT | 1, 0x1200, 0x1234, 1, UINT64_MAX, UINT64_C(1) << 32};

// The same messages match whether the receives or the sends come first.
static const struct {
    uint64_t tag;
    uint64_t ignore;
    size_t message;
} receives[] = {
    {UINT64_C(1) << 32, 0, 7}, {TOP_BIT | 1, 0, 2}, {0x12ff, 0xff, 3},   {1, 0, 1},
    {UINT64_MAX, 0, 6},        {1, 0, 5},           {77, UINT64_MAX, 0}, {0x1200, 0xff, 4},
};

static void match_tags(const setup *given, bool sends_first)
{
    pair p;
    pair_open(&p, given);
    size_t size = given->size;
    char *sources = allocate(COUNT(sent_tags) * size);
    char *targets = allocate(COUNT(receives) * size);
    outcome received[COUNT(receives)];
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT(receives); i++) {
            if (sends_first == (round == 0)) {
                pattern_fill(sources + i * size, size, i);
                assert_ok(ucomm_send(p.near, sources + i * size, size, OP(.tag = sent_tags[i]), NULL, NULL));
            } else {
                start_recv(p.far, targets + i * size, size,
                           OP(.tag = receives[i].tag, .tag_ignore = receives[i].ignore), &received[i]);
            }
        }
        loop_run_for(&p.loop, 5);
    }
    for (size_t i = 0; i < COUNT(receives); i++) {
        await(&p.loop, &received[i], UCOMM_OK);
        assert_int_equal(received[i].tag, sent_tags[receives[i].message]);
        assert_pattern(targets + i * size, size, receives[i].message);
    }
    pair_close(&p);
    free(sources);
    free(targets);
}

static void tags_pick_among_waiting_messages(const setup *given)
{
    match_tags(given, true);
}

static void tags_pick_among_posted_receives(const setup *given)
{
    match_tags(given, false);
}

static void a_receive_ignores_other_tags_and_other_endpoints(const setup *given)
{
    pair p;
    pair_open(&p, given);
    outcome other_tag;
    outcome other_endpoint;
    start_recv(p.far, NULL, 0, OP(.tag_ignore = UINT64_MAX), &other_endpoint);
    pair_connect(&p);
    start_recv(p.far, NULL, 0, OP(.tag = 5), &other_tag);
    assert_transfer(&p.loop, p.near, p.far, given->size);
    assert_pending(&other_tag);
    assert_pending(&other_endpoint);
    pair_close(&p);
    assert_ended(&other_tag, UCOMM_E_CANCELED);
    assert_int_equal(other_tag.tag, 5);
}

static void a_message_that_does_not_fit_keeps_its_place(const setup *given)
{
    pair p;
    pair_open(&p, given);
    size_t size = given->size;
    void *source = pattern_new(size, 1);
    void *target = pattern_new(size, 2);
    outcome received;
    start_recv(p.far, target, size - 1, OP(.tag_ignore = UINT64_MAX), &received);
    assert_ok(ucomm_send(p.near, source, size, OP(.tag = 7), NULL, NULL));
    assert_ok(ucomm_send(p.near, "later", 5, OP(.tag = 7), NULL, NULL));
    await(&p.loop, &received, UCOMM_E_TOO_SMALL);
    assert_int_equal(received.length, size);
    assert_int_equal(received.tag, 7);
    assert_pattern(target, size, 2);
    for (size_t length = size - 1; length <= size; length++) {
        char number[24];
        snprintf(number, sizeof number, "%zu", length);
        assert_contains(received.message, number);
    }

    start_recv(p.far, NULL, 0, OP(.tag = 7), &received);
    await(&p.loop, &received, UCOMM_E_TOO_SMALL);
    assert_int_equal(received.length, size);
    start_recv(p.far, target, size, OP(.tag = 7), &received);
    await(&p.loop, &received, UCOMM_OK);
    assert_pattern(target, size, 1);
    pair_close(&p);
    free(source);
    free(target);
}

static void a_message_that_does_not_fit_goes_to_the_next_posted_receive(const setup *given)
{
    pair p;
    pair_open(&p, given);
    outcome too_small;
    start_recv(p.far, NULL, 0, OP(.tag_ignore = UINT64_MAX), &too_small);
    assert_transfer(&p.loop, p.near, p.far, given->size);
    await(&p.loop, &too_small, UCOMM_E_TOO_SMALL);
    pair_close(&p);
}

static void discarding_drops_one_message(const setup *given)
{
    pair p;
    pair_open(&p, given);
    void *source = pattern_new(given->size, 1);
    char target[8] = "unset";
    outcome sent;
    outcome received;
    start_send(p.near, source, given->size, NULL, &sent);
    assert_ok(ucomm_send(p.near, "next", 5, NULL, NULL, NULL));
    start_recv(p.far, target, sizeof target, OP(.flags = UCOMM_RECV_DISCARD), &received);
    await(&p.loop, &received, UCOMM_OK);
    await(&p.loop, &sent, UCOMM_OK);
    assert_int_equal(received.length, given->size);
    assert_string_equal(target, "unset");
    start_recv(p.far, target, sizeof target, NULL, &received);
    await(&p.loop, &received, UCOMM_OK);
    assert_string_equal(target, "next");
    pair_close(&p);
    free(source);
}

static void a_pool_of_receives_can_drop_a_message_that_is_too_long(const setup *given)
{
    pair p;
    pair_open(&p, given);
    char rooms[2][8] = {"", ""};
    outcome received[2];
    outcome sent;
    for (size_t i = 0; i < COUNT(rooms); i++) {
        start_recv(p.far, rooms[i], sizeof rooms[i], OP(.flags = UCOMM_RECV_DROP_TOO_LONG), &received[i]);
    }
    void *too_long = pattern_new(given->size, 1);
    start_send(p.near, too_long, given->size, NULL, &sent);
    assert_ok(ucomm_send(p.near, "fits", 5, NULL, NULL, NULL));
    await(&p.loop, &received[0], UCOMM_E_TOO_SMALL);
    assert_int_equal(received[0].length, given->size);
    assert_contains(received[0].message, "dropped");
    await(&p.loop, &received[1], UCOMM_OK);
    await(&p.loop, &sent, UCOMM_OK);
    assert_string_equal(rooms[0], "");
    assert_string_equal(rooms[1], "fits");
    pair_close(&p);
    free(too_long);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(tags_pick_among_waiting_messages, EACH_LINK | EACH_SIZE),
        TEST(tags_pick_among_posted_receives, EACH_LINK | EACH_SIZE),
        TEST(a_receive_ignores_other_tags_and_other_endpoints, EACH_LINK | EACH_SIZE),
        TEST(a_message_that_does_not_fit_keeps_its_place, EACH_LINK | EACH_SIZE),
        TEST(a_message_that_does_not_fit_goes_to_the_next_posted_receive, EACH_LINK | EACH_SIZE),
        TEST(a_pool_of_receives_can_drop_a_message_that_is_too_long, EACH_LINK | EACH_SIZE),
        TEST(discarding_drops_one_message, EACH_LINK | EACH_SIZE),
    };
    return RUN_TESTS(tests, argc, argv);
}
