// Messages that go to a function, with no receive posted.
#include "support/messages.h"
#include "support/stepped.h"

#define ID 7

static void a_handler_gets_the_header_and_borrows_the_payload(const setup *given)
{
    pair p;
    ledger book;
    pair_open(&p, given);
    ledger_open(&book);
    mailbox *box = mailbox_open(&p, UCOMM_HANDLER_ID_MAX, OP(.host_allocator = book.allocator));
    buffer_list source = list_filled(LIST(3, 0, given->size), 1);
    outcome sent;
    for (size_t i = 0; i < 4; i++) {
        bool is_framed = i % 2;
        size_t header_length = i / 2 * 100;
        assert_ok(ucomm_send_to_handler(p.near, UCOMM_HANDLER_ID_MAX, ALL_OF(source),
                                        OP(.flags = is_framed ? UCOMM_SEND_FRAMES : 0, HEADER(header_length, 2)),
                                        INTO(&sent)));
        await(&p.loop, &sent, UCOMM_OK);
        assert_int_equal(box->count, i + 1);
        const outcome *handled = &box->messages[i];
        assert_ended(handled, UCOMM_OK);
        assert_ptr_equal(handled->endpoint, p.far);
        assert_int_equal(handled->tag, UCOMM_HANDLER_ID_MAX);
        assert_int_equal(handled->call, 0);
        assert_null(handled->claim);
        assert_header(handled, header_length, 2);
        assert_placed(handled, is_framed ? source : LIST(source.length), 1);
        assert_int_equal(book.blocks, 0);
    }
    assert_no_message(&p.loop, p.far);
    pair_close(&p);
    ledger_close(&book);
}

static void a_message_may_be_only_a_header_or_nothing(const setup *given)
{
    pair p;
    pair_open(&p, given);
    mailbox *box = mailbox_open(&p, 0, NULL);
    assert_ok(ucomm_send_to_handler(p.near, 0, NULL, 0, NULL, NULL, NULL));
    assert_ok(ucomm_send_to_handler(p.near, 0, NULL, 0, OP(HEADER(UCOMM_HEADER_MAX, 1)), NULL, NULL));
    assert_ok(ucomm_send_to_handler(p.near, 0, NULL, 0, OP(.flags = UCOMM_SEND_FRAMES), NULL, NULL));
    await_count(&p.loop, &box->count, 3);
    assert_placed(&box->messages[0], LIST(0), 0);
    assert_header(&box->messages[1], UCOMM_HEADER_MAX, 1);
    assert_placed(&box->messages[2], list_even(0, 0), 0);
    pair_close(&p);
}

static void a_handler_can_keep_the_payload(const setup *given)
{
    pair p;
    ledger book;
    pair_open(&p, given);
    ledger_open(&book);
    mailbox *from_malloc = mailbox_open(&p, 1, OP(.flags = UCOMM_RECV_ALLOCATE));
    mailbox *from_hooks = mailbox_open(&p, 2, OP(.flags = UCOMM_RECV_ALLOCATE, .host_allocator = book.allocator));
    buffer_list source = list_filled(LIST(given->size), 1);
    assert_ok(ucomm_send_to_handler(p.near, 1, ALL_OF(source), NULL, NULL, NULL));
    assert_ok(ucomm_send_to_handler(p.near, 2, ALL_OF(source), NULL, NULL, NULL));
    await_count(&p.loop, &from_hooks->count, 1);
    pair_close(&p);
    assert_int_equal(from_malloc->count, 1);
    assert_pattern(from_malloc->messages[0].frames[0].data, given->size, 1);
    assert_pattern(from_hooks->messages[0].frames[0].data, given->size, 1);
    free_blocks(&from_malloc->messages[0], NULL);
    free_blocks(&from_hooks->messages[0], &book);
    ledger_close(&book);
}

static void a_claiming_handler_defers_or_refuses_and_holds_up_nothing(const setup *given)
{
    pair p;
    pair_open(&p, given);
    mailbox *claimed = mailbox_open(&p, ID, OP(.flags = UCOMM_RECV_CLAIM));
    mailbox *other = mailbox_open(&p, ID + 1, NULL);
    buffer_list source = list_filled(LIST(given->size), 1);
    outcome sent[2];
    for (size_t i = 0; i < COUNT(sent); i++) {
        assert_ok(ucomm_send_to_handler(p.near, ID, ALL_OF(source), OP(HEADER(10, i)), INTO(&sent[i])));
    }
    assert_ok(ucomm_send_to_handler(p.near, ID + 1, ALL_OF(source), NULL, NULL, NULL));
    await_count(&p.loop, &other->count, 1);
    assert_int_equal(claimed->count, 2);
    loop_run_until_quiet(&p.loop);
    for (size_t i = 0; i < COUNT(sent); i++) {
        assert_described(&claimed->messages[i], source);
        assert_header(&claimed->messages[i], 10, i);
        assert_pending(&sent[i]);
    }

    assert_ok(ucomm_claim_refuse(claimed->messages[1].claim, "over quota"));
    await(&p.loop, &sent[1], UCOMM_E_REFUSED);
    assert_contains(sent[1].message, "over quota");

    buffer_list target = LIST(given->size / 2, given->size);
    outcome received;
    assert_ok(ucomm_claim_recv(claimed->messages[0].claim, ALL_OF(target), NULL, INTO(&received)));
    await(&p.loop, &received, UCOMM_OK);
    await(&p.loop, &sent[0], UCOMM_OK);
    assert_int_equal(received.tag, ID);
    assert_list_holds(target, given->size, 1);
    assert_int_equal(claimed->count, 2);
    pair_close(&p);
}

static void messages_of_every_size_and_id_are_handled_in_the_order_sent(const setup *given)
{
    const size_t sizes[] = {2 * MIB, 8, 0, LARGE_SIZE, LARGE_SIZE, 1, 40 * KIB};
    pair p;
    pair_open(&p, given);
    mailbox *box = mailbox_open(&p, 0, NULL);
    assert_ok(ucomm_worker_set_handler(p.loop.worker, 1, NULL, collect_message, box));
    assert_ok(ucomm_worker_set_handler(p.loop.worker, 2, OP(.flags = UCOMM_RECV_CLAIM), collect_message, box));
    buffer_list sources[3 * COUNT(sizes)];
    for (uint32_t i = 0; i < COUNT(sources); i++) {
        sources[i] = list_filled(LIST(sizes[i % COUNT(sizes)]), i);
        assert_ok(ucomm_send_to_handler(p.near, i % 3, ALL_OF(sources[i]), NULL, NULL, NULL));
    }
    await_count(&p.loop, &box->count, COUNT(sources));
    for (size_t i = 0; i < COUNT(sources); i++) {
        assert_int_equal(box->messages[i].tag, i % 3);
        if (i % 3 == 2) {
            assert_described(&box->messages[i], sources[i]);
        } else {
            assert_placed(&box->messages[i], sources[i], i);
        }
    }
    pair_close(&p);
}

static void a_message_without_a_handler_fails_and_is_not_kept_for_a_later_one(const setup *given)
{
    pair p;
    pair_open(&p, given);
    buffer_list source = LIST(given->size);
    outcome sent;
    assert_ok(ucomm_send_to_handler(p.near, 4321, ALL_OF(source), NULL, INTO(&sent)));
    await(&p.loop, &sent, UCOMM_E_NOT_FOUND);
    assert_contains(sent.message, "handler");
    assert_contains(sent.message, "4321");

    mailbox *box = mailbox_open(&p, 4321, NULL);
    assert_ok(ucomm_send_to_handler(p.near, 4321, ALL_OF(source), NULL, INTO(&sent)));
    await(&p.loop, &sent, UCOMM_OK);
    assert_ok(ucomm_worker_set_handler(p.loop.worker, 4321, NULL, NULL, NULL));
    assert_ok(ucomm_send_to_handler(p.near, 4321, ALL_OF(source), NULL, INTO(&sent)));
    await(&p.loop, &sent, UCOMM_E_NOT_FOUND);
    assert_int_equal(box->count, 1);

    outcome closed;
    assert_ok(ucomm_send_to_handler(p.near, 4321, ALL_OF(source), NULL, NULL, NULL));
    start_close(p.near, NULL, &closed);
    await(&p.loop, &closed, UCOMM_E_NOT_FOUND); // That send had no callback to tell.
    pair_close(&p);
}

typedef enum change {
    REPLACE,
    REPLACE_WITH_OTHER_MEMORY,
    REMOVE,
    CHANGES
} change;

// Returns whether the change came too late for the message.
static bool change_handler_after(stepped *s, size_t turns, change how)
{
    ledger book;
    ledger_open(&book);
    const ucomm_op_options *borrowing = OP(.host_allocator = book.allocator);
    mailbox *before = mailbox_open(&s->server, ID, borrowing);
    buffer_list source = LIST(s->client.setup.size);
    outcome sent;
    assert_ok(ucomm_send_to_handler(s->client.near, ID, ALL_OF(source), NULL, INTO(&sent)));
    for (size_t i = 0; i < turns; i++) {
        stepped_turn(s);
    }
    size_t handled = before->count;
    bool is_placed = book.blocks > 0;
    mailbox after = {0};
    assert_ok(ucomm_worker_set_handler(s->server.loop.worker, ID, how == REPLACE ? borrowing : NULL,
                                       how == REMOVE ? NULL : collect_message, &after));
    bool is_lost = !handled && (how == REMOVE || (how == REPLACE_WITH_OTHER_MEMORY && is_placed));
    stepped_await(s, &sent, is_lost ? UCOMM_E_NOT_FOUND : UCOMM_OK);
    assert_int_equal(before->count, handled);
    assert_int_equal(handled + after.count, !is_lost);
    assert_ok(ucomm_worker_set_handler(s->server.loop.worker, ID, NULL, NULL, NULL));
    ledger_close(&book);
    return handled;
}

static void a_handler_that_is_replaced_or_removed_at_any_stage_does_not_run_again(const setup *given)
{
    stepped s;
    stepped_open(&s, given);
    for (change how = 0; how < CHANGES; how++) {
        for (size_t turns = 0; !change_handler_after(&s, turns, how); turns += 1 + turns / 8) {
            assert_between(turns, 0, 1e6);
        }
    }
    stepped_close(&s);
}

static void a_message_for_which_there_is_no_memory_fails_at_its_sender(const setup *given)
{
    pair p;
    ledger book;
    pair_open(&p, given);
    ledger_open(&book);
    mailbox *box = mailbox_open(&p, ID, OP(.flags = UCOMM_RECV_ALLOCATE, .host_allocator = book.allocator));
    buffer_list source = LIST(given->size, 1);
    outcome sent;
    for (book.room = 0; book.room < 2; book.room++) {
        assert_ok(ucomm_send_to_handler(p.near, ID, ALL_OF(source), OP(.flags = book.room ? UCOMM_SEND_FRAMES : 0),
                                        INTO(&sent)));
        await(&p.loop, &sent, UCOMM_E_NO_RESOURCE);
    }
    assert_int_equal(box->count + book.blocks, 0);
    assert_ok(ucomm_send_to_handler(p.near, ID, NULL, 0, NULL, INTO(&sent)));
    await(&p.loop, &sent, UCOMM_OK);

    assert_status(ucomm_allocator_destroy(book.allocator), UCOMM_E_BUSY);
    assert_ok(ucomm_worker_set_handler(p.loop.worker, ID, NULL, NULL, NULL));
    ledger_close(&book);
    pair_close(&p);
}

static void a_withdrawn_message_is_not_handled_and_holds_up_no_other(const setup *given)
{
    pair p;
    pair_open(&p, given);
    mailbox *box = mailbox_open(&p, ID, NULL);
    buffer_list source = LIST(LARGE_SIZE);
    ucomm_op_id id;
    outcome sent;
    assert_ok(ucomm_send_to_handler(p.near, ID, ALL_OF(source), OP(.id = &id), NULL, NULL));
    assert_ok(ucomm_send_to_handler(p.near, ID, NULL, 0, NULL, INTO(&sent)));
    assert_ok(ucomm_cancel(p.loop.worker, id));
    await(&p.loop, &sent, UCOMM_OK);
    assert_int_equal(box->count, 1);
    assert_int_equal(box->messages[0].length, 0);
    pair_close(&p);
}

typedef struct doorman {
    const arrivals *accepted;
    size_t handled;
    size_t too_early;
} doorman;

static void check_was_accepted(const ucomm_result *result, void *arg)
{
    doorman *door = arg;
    door->handled++;
    door->too_early += door->accepted->last != result->endpoint;
}

static void no_handler_runs_before_the_accept_callback(const setup *given)
{
    stepped s;
    stepped_listen(&s, given);
    doorman door = {.accepted = &s.server.accepted};
    assert_ok(ucomm_worker_set_handler(s.server.loop.worker, ID, NULL, check_was_accepted, &door));
    for (size_t head_start = 0; head_start < 4; head_start++) {
        outcome connected;
        outcome sent;
        ucomm_endpoint *client = start_connect(&s.client, ucomm_listener_address(s.server.listener), NULL, &connected);
        assert_ok(ucomm_send_to_handler(client, ID, NULL, 0, NULL, INTO(&sent)));
        for (double deadline = now_ms() + PATIENCE_MS; sent.calls == 0 && now_ms() < deadline; stepped_turn(&s)) {
            for (size_t i = 0; i < head_start; i++) {
                assert_ok(ucomm_worker_progress(s.client.loop.worker));
            }
        }
        assert_ended(&sent, UCOMM_OK);
    }
    assert_int_equal(door.handled, 4);
    assert_int_equal(door.too_early, 0);
    stepped_close(&s);
}

static void a_handler_does_not_keep_its_worker_active(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    mailbox *box = mailbox_open(&p, ID, NULL);
    assert_false(ucomm_worker_is_active(p.loop.worker));
    pair_close(&p);
    assert_int_equal(box->count, 0);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_handler_gets_the_header_and_borrows_the_payload, EACH_LINK | EACH_SIZE),
        TEST(a_message_may_be_only_a_header_or_nothing, EACH_LINK),
        TEST(a_handler_can_keep_the_payload, EACH_SIZE),
        TEST(a_claiming_handler_defers_or_refuses_and_holds_up_nothing, EACH_LINK | EACH_SIZE),
        TEST(messages_of_every_size_and_id_are_handled_in_the_order_sent, EACH_LINK),
        TEST(a_message_without_a_handler_fails_and_is_not_kept_for_a_later_one, EACH_LINK | EACH_SIZE),
        TEST(a_handler_that_is_replaced_or_removed_at_any_stage_does_not_run_again, EACH_LINK | EACH_SIZE),
        TEST(a_message_for_which_there_is_no_memory_fails_at_its_sender, EACH_LINK | EACH_SIZE),
        TEST(a_withdrawn_message_is_not_handled_and_holds_up_no_other, EACH_LINK),
        TEST(no_handler_runs_before_the_accept_callback, EACH_LINK),
        TEST(a_handler_does_not_keep_its_worker_active, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
