// Messages by rank.
#include "support/ledger.h"
#include "team.h"

// Six ranks include pairs that are no neighbours, both of which dial at once.
static void every_rank_sends_to_every_rank_and_itself(const setup *given)
{
    enum {
        SIZE = 6
    };
    party p;
    party_open(&p, given, SIZE);
    EACH_RANK (&p, rank) {
        assert_int_equal(ucomm_group_connections(p.groups[rank]), 4);
    }
    tally sends = {0};
    outcome *receives = allocate(sizeof *receives * SIZE * SIZE);
    char *sent = pattern_new(given->size + SIZE * SIZE, 1);
    char *received = allocate(given->size * SIZE * SIZE);
    for (int i = 0; i < SIZE * SIZE; i++) {
        int from = i / SIZE;
        int to = i % SIZE;
        assert_ok(
            ucomm_group_send(p.groups[from], to, sent + i, given->size, OP(.tag = UINT64_MAX), count_result, &sends));
        assert_ok(ucomm_group_recv(p.groups[to], from, received + given->size * (size_t)i, given->size,
                                   OP(.tag = UINT64_MAX), record, &receives[i]));
    }
    for (int i = 0; i < SIZE * SIZE; i++) {
        await(&p.loop, &receives[i], UCOMM_OK);
        assert_int_equal(receives[i].rank, i / SIZE);
        assert_memory_equal(received + given->size * (size_t)i, sent + i, given->size);
    }
    await_count(&p.loop, &sends.calls, SIZE * SIZE);
    assert_int_equal(sends.failures, 0);
    EACH_RANK (&p, rank) {
        assert_int_equal(ucomm_group_connections(p.groups[rank]), SIZE - 1 + 2);
    }
    party_disband(&p);
    party_close(&p);
    free(receives);
    free(sent);
    free(received);
}

static void a_receive_from_any_rank_tells_which(const setup *given)
{
    party p;
    party_open(&p, given, 6);
    const int numbers[] = {0, 1, 2, 3, 4, 5};
    int stray;
    outcome on_worker;
    start_recv(ucomm_worker_any_endpoint(p.loop.worker), &stray, sizeof stray, NULL, &on_worker);
    EACH_RANK (&p, rank) {
        assert_ok(ucomm_group_send(p.groups[rank], 1, &numbers[rank], sizeof(int), NULL, NULL, NULL));
    }
    unsigned heard = 0;
    EACH_RANK (&p, i) {
        int number = -1;
        assert_ok(
            ucomm_group_recv(p.groups[1], UCOMM_ANY_RANK, &number, sizeof number, NULL, record, fresh(&p.ends[i])));
        await(&p.loop, &p.ends[i], UCOMM_OK);
        assert_int_equal(p.ends[i].rank, number);
        heard |= 1U << number;
    }
    assert_int_equal(heard, 63);
    assert_pending(&on_worker);
    assert_ok(ucomm_group_recv(p.groups[1], UCOMM_ANY_RANK, NULL, 0, NULL, record, fresh(&p.ends[0])));
    party_disband(&p);
    assert_ended(&p.ends[0], UCOMM_E_CANCELED);
    party_close(&p);
}

static void two_groups_and_their_collectives_do_not_mix(const setup *given)
{
    party p;
    party_open(&p, given, 2);
    ucomm_group *first[] = {p.groups[0], p.groups[1]};
    party_make_id(&p, 0);
    party_form(&p);
    char letters[2] = "";
    outcome ends[2];
    assert_ok(ucomm_group_recv(first[1], 0, &letters[0], 1, OP(.tag_ignore = UINT64_MAX), record, fresh(&ends[0])));
    assert_ok(ucomm_group_send(p.groups[0], 1, "b", 1, NULL, NULL, NULL));
    assert_working(&p.loop, (ucomm_group *[]){first[0], p.groups[1], p.groups[0], first[1]}, 4);
    assert_pending(&ends[0]);
    assert_ok(ucomm_group_send(first[0], 1, "a", 1, NULL, NULL, NULL));
    assert_ok(ucomm_group_recv(p.groups[1], 0, &letters[1], 1, NULL, record, fresh(&ends[1])));
    await(&p.loop, &ends[0], UCOMM_OK);
    await(&p.loop, &ends[1], UCOMM_OK);
    assert_memory_equal(letters, "ab", 2);
    party_close(&p);
}

static void keep_frames(const ucomm_result *result, void *arg)
{
    if (result->frame_count == 2) {
        memcpy(arg, result->frames, 2 * sizeof *result->frames);
    }
}

static void frames_and_handlers_work_by_rank(const setup *given)
{
    party p;
    party_open(&p, given, 3);
    char *large = pattern_new(LARGE_SIZE, 5);
    const ucomm_buffer frames[] = {{.data = (char[]){"abc"}, .length = 3}, {.data = large, .length = LARGE_SIZE}};
    ucomm_buffer landed[2] = {{0}};
    assert_ok(
        ucomm_group_recv(p.groups[0], UCOMM_ANY_RANK, NULL, 0, OP(.flags = UCOMM_RECV_ALLOCATE), keep_frames, landed));
    assert_ok(ucomm_group_sendv(p.groups[2], 0, frames, 2, OP(.flags = UCOMM_SEND_FRAMES), NULL, NULL));
    await_count(&p.loop, &landed[0].length, 3);
    assert_memory_equal(landed[0].data, "abc", 3);
    assert_pattern(landed[1].data, LARGE_SIZE, 5);

    assert_ok(ucomm_group_sendv(p.groups[1], 2, frames, 2, NULL, NULL, NULL));
    memset(landed[1].data, 0, LARGE_SIZE);
    assert_ok(ucomm_group_recvv(p.groups[2], 1, landed, 2, NULL, record, fresh(&p.ends[2])));
    await(&p.loop, &p.ends[2], UCOMM_OK);
    assert_pattern(landed[1].data, LARGE_SIZE, 5);

    ucomm_endpoint *endpoint;
    assert_ok(ucomm_worker_set_handler(p.loop.worker, 7, NULL, record, fresh(&p.ends[0])));
    assert_ok(ucomm_group_endpoint(p.groups[2], 1, &endpoint));
    assert_ok(ucomm_send_to_handler(endpoint, 7, frames, 1, NULL, NULL, NULL));
    await(&p.loop, &p.ends[0], UCOMM_OK);
    assert_int_equal(p.ends[0].rank, 2);
    party_close(&p);
    free(landed[0].data);
    free(landed[1].data);
    free(large);
}

static void a_colon_in_the_name_does_not_garble_a_refusal(const setup *given)
{
    party p;
    ledger book;
    party_prepare(&p, given, 1);
    assert_ok(ucomm_group_join(p.loop.worker, p.id, 0, 1, GROUP_OPTIONS(.name = "stage: shuffle"), record,
                               fresh(&p.ends[0]), &p.groups[0]));
    await(&p.loop, &p.ends[0], UCOMM_OK);
    ledger_open(&book);
    book.room = 0;
    const ucomm_op_options *allocating = OP(.flags = UCOMM_RECV_ALLOCATE, .host_allocator = book.allocator);
    assert_ok(ucomm_worker_set_handler(p.loop.worker, 7, allocating, record, fresh(&p.ends[1])));

    ucomm_endpoint *self;
    assert_ok(ucomm_group_endpoint(p.groups[0], 0, &self));
    const ucomm_buffer payload = {.data = (char[333]){0}, .length = 333};
    assert_ok(ucomm_send_to_handler(self, 7, &payload, 1, NULL, record, fresh(&p.ends[0])));
    await(&p.loop, &p.ends[0], UCOMM_E_NO_RESOURCE);
    assert_contains(p.ends[0].message, "allocator & 333 & stage: shuffle");
    assert_null(strstr(strstr(p.ends[0].message, "shuffle") + 1, "shuffle"));
    party_close(&p);
    ledger_close(&book);
}

// Ranks 0 and 3 are not connected when it begins.
static void destroying_a_group_lets_its_sends_finish(const setup *given)
{
    party p;
    party_open(&p, given, 6);
    char *sent = pattern_new(given->size, 9);
    char *received = allocate(given->size);
    outcome destroyed;
    assert_ok(ucomm_group_send(p.groups[3], 0, sent, given->size, NULL, record, fresh(&p.ends[3])));
    assert_ok(ucomm_group_destroy(p.groups[3], NULL, record, fresh(&destroyed)));
    assert_ok(ucomm_group_recv(p.groups[0], 3, received, given->size, NULL, record, fresh(&p.ends[0])));
    await(&p.loop, &destroyed, UCOMM_OK);
    await(&p.loop, &p.ends[0], UCOMM_OK);
    assert_ended(&p.ends[3], UCOMM_OK);
    assert_pattern(received, given->size, 9);
    assert_ok(ucomm_group_status(p.groups[0], NULL));
    assert_ok(ucomm_group_recv(p.groups[0], 3, NULL, 0, NULL, record, fresh(&p.ends[0])));
    await_blame(&p.loop, &p.ends[0], UCOMM_E_CLOSED, 3);
    party_close(&p);
    free(sent);
    free(received);
}

static void misuse_fails_the_call(const setup *given)
{
    party p;
    party_open(&p, given, 2);
    ucomm_group *group = p.groups[0];
    ucomm_endpoint *endpoint;
    assert_fails(ucomm_group_send(group, 2, NULL, 0, NULL, NULL, NULL), UCOMM_E_INVALID, "rank 2 & range");
    assert_fails(ucomm_group_recv(group, -1, NULL, 0, NULL, NULL, NULL), UCOMM_E_INVALID, "rank -1 & range");
    assert_fails(ucomm_group_send(group, UCOMM_ANY_RANK, NULL, 0, NULL, NULL, NULL), UCOMM_E_INVALID, "any & receive");
    assert_fails(ucomm_group_send(NULL, 0, NULL, 0, NULL, NULL, NULL), UCOMM_E_INVALID, "NULL");
    assert_fails(ucomm_barrier(group, OP(.tag = 1), NULL, NULL), UCOMM_E_INVALID, "tag");
    assert_fails(ucomm_window_create(group, NULL, OP(.tag = 1), NULL, NULL, &(ucomm_window *){NULL}), UCOMM_E_INVALID,
                 "tag");
    assert_ok(ucomm_group_endpoint(group, 1, &endpoint));
    assert_fails(ucomm_endpoint_close(endpoint, NULL, NULL, NULL), UCOMM_E_INVALID, "group's");
    party_close(&p);
}

static void what_concerns_no_rank_names_none(const setup *given)
{
    party p;
    party_open(&p, given, 1);
    assert_true(p.met.rank == UCOMM_NO_RANK && p.ends[0].rank == UCOMM_NO_RANK);
    outcome ended;
    assert_ok(ucomm_barrier(p.groups[0], NULL, record, fresh(&ended)));
    await(&p.loop, &ended, UCOMM_OK);
    assert_int_equal(ended.rank, UCOMM_NO_RANK);
    assert_ok(ucomm_worker_flush(p.loop.worker, NULL, record, fresh(&ended)));
    await(&p.loop, &ended, UCOMM_OK);
    assert_int_equal(ended.rank, UCOMM_NO_RANK);
    assert_ok(
        ucomm_recv(ucomm_worker_any_endpoint(p.loop.worker), NULL, 0, OP(.timeout_ms = 1), record, fresh(&ended)));
    await(&p.loop, &ended, UCOMM_E_TIMEOUT);
    assert_int_equal(ended.rank, UCOMM_NO_RANK);
    assert_ok(ucomm_group_destroy(p.groups[0], NULL, record, fresh(&ended)));
    await(&p.loop, &ended, UCOMM_OK);
    assert_int_equal(ended.rank, UCOMM_NO_RANK);
    party_close(&p);
}

static void the_endpoint_of_the_own_rank_sends_and_says_how_to_receive(const setup *given)
{
    party p;
    party_open(&p, given, 2);
    ucomm_endpoint *own;
    char letter;
    assert_ok(ucomm_group_endpoint(p.groups[1], 1, &own));
    assert_ok(ucomm_send(own, "a", 1, NULL, NULL, NULL));
    assert_fails(ucomm_recv(own, &letter, 1, NULL, NULL, NULL), UCOMM_E_INVALID, "ucomm_group_recv");
    assert_fails(ucomm_probe(own, NULL, record, &p.ends[1]), UCOMM_E_INVALID, "ucomm_group_recv");
    assert_fails(ucomm_read(own, &letter, 1, NULL, NULL, NULL), UCOMM_E_INVALID, "ucomm_group_recv");
    assert_ok(ucomm_group_recv(p.groups[1], 1, &letter, 1, NULL, record, fresh(&p.ends[1])));
    await(&p.loop, &p.ends[1], UCOMM_OK);
    assert_int_equal(letter, 'a');
    party_disband(&p);
    party_close(&p);
}

static void receive_from_any_rank(member *self, char *target, int expected)
{
    outcome received;
    assert_ok(ucomm_group_recv(self->group, UCOMM_ANY_RANK, target, LARGE_SIZE, NULL, record, fresh(&received)));
    await(&self->loop, &received, UCOMM_OK);
    assert_int_equal(received.rank, expected);
    assert_pattern(target, LARGE_SIZE, (uint64_t)expected);
}

// Rank 1 announces its message first, and then leaves its loop until rank 0 has the other.
static void stall_or_pass(member *self)
{
    char *bytes = pattern_new(LARGE_SIZE, (uint64_t)self->rank);
    outcome sent;
    member_barrier(self);
    process_meet(self->parent, &self->loop);
    for (int turn = 1; turn <= 2; turn++) {
        if (self->rank == turn) {
            assert_ok(ucomm_group_send(self->group, 0, bytes, LARGE_SIZE, NULL, record, fresh(&sent)));
        } else if (self->rank == 0) {
            outcome probed;
            ucomm_endpoint *endpoint;
            assert_ok(ucomm_group_endpoint(self->group, turn, &endpoint));
            assert_ok(ucomm_probe(endpoint, NULL, record, fresh(&probed)));
            await(&self->loop, &probed, UCOMM_OK);
        }
        process_meet(self->parent, self->rank == 1 && turn == 2 ? NULL : &self->loop);
    }
    if (self->rank == 0) {
        receive_from_any_rank(self, bytes, 2);
    }
    process_meet(self->parent, self->rank == 1 ? NULL : &self->loop);
    if (self->rank == 0) {
        receive_from_any_rank(self, bytes, 1);
    } else {
        await(&self->loop, &sent, UCOMM_OK);
    }
    free(bytes);
}

static void a_stalled_rank_cannot_hold_a_receive_from_any_rank(const setup *given)
{
    team t;
    team_start(&t, &(briefing){.size = 3, .links = given->endpoint.links, .body = stall_or_pass});
    for (int meeting = 0; meeting < 4; meeting++) {
        team_meet(&t, UCOMM_NO_RANK);
    }
    team_finish(&t);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(every_rank_sends_to_every_rank_and_itself, EACH_SIZE),
        TEST(a_receive_from_any_rank_tells_which, ONCE),
        TEST(a_stalled_rank_cannot_hold_a_receive_from_any_rank, EACH_LINK),
        TEST(two_groups_and_their_collectives_do_not_mix, EACH_LINK),
        TEST(frames_and_handlers_work_by_rank, ONCE),
        TEST(a_colon_in_the_name_does_not_garble_a_refusal, ONCE),
        TEST(destroying_a_group_lets_its_sends_finish, EACH_SIZE),
        TEST(misuse_fails_the_call, ONCE),
        TEST(what_concerns_no_rank_names_none, ONCE),
        TEST(the_endpoint_of_the_own_rank_sends_and_says_how_to_receive, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
