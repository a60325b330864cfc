// Payloads that end at, or just beside, the end of the longest fragment, which is tcp's.
#include "support/messages.h"

#define FRAGMENT (508 * KIB)

static const size_t lengths[] = {FRAGMENT - 1, FRAGMENT, FRAGMENT + 1, 2 * FRAGMENT + 1, 9 * FRAGMENT + 3};

static void assert_lists_arrive(pair *p)
{
    uint64_t random = 1;
    for (size_t i = 0; i < COUNT(lengths); i++) {
        for (int shape = 0; shape < 4; shape++) {
            buffer_list sent = list_filled(list_cut_at_random(lengths[i], shape % 2 ? 30 : 1, &random), i + 1);
            buffer_list room = list_cut_at_random(lengths[i], shape / 2 ? 30 : 1, &random);
            outcome send;
            outcome receive;
            assert_ok(ucomm_sendv(p->near, ALL_OF(sent), NULL, record, fresh(&send)));
            assert_ok(ucomm_recvv(p->far, ALL_OF(room), NULL, record, fresh(&receive)));
            await(&p->loop, &receive, UCOMM_OK);
            await(&p->loop, &send, UCOMM_OK);
            assert_list_holds(room, lengths[i], i + 1);
        }
    }
}

static void lists_are_gathered_and_scattered(const setup *given)
{
    pair p;
    pair_open(&p, given);
    assert_lists_arrive(&p);
    pair_close(&p);
}

static void a_shared_connection_copies_whole_fragments(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    outcome connected;
    p.near = start_connect(&p, ucomm_listener_address(p.listener), OPTIONS(connect, .flags = UCOMM_CONNECT_REUSE),
                           &connected);
    await(&p.loop, &connected, UCOMM_OK);
    await_count(&p.loop, &p.accepted.count, 1);
    p.far = p.accepted.last;
    assert_lists_arrive(&p);
    pair_close(&p);
}

static void a_fragment_is_divided_between_reads(const setup *given)
{
    const size_t first = 100 * KIB + 1;
    pair p;
    pair_open(&p, given);
    for (size_t i = 0; i < COUNT(lengths); i++) {
        uint8_t *room = scratch_allocate(lengths[i]);
        outcome steps[3];
        assert_ok(ucomm_read(p.far, room, first, OP(.flags = UCOMM_READ_EXACT), record, fresh(&steps[0])));
        assert_ok(ucomm_write(p.near, scratch_pattern(lengths[i], i), lengths[i], NULL, record, fresh(&steps[1])));
        await(&p.loop, &steps[0], UCOMM_OK);
        assert_ok(ucomm_read(p.far, room + first, lengths[i] - first, OP(.flags = UCOMM_READ_EXACT), record,
                             fresh(&steps[2])));
        await(&p.loop, &steps[1], UCOMM_OK);
        await(&p.loop, &steps[2], UCOMM_OK);
        assert_pattern(room, lengths[i], i);
    }
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(lists_are_gathered_and_scattered, EACH_LINK),
        TEST(a_shared_connection_copies_whole_fragments, EACH_LINK),
        TEST(a_fragment_is_divided_between_reads, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
