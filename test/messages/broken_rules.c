// A peer that breaks a rule of docs/wire.md loses its connection, and nobody else is harmed. Where it can, a test first
// goes as far as the rule allows, so that only the last frame can be at fault.
#include "by_hand.h"
#include "support/settings.h"

#define UNCLAIMED_LIMIT (512 * KIB)
#define MAX_FRAMES 100

#define DATA_FLOOR (4 * KIB)
#define RTS_FLOOR (2 * KIB)
#define MESSAGE_COST 128
#define ENVELOPE_COST 96
#define RTS_COST 256
#define FRAME_COST 32
#define LONGEST_EAGER_COST (64 * KIB + MESSAGE_COST)
#define FOR_RTS (UINT64_C(1) << 63)

#define ID 9

// The pair's own two endpoints are the bystanders. The memory limit keeps first credit small, and can be run into.
static void open_listener(pair *p, const setup *given)
{
    setup limited = *given;
    limited.endpoint.unclaimed_limit = UNCLAIMED_LIMIT;
    limited.endpoint.max_frames = MAX_FRAMES;
    pair_open_with(p, &limited, WITH({"memory-limit", "1MiB"}));
}

static hand_made connect_on(pair *p, enum lane lane)
{
    hand_made peer = connect_by_hand(p);
    peer.lane = lane;
    return peer;
}

static void write_word(const hand_made *peer, enum frame_type type, uint64_t word)
{
    write_frame(peer, type, word, "", 0);
}

static void write_zeros(const hand_made *peer, enum frame_type type, uint64_t word, size_t length)
{
    write_frame(peer, type, word, scratch_allocate(length), length);
}

static void write_rts(const hand_made *peer, uint64_t id, uint64_t length)
{
    uint8_t rts[RTS_SIZE] = {0};
    put(rts, 8, id);
    put(rts + 8, 8, length);
    write_frame(peer, RTS, 0, rts, sizeof rts);
}

// The answer to a REWIND shows that the library has taken all the frames before it.
static void assert_in_good_standing(hand_made peer)
{
    peer.lane = TAGGED;
    write_word(&peer, REWIND, 0);
    await_frame(&peer, REWOUND);
}

#define assert_cut_off(peer, type) check_cut_off(HERE, peer, type)

static void check_cut_off(place at, const hand_made *peer, enum frame_type type)
{
    pair *p = peer->pair;
    outcome over;
    watch_close(peer->endpoint, &over);
    check_await(at, &p->loop, &over, UCOMM_E_PROTOCOL);
    char facts[32];
    snprintf(facts, sizeof facts, "type %d & rules", type);
    check_contains(at, over.message, facts);
    check_transfer(at, &p->loop, p->near, p->far, SMALL_SIZE);
    check_transfer(at, &p->loop, p->near, p->far, LARGE_SIZE);

    outcome closed;
    start_close(peer->endpoint, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &closed);
    await_count(&p->loop, &closed.calls, 1);
    close(peer->fd);
}

// Leaves the peer that much credit for tagged messages.
static void spend_all_but(const hand_made *peer, size_t left)
{
    write_zeros(peer, EAGER, 0, DATA_FLOOR + peer->first_credit - MESSAGE_COST - left);
}

static void a_message_must_be_paid_for(const setup *given)
{
    static const struct {
        enum frame_type type;
        uint8_t payload[16];
        size_t length;
        size_t cost;
    } messages[] = {
        {EAGER, {0}, 0, MESSAGE_COST},
        {EAGER, {0}, 5, MESSAGE_COST + 5},
        {EAGER_WITH_ENVELOPE, {2}, 4 + 2 + 5, MESSAGE_COST + ENVELOPE_COST + 2 + 5},
        {EAGER_WITH_ENVELOPE, {0, 0, 0, 0x80, 2}, 4 + 4 + 2 * 4, MESSAGE_COST + ENVELOPE_COST + 2 * FRAME_COST},
        {PUSH, {0}, 5, MESSAGE_COST + 5},
    };
    pair p;
    open_listener(&p, given);
    for (size_t i = 0; i < 2 * COUNT(messages); i++) {
        enum frame_type type = messages[i / 2].type;
        size_t shortfall = i % 2;
        hand_made peer = connect_by_hand(&p);
        write_rts(&peer, ID, 5);
        spend_all_but(&peer, messages[i / 2].cost - shortfall);
        assert_in_good_standing(peer);
        write_frame(&peer, type, ID, messages[i / 2].payload, messages[i / 2].length);
        if (shortfall == 0) {
            assert_in_good_standing(peer);
            write_word(&peer, EAGER, 0);
        }
        assert_cut_off(&peer, shortfall == 0 ? EAGER : type);
    }
    pair_close(&p);
}

static void a_posted_receive_does_not_excuse_a_lack_of_credit(const setup *given)
{
    pair p;
    open_listener(&p, given);
    hand_made peer = connect_by_hand(&p);
    outcome received;
    start_recv(peer.endpoint, NULL, 0, OP(.tag = 1), &received);
    spend_all_but(&peer, MESSAGE_COST - 1);
    write_word(&peer, EAGER, 1);
    assert_cut_off(&peer, EAGER);
    assert_ended(&received, UCOMM_E_PROTOCOL);
    pair_close(&p);
}

static void an_announcement_must_be_paid_for(const setup *given)
{
    pair p;
    open_listener(&p, given);
    for (int has_envelope = 0; has_envelope <= 1; has_envelope++) {
        hand_made peer = connect_by_hand(&p);
        for (uint64_t id = 1; id <= (RTS_FLOOR + peer.first_credit / 16) / RTS_COST; id++) {
            write_rts(&peer, id, 5);
        }
        assert_in_good_standing(peer);
        if (has_envelope) {
            write_frame(&peer, ENVELOPE, 1, "\1", 1);
        } else {
            write_rts(&peer, UINT64_MAX, 5);
        }
        assert_cut_off(&peer, has_envelope ? ENVELOPE : RTS);
    }
    pair_close(&p);
}

static void bytes_of_the_stream_must_be_paid_for(const setup *given)
{
    pair p;
    open_listener(&p, given);
    hand_made peer = connect_on(&p, BYTES);
    write_zeros(&peer, DATA, 0, DATA_FLOOR);
    assert_in_good_standing(peer);
    write_zeros(&peer, DATA, 0, 1);
    assert_cut_off(&peer, DATA);
    pair_close(&p);
}

static void a_request_for_credit_must_be_within_the_limit(const setup *given)
{
    const uint64_t most[] = {LONGEST_EAGER_COST, FOR_RTS | (RTS_COST + UCOMM_HEADER_MAX + FRAME_COST * MAX_FRAMES)};
    pair p;
    open_listener(&p, given);
    for (size_t i = 0; i < COUNT(most); i++) {
        hand_made peer = connect_by_hand(&p);
        write_word(&peer, CREDIT_REQUEST, most[i]);
        assert_in_good_standing(peer);
        write_word(&peer, CREDIT_REQUEST, most[i] + 1);
        assert_cut_off(&peer, CREDIT_REQUEST);

        peer = connect_by_hand(&p);
        write_word(&peer, CREDIT_REQUEST, most[i] & FOR_RTS); // For nothing.
        assert_cut_off(&peer, CREDIT_REQUEST);
    }
    pair_close(&p);
}

// The stream's window would grow by more than the budget has, so the idle credit of tagged messages is recalled.
static hand_made connect_and_await_recall(pair *p)
{
    hand_made peer = connect_on(p, BYTES);
    loop_run_for(&p->loop, 150);
    for (int i = 0; i < 2; i++) {
        write_word(&peer, CREDIT_REQUEST, LONGEST_EAGER_COST);
        await_frame(&peer, CREDIT);
    }
    peer.lane = TAGGED;
    assert_int_equal(await_frame(&peer, CREDIT_RECALL).word, DATA_FLOOR);
    return peer;
}

static void credit_is_returned_only_once_for_each_recall(const setup *given)
{
    pair p;
    open_listener(&p, given);
    for (int is_for_rts = 0; is_for_rts <= 1; is_for_rts++) {
        hand_made peer = connect_by_hand(&p);
        write_word(&peer, CREDIT_RETURN, (is_for_rts ? FOR_RTS : 0) | 1);
        assert_cut_off(&peer, CREDIT_RETURN);
    }
    hand_made peer = connect_and_await_recall(&p);
    write_word(&peer, CREDIT_RETURN, peer.first_credit);
    assert_in_good_standing(peer);
    write_word(&peer, CREDIT_RETURN, 0);
    assert_cut_off(&peer, CREDIT_RETURN);
    pair_close(&p);
}

// Frames that wait together are all taken before any answer leaves.
static void a_recall_must_wait_for_the_answer_to_the_last(const setup *given)
{
    pair p;
    open_listener(&p, given);
    hand_made peer = connect_by_hand(&p);
    for (int i = 0; i < 2; i++) {
        write_word(&peer, CREDIT_RECALL, 0);
        await_frame(&peer, CREDIT_RETURN);
    }
    write_word(&peer, CREDIT_RECALL, 0);
    write_word(&peer, CREDIT_RECALL, 0);
    assert_cut_off(&peer, CREDIT_RECALL);
    pair_close(&p);
}

static void credit_is_either_spent_or_returned(const setup *given)
{
    pair p;
    open_listener(&p, given);
    hand_made peer = connect_and_await_recall(&p);
    spend_all_but(&peer, 100);
    assert_in_good_standing(peer);
    write_word(&peer, CREDIT_RETURN, 101);
    assert_cut_off(&peer, CREDIT_RETURN);

    peer = connect_and_await_recall(&p);
    write_word(&peer, CREDIT_RETURN, peer.first_credit);
    write_zeros(&peer, EAGER, 0, DATA_FLOOR - MESSAGE_COST);
    assert_in_good_standing(peer);
    write_word(&peer, EAGER, 0);
    assert_cut_off(&peer, EAGER);
    pair_close(&p);
}

static void credit_must_not_overflow(const setup *given)
{
    pair p;
    open_listener(&p, given);
    hand_made peer = connect_by_hand(&p);
    write_word(&peer, CREDIT, FOR_RTS | ((UINT64_C(1) << 62) - RTS_FLOOR));
    assert_in_good_standing(peer);
    write_word(&peer, CREDIT, FOR_RTS | 1);
    assert_cut_off(&peer, CREDIT);
    pair_close(&p);
}

static void a_push_must_be_the_whole_message(const setup *given)
{
    const size_t wrong_lengths[] = {0, 4, 6};
    pair p;
    open_listener(&p, given);
    for (size_t i = 0; i < COUNT(wrong_lengths); i++) {
        hand_made peer = connect_by_hand(&p);
        write_rts(&peer, ID, 5);
        write_frame(&peer, PUSH, ID, scratch_pattern(5, 1), 5);
        assert_next_message(&p.loop, peer.endpoint, 5, 1);
        write_rts(&peer, ID + 1, 5);
        write_zeros(&peer, PUSH, ID + 1, wrong_lengths[i]);
        assert_cut_off(&peer, PUSH);
    }
    pair_close(&p);
}

// A receive has asked for a message of 5 bytes, and has 2 of them.
static hand_made connect_and_send_a_part(pair *p, outcome *received, ucomm_op_id *id)
{
    hand_made peer = connect_by_hand(p);
    start_recv(peer.endpoint, scratch_allocate(5), 5, OP(.id = id), received);
    write_rts(&peer, ID, 5);
    assert_int_equal(await_frame(&peer, CTS).word, ID);
    write_zeros(&peer, DATA, ID, 2);
    assert_in_good_standing(peer);
    return peer;
}

static void a_payload_that_has_begun_must_go_on_as_granted(const setup *given)
{
    static const struct {
        enum frame_type type;
        uint64_t id;
        size_t length;
    } wrong[] = {{PUSH, ID, 5},        {DATA, ID, 4}, {DATA, ID + 1, 3}, {EXTENTS, ID, 1},
                 {EXTENTS, ID + 1, 1}, {SEAL, ID, 0}, {SEAL, ID + 1, 0}};
    pair p;
    open_listener(&p, given);
    for (size_t i = 0; i < COUNT(wrong); i++) {
        outcome received;
        hand_made peer = connect_and_send_a_part(&p, &received, NULL);
        write_zeros(&peer, wrong[i].type, wrong[i].id, wrong[i].length);
        assert_cut_off(&peer, wrong[i].type);
        assert_ended(&received, UCOMM_E_PROTOCOL);
    }
    pair_close(&p);
}

static void a_rewound_must_count_the_rewinds_and_end_their_data(const setup *given)
{
    static const struct {
        bool has_confirmed;
        enum frame_type type;
        uint64_t word;
    } wrong[] = {{false, REWOUND, 0}, {false, REWOUND, 2}, {true, REWOUND, 1}, {true, REWOUND, 2},
                 {true, DATA, ID},    {true, EXTENTS, ID}, {true, SEAL, ID}};
    pair p;
    open_listener(&p, given);
    for (size_t i = 0; i < COUNT(wrong); i++) {
        outcome received;
        ucomm_op_id id;
        hand_made peer = connect_and_send_a_part(&p, &received, &id);
        assert_ok(ucomm_cancel(p.loop.worker, id));
        assert_int_equal(await_frame(&peer, REWIND).word, ID);
        write_zeros(&peer, DATA, ID, 2);
        write_zeros(&peer, EXTENTS, ID, 1);
        write_word(&peer, SEAL, ID);
        if (wrong[i].has_confirmed) {
            write_word(&peer, REWOUND, 1);
        }
        assert_in_good_standing(peer);
        write_word(&peer, wrong[i].type, wrong[i].word);
        assert_cut_off(&peer, wrong[i].type);
        assert_ended(&received, UCOMM_E_CANCELED);
    }
    pair_close(&p);
}

static void write_grant(const hand_made *peer, enum frame_type type, uint64_t id, uint64_t granted, size_t length)
{
    uint8_t grant[9] = {[8] = 2};
    put(grant, 8, granted);
    write_frame(peer, type, id, grant, length);
}

static void a_grant_must_fit_its_send(const setup *given)
{
    static const struct {
        enum frame_type type;
        uint64_t granted;
        size_t length;
    } wrong[] = {{GRANT, 6, 9}, {GRANT, 1, 9}, {GRANT, 5, 8}, {CTS, 5, 9}};
    pair p;
    open_listener(&p, given);
    for (size_t i = 0; i < COUNT(wrong); i++) {
        hand_made peer = connect_by_hand(&p);
        outcome sent;
        start_send(peer.endpoint, "hello", 5, NULL, &sent);
        uint64_t id = get(await_frame(&peer, RTS).payload, 8);
        write_grant(&peer, CTS, id, 2, 9);
        assert_memory_equal(await_frame(&peer, DATA).payload, "he", 2);
        write_grant(&peer, wrong[i].type, id, wrong[i].granted, wrong[i].length);
        assert_cut_off(&peer, wrong[i].type);
        assert_ended(&sent, UCOMM_E_PROTOCOL);
    }
    pair_close(&p);
}

// formats/devices.c has the rules of a transfer by CUDA IPC.
static void cuda_ipc_must_have_been_offered(const setup *given)
{
    static const struct {
        bool has_begun;
        enum frame_type type;
        size_t length;
    } wrong[] = {{false, CTS_IPC, 0}, {false, COPIED, 1}, {true, CTS_IPC, 0}, {true, COPIED, 1}};
    pair p;
    open_listener(&p, given);
    for (size_t i = 0; i < COUNT(wrong); i++) {
        hand_made peer = connect_by_hand(&p);
        outcome sent;
        start_send(peer.endpoint, "hello", 5, NULL, &sent);
        uint64_t id = get(await_frame(&peer, RTS).payload, 8);
        if (wrong[i].has_begun) {
            write_grant(&peer, CTS, id, 2, 9);
        }
        write_zeros(&peer, wrong[i].type, id + 1, wrong[i].length); // As for a send that has ended.
        assert_in_good_standing(peer);
        write_zeros(&peer, wrong[i].type, id, wrong[i].length);
        assert_cut_off(&peer, wrong[i].type);
        assert_ended(&sent, UCOMM_E_PROTOCOL);
    }
    pair_close(&p);
}

static void an_eager_envelope_must_add_up(const setup *given)
{
    // Each is right with `length` bytes, and wrong with any fewer. Frames fix the message's length, so more is wrong
    // too.
    static const struct {
        uint32_t words[7];
        size_t length;
    } right[] = {{{0}, 4},
                 {{3}, 4 + 3},
                 {{HAS_TIMEOUT, 1000}, 4 + 4},
                 {{HAS_FRAMES, 0}, 4 + 4},
                 {{HAS_FRAMES | HAS_TIMEOUT | 1, 1000, 2, 1, 2}, 5 * 4 + 1 + 3}};
    pair p;
    open_listener(&p, given);
    for (size_t i = 0; i < COUNT(right); i++) {
        uint8_t payload[sizeof right[i].words];
        for (size_t word = 0; word < COUNT(right[i].words); word++) {
            put(payload + 4 * word, 4, right[i].words[word]);
        }
        size_t longest = right[i].length + ((right[i].words[0] & HAS_FRAMES) != 0);
        for (size_t length = 0; length <= longest; length++) {
            if (length != right[i].length) {
                hand_made peer = connect_by_hand(&p);
                write_frame(&peer, EAGER_WITH_ENVELOPE, 0, payload, right[i].length);
                assert_in_good_standing(peer);
                write_frame(&peer, EAGER_WITH_ENVELOPE, 0, payload, length);
                assert_cut_off(&peer, EAGER_WITH_ENVELOPE);
            }
        }
    }

    // The size of this list of frames is 0 in 32 bits.
    hand_made peer = connect_by_hand(&p);
    write_frame(&peer, EAGER_WITH_ENVELOPE, 0, (uint8_t[]){0, 0, 0, 0x80, 0, 0, 0, 0x40}, 8);
    assert_cut_off(&peer, EAGER_WITH_ENVELOPE);
    pair_close(&p);
}

static void a_frame_must_be_whole_and_on_its_lane(const setup *given)
{
    static const struct {
        enum frame_type type;
        enum lane lane, wrong_lane;
        size_t length;
    } frames[] = {{RTS, TAGGED, BYTES, RTS_SIZE}, {RPC_ACK, REQUESTS, REPLIES, 9}, {RPC_CANCEL, REQUESTS, TAGGED, 1}};
    pair p;
    open_listener(&p, given);
    for (size_t i = 0; i < 2 * COUNT(frames); i++) {
        enum frame_type type = frames[i / 2].type;
        bool is_short = i % 2 != 0;
        hand_made peer = connect_on(&p, frames[i / 2].lane);
        write_zeros(&peer, type, 0, frames[i / 2].length);
        assert_in_good_standing(peer);
        peer.lane = is_short ? peer.lane : frames[i / 2].wrong_lane;
        write_zeros(&peer, type, 0, frames[i / 2].length - is_short);
        assert_cut_off(&peer, type);
    }
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_message_must_be_paid_for, ONCE),
        TEST(a_posted_receive_does_not_excuse_a_lack_of_credit, ONCE),
        TEST(an_announcement_must_be_paid_for, ONCE),
        TEST(bytes_of_the_stream_must_be_paid_for, ONCE),
        TEST(a_request_for_credit_must_be_within_the_limit, ONCE),
        TEST(credit_is_returned_only_once_for_each_recall, ONCE),
        TEST(a_recall_must_wait_for_the_answer_to_the_last, ONCE),
        TEST(credit_is_either_spent_or_returned, ONCE),
        TEST(credit_must_not_overflow, ONCE),
        TEST(a_push_must_be_the_whole_message, ONCE),
        TEST(a_payload_that_has_begun_must_go_on_as_granted, ONCE),
        TEST(a_rewound_must_count_the_rewinds_and_end_their_data, ONCE),
        TEST(a_grant_must_fit_its_send, ONCE),
        TEST(cuda_ipc_must_have_been_offered, ONCE),
        TEST(an_eager_envelope_must_add_up, ONCE),
        TEST(a_frame_must_be_whole_and_on_its_lane, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
