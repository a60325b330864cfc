// Rounds of a kill, a shrink and a grow, with leaders and newcomers killed at each step. UCOMM_TEST_ROUNDS asks for a
// longer run.
#include "party.h"

#include <poll.h>

#define SIZE 5
#define PROCESSES (SIZE + 1) // One is a spare.
#define MORE_KILLS 2         // In a round, at most. So some rank always survives it.

typedef struct orders {
    char address[UCOMM_ADDRESS_MAX];
    int rank; // Or UCOMM_ANY_RANK.
    uint32_t links;
    int64_t value;
} orders;

enum step {
    SHRINKING,
    GROWING,
    GROWN,
    WHOLE // The group has its size, and has summed the values.
};

typedef struct report {
    enum step step;
    int rank;
    int64_t values[SIZE + 1]; // By rank, and then their sum.
} report;

typedef struct healer {
    process *parent;
    orders told;
    test_loop loop;
    ucomm_group *group;
    outcome end;
} healer;

// Returns the operation's status. Exits once the test is over.
static int finish(healer *self, int status)
{
    assert_ok(status);
    for (bool has_ended = false; !has_ended;) {
        has_ended = loop_run_until(&self->loop, &self->end.calls, 1, 20);
        if (poll(&(struct pollfd){.fd = self->parent->channel, .events = POLLIN}, 1, 0) > 0) {
            loop_close(&self->loop);
            exit(take_repeated_callbacks() == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
        }
    }
    return self->end.status;
}

static void report_step(healer *self, enum step step)
{
    process_tell(self->parent, &(report){.step = step, .rank = ucomm_group_rank(self->group)}, sizeof(report));
}

static void succeed(healer *self, enum step step)
{
    ucomm_group *parent = self->group;
    report_step(self, step);
    assert_ok(step == SHRINKING ? ucomm_group_shrink(parent, NULL, record, fresh(&self->end), &self->group)
                                : ucomm_group_grow(parent, SIZE, SIZE, OPTIONS(group, .flags = UCOMM_GROUP_REPLACE),
                                                   record, fresh(&self->end), &self->group));
    finish(self, ucomm_group_destroy(parent, NULL, NULL, NULL));
    assert_ended(&self->end, UCOMM_OK);
}

static void work_until_failure(healer *self)
{
    report sums = {.step = WHOLE, .rank = ucomm_group_rank(self->group)};
    assert_int_equal(ucomm_group_size(self->group), SIZE);
    sums.values[sums.rank] = sums.values[SIZE] = self->told.value;
    if (finish(self, ucomm_allreduce(self->group, sums.values, sums.values, SIZE + 1, UCOMM_TYPE_INT64,
                                     UCOMM_REDUCE_SUM, NULL, record, fresh(&self->end))) == UCOMM_OK) {
        process_tell(self->parent, &sums, sizeof sums);
        finish(self, ucomm_group_on_failure(self->group, record, fresh(&self->end)));
    }
    assert_ended(&self->end, UCOMM_E_PEER_LOST);
}

static void heal(process *parent)
{
    static healer self;
    self.parent = parent;
    process_hear(parent, &self.told, sizeof self.told);
    loop_open(&self.loop, DRIVER_EPOLL, NULL, 0);
    const ucomm_group_options *options =
        OPTIONS(group, .timeout_ms = UCOMM_TIMEOUT_NONE, .endpoint = OPTIONS(endpoint, .links = self.told.links));
    finish(&self, ucomm_group_join(self.loop.worker, self.told.address, self.told.rank, self.told.rank >= 0 ? SIZE : 0,
                                   options, record, fresh(&self.end), &self.group));
    assert_ended(&self.end, UCOMM_OK);
    assert_ok(ucomm_group_listen(self.group, self.told.address));
    for (;;) {
        report_step(&self, GROWN);
        work_until_failure(&self);
        succeed(&self, SHRINKING);
        succeed(&self, GROWING);
    }
}

typedef struct slot {
    process process;
    int64_t value;
    int kept_rank; // UCOMM_NO_RANK until it has been in a whole group.
    report latest;
} slot;

typedef struct ward {
    orders told;
    slot slots[PROCESSES];
    uint64_t state;
    int kills[2][WHOLE]; // Of leaders and of newcomers, by step.
} ward;

static void start_process(ward *w, slot *s, int rank)
{
    w->told.rank = rank;
    w->told.value++;
    *s = (slot){.value = w->told.value, .kept_rank = UCOMM_NO_RANK, .latest.rank = UCOMM_NO_RANK};
    process_start(&s->process, heal);
    process_tell(&s->process, &w->told, sizeof w->told);
}

static void replace(ward *w, slot *s)
{
    process_kill(&s->process);
    start_process(w, s, UCOMM_ANY_RANK);
}

static enum step hear_any(ward *w)
{
    struct pollfd channels[PROCESSES];
    for (int i = 0; i < PROCESSES; i++) {
        channels[i] = (struct pollfd){.fd = w->slots[i].process.channel, .events = POLLIN};
    }
    assert_true(poll(channels, PROCESSES, PATIENCE_MS) > 0);
    slot *s = w->slots;
    while (channels[s - w->slots].revents == 0) {
        s++;
    }
    process_hear(&s->process, &s->latest, sizeof s->latest);
    return s->latest.step;
}

// Whether SIZE living processes have reported one group, which consists of them.
static bool is_whole(const ward *w)
{
    const report *first = NULL;
    int agreeing = 0;
    int64_t sum = 0;
    for (const slot *s = w->slots; s < w->slots + PROCESSES; s++) {
        if (s->latest.step == WHOLE) {
            first = first ? first : &s->latest;
            agreeing += memcmp(s->latest.values, first->values, sizeof first->values) == 0 &&
                        first->values[s->latest.rank] == s->value;
            sum += s->value;
        }
    }
    if (agreeing == SIZE) {
        assert_int_equal(first->values[SIZE], sum);
    }
    return agreeing == SIZE;
}

// The lowest rank leads. Of the newcomers it takes the one that has come furthest.
static slot *choose_victim(ward *w, bool is_newcomer)
{
    slot *chosen = NULL;
    for (slot *s = w->slots; s < w->slots + PROCESSES; s++) {
        if (is_newcomer && s->kept_rank == UCOMM_NO_RANK) {
            chosen = !chosen || s->value < chosen->value ? s : chosen;
        } else if (!is_newcomer && s->latest.rank != UCOMM_NO_RANK) {
            chosen = !chosen || s->latest.rank < chosen->latest.rank ? s : chosen;
        }
    }
    return chosen;
}

static void await_whole(ward *w, int more_kills)
{
    enum step fatal = (enum step)(random_next(&w->state) % WHOLE);
    while (!is_whole(w)) {
        if (hear_any(w) == fatal && more_kills-- > 0) {
            bool is_newcomer = random_next(&w->state) % 2 == 0;
            usleep((useconds_t)(random_next(&w->state) % 12000 >> random_next(&w->state) % 6));
            replace(w, choose_victim(w, is_newcomer));
            w->kills[is_newcomer][fatal]++;
            fatal = (enum step)(random_next(&w->state) % WHOLE);
        }
    }
    for (slot *s = w->slots; s < w->slots + PROCESSES; s++) {
        assert_true(s->kept_rank == UCOMM_NO_RANK || (s->latest.step == WHOLE && s->latest.rank == s->kept_rank));
        s->kept_rank = s->latest.step == WHOLE ? s->latest.rank : UCOMM_NO_RANK;
    }
}

static void every_round_ends_in_one_group_with_the_old_numbers(const setup *given)
{
    const char *chosen = getenv("UCOMM_TEST_ROUNDS");
    int rounds = chosen ? (int)strtol(chosen, NULL, 10) : 6;
    plain_port root = plain_bind();
    ward w = {.told.links = given->endpoint.links, .state = given->endpoint.links};
    snprintf(w.told.address, sizeof w.told.address, "%s", root.address);
    for (int i = 0; i < PROCESSES; i++) {
        start_process(&w, &w.slots[i], i < SIZE ? i : UCOMM_ANY_RANK);
    }
    await_whole(&w, 0);
    double longest = 0;
    for (int round = 0; round < rounds; round++) {
        slot *victim = &w.slots[random_next(&w.state) % PROCESSES];
        double start = now_ms();
        replace(&w, victim->kept_rank != UCOMM_NO_RANK ? victim : choose_victim(&w, false));
        await_whole(&w, MORE_KILLS);
        longest = now_ms() - start > longest ? now_ms() - start : longest;
    }
    for (int i = 0; i < PROCESSES; i++) {
        process_tell(&w.slots[i].process, "", 1);
    }
    for (int i = 0; i < PROCESSES; i++) {
        assert_int_equal(process_wait(&w.slots[i].process), 0);
    }
    close(root.fd);
    printf("%d rounds, the longest of %.0f ms. Killed in a shrink, in a grow and after it: %d, %d and %d leaders, and "
           "%d, %d and %d newcomers\n",
           rounds, longest, w.kills[0][SHRINKING], w.kills[0][GROWING], w.kills[0][GROWN], w.kills[1][SHRINKING],
           w.kills[1][GROWING], w.kills[1][GROWN]);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(every_round_ends_in_one_group_with_the_old_numbers, EACH_LINK)};
    return RUN_TESTS(tests, argc, argv);
}
