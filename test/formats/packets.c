// Packets on shared memory, and the frames of direct access.
#include "packet_peer.h"

#define ALL_RIGHTS (UCOMM_ACCESS_READ | UCOMM_ACCESS_WRITE | UCOMM_ACCESS_ATOMIC)

static void open_and_take_over(pair *p)
{
    pair_open(p, shared_memory_setup());
    take_over_link(p);
}

static void both_forms_of_packet_are_read(const setup *given)
{
    (void)given;
    pair p;
    open_and_take_over(&p);
    bytes message = record_bytes("message");
    say_on_link(&p, "packet");
    say_packet(&p, (bytes){message.data, 16}, (bytes){message.data + 16, message.length - 16});
    const char *const texts[] = {"he", "llo", "hello"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        char text[8] = "";
        outcome received;
        start_recv(p.near, text, sizeof text, OP(.tag = 7), &received);
        await(&p.loop, &received, UCOMM_OK);
        assert_string_equal(text, texts[i]);
    }
    assert_ok(ucomm_send(p.near, "hello", 5, OP(.tag = 7), NULL, NULL));
    hear_on_link(&p, "message");
    assert_int_equal(*noted("slots"), 2);
    pair_close(&p);
}

static void slots_come_back(const setup *given)
{
    (void)given;
    pair p;
    open_and_take_over(&p);
    for (int i = 0; i <= WINDOW; i++) {
        assert_ok(ucomm_send(p.near, "hello", 5, OP(.tag = 7), NULL, NULL));
        if (i < WINDOW) {
            hear_on_link(&p, "message");
        }
    }
    loop_run_for(&p.loop, 20);
    assert_int_equal(packet_count(), WINDOW);
    bytes slots = record_bytes("slots");
    slots.data[1] = 1;
    say_packet(&p, (bytes){0}, slots);
    hear_on_link(&p, "message");

    for (int i = 0; i < WINDOW; i++) {
        say_on_link(&p, "message");
    }
    hear_on_link(&p, "slots");
    assert_between(*noted("slots"), 1, WINDOW);
    pair_close(&p);
}

static void a_mapping_is_granted_and_recalled(const setup *given)
{
    (void)given;
    pair p;
    open_and_take_over(&p);
    ucomm_region *region;
    uint8_t key[UCOMM_KEY_SIZE];
    assert_ok(
        ucomm_region_allocate(p.loop.worker, 64, ALL_RIGHTS, OPTIONS(region, .flags = UCOMM_REGION_DIRECT), &region));
    assert_ok(ucomm_region_export(region, key));
    assert_record("key", (bytes){key, sizeof key});
    say_on_link(&p, "attach_mapped");
    bytes granted = hear_on_link(&p, "mapped");

    // The library is now given its own answer.
    ucomm_remote *remote;
    outcome result;
    assert_ok(ucomm_remote_import(p.near, key, sizeof key, NULL, INTO(&result), &remote));
    hear_on_link(&p, "attach_mapped");
    say_packet(&p, (bytes){0}, granted);
    await(&p.loop, &result, UCOMM_OK);
    assert_true(ucomm_remote_direct(remote) & UCOMM_DIRECT_HOST);
    say_on_link(&p, "recall");
    hear_on_link(&p, "detach");
    assert_ok(ucomm_remote_destroy(remote));

    assert_ok(ucomm_region_revoke(region, NULL, NULL, INTO(&result)));
    hear_on_link(&p, "recall");
    assert_pending(&result);
    say_on_link(&p, "detach");
    await(&p.loop, &result, UCOMM_OK);
    assert_ok(ucomm_region_destroy(region));
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(both_forms_of_packet_are_read, ONCE),
        TEST(slots_come_back, ONCE),
        TEST(a_mapping_is_granted_and_recalled, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
