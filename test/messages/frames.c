// Messages made of frames, and lists of buffers on either side.
#include "support/messages.h"

#define AS_FRAMES(...) OP(.flags = UCOMM_SEND_FRAMES, __VA_ARGS__)

static void up_to_eight_frames_keep_their_sizes_and_kinds(const setup *given)
{
    const size_t lengths[] = {given->size, 0, 1, 64 * KIB, 0, 0, 4 * KIB + 1, 0};
    pair p;
    pair_open(&p, given);
    for (size_t count = 0; count <= COUNT(lengths); count++) {
        buffer_list source = list_filled(list_of(lengths, count), count);
        outcome sent;
        outcome received;
        assert_ok(ucomm_sendv(p.near, ALL_OF(source), AS_FRAMES(HEADER(count, 9)), INTO(&sent)));
        assert_ok(ucomm_recv(p.far, NULL, 0, OP(.flags = UCOMM_RECV_ALLOCATE), INTO(&received)));
        await(&p.loop, &received, UCOMM_OK);
        await(&p.loop, &sent, UCOMM_OK);
        assert_int_equal(sent.length, source.length);
        assert_header(&received, count, 9);
        assert_placed(&received, source, count);
        free_blocks(&received, NULL);
    }
    pair_close(&p);
}

static void frames_without_a_byte_are_eager(const setup *given)
{
    pair p;
    pair_open(&p, given);
    for (size_t count = 0; count < 3; count++) {
        buffer_list source = list_even(count, 0);
        outcome sent;
        outcome received;
        assert_ok(ucomm_sendv(p.near, count > 0 ? source.buffers : NULL, count, AS_FRAMES(), INTO(&sent)));
        await(&p.loop, &sent, UCOMM_OK);
        assert_ok(ucomm_recv(p.far, NULL, 0, NULL, INTO(&received)));
        await(&p.loop, &received, UCOMM_OK);
        assert_described(&received, source);
    }
    pair_close(&p);
}

// Returns whether the send completed with no receive posted.
static bool is_eager(pair *p, buffer_list source, const ucomm_op_options *options)
{
    outcome sent;
    outcome received;
    assert_ok(ucomm_sendv(p->near, ALL_OF(list_filled(source, 1)), options, INTO(&sent)));
    loop_run_until_quiet(&p->loop);
    bool has_completed = sent.calls > 0;
    assert_ok(ucomm_recv(p->far, NULL, 0, OP(.flags = UCOMM_RECV_ALLOCATE), INTO(&received)));
    await(&p->loop, &received, UCOMM_OK);
    await(&p->loop, &sent, UCOMM_OK);
    assert_placed(&received, source, 1);
    assert_header(&received, options->header_length, 2);
    free_blocks(&received, NULL);
    return has_completed;
}

static void the_eager_limit_is_exact_with_and_without_frames(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    outcome connected;
    plain_port unused = plain_bind();
    assert_int_equal(ucomm_endpoint_eager_limit(NULL), 0);
    assert_int_equal(ucomm_endpoint_eager_limit(start_connect(&p, unused.address, NULL, &connected)), 0);
    pair_connect(&p);
    size_t limit = ucomm_endpoint_eager_limit(p.near);
    assert_int_equal(limit, given->endpoint.links == UCOMM_LINK_SHARED_MEMORY ? 32 * KIB : 64 * KIB);
    for (size_t excess = 0; excess < 2; excess++) {
        assert_int_equal(is_eager(&p, LIST(limit + excess), OP()), excess == 0);
        assert_int_equal(is_eager(&p, LIST(limit - 4 - 10 + excess), OP(HEADER(10, 2))), excess == 0);
        assert_int_equal(is_eager(&p, LIST(1, 0, limit - 8 - 12 - 10 - 1 + excess), AS_FRAMES(HEADER(10, 2))),
                         excess == 0);
    }
    pair_close(&p);
    close(unused.fd);
}

static void lists_are_copied_by_the_call(const setup *given)
{
    pair p;
    pair_open(&p, given);
    for (uint32_t flags = 0; flags <= UCOMM_SEND_FRAMES; flags += UCOMM_SEND_FRAMES) {
        buffer_list source = list_filled(LIST(1, given->size, 2), 1);
        buffer_list target = LIST(given->size, 0, 20);
        ucomm_buffer fleeting[3];
        outcome received;
        memcpy(fleeting, target.buffers, sizeof fleeting);
        assert_ok(ucomm_recvv(p.far, fleeting, COUNT(fleeting), NULL, INTO(&received)));
        memcpy(fleeting, source.buffers, sizeof fleeting);
        assert_ok(ucomm_sendv(p.near, fleeting, COUNT(fleeting), OP(.flags = flags), NULL, NULL));
        memset(fleeting, 0xff, sizeof fleeting);
        await(&p.loop, &received, UCOMM_OK);
        assert_list_holds(target, source.length, 1);
    }
    pair_close(&p);
}

static void a_message_of_frames_is_dropped_like_any_other(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer_list source = LIST(given->size, 5);
    const uint32_t flags[] = {UCOMM_RECV_DISCARD, UCOMM_RECV_DROP_TOO_LONG};
    for (size_t i = 0; i < COUNT(flags); i++) {
        outcome sent;
        outcome dropped;
        assert_ok(ucomm_sendv(p.near, ALL_OF(source), AS_FRAMES(), INTO(&sent)));
        assert_ok(ucomm_recv(p.far, NULL, 0, OP(.flags = flags[i]), INTO(&dropped)));
        await(&p.loop, &dropped, flags[i] == UCOMM_RECV_DISCARD ? UCOMM_OK : UCOMM_E_TOO_SMALL);
        assert_int_equal(dropped.length, source.length);
        await(&p.loop, &sent, UCOMM_OK);
        assert_no_message(&p.loop, p.far);
    }
    pair_close(&p);
}

static void a_long_list_is_not_overtaken_by_later_messages(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer_list source = list_filled(list_even(50000, 1), 1);
    for (uint64_t seed = 2; seed < 4; seed++) {
        assert_ok(ucomm_sendv(p.near, ALL_OF(source), AS_FRAMES(), NULL, NULL));
        assert_ok(ucomm_send(p.near, scratch_pattern(8, seed), 8, NULL, NULL, NULL));
    }
    for (uint64_t seed = 2; seed < 4; seed++) {
        assert_next_message(&p.loop, p.far, source.length, 1);
        assert_next_message(&p.loop, p.far, 8, seed);
    }
    pair_close(&p);
}

static void the_most_frames_that_a_message_can_have_arrive(const setup *given)
{
    pair p;
    pair_open(&p, given);
    uint64_t random = 1;
    buffer_list source = list_filled(list_cut_at_random(4 * UCOMM_BUFFERS_MAX, UCOMM_BUFFERS_MAX, &random), 1);
    buffer_list target = list_even(UCOMM_BUFFERS_MAX, 4);
    outcome sent;
    outcome received;
    assert_ok(ucomm_sendv(p.near, ALL_OF(source), AS_FRAMES(HEADER(UCOMM_HEADER_MAX, 2)), INTO(&sent)));
    assert_ok(ucomm_recvv(p.far, ALL_OF(target), NULL, INTO(&received)));
    await(&p.loop, &received, UCOMM_OK);
    await(&p.loop, &sent, UCOMM_OK);
    assert_header(&received, UCOMM_HEADER_MAX, 2);
    assert_described(&received, source);
    assert_list_holds(target, source.length, 1);
    pair_close(&p);
}

static void queued_bytes_count_every_buffer_of_a_list(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer_list source = list_filled(LIST(LARGE_SIZE, 0, 23), 1);
    assert_ok(ucomm_sendv(p.near, ALL_OF(source), AS_FRAMES(HEADER(50, 2)), NULL, NULL));
    loop_run_until_quiet(&p.loop);
    assert_int_equal(ucomm_endpoint_queued_bytes(p.near), LARGE_SIZE + 23);
    assert_next_message(&p.loop, p.far, LARGE_SIZE + 23, 1);
    loop_run_until_quiet(&p.loop);
    assert_int_equal(ucomm_endpoint_queued_bytes(p.near), 0);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(up_to_eight_frames_keep_their_sizes_and_kinds, EACH_LINK | EACH_SIZE),
        TEST(frames_without_a_byte_are_eager, EACH_LINK),
        TEST(the_eager_limit_is_exact_with_and_without_frames, EACH_LINK),
        TEST(lists_are_copied_by_the_call, EACH_SIZE),
        TEST(a_message_of_frames_is_dropped_like_any_other, EACH_LINK | EACH_SIZE),
        TEST(a_long_list_is_not_overtaken_by_later_messages, EACH_LINK),
        TEST(the_most_frames_that_a_message_can_have_arrive, ONCE),
        TEST(queued_bytes_count_every_buffer_of_a_list, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
