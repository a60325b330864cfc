// The rules of a shared-memory ring: room, sleep and the doorbell, its memory, and what a peer's nonsense does.
#include "ring_peer.h"

#include <sys/mman.h>

#define UNPACKED_SIZE (2 * KIB) // Such a message has a packet to itself.

static void send_pattern(pair *p, size_t length, uint64_t seed)
{
    assert_ok(ucomm_send(p->near, scratch_pattern(length, seed), length, NULL, NULL, NULL));
}

static void hear_pattern(pair *p, size_t length, uint64_t seed)
{
    bytes frame = hear_any_frame(p);
    assert_int_equal(frame.length, HEADER_SIZE + length);
    assert_pattern(frame.data + HEADER_SIZE, length, seed);
}

static void assert_library_sleeps(pair *p, uint32_t sleep)
{
    loop_run_until_quiet(&p->loop);
    assert_int_equal(ring_load(ring_read_by_library(), RING_AT_SLEEP), sleep);
}

static void overfill_ring(pair *p)
{
    for (size_t i = 0; i < RING_SLOTS + 2; i++) {
        send_pattern(p, UNPACKED_SIZE, i);
    }
    assert_library_sleeps(p, AWAITS_ROOM_TOO);
    assert_int_equal(count_unheard_packets(), RING_SLOTS);
}

static void a_writer_sleeps_on_a_full_ring_until_it_is_woken(const setup *given)
{
    (void)given;
    pair p;
    ring_peer_open(&p, LIBRARY_SLEEPS);
    overfill_ring(&p);
    for (size_t i = 0; i < RING_SLOTS + 2; i++) {
        hear_pattern(&p, UNPACKED_SIZE, i);
        wake_library_if(AWAITS_ROOM_TOO);
        assert_library_sleeps(&p, i < 2 ? AWAITS_ROOM_TOO : AWAITS_PACKET);
        assert_int_equal(count_unheard_packets(), i < 2 ? RING_SLOTS : RING_SLOTS + 1 - i);
    }
    ring_peer_close(&p);
}

static void a_count_that_cannot_be_true_makes_no_room(const setup *given)
{
    (void)given;
    pair p;
    ring_peer_open(&p, LIBRARY_SLEEPS);
    overfill_ring(&p);
    static const uint32_t counts[] = {RING_SLOTS + 1, UINT32_C(1) << 31, UINT32_MAX};
    for (size_t i = 0; i < COUNT(counts); i++) {
        ring_store(ring_read_by_peer(), RING_AT_TAKEN, counts[i]);
        wake_library_if(AWAITS_ROOM_TOO);
        assert_library_sleeps(&p, AWAITS_ROOM_TOO);
    }
    for (size_t i = 0; i < RING_SLOTS + 2; i++) {
        hear_pattern(&p, UNPACKED_SIZE, i);
        wake_library_if(AWAITS_ROOM_TOO);
    }
    ring_peer_close(&p);
}

static void a_sleeping_reader_is_rung_once(const setup *given)
{
    (void)given;
    pair p;
    ring_peer_open(&p, PEER_IN_THIS_PROCESS);
    static const uint32_t sleeps[] = {AWAKE, AWAITS_PACKET, AWAKE, AWAITS_ROOM_TOO};
    size_t expected = 0;
    for (size_t i = 0; i < 2 * COUNT(sleeps); i++) {
        size_t length = i < COUNT(sleeps) ? 8 : UNPACKED_SIZE;
        ring_store(ring_read_by_peer(), RING_AT_SLEEP, sleeps[i % COUNT(sleeps)]);
        expected += sleeps[i % COUNT(sleeps)] != AWAKE;
        for (size_t message = 0; message < 2; message++) {
            send_pattern(&p, length, message);
            hear_pattern(&p, length, message);
            assert_int_equal(count_doorbells(), expected);
        }
        assert_int_equal(ring_load(ring_read_by_peer(), RING_AT_SLEEP), AWAKE);
    }
    ring_peer_close(&p);
}

static void a_writer_is_rung_for_room_only_if_it_has_asked(const setup *given)
{
    (void)given;
    pair p;
    ring_peer_open(&p, PEER_IN_THIS_PROCESS);
    uint32_t said = 0;
    for (uint32_t sleep = AWAKE; sleep <= AWAITS_ROOM_TOO; sleep++) {
        for (size_t i = 0; i < RING_SLOTS; i++, said++) {
            say_on_link(&p, "message");
        }
        ring_store(ring_read_by_peer(), RING_AT_SLEEP, sleep);
        await_true(&p.loop, ring_load(ring_read_by_library(), RING_AT_TAKEN) == said);
        assert_int_equal(count_doorbells(), sleep == AWAITS_ROOM_TOO);
    }
    ring_peer_close(&p);
}

static size_t resident_in(uint8_t *ring)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t into_page = (uintptr_t)ring % page;
    size_t pages = (into_page + RING_SIZE + page - 1) / page;
    uint8_t *states = scratch_allocate(pages);
    assert_int_equal(mincore(ring - into_page, pages * page, states), 0);
    size_t resident = 0;
    for (size_t i = 0; i < pages; i++) {
        resident += (states[i] & 1) * page;
    }
    return resident;
}

static void a_ring_takes_memory_only_as_its_traffic_needs(const setup *given)
{
    (void)given;
    enum {
        MESSAGES = RING_SLOTS / 2,
        LONG = SEGMENT_REST_MAX / 2
    };
    pair p;
    ring_peer_open(&p, LIBRARY_SLEEPS);
    uint8_t *ring = ring_read_by_peer();
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < 2 * RING_SLOTS; i++) {
        send_pattern(&p, SLOT_REST_MAX, i);
        hear_pattern(&p, SLOT_REST_MAX, i);
        loop_run_until_quiet(&p.loop);
    }
    assert_between(resident_in(ring), RING_AT_SEGMENTS, RING_AT_SEGMENTS + 2 * page);
    for (size_t i = 0; i < MESSAGES; i++) {
        send_pattern(&p, LONG, i);
        hear_pattern(&p, LONG, i);
        loop_run_until_quiet(&p.loop);
    }
    assert_between(resident_in(ring), LONG, RING_AT_SEGMENTS + SEGMENT_SIZE + 2 * page);
    for (size_t i = 0; i < MESSAGES; i++) {
        send_pattern(&p, LONG, i);
    }
    loop_run_until_quiet(&p.loop);
    assert_between(resident_in(ring), MESSAGES * LONG, (MESSAGES + 1) * SEGMENT_SIZE + 2 * page);
    ring_peer_close(&p);
}

static void a_malformed_packet_ends_the_connection(const setup *given)
{
    (void)given;
    static const struct {
        size_t rest_size; // In the slot's word.
        size_t segment;
        uint8_t type;
        uint32_t length; // In the frame's header.
    } rows[] = {
        {5, 0, 0, 5},
        {5, 0, 64, 6},
        {5, 0, 64, UINT32_MAX},
        {6, 0, 64, 5},               // A stray byte follows the frame.
        {5 + HEADER_SIZE, 0, 64, 5}, // So does a header of zeros.
        {SLOT_REST_MAX, 0, 64, SLOT_REST_MAX + 1},
        {SLOT_REST_MAX + 1, RING_SLOTS, 64, SLOT_REST_MAX + 1},
        {SLOT_REST_MAX + 1, UINT8_MAX, 64, SLOT_REST_MAX + 1},
        {SEGMENT_REST_MAX + 1, RING_SLOTS - 1, 64, SEGMENT_REST_MAX + 1},
        {UINT16_MAX, RING_SLOTS - 1, 64, UINT16_MAX},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        pair p;
        ring_peer_open(&p, i % 2 == 0 ? LIBRARY_SLEEPS : PEER_IN_THIS_PROCESS);
        outcome later;
        outcome over;
        start_recv(p.near, scratch_allocate(8), 8, OP(.tag = 7), &later);
        watch_close(p.near, &over);
        bytes packet = {scratch_allocate(HEADER_SIZE), HEADER_SIZE};
        packet.data[0] = rows[i].type;
        ring_store(packet.data, 4, rows[i].length);
        say_slot(&p, next_slot_word(rows[i].rest_size, rows[i].segment), packet);
        say_on_link(&p, "message");
        await(&p.loop, &over, UCOMM_E_PROTOCOL);
        assert_contains(over.message, "malformed");
        await(&p.loop, &later, UCOMM_E_PROTOCOL);
        ring_peer_close(&p);
    }
}

static void a_slot_with_another_number_is_not_a_packet(const setup *given)
{
    (void)given;
    pair p;
    ring_peer_open(&p, LIBRARY_SLEEPS);
    uint8_t *ring = ring_read_by_library();
    bytes message = record_bytes("message");
    memcpy(ring + RING_AT_SLOTS, record_bytes("first_slot").data, SLOT_AT_HEADER);
    memcpy(ring + RING_AT_SLOTS + SLOT_AT_HEADER, message.data, message.length);
    outcome received;
    start_recv(p.near, scratch_allocate(8), 8, OP(.tag = 7), &received);
    static const uint32_t numbers[] = {0, 2, 1 + RING_SLOTS, 1 + (UINT32_C(1) << 31), 1};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        ring_store(ring, RING_AT_SLOTS, numbers[i]);
        wake_library_if(AWAKE);
        assert_library_sleeps(&p, AWAITS_PACKET);
        assert_int_equal(received.calls, numbers[i] == 1);
    }
    assert_ended(&received, UCOMM_OK);
    ring_peer_close(&p);
}

// The library's own `taken` and `sleep` are scribbled on too, so the peer rings whatever they say.
static void a_scribbled_ring_ends_the_connection_at_its_next_packet(const setup *given)
{
    (void)given;
    for (uint64_t seed = 0; seed < 8; seed++) {
        pair p;
        ring_peer_open(&p, LIBRARY_SLEEPS);
        outcome over;
        watch_close(p.near, &over);
        tally sent = {0};
        size_t sends = 0;
        for (uint64_t round = 0; round < 4; round++) {
            for (size_t i = 0; i < RING_SLOTS / 2; i++, sends++) {
                size_t length = i % 2 == 0 ? 8 : UNPACKED_SIZE;
                assert_ok(ucomm_send(p.near, scratch_allocate(length), length, NULL, count_result, &sent));
            }
            pattern_fill(ring_read_by_library(), RING_AT_SEGMENTS, 8 * seed + round);
            pattern_fill(ring_read_by_peer(), RING_AT_SEGMENTS, 8 * seed + round + 4);
            wake_library_if(AWAKE);
            loop_run_until_quiet(&p.loop);
            count_doorbells();
        }
        assert_pending(&over);
        ring_store(ring_read_by_library(), RING_AT_SLOTS, 1);
        wake_library_if(AWAKE);
        await(&p.loop, &over, UCOMM_E_PROTOCOL);
        await_count(&p.loop, &sent.calls, sends);
        ring_peer_close(&p);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_writer_sleeps_on_a_full_ring_until_it_is_woken, ONCE),
        TEST(a_count_that_cannot_be_true_makes_no_room, ONCE),
        TEST(a_sleeping_reader_is_rung_once, ONCE),
        TEST(a_writer_is_rung_for_room_only_if_it_has_asked, ONCE),
        TEST(a_ring_takes_memory_only_as_its_traffic_needs, ONCE),
        TEST(a_malformed_packet_ends_the_connection, ONCE),
        TEST(a_slot_with_another_number_is_not_a_packet, ONCE),
        TEST(a_scribbled_ring_ends_the_connection_at_its_next_packet, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
