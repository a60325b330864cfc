// A peer that follows docs/wire.md by hand on the socket link, and ignores the limits that the hello gave it.
#include "properties/failing_allocator.h"
#include "support/messages.h"

#include <sys/socket.h>

#define MAX_FRAMES 1000
#define MAX_LENGTH 5000

enum frame_type {
    HELLO = 1,
    LINK_READY = 5,
    MESSAGE = 64,
    RTS = 65,
    ENVELOPE = 75
};

static void put(uint8_t *to, size_t size, uint64_t number)
{
    for (size_t i = 0; i < size; i++) {
        to[i] = (uint8_t)(number >> 8 * i);
    }
}

static void write_frame(int fd, enum frame_type type, uint64_t word, const void *payload, size_t length)
{
    uint8_t *frame = scratch_allocate(16 + length);
    put(frame, 1, type);
    put(frame + 4, 4, length);
    put(frame + 8, 8, word);
    memcpy(frame + 16, payload, length);
    assert_int_equal(send(fd, frame, 16 + length, MSG_NOSIGNAL), 16 + length);
}

// Returns the peer's socket. Its endpoint is `far`, and has had a first message.
static int open_by_hand(pair *p, const setup *given)
{
    setup limited = *given;
    limited.spin_us = UCOMM_SPIN_FOREVER; // A link that sleeps frees its read buffer, and allocates it again.
    limited.endpoint.max_frames = MAX_FRAMES;
    limited.endpoint.max_length = MAX_LENGTH;
    pair_listen(p, &limited);
    int fd = plain_connect(ucomm_listener_port(p->listener));
    uint8_t hello[92] = {2, 0, 2, 0, 0, UCOMM_LINK_SOCKET};
    put(hello + 8, 8, MIB);
    put(hello + 16, 4, 30000);
    put(hello + 28, 2, plain_local_port(fd));
    put(hello + 80, 8, MIB);
    put(hello + 88, 4, 1);
    write_frame(fd, HELLO, 0x6d6d6f637562696c, hello, sizeof hello); // "libucomm"
    for (double deadline = now_ms() + PATIENCE_MS; recv(fd, hello, 1, MSG_DONTWAIT) != 1; loop_run_for(&p->loop, 1)) {
        assert_true(now_ms() < deadline);
    }
    write_frame(fd, LINK_READY, UCOMM_LINK_SOCKET, "", 0);
    await_count(&p->loop, &p->accepted.count, 1);
    write_frame(fd, MESSAGE, 0, scratch_pattern(8, 1), 8);
    p->far = p->accepted.last;
    assert_next_message(&p->loop, p->far, 8, 1);
    return fd;
}

// The library's next allocation is made to fail, which shows whether it tries one.
static void assert_fate(const setup *given, enum frame_type type, uint64_t word, const void *payload, size_t length,
                        bool is_within_limits)
{
    pair p;
    int fd = open_by_hand(&p, given);
    outcome over;
    watch_close(p.far, &over);
    allocator_fail_after(0);
    write_frame(fd, type, word, payload, length);
    await(&p.loop, &over, is_within_limits ? UCOMM_E_NO_RESOURCE : UCOMM_E_PROTOCOL);
    assert_int_equal(allocator_has_failed(), is_within_limits);
    pair_close(&p);
    close(fd);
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
        uint8_t rts[17] = {1};
        put(rts + 8, 8, lengths[i]);
        assert_fate(given, RTS, 0, rts, sizeof rts, lengths[i] == MAX_LENGTH);
    }
    assert_fate(given, MESSAGE, 0, scratch_allocate(MAX_LENGTH + 1), MAX_LENGTH + 1, false);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(an_envelope_that_claims_too_much_is_refused_before_anything_is_allocated, ONCE),
        TEST(a_message_that_is_too_long_is_refused_before_anything_is_allocated, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
