// The frames of messages, credit and the byte stream. The library writes each, and then reads it.
#include "recorded_peer.h"

static const char *const rts_frames[] = {"envelope", "envelope_header", "envelope_frames", "rts"};

// The library's sends of "hello" go eagerly that many times, and the next is announced.
static void use_up_credit(wire w, int count)
{
    for (int i = 0; i <= count; i++) {
        assert_ok(ucomm_send(w.pair->near, "hello", 5, OP(.tag = 7), NULL, NULL));
        hear(w, i < count ? "message" : "plain_rts");
    }
    hear(w, "credit_request");
}

static void receive_hello(pair *p)
{
    char text[8] = "";
    outcome received;
    start_recv(p->near, text, sizeof text, OP(.tag = 7), &received);
    await(&p->loop, &received, UCOMM_OK);
    assert_string_equal(text, "hello");
}

static void small_messages_and_their_credit(const setup *given)
{
    (void)given;
    pair p;
    wire w = open_as_client(&p);
    for (int i = 0; i < 2; i++) {
        assert_ok(ucomm_send(p.near, "hello", 5, OP(.tag = 7), NULL, NULL));
        hear(w, "message");
        say(w, "message");
        receive_hello(&p);
    }
    hear(w, "credit_for_two");
    say(w, "credit_for_two");
    loop_run_until_quiet(&p.loop);

    // Seven fit the credit of the hello only if all of it is back.
    use_up_credit(w, 7);
    say(w, "credit_for_one");
    hear(w, "push");
    wire_close(w);
}

static void the_library_takes_a_push(const setup *given)
{
    (void)given;
    pair p;
    wire w = open_as_client(&p);
    for (int i = 0; i < 7; i++) {
        say(w, "message");
    }
    say(w, "plain_rts");
    say(w, "credit_request");
    loop_run_until_quiet(&p.loop);
    receive_hello(&p);
    receive_hello(&p);
    hear(w, "credit_for_two");
    say(w, "push");
    loop_run_until_quiet(&p.loop);
    for (int i = 0; i < 6; i++) {
        receive_hello(&p);
    }
    assert_no_message(&p.loop, p.near);
    wire_close(w);
}

static void first_credit_adds_to_the_floor(const setup *given)
{
    (void)given;
    pair p;
    wire w = open_as_client_offering(&p, 8 * KIB, KIB);
    use_up_credit(w, 5 * KIB / 133);
    wire_close(w);
}

static void credit_is_recalled(const setup *given)
{
    (void)given;
    pair p;
    wire w = open_as_client(&p);
    say(w, "credit_recall");
    hear(w, "credit_return");
    use_up_credit(w, 1);
    wire_close(w);
}

static void a_small_message_with_a_header(const setup *given)
{
    (void)given;
    pair p;
    wire w = open_as_client(&p);
    assert_ok(ucomm_send(p.near, "hello", 5, OP(.tag = 7, .header = "head", .header_length = 4), NULL, NULL));
    hear(w, "headed");
    char text[8] = "";
    outcome received;
    assert_ok(ucomm_recv(p.near, text, sizeof text, OP(.tag = 7), INTO(&received)));
    say(w, "headed");
    await(&p.loop, &received, UCOMM_OK);
    assert_string_equal(text, "hello");
    assert_int_equal(received.header_length, 4);
    assert_memory_equal(received.header, "head", 4);
    wire_close(w);
}

static ucomm_op_id send_frames(pair *p, outcome *sent)
{
    static char text[] = "hello";
    const ucomm_buffer frames[] = {{.data = text, .length = 2}, {.data = text + 2, .length = 3}};
    ucomm_op_id id;
    assert_ok(ucomm_sendv(p->near, frames, COUNT(frames),
                          OP(.tag = 7, .id = &id, .flags = UCOMM_SEND_FRAMES, .header = "head", .header_length = 4),
                          INTO(sent)));
    return id;
}

static void await_frames(pair *p, const outcome *received, const char *text)
{
    await(&p->loop, received, UCOMM_OK);
    assert_string_equal(text, "hello");
    assert_int_equal(received->header_length, 4);
    assert_memory_equal(received->header, "head", 4);
    assert_int_equal(received->frame_count, 2);
    assert_int_equal(received->frames[0].length, 2);
    assert_int_equal(received->frames[1].length, 3);
}

static void a_small_message_of_frames(const setup *given)
{
    (void)given;
    pair p;
    wire w = open_as_client(&p);
    outcome sent;
    send_frames(&p, &sent);
    hear(w, "framed");
    await(&p.loop, &sent, UCOMM_OK);
    char text[8] = "";
    outcome received;
    assert_ok(ucomm_recv(p.near, text, sizeof text, OP(.tag = 7), INTO(&received)));
    say(w, "framed");
    await_frames(&p, &received, text);
    wire_close(w);
}

static void hear_rts(wire w)
{
    for (size_t i = 0; i < COUNT(rts_frames); i++) {
        hear(w, rts_frames[i]);
    }
}

static ucomm_op_id announce(wire w, outcome *sent)
{
    ucomm_op_id id = send_frames(w.pair, sent);
    hear_rts(w);
    return id;
}

static void confirm_receipt(wire w, const outcome *sent)
{
    loop_run_until_quiet(&w.pair->loop);
    assert_pending(sent);
    say(w, "received");
    await(&w.pair->loop, sent, UCOMM_OK);
}

static void say_rts(wire w)
{
    for (size_t i = 0; i < COUNT(rts_frames); i++) {
        say(w, rts_frames[i]);
    }
}

static void the_library_sends_by_rendezvous(const setup *given)
{
    (void)given;
    pair p;
    wire w = open_as_client_offering(&p, 1, 0); // Too little for any eager message.
    outcome sent;
    announce(w, &sent);
    say(w, "cts");
    hear(w, "data");
    confirm_receipt(w, &sent);

    announce(w, &sent);
    say(w, "cts_two");
    hear(w, "data_two");
    say(w, "grant");
    hear(w, "data_rest");
    confirm_receipt(w, &sent);

    announce(w, &sent);
    say(w, "cts_two");
    hear(w, "data_two");
    say(w, "rewind");
    hear(w, "rewound");
    say(w, "cts");
    hear(w, "data");
    confirm_receipt(w, &sent);

    announce(w, &sent);
    say(w, "refuse");
    await(&p.loop, &sent, UCOMM_E_REFUSED);
    assert_contains(sent.message, "full");

    announce(w, &sent);
    say(w, "dismiss");
    await(&p.loop, &sent, UCOMM_OK);

    assert_ok(ucomm_cancel(p.loop.worker, announce(w, &sent)));
    hear(w, "withdraw");
    await(&p.loop, &sent, UCOMM_E_CANCELED);

    // Those six have used up the floor of the credit for announcements.
    send_frames(&p, &sent);
    hear(w, "rts_credit_request");
    say(w, "credit_for_two_rts");
    hear_rts(w);
    wire_close(w);
}

static void the_library_receives_by_rendezvous(const setup *given)
{
    (void)given;
    pair p;
    wire w = open_as_client(&p);
    char text[8] = "";
    outcome received;
    assert_ok(ucomm_recv(p.near, text, sizeof text, OP(.tag = 7), INTO(&received)));
    say_rts(w);
    hear(w, "cts");
    say(w, "data");
    hear(w, "received");
    await_frames(&p, &received, text);

    say_rts(w);
    assert_ok(ucomm_claim_refuse(await_claim(&p.loop, p.near, 7), "full"));
    hear(w, "refuse");
    hear(w, "credit_for_two_rts");

    say_rts(w);
    start_recv(p.near, NULL, 0, OP(.tag = 7, .flags = UCOMM_RECV_DISCARD), &received);
    hear(w, "dismiss");
    await(&p.loop, &received, UCOMM_OK);

    say_rts(w);
    say(w, "withdraw");
    hear(w, "credit_for_two_rts");
    assert_no_message(&p.loop, p.near);
    wire_close(w);
}

static void the_library_gives_up_a_receive(const setup *given)
{
    (void)given;
    pair p;
    wire w = open_as_client(&p);
    char text[8] = "";
    outcome received;
    ucomm_op_id id;
    start_recv(p.near, text, sizeof text, OP(.tag = 7, .id = &id), &received);
    say_rts(w);
    hear(w, "cts");
    assert_ok(ucomm_cancel(p.loop.worker, id));
    hear(w, "rewind");
    await(&p.loop, &received, UCOMM_E_CANCELED);

    assert_ok(ucomm_recv(p.near, text, sizeof text, OP(.tag = 7), INTO(&received)));
    say(w, "data_two"); // It has crossed the REWIND, and is dropped.
    say(w, "rewound");
    hear(w, "cts");
    say(w, "data");
    hear(w, "received");
    await_frames(&p, &received, text);
    wire_close(w);
}

static void the_byte_stream(const setup *given)
{
    (void)given;
    pair p;
    wire w = open_as_client(&p);
    assert_ok(ucomm_write(p.near, "hello", 5, NULL, NULL, NULL));
    hear(w, "stream_data");
    char text[8] = "";
    outcome received;
    assert_ok(ucomm_read(p.near, text, sizeof text, NULL, INTO(&received)));
    say(w, "stream_data");
    await(&p.loop, &received, UCOMM_OK);
    assert_string_equal(text, "hello");
    wire_close(w);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(small_messages_and_their_credit, ONCE), TEST(the_library_takes_a_push, ONCE),
        TEST(first_credit_adds_to_the_floor, ONCE),  TEST(credit_is_recalled, ONCE),
        TEST(a_small_message_with_a_header, ONCE),   TEST(a_small_message_of_frames, ONCE),
        TEST(the_library_sends_by_rendezvous, ONCE), TEST(the_library_receives_by_rendezvous, ONCE),
        TEST(the_library_gives_up_a_receive, ONCE),  TEST(the_byte_stream, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
