// The socket link's long DATA frames, with a peer that stops reading or writing in the middle of one.
#include "by_hand.h"
#include "support/folder.h"
#include "support/inspection.h"
#include "support/mock_clock.h"
#include "support/stepped.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#define LONGEST (512 * KIB)
#define SHORT_FRAME (64 * KIB)
#define PART (200 * KIB + 3)
#define ID 9
#define TIMEOUT_MS 10000

// The kernel may have room only once the library has read.
static void write_bytes(const hand_made *peer, const uint8_t *bytes, size_t length)
{
    double deadline = now_ms() + PATIENCE_MS;
    while (length > 0) {
        ssize_t count = send(peer->fd, bytes, length, MSG_NOSIGNAL | MSG_DONTWAIT);
        bytes += count > 0 ? (size_t)count : 0;
        length -= count > 0 ? (size_t)count : 0;
        assert_true(now_ms() < deadline);
        assert_ok(ucomm_worker_progress(peer->pair->loop.worker));
    }
}

static void write_header(const hand_made *peer, enum frame_type type, uint64_t word, size_t length)
{
    uint8_t header[16] = {(uint8_t)type, 0, (uint8_t)peer->lane};
    put(header + 4, 4, length);
    put(header + 8, 8, word);
    write_bytes(peer, header, sizeof header);
}

static void announce(const hand_made *peer, size_t length)
{
    uint8_t rts[RTS_SIZE] = {ID};
    put(rts + 8, 8, length);
    write_frame(peer, RTS, 0, rts, sizeof rts);
}

// Returns the message, of which the first PART bytes are then in the buffer of the pending receive.
static const uint8_t *stop_in_mid_frame(const hand_made *peer, const void *buffer)
{
    const uint8_t *message = scratch_pattern(LONGEST, 1);
    announce(peer, LONGEST);
    await_frame(peer, CTS);
    write_header(peer, DATA, ID, LONGEST);
    write_bytes(peer, message, PART);
    await_true(&peer->pair->loop, memcmp(buffer, message, PART) == 0);
    return message;
}

static void give_up(pair *p, guarded *op, bool by_timeout)
{
    if (by_timeout) {
        mock_clock_advance(MS(TIMEOUT_MS));
    } else {
        assert_ok(ucomm_cancel(p->loop.worker, op->id));
    }
    await(&p->loop, &op->result, by_timeout ? UCOMM_E_TIMEOUT : UCOMM_E_CANCELED);
}

// The second receive is posted before the rest of the old frame comes, and must get none of that.
static void give_up_receive(pair *p, bool by_timeout)
{
    hand_made peer = connect_by_hand(p);
    guarded first;
    guarded_recv(&first, peer.endpoint, LONGEST, TIMEOUT_MS);
    const uint8_t *message = stop_in_mid_frame(&peer, first.buffer);
    give_up(p, &first, by_timeout);
    await_frame(&peer, REWIND);

    uint8_t *buffer = scratch_allocate(LONGEST);
    outcome second;
    start_recv(peer.endpoint, buffer, LONGEST, NULL, &second);
    write_bytes(&peer, message + PART, LONGEST - PART);
    write_frame(&peer, REWOUND, 1, "", 0);
    await_frame(&peer, CTS);
    assert_memory_equal(buffer, scratch_allocate(LONGEST), LONGEST);
    write_header(&peer, DATA, ID, LONGEST);
    write_bytes(&peer, message, LONGEST);
    await(&p->loop, &second, UCOMM_OK);
    assert_pattern(buffer, LONGEST, 1);
    guarded_free(&first);
    close(peer.fd);
}

static void a_receive_gives_up_in_mid_frame(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    give_up_receive(&p, false);
    give_up_receive(&p, true);
    pair_close(&p);
}

// The last byte comes alone, and must wake a reader that had been waiting for a batch.
static void a_sender_that_stalls_in_mid_frame_holds_no_buffer_and_nobody_up(const setup *given)
{
    pair p;
    pair_open(&p, given);
    hand_made peer = connect_by_hand(&p);
    uint8_t *buffer = scratch_allocate(LONGEST);
    outcome received;
    start_recv(peer.endpoint, buffer, LONGEST, NULL, &received);
    const uint8_t *message = stop_in_mid_frame(&peer, buffer);
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    loop_run_until_quiet(&p.loop);
    size_t heap = heap_bytes();
    write_bytes(&peer, message + PART, LONGEST - PART - 1);
    await_true(&p.loop, memcmp(buffer, message, LONGEST - 1) == 0);
    loop_run_until_quiet(&p.loop);
    assert_between(heap_bytes(), heap - 4 * KIB, heap + 4 * KIB);
    assert_pending(&received);
    assert_int_equal(send(peer.fd, message + LONGEST - 1, 1, MSG_NOSIGNAL), 1);
    await(&p.loop, &received, UCOMM_OK);
    assert_pattern(buffer, LONGEST, 1);
    pair_close(&p);
    close(peer.fd);
}

static void a_worker_that_never_sleeps_sees_a_part_and_then_the_senders_death(const setup *given)
{
    pair p;
    setup spinning = *given;
    spinning.spin_us = UCOMM_SPIN_FOREVER;
    pair_listen(&p, &spinning);
    hand_made peer = connect_by_hand(&p);
    guarded receive;
    guarded_recv(&receive, peer.endpoint, LONGEST, 0);
    stop_in_mid_frame(&peer, receive.buffer);
    close(peer.fd);
    await(&p.loop, &receive.result, UCOMM_E_PEER_LOST);
    pair_close(&p);
    guarded_free(&receive);
}

// Starts a send of a pattern, grants all of it, and reads none. Returns once the library can write no more.
static void fill_socket(const hand_made *peer, guarded *send, size_t size)
{
    guarded_map(send, size);
    pattern_fill(send->buffer, size, 1);
    assert_ok(ucomm_send(peer->endpoint, send->buffer, size, OP(.timeout_ms = TIMEOUT_MS, .id = &send->id),
                         guarded_record, send));
    uint8_t grant[9] = {0};
    put(grant, 8, size);
    write_frame(peer, CTS, get(await_frame(peer, RTS).payload, 8), grant, sizeof grant);
    loop_run_until_quiet(&peer->pair->loop);
}

// Makes the kernel take far less of a write than its send buffer has room for.
static void limit_unsent_bytes(const hand_made *peer)
{
    for (int fd = 0; fd < FD_SETSIZE; fd++) {
        struct sockaddr_in far = {0};
        if (getpeername(fd, (struct sockaddr *)&far, &(socklen_t){sizeof far}) == 0 && far.sin_family == AF_INET &&
            ntohs(far.sin_port) == plain_local_port(peer->fd)) {
            assert_int_equal(setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){1}, sizeof(int)), 0);
            assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){MIB}, sizeof(int)), 0);
            return;
        }
    }
    fail_at(HERE, "the library has no socket for the peer");
}

// Reads up to the WITHDRAW. Returns the length of the longest DATA.
static size_t assert_start_of_message_comes(const hand_made *peer, const uint8_t *message, size_t size)
{
    size_t longest = 0;
    size_t at = 0;
    for (heard_frame frame; (frame = await_any_frame(peer)).type != WITHDRAW; at += frame.length) {
        assert_int_equal(frame.type, DATA);
        assert_between(frame.length, 1, size - at - 1);
        assert_memory_equal(frame.payload, message + at, frame.length);
        longest = frame.length > longest ? frame.length : longest;
    }
    return longest;
}

static void give_up_send(pair *p, bool by_timeout, bool has_long_rest)
{
    const size_t size = 8 * MIB;
    const uint8_t *message = scratch_pattern(size, 1);
    hand_made peer = connect_by_hand(p);
    if (has_long_rest) {
        limit_unsent_bytes(&peer);
    }
    guarded send;
    size_t heap = heap_bytes();
    fill_socket(&peer, &send, size);
    size_t pack_and_small_change = SHORT_FRAME + 8 * KIB;
    assert_between(heap_bytes(), 0, heap + (has_long_rest ? LONGEST : SHORT_FRAME) + pack_and_small_change);
    give_up(p, &send, by_timeout);
    assert_transfer(&p->loop, p->near, p->far, LARGE_SIZE);

    assert_between(assert_start_of_message_comes(&peer, message, size), SHORT_FRAME + 1, LONGEST);
    write_frame(&peer, EAGER, 0, scratch_pattern(8, 2), 8);
    assert_next_message(&p->loop, peer.endpoint, 8, 2);
    guarded_free(&send);
    close(peer.fd);
}

static void a_send_gives_up_in_mid_frame(const setup *given)
{
    for (int way = 0; way < 4; way++) {
        pair p;
        pair_open(&p, given);
        give_up_send(&p, way % 2 == 1, way / 2 == 1);
        pair_close(&p);
    }
}

static void either_side_gives_up_in_mid_frame_on_a_unix_socket(const setup *given)
{
    const char *folder = folder_create();
    setup plain = *given;
    plain.endpoint.links = UCOMM_LINK_SOCKET;
    pair p;
    pair_prepare(&p, &plain);
    pair_bind(&p, folder_address(folder, "x.sock"), NULL);
    pair_connect(&p);
    give_up_receive(&p, true);
    give_up_send(&p, false, false);
    assert_transfer(&p.loop, p.far, p.near, 3 * LONGEST + 1);
    pair_close(&p);
    folder_remove(folder);
}

static void only_a_few_stalled_receivers_make_us_keep_the_rest_of_a_long_frame(const setup *given)
{
    enum {
        LONG_RESTS = 16
    };
    hand_made peers[LONG_RESTS + 2];
    guarded sends[COUNT(peers)];
    const uint8_t *message = scratch_pattern(MIB, 1);
    pair p;
    pair_listen(&p, given);
    for (size_t i = 0; i < COUNT(peers); i++) {
        if (i == LONG_RESTS + 1) {
            assert_start_of_message_comes(&peers[0], message, MIB);
        }
        peers[i] = connect_by_hand(&p);
        limit_unsent_bytes(&peers[i]);
        fill_socket(&peers[i], &sends[i], MIB);
        give_up(&p, &sends[i], false);
    }
    assert_int_equal(assert_start_of_message_comes(&peers[LONG_RESTS], message, MIB), SHORT_FRAME);
    assert_between(assert_start_of_message_comes(&peers[LONG_RESTS + 1], message, MIB), SHORT_FRAME + 1, LONGEST);
    pair_close(&p);
    for (size_t i = 0; i < COUNT(peers); i++) {
        guarded_free(&sends[i]);
        close(peers[i].fd);
    }
}

static void a_write_that_comes_in_pieces_counts_once(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    hand_made peer = connect_by_hand(&p);
    peer.lane = BYTES;
    write_frame(&peer, CREDIT_REQUEST, SHORT_FRAME, "", 0);
    for (uint64_t credit = 4 * KIB; credit < SHORT_FRAME;) {
        credit += await_frame(&peer, CREDIT).word;
    }
    const uint8_t *bytes = scratch_pattern(SHORT_FRAME, 1);
    uint8_t *buffer = scratch_allocate(SHORT_FRAME);
    outcome read;
    assert_ok(ucomm_read(peer.endpoint, buffer, SHORT_FRAME, OP(.flags = UCOMM_READ_EXACT), record, fresh(&read)));
    write_header(&peer, DATA, 1, SHORT_FRAME);
    write_bytes(&peer, bytes, SHORT_FRAME / 2);
    await_true(&p.loop, memcmp(buffer, bytes, SHORT_FRAME / 2) == 0);
    write_bytes(&peer, bytes + SHORT_FRAME / 2, SHORT_FRAME / 2);
    await(&p.loop, &read, UCOMM_OK);
    assert_pattern(buffer, SHORT_FRAME, 1);
    assert_int_equal(counters_of(peer.endpoint).messages_received, 1);
    pair_close(&p);
    close(peer.fd);
}

static void a_long_frame_must_be_data_and_fit_its_message(const setup *given)
{
    static const struct {
        enum frame_type type;
        size_t length;
    } frames[] = {{DATA, LONGEST + 1}, {EAGER, SHORT_FRAME + 1}, {DATA, PART + 1}};
    for (size_t i = 0; i < COUNT(frames); i++) {
        pair p;
        pair_listen(&p, given);
        hand_made peer = connect_by_hand(&p);
        uint8_t *buffer = scratch_allocate(PART + 1);
        outcome received;
        outcome over;
        watch_close(peer.endpoint, &over);
        start_recv(peer.endpoint, buffer, PART + 1, NULL, &received);
        announce(&peer, PART);
        await_frame(&peer, CTS);
        write_header(&peer, frames[i].type, ID, frames[i].length);
        if (frames[i].length == PART + 1) {
            write_bytes(&peer, memset(scratch_allocate(PART + 1), 1, PART + 1), PART + 1);
        }
        await(&p.loop, &over, UCOMM_E_PROTOCOL);
        assert_int_equal(buffer[PART], 0);
        pair_close(&p);
        close(peer.fd);
    }
}

static void a_stranger_is_dropped_at_the_header_of_a_long_frame(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    pair_bind(&p, "127.0.0.1:0", OPTIONS(listen, .handshake_timeout_ms = 2 * PATIENCE_MS));
    hand_made stranger = {.pair = &p, .fd = plain_connect(ucomm_listener_port(p.listener))};
    write_header(&stranger, DATA, ID, SHORT_FRAME + 1);
    await_true(&p.loop, recv(stranger.fd, &(char){0}, 1, MSG_DONTWAIT) == 0);
    pair_close(&p);
    close(stranger.fd);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_receive_gives_up_in_mid_frame, ONCE),
        TEST(a_sender_that_stalls_in_mid_frame_holds_no_buffer_and_nobody_up, ONCE),
        TEST(a_worker_that_never_sleeps_sees_a_part_and_then_the_senders_death, ONCE),
        TEST(a_send_gives_up_in_mid_frame, ONCE),
        TEST(either_side_gives_up_in_mid_frame_on_a_unix_socket, ONCE),
        TEST(only_a_few_stalled_receivers_make_us_keep_the_rest_of_a_long_frame, ONCE),
        TEST(a_write_that_comes_in_pieces_counts_once, ONCE),
        TEST(a_long_frame_must_be_data_and_fit_its_message, ONCE),
        TEST(a_stranger_is_dropped_at_the_header_of_a_long_frame, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
