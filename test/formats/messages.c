// The frames of messages, handlers and the byte stream. The library writes each, and then reads it.
#include "recorded_peer.h"

#define HANDLER 3

static const char *const rts_frames[] = {"envelope", "envelope_header", "envelope_frames", "rts"};

static void small_messages_and_their_credit(const setup *given)
{
    (void)given;
    pair p;
    wire w = open_as_client(&p);
    for (int i = 0; i < 2; i++) {
        char text[8] = "";
        outcome received;
        assert_ok(ucomm_send(p.near, "hello", 5, OP(.tag = 7), NULL, NULL));
        hear(w, "message");
        say(w, "message");
        start_recv(p.near, text, sizeof text, OP(.tag = 7), &received);
        await(&p.loop, &received, UCOMM_OK);
        assert_string_equal(text, "hello");
    }
    hear(w, "credit");
    say(w, "credit");

    // Seven fit the credit of the hello only if all of it is back.
    for (int i = 0; i < 7; i++) {
        assert_ok(ucomm_send(p.near, "hello", 5, OP(.tag = 7), NULL, NULL));
        hear(w, "message");
    }
    assert_ok(ucomm_send(p.near, "hello", 5, OP(.tag = 7), NULL, NULL));
    hear(w, "plain_rts");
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

static ucomm_op_id hear_rts(wire w, outcome *sent)
{
    static char text[] = "hello";
    const ucomm_buffer frames[] = {{.data = text, .length = 2}, {.data = text + 2, .length = 3}};
    ucomm_op_id id;
    assert_ok(ucomm_sendv(w.pair->near, frames, COUNT(frames),
                          OP(.tag = 7, .id = &id, .flags = UCOMM_SEND_FRAMES, .header = "head", .header_length = 4),
                          INTO(sent)));
    for (size_t i = 0; i < COUNT(rts_frames); i++) {
        hear(w, rts_frames[i]);
    }
    return id;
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
    wire w = open_as_client(&p);
    outcome sent;
    hear_rts(w, &sent);
    say(w, "envelope_room");
    say(w, "cts");
    hear(w, "data");
    await(&p.loop, &sent, UCOMM_OK);

    hear_rts(w, &sent);
    say(w, "cts_two");
    hear(w, "data_two");
    say(w, "grant");
    hear(w, "data_rest");
    await(&p.loop, &sent, UCOMM_OK);

    hear_rts(w, &sent);
    say(w, "refuse");
    await(&p.loop, &sent, UCOMM_E_REFUSED);
    assert_contains(sent.message, "full");

    hear_rts(w, &sent);
    say(w, "dismiss");
    await(&p.loop, &sent, UCOMM_OK);

    assert_ok(ucomm_cancel(p.loop.worker, hear_rts(w, &sent)));
    hear(w, "withdraw");
    await(&p.loop, &sent, UCOMM_E_CANCELED);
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
    hear(w, "envelope_room");
    hear(w, "cts");
    say(w, "data");
    await(&p.loop, &received, UCOMM_OK);
    assert_string_equal(text, "hello");
    assert_memory_equal(received.header, "head", 4);
    assert_int_equal(received.frame_count, 2);
    assert_int_equal(received.frames[0].length, 2);
    assert_int_equal(received.frames[1].length, 3);

    say_rts(w);
    assert_ok(ucomm_claim_refuse(await_claim(&p.loop, p.near, 7), "full"));
    hear(w, "envelope_room");
    hear(w, "refuse");

    say_rts(w);
    say(w, "withdraw");
    hear(w, "envelope_room");
    hear(w, "dismiss");
    assert_no_message(&p.loop, p.near);
    wire_close(w);
}

static void the_library_calls_a_handler(const setup *given)
{
    (void)given;
    pair p;
    wire w = open_as_client(&p);
    const ucomm_buffer ping = {.data = (char[]){"ping"}, .length = 4};
    char text[8] = "";
    outcome called;
    assert_ok(ucomm_call(p.near, HANDLER, &ping, 1, text, sizeof text, NULL, INTO(&called)));
    hear(w, "request");
    say(w, "reply");
    await(&p.loop, &called, UCOMM_OK);
    assert_string_equal(text, "pong");

    assert_ok(ucomm_send_to_handler(p.near, HANDLER, &ping, 1, NULL, INTO(&called)));
    hear(w, "one_way");
    say(w, "delivered");
    await(&p.loop, &called, UCOMM_OK);

    assert_ok(ucomm_call(p.near, HANDLER, &ping, 1, text, sizeof text, NULL, INTO(&called)));
    hear(w, "request");
    say(w, "no_handler");
    await(&p.loop, &called, UCOMM_E_NOT_FOUND);
    wire_close(w);
}

static void a_handler_is_called(const setup *given)
{
    (void)given;
    pair p;
    wire w = open_as_client(&p);
    say(w, "request");
    hear(w, "no_handler");
    wire_close(w);

    w = open_as_client(&p);
    mailbox *box = mailbox_open(&p, HANDLER, NULL);
    say(w, "request");
    await_count(&p.loop, &box->count, 1);
    assert_memory_equal(box->messages[0].payload, "ping", 4);
    const ucomm_buffer pong = {.data = (char[]){"pong"}, .length = 4};
    assert_ok(ucomm_reply(p.loop.worker, box->messages[0].call, &pong, 1, NULL, NULL, NULL));
    hear(w, "reply");
    assert_memory_equal(noted("serial"), "\2\0\0\0", 5);

    say(w, "one_way");
    hear(w, "delivered");
    await_count(&p.loop, &box->count, 2);
    assert_int_equal(box->messages[1].call, 0);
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
        TEST(small_messages_and_their_credit, ONCE),
        TEST(a_small_message_with_a_header, ONCE),
        TEST(the_library_sends_by_rendezvous, ONCE),
        TEST(the_library_receives_by_rendezvous, ONCE),
        TEST(the_library_calls_a_handler, ONCE),
        TEST(a_handler_is_called, ONCE),
        TEST(the_byte_stream, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
