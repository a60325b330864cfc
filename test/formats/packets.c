// Packets on shared memory, and the frames of direct access.
#include "ring_peer.h"

#include <sys/mman.h>

#define AT_NUMBER (HEADER_SIZE + 9) // In the frame of `mapped`.
#define ALL_RIGHTS (UCOMM_ACCESS_READ | UCOMM_ACCESS_WRITE | UCOMM_ACCESS_ATOMIC)

static void assert_received(pair *p, const void *expected, size_t length)
{
    outcome received;
    void *target = scratch_allocate(length);
    start_recv(p->near, target, length, OP(.tag = 7), &received);
    await(&p->loop, &received, UCOMM_OK);
    assert_int_equal(received.length, length);
    assert_memory_equal(target, expected, length);
}

// The record's message, with a pattern as its payload.
static bytes message_of(size_t length)
{
    bytes message = {scratch_allocate(HEADER_SIZE + length), HEADER_SIZE + length};
    memcpy(message.data, record_bytes("message").data, HEADER_SIZE);
    ring_store(message.data, 4, (uint32_t)length);
    pattern_fill(message.data + HEADER_SIZE, length, length);
    return message;
}

static uint64_t word_of(const char *record_name)
{
    const uint8_t *word = record_bytes(record_name).data;
    return ring_load(word, 0) | (uint64_t)ring_load(word, 4) << 32;
}

static void packets_are_read_from_slots_and_segments(const setup *given)
{
    (void)given;
    pair p;
    ring_peer_open(&p, PEER_IN_THIS_PROCESS);
    say_slot(&p, word_of("first_slot"), record_bytes("message"));
    say_slot(&p, word_of("second_slot_far"), message_of(SLOT_REST_MAX + 1));
    say_on_link(&p, "packet");
    say_packet(&p, message_of(SLOT_REST_MAX));
    say_packet(&p, message_of(SEGMENT_REST_MAX));
    assert_received(&p, "hello", 5);
    assert_received(&p, message_of(SLOT_REST_MAX + 1).data + HEADER_SIZE, SLOT_REST_MAX + 1);
    assert_received(&p, "he", 2);
    assert_received(&p, "llo", 3);
    assert_received(&p, message_of(SLOT_REST_MAX).data + HEADER_SIZE, SLOT_REST_MAX);
    assert_received(&p, message_of(SEGMENT_REST_MAX).data + HEADER_SIZE, SEGMENT_REST_MAX);
    assert_int_equal(ring_load(ring_read_by_library(), RING_AT_TAKEN), 5);
    ring_peer_close(&p);
}

static void packets_are_written_to_slots_and_segments(const setup *given)
{
    (void)given;
    pair p;
    ring_peer_open(&p, PEER_IN_THIS_PROCESS);
    uint8_t *slots = ring_read_by_peer() + RING_AT_SLOTS;
    assert_ok(ucomm_send(p.near, "hello", 5, OP(.tag = 7), NULL, NULL));
    hear_on_link(&p, "message");
    assert_record("first_slot", (bytes){slots, SLOT_AT_HEADER});
    static const size_t lengths[] = {SLOT_REST_MAX + 1, SLOT_REST_MAX, 0, SEGMENT_REST_MAX};
    for (size_t i = 0; i < COUNT(lengths); i++) {
        bytes message = message_of(lengths[i]);
        assert_ok(ucomm_send(p.near, message.data + HEADER_SIZE, lengths[i], OP(.tag = 7), NULL, NULL));
        bytes heard = hear_any_frame(&p);
        assert_int_equal(heard.length, message.length);
        assert_memory_equal(heard.data, message.data, message.length);
    }
    assert_record("second_slot", (bytes){slots + SLOT_SIZE, SLOT_AT_HEADER});
    ring_peer_close(&p);
}

static void a_mapping_is_granted_and_recalled(const setup *given)
{
    (void)given;
    pair p;
    memfd_peer_open(&p);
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
    granted.data[AT_NUMBER] = (uint8_t)say_descriptor(hear_descriptor());
    say_packet(&p, granted);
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
    ring_peer_close(&p);
}

static void a_region_whose_descriptor_is_missing_or_short_is_served(const setup *given)
{
    (void)given;
    pair p;
    memfd_peer_open(&p);
    bytes key = record_bytes("key");
    size_t descriptors = count_fds();
    log_book_open(UCOMM_LOG_WARNING);
    for (size_t is_passed = 0; is_passed < 2; is_passed++) {
        ucomm_remote *remote;
        outcome result;
        assert_ok(ucomm_remote_import(p.near, key.data, key.length, NULL, INTO(&result), &remote));
        hear_on_link(&p, "attach_mapped");
        bytes granted = record_bytes("mapped");
        granted.data[AT_NUMBER] = is_passed ? (uint8_t)say_descriptor(memfd_create("empty", MFD_CLOEXEC)) : 9;
        say_packet(&p, granted);
        await(&p.loop, &result, UCOMM_OK);
        hear_on_link(&p, "detach");
        assert_int_equal(ucomm_remote_direct(remote), 0);
        assert_int_equal(log_book_count(UCOMM_LOG_WARNING, is_passed ? "served & sealed" : "served & not arrive"), 1);
    }
    log_book_close();
    assert_int_equal(count_fds(), descriptors);
    ring_peer_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(packets_are_read_from_slots_and_segments, ONCE),
        TEST(packets_are_written_to_slots_and_segments, ONCE),
        TEST(a_mapping_is_granted_and_recalled, ONCE),
        TEST(a_region_whose_descriptor_is_missing_or_short_is_served, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
