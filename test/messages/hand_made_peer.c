// A peer that follows docs/wire.md by hand on the socket link, and ignores the limits that the hello gave it.
#include "by_hand.h"
#include "properties/failing_allocator.h"

#define MAX_FRAMES 1000
#define MAX_LENGTH 5000

// The library's next allocation is made to fail, which shows whether it tries one.
static void assert_fate(const setup *given, enum frame_type type, uint64_t word, const void *payload, size_t length,
                        bool is_within_limits)
{
    pair p;
    setup limited = *given;
    limited.spin_us = UCOMM_SPIN_FOREVER; // A link that sleeps frees its read buffer, and allocates it again.
    limited.endpoint.max_frames = MAX_FRAMES;
    limited.endpoint.max_length = MAX_LENGTH;
    pair_listen(&p, &limited);
    hand_made peer = connect_by_hand(&p);
    write_frame(&peer, EAGER, 0, scratch_pattern(8, 1), 8);
    assert_next_message(&p.loop, peer.endpoint, 8, 1);
    outcome over;
    watch_close(peer.endpoint, &over);
    allocator_fail_after(0);
    write_frame(&peer, type, word, payload, length);
    await(&p.loop, &over, is_within_limits ? UCOMM_E_NO_RESOURCE : UCOMM_E_PROTOCOL);
    assert_int_equal(allocator_has_failed(), is_within_limits);
    pair_close(&p);
    close(peer.fd);
}

static void an_envelope_that_claims_too_much_is_refused_before_anything_is_allocated(const setup *given)
{
    const uint64_t longest_header = (uint64_t)UCOMM_HEADER_MAX << 32;
    assert_fate(given, ENVELOPE, longest_header + MAX_FRAMES, "\1", 1, true);
    const uint64_t excesses[] = {MAX_FRAMES + 1, UCOMM_BUFFERS_MAX + 1, UINT32_MAX, longest_header + (1ULL << 32) + 1};
    for (size_t i = 0; i < COUNT(excesses); i++) {
        assert_fate(given, ENVELOPE, excesses[i], "\1", 1, false);
    }
}

static void a_message_that_is_too_long_is_refused_before_anything_is_allocated(const setup *given)
{
    const uint64_t lengths[] = {MAX_LENGTH, MAX_LENGTH + 1, UINT64_MAX};
    for (size_t i = 0; i < COUNT(lengths); i++) {
        uint8_t rts[RTS_SIZE] = {1};
        put(rts + 8, 8, lengths[i]);
        assert_fate(given, RTS, 0, rts, sizeof rts, lengths[i] == MAX_LENGTH);
    }
    assert_fate(given, EAGER, 0, scratch_allocate(MAX_LENGTH + 1), MAX_LENGTH + 1, false);
}

static void an_eager_message_of_too_many_frames_is_refused_before_anything_is_allocated(const setup *given)
{
    for (size_t count = MAX_FRAMES; count <= MAX_FRAMES + 1; count++) {
        uint8_t *empty_frames = scratch_allocate(8 + 4 * count);
        put(empty_frames, 4, HAS_FRAMES);
        put(empty_frames + 4, 4, count);
        assert_fate(given, EAGER_WITH_ENVELOPE, 0, empty_frames, 8 + 4 * count, count == MAX_FRAMES);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(an_envelope_that_claims_too_much_is_refused_before_anything_is_allocated, ONCE),
        TEST(a_message_that_is_too_long_is_refused_before_anything_is_allocated, ONCE),
        TEST(an_eager_message_of_too_many_frames_is_refused_before_anything_is_allocated, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
