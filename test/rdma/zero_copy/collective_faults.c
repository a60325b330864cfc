// One of two ranks fails in the middle of an allreduce, while each may be reading the other's buffer.
#include "suite.h"

#include "group/party.h"

#define ELEMENTS (2 * (EAGER_LIMIT + 8 * KIB) / sizeof(uint64_t))
#define TURNS_MAX 20 // More than the whole allreduce takes.
#define TIMEOUT_MS 1000
#define POISON 0xee

typedef struct participant {
    ucomm_group *group;
    span vector;
    ucomm_op_id id;
    outcome end;
    bool had_the_sum;
} participant;

// It takes the buffer back at once, as a program may. A peer that reads it later gets poison.
static void take_back(const ucomm_result *result, void *arg)
{
    participant *self = arg;
    const uint64_t *elements = (const void *)self->vector.data;
    self->had_the_sum = true;
    for (uint64_t i = 0; i < ELEMENTS; i++) {
        self->had_the_sum &= elements[i] == 3 * i;
    }
    memset(self->vector.data, POISON, self->vector.length);
    record(result, &self->end);
}

static void start_allreduce(participant *self, uint32_t timeout_ms)
{
    self->vector = span_map(ELEMENTS * sizeof(uint64_t));
    uint64_t *elements = (void *)self->vector.data;
    for (uint64_t i = 0, factor = (uint64_t)ucomm_group_rank(self->group) + 1; i < ELEMENTS; i++) {
        elements[i] = factor * i;
    }
    fresh(&self->end);
    assert_ok(ucomm_allreduce(self->group, elements, elements, ELEMENTS, UCOMM_TYPE_UINT64, UCOMM_REDUCE_SUM,
                              OP(.timeout_ms = timeout_ms, .id = &self->id), take_back, self));
}

// The rank has the sum if it succeeded, and nothing has written to its buffer since its callback.
static void assert_sound(const participant *self)
{
    assert_int_equal(self->end.calls, 1);
    assert_true(self->end.status != UCOMM_OK || self->had_the_sum);
    assert_true(is_all(self->vector.data, self->vector.length, POISON));
    span_unmap(self->vector);
}

static void start_join(participant *self, test_loop *loop, const char *id, int number)
{
    assert_ok(ucomm_group_join(loop->worker, id, number, 2, GROUP_OPTIONS(.endpoint = &spied_setup()->endpoint), record,
                               fresh(&self->end), &self->group));
}

static void start_barrier(participant *self)
{
    assert_ok(ucomm_barrier(self->group, NULL, record, fresh(&self->end)));
}

static void await_both(stepped *s, const participant *ranks)
{
    stepped_await(s, &ranks[0].end, UCOMM_OK);
    stepped_await(s, &ranks[1].end, UCOMM_OK);
}

// Rank 0 is on the client, and rank 1 on the server.
static void form_group(stepped *s, participant *ranks)
{
    char id[UCOMM_GROUP_ID_MAX];
    assert_ok(ucomm_group_id_create(s->client.loop.worker, GROUP_OPTIONS(.timeout_ms = PATIENCE_MS), NULL, NULL, id,
                                    sizeof id));
    start_join(&ranks[0], &s->client.loop, id, 0);
    start_join(&ranks[1], &s->server.loop, id, 1);
    await_both(s, ranks);
    start_barrier(&ranks[0]);
    start_barrier(&ranks[1]);
    await_both(s, ranks);
    spied_settle(s);
}

static void destroy_group(stepped *s, const participant *ranks)
{
    outcome destroyed[2];
    for (size_t i = 0; i < 2; i++) {
        assert_ok(ucomm_group_destroy(ranks[i].group, NULL, record, fresh(&destroyed[i])));
    }
    for (size_t i = 0; i < 2; i++) {
        stepped_run_until(s, &destroyed[i].calls);
        assert_int_equal(destroyed[i].calls, 1);
    }
}

// The rank that had the last turn gives up while the other is stopped, and has yet to see what that turn sent. Then the
// other goes on. Returns false if the allreduce was over by then.
static bool give_up_after(stepped *s, size_t turn_count, int status)
{
    participant ranks[2];
    size_t quitter = (turn_count - 1) % 2;
    form_group(s, ranks);
    turns t = turns_begin(s);
    for (size_t i = 0; i < turn_count; i++) {
        if (i < 2) {
            start_allreduce(&ranks[i], i == quitter && status == UCOMM_E_TIMEOUT ? TIMEOUT_MS : 0);
        }
        take_turn(&t);
    }
    bool gives_up = ranks[quitter].end.calls == 0;
    if (gives_up && status == UCOMM_E_CANCELED) {
        assert_ok(ucomm_cancel(t.sides[quitter]->loop.worker, ranks[quitter].id));
    }
    await(&t.sides[quitter]->loop, &ranks[quitter].end, gives_up ? status : UCOMM_OK);
    if (turn_count == 1) {
        start_allreduce(&ranks[1], 0);
    }
    stepped_run_until(s, &ranks[1 - quitter].end.calls);
    assert_true(gives_up || ranks[1 - quitter].end.status == UCOMM_OK);
    destroy_group(s, ranks);
    assert_sound(&ranks[0]);
    assert_sound(&ranks[1]);
    return gives_up;
}

static void open_workers(stepped *s)
{
    standing_close();
    spied_prepare(&s->client, spied_setup());
    spied_prepare(&s->server, spied_setup());
}

static void a_rank_can_cancel_at_every_stage(const setup *given)
{
    (void)given;
    stepped s;
    size_t turn_count = 1;
    open_workers(&s);
    for (; give_up_after(&s, turn_count, UCOMM_E_CANCELED); turn_count++) {
        assert_between(turn_count, 1, TURNS_MAX);
    }
    assert_between(turn_count, 3, TURNS_MAX);
    stepped_close(&s);
}

static void a_rank_times_out_while_the_other_is_stopped(const setup *given)
{
    (void)given;
    stepped s;
    open_workers(&s);
    assert_true(give_up_after(&s, 2, UCOMM_E_TIMEOUT));
    stepped_close(&s);
}

static void join_and_meet(participant *self, test_loop *loop, const char *id, int number, process *other)
{
    start_join(self, loop, id, number);
    await(loop, &self->end, UCOMM_OK);
    start_barrier(self);
    await(loop, &self->end, UCOMM_OK);
    process_meet(other, loop);
}

// It offers half of its vector, and then waits to be killed.
static void be_rank_1(process *parent)
{
    char id[UCOMM_GROUP_ID_MAX];
    pair p;
    participant self;
    process_hear(parent, id, sizeof id);
    spied_prepare(&p, spied_setup());
    join_and_meet(&self, &p.loop, id, 1, parent);
    spy_reset();
    start_allreduce(&self, 0);
    await_true(&p.loop, spy_registrations(self.vector) > 0);
    loop_run_until_quiet(&p.loop);
    process_meet(parent, NULL);
    process_meet(parent, NULL);
}

static void a_rank_is_killed_while_its_buffer_is_read(const setup *given)
{
    (void)given;
    char id[UCOMM_GROUP_ID_MAX] = "";
    pair p;
    participant self;
    process other;
    standing_close();
    spied_prepare(&p, spied_setup());
    assert_ok(
        ucomm_group_id_create(p.loop.worker, GROUP_OPTIONS(.timeout_ms = PATIENCE_MS), NULL, NULL, id, sizeof id));
    process_start(&other, be_rank_1);
    process_tell(&other, id, sizeof id);
    join_and_meet(&self, &p.loop, id, 0, &other);
    process_meet(&other, &p.loop);

    spy_reset();
    start_allreduce(&self, 0);
    for (double deadline = now_ms() + PATIENCE_MS; spy_reads(ANYWHERE, ANYWHERE).requests == 0;) {
        assert_true(now_ms() < deadline);
        assert_ok(ucomm_worker_progress(p.loop.worker));
    }
    process_kill(&other);
    await_blame(&p.loop, &self.end, UCOMM_E_PEER_LOST, 1);
    loop_run_for(&p.loop, 100);
    pair_close(&p);
    assert_sound(&self);
}

void add_collective_fault_tests(void)
{
    const test_case tests[] = {
        TEST(a_rank_can_cancel_at_every_stage, ONCE),
        TEST(a_rank_times_out_while_the_other_is_stopped, ONCE),
        TEST(a_rank_is_killed_while_its_buffer_is_read, ONCE),
    };
    add_tests(tests, COUNT(tests));
}
