// Looking at a message without taking it, and the header that it shows.
#include "support/messages.h"

static void a_probe_describes_a_message_and_leaves_it_in_place(const setup *given)
{
    pair p;
    pair_open(&p, given);
    outcome probed;
    assert_ok(ucomm_probe(p.far, OP(.tag = 0x40, .tag_ignore = 0xf), INTO(&probed)));
    assert_ok(ucomm_send(p.near, scratch_pattern(8, 1), 8, OP(.tag = 0x50), NULL, NULL));
    assert_ok(
        ucomm_send(p.near, scratch_pattern(given->size, 2), given->size, OP(.tag = 0x42, HEADER(20, 3)), NULL, NULL));
    assert_ok(ucomm_send(p.near, scratch_pattern(9, 4), 9, OP(.tag = 0x41), NULL, NULL));
    for (int round = 0; round < 2; round++) { // The first probe waited, and the second finds the message there.
        if (round == 1) {
            assert_ok(ucomm_probe(p.far, OP(.tag = 0x40, .tag_ignore = 0xf), INTO(&probed)));
            assert_pending(&probed);
        }
        await(&p.loop, &probed, UCOMM_OK);
        assert_ptr_equal(probed.endpoint, p.far);
        assert_int_equal(probed.tag, 0x42);
        assert_header(&probed, 20, 3);
        assert_described(&probed, LIST(given->size));
        assert_null(probed.claim);
    }
    assert_next_message(&p.loop, p.far, 8, 1);
    assert_next_message(&p.loop, p.far, given->size, 2);
    assert_next_message(&p.loop, p.far, 9, 4);
    pair_close(&p);
}

static void a_probe_shows_the_frames_before_the_payload_moves(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer_list source = LIST(3, 0, LARGE_SIZE);
    outcome sent;
    outcome probed;
    assert_ok(ucomm_sendv(p.near, ALL_OF(source), OP(.flags = UCOMM_SEND_FRAMES), INTO(&sent)));
    assert_ok(ucomm_probe(p.far, NULL, INTO(&probed)));
    await(&p.loop, &probed, UCOMM_OK);
    assert_described(&probed, source);
    loop_run_until_quiet(&p.loop);
    assert_pending(&sent);
    list_filled(source, 1); // Only a test may do this. It shows that nothing has been read yet.
    assert_next_message(&p.loop, p.far, source.length, 1);
    await(&p.loop, &sent, UCOMM_OK);
    pair_close(&p);
}

static void probes_and_receives_see_a_message_in_the_order_posted(const setup *given)
{
    pair p;
    pair_open(&p, given);
    outcome before[2];
    outcome received;
    outcome after;
    assert_ok(ucomm_probe(p.far, NULL, INTO(&before[0])));
    assert_ok(ucomm_probe(p.far, OP(.tag_ignore = UINT64_MAX), INTO(&before[1])));
    start_recv(p.far, scratch_allocate(given->size), given->size, NULL, &received);
    assert_ok(ucomm_probe(p.far, NULL, INTO(&after)));
    assert_ok(ucomm_send(p.near, scratch_allocate(given->size), given->size, NULL, NULL, NULL));
    await(&p.loop, &received, UCOMM_OK);
    for (size_t i = 0; i < COUNT(before); i++) {
        await(&p.loop, &before[i], UCOMM_OK);
        assert_described(&before[i], LIST(given->size));
    }
    loop_run_until_quiet(&p.loop);
    assert_pending(&after);
    assert_ok(ucomm_send(p.near, "x", 1, NULL, NULL, NULL));
    await(&p.loop, &after, UCOMM_OK);
    assert_int_equal(after.length, 1);
    pair_close(&p);
}

static void try_probe_tells_of_what_a_receive_would_match_now(const setup *given)
{
    pair p;
    pair_open(&p, given);
    size_t length;
    uint64_t tag;
    ucomm_endpoint *from;
    assert_fails(ucomm_try_probe(p.far, NULL, &length, &tag, &from), UCOMM_E_NOT_FOUND, "message");
    assert_ok(ucomm_send(p.near, scratch_pattern(given->size, 1), given->size, OP(.tag = 6), NULL, NULL));
    assert_ok(ucomm_send(p.near, scratch_pattern(5, 2), 5, OP(.tag = 7), NULL, NULL));
    loop_run_until_quiet(&p.loop);

    assert_ok(ucomm_try_probe(p.far, OP(.tag = 7, .tag_ignore = 1), &length, &tag, &from));
    assert_int_equal(length, given->size);
    assert_int_equal(tag, 6);
    assert_ptr_equal(from, p.far);
    assert_ok(ucomm_try_probe(p.far, OP(.tag = 7), &length, NULL, NULL));
    assert_int_equal(length, 5);
    assert_ok(ucomm_try_probe(p.far, OP(.tag = 7), NULL, NULL, NULL));
    assert_status(ucomm_try_probe(p.far, OP(.tag = 8), NULL, NULL, NULL), UCOMM_E_NOT_FOUND);
    assert_no_message(&p.loop, p.near);

    assert_next_message(&p.loop, p.far, given->size, 1);
    assert_next_message(&p.loop, p.far, 5, 2);
    assert_no_message(&p.loop, p.far);
    pair_close(&p);
}

static void a_probed_message_can_still_be_withdrawn(const setup *given)
{
    pair p;
    pair_open(&p, given);
    ucomm_op_id id;
    outcome probed;
    assert_ok(ucomm_send(p.near, scratch_allocate(LARGE_SIZE), LARGE_SIZE, OP(.id = &id, HEADER(5, 1)), NULL, NULL));
    assert_ok(ucomm_probe(p.far, NULL, INTO(&probed)));
    await(&p.loop, &probed, UCOMM_OK);
    assert_ok(ucomm_cancel(p.loop.worker, id));
    assert_no_message(&p.loop, p.far);
    pair_close(&p);
}

static void a_header_of_any_length_is_copied_at_once_and_arrives_apart(const setup *given)
{
    const size_t lengths[] = {0, 1, KIB, 32 * KIB - SMALL_SIZE, 32 * KIB, UCOMM_HEADER_MAX - 1, UCOMM_HEADER_MAX};
    pair p;
    outcome connected;
    pair_listen(&p, given);
    p.near = start_connect(&p, ucomm_listener_address(p.listener), NULL, &connected); // No send can go yet.
    for (size_t i = 0; i < COUNT(lengths); i++) {
        void *header = scratch_pattern(lengths[i], i);
        assert_ok(ucomm_send(p.near, scratch_pattern(given->size, ~i), given->size,
                             OP(.header = header, .header_length = lengths[i]), NULL, NULL));
        memset(header, 0, lengths[i]);
    }
    await_count(&p.loop, &p.accepted.count, 1);
    for (size_t i = 0; i < COUNT(lengths); i++) {
        void *target = scratch_allocate(given->size);
        outcome received;
        assert_ok(ucomm_recv(p.accepted.last, target, given->size, NULL, INTO(&received)));
        await(&p.loop, &received, UCOMM_OK);
        assert_header(&received, lengths[i], i);
        assert_pattern(target, given->size, ~i);
        if (lengths[i] > 0) {
            assert_described(&received, LIST(given->size));
        }
    }
    pair_close(&p);
}

static void a_small_message_with_a_header_or_in_pieces_needs_no_receive(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer_list source = list_filled(LIST(10, 0, 20), 1);
    outcome sent;
    assert_ok(ucomm_sendv(p.near, ALL_OF(source), OP(HEADER(100, 2)), INTO(&sent)));
    await(&p.loop, &sent, UCOMM_OK);
    list_filled(source, 3);
    assert_next_message(&p.loop, p.far, source.length, 1);
    pair_close(&p);
}

static void a_length_mismatch_is_reported_with_both_lengths(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer_list target = LIST(100, 23);
    outcome received;
    assert_ok(ucomm_send(p.near, scratch_pattern(4567, 1), 4567, NULL, NULL, NULL));
    assert_ok(ucomm_recvv(p.far, ALL_OF(target), NULL, INTO(&received)));
    await(&p.loop, &received, UCOMM_E_TOO_SMALL);
    assert_int_equal(received.length, 4567);
    assert_contains(received.message, "4567");
    assert_contains(received.message, "123");
    assert_list_blank(target);
    assert_next_message(&p.loop, p.far, 4567, 1);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_probe_describes_a_message_and_leaves_it_in_place, EACH_LINK | EACH_SIZE),
        TEST(a_probe_shows_the_frames_before_the_payload_moves, EACH_LINK),
        TEST(probes_and_receives_see_a_message_in_the_order_posted, EACH_SIZE),
        TEST(try_probe_tells_of_what_a_receive_would_match_now, EACH_LINK | EACH_SIZE),
        TEST(a_probed_message_can_still_be_withdrawn, EACH_LINK),
        TEST(a_header_of_any_length_is_copied_at_once_and_arrives_apart, EACH_LINK | EACH_SIZE),
        TEST(a_small_message_with_a_header_or_in_pieces_needs_no_receive, EACH_LINK),
        TEST(a_length_mismatch_is_reported_with_both_lengths, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
