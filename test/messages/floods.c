// A handler under a flood from another process: nothing is lost or out of order, and its memory stays bounded.
#include "support/messages.h"

#define ID 1
#define MESSAGES 10000
#define LIMIT (64 * KIB)

static size_t length_of(uint64_t number)
{
    return number % 50 == 0 ? LARGE_SIZE : number % 100;
}

static void send_all_at_once(pair *p)
{
    void *source = scratch_pattern(LARGE_SIZE, 1);
    tally sent = {0};
    process_meet(&p->peer, NULL);
    for (uint64_t number = 0; number < MESSAGES; number++) {
        assert_ok(ucomm_send_to_handler(p->near, ID, &(ucomm_buffer){.data = source, .length = length_of(number)}, 1,
                                        OP(.header = &number, .header_length = sizeof number), count_result, &sent));
    }
    await_count(&p->loop, &sent.calls, MESSAGES);
    assert_ok(sent.last_failure);
    process_meet(&p->peer, NULL);
}

typedef struct audit {
    size_t handled;
    size_t wrong;
    size_t most_heap;
} audit;

static void check_message(const ucomm_result *result, void *arg)
{
    audit *seen = arg;
    uint64_t number = seen->handled++;
    seen->wrong += result->header_length != sizeof number || memcmp(result->header, &number, sizeof number) != 0 ||
                   result->length != length_of(number) || !pattern_matches(result->frames[0].data, result->length, 1);
    if (number % 100 == 0 && heap_bytes() > seen->most_heap) {
        seen->most_heap = heap_bytes();
    }
}

static void a_flood_is_handled_in_order_and_in_bounded_memory(const setup *given)
{
    setup limited = *given;
    limited.endpoint.unclaimed_limit = LIMIT;
    pair p;
    pair_open_remote(&p, &limited, send_all_at_once);
    audit seen = {0};
    assert_ok(ucomm_worker_set_handler(p.loop.worker, ID, NULL, check_message, &seen));
    size_t before = heap_bytes();
    process_meet(&p.peer, &p.loop);
    await_count(&p.loop, &seen.handled, MESSAGES);
    process_meet(&p.peer, &p.loop);
    assert_int_equal(seen.wrong, 0);
    assert_between(seen.most_heap, 1, before + 16 * MIB); // The payloads come to 60 MB.
    pair_close(&p);
}

static void claims_that_a_handler_hoards_make_the_sender_wait(const setup *given)
{
    setup limited = *given;
    limited.endpoint.unclaimed_limit = LIMIT;
    pair p;
    pair_open(&p, &limited);
    mailbox *box = mailbox_open(&p, ID, OP(.flags = UCOMM_RECV_CLAIM));
    buffer_list source = LIST(SMALL_SIZE);
    tally sent = {0};
    for (size_t i = 0; i < MESSAGES; i++) {
        assert_ok(ucomm_send_to_handler(p.near, ID, ALL_OF(source), NULL, count_result, &sent));
    }
    loop_run_until_quiet(&p.loop);
    const size_t most = LIMIT / SMALL_SIZE + 5120; // What the credit allows, and the announcements.
    assert_between(box->count, 1, most);
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    pair_close(&p);
    assert_int_equal(sent.calls, MESSAGES);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_flood_is_handled_in_order_and_in_bounded_memory, EACH_LINK),
        TEST(claims_that_a_handler_hoards_make_the_sender_wait, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
