// Whole jobs, which mix all that a group can do, and lose ranks at any point of it. UCOMM_TEST_KILLS asks for more.
#include "trial.h"

#define TEAM_SIZE 6
#define SURVIVORS 3
#define PAGE (96 * KIB)

// Each part returns false if the group has failed. Whatever succeeds must be right.
typedef bool (*job_part)(member *self, ucomm_group *group, uint64_t *state);

static bool has_succeeded(member *self, const outcome *end)
{
    await_count(&self->loop, &end->calls, 1);
    assert_int_not_equal(end->status, UCOMM_E_TIMEOUT);
    return end->status == UCOMM_OK;
}

static bool meet(member *self, ucomm_group *group)
{
    outcome end;
    assert_ok(ucomm_barrier(group, NULL, record, fresh(&end)));
    return has_succeeded(self, &end);
}

static bool do_collective(member *self, ucomm_group *group, uint64_t *state)
{
    trial_spec spec = trial_random_spec(state, ucomm_group_size(group), 100 * KIB);
    trial *call = trial_prepare(group, &spec);
    trial_start(call, NULL);
    bool is_done = has_succeeded(self, &call->end);
    (is_done ? trial_check : trial_free)(call);
    return is_done;
}

static int rank_ahead(const ucomm_group *group, uint64_t distance)
{
    return (int)(((uint64_t)ucomm_group_rank(group) + distance) % (uint64_t)ucomm_group_size(group));
}

// The barrier keeps one round's message from the next one's receive. The send may wait for a rank that has given up.
static bool pass_message(member *self, ucomm_group *group, uint64_t *state)
{
    size_t length = random_next(state) % PAGE + 1;
    int to = rank_ahead(group, random_next(state) % TEAM_SIZE);
    void *sent = pattern_new(length, (uint64_t)ucomm_group_rank(group));
    void *received = allocate(length);
    outcome send_end;
    outcome receive_end;
    ucomm_op_id send;
    assert_ok(ucomm_group_send(group, to, sent, length, OP(.id = &send), record, fresh(&send_end)));
    assert_ok(ucomm_group_recv(group, UCOMM_ANY_RANK, received, length, NULL, record, fresh(&receive_end)));
    bool has_come = has_succeeded(self, &receive_end);
    if (has_come) {
        assert_pattern(received, length, (uint64_t)receive_end.rank);
    }
    bool is_done = has_come && meet(self, group);
    if (!is_done) {
        ucomm_cancel(self->loop.worker, send);
    }
    is_done = has_succeeded(self, &send_end) && is_done;
    free(sent);
    free(received);
    return is_done;
}

static bool put_page(member *self, ucomm_group *group, ucomm_window *window, int to)
{
    outcome end;
    ucomm_remote *remote;
    void *page = pattern_new(PAGE, (uint64_t)to);
    assert_ok(ucomm_window_remote(window, to, &remote));
    assert_ok(ucomm_put(remote, 0, page, PAGE, NULL, record, fresh(&end)));
    bool is_done = has_succeeded(self, &end) && meet(self, group);
    free(page);
    return is_done;
}

static bool use_window(member *self, ucomm_group *group, uint64_t *state)
{
    outcome end;
    ucomm_region *region;
    ucomm_window *window;
    uint32_t flags = random_next(state) % 2 == 0 ? UCOMM_REGION_DIRECT : 0;
    int to = rank_ahead(group, random_next(state) % TEAM_SIZE);
    assert_ok(
        ucomm_region_allocate(self->loop.worker, PAGE, UCOMM_ACCESS_WRITE, OPTIONS(region, .flags = flags), &region));
    assert_ok(ucomm_window_create(group, region, NULL, record, fresh(&end), &window));
    bool is_done = has_succeeded(self, &end) && put_page(self, group, window, to);
    if (is_done) {
        ucomm_buffer page;
        assert_ok(ucomm_region_buffer(region, &page));
        assert_pattern(page.data, PAGE, (uint64_t)ucomm_group_rank(group));
    }
    assert_ok(ucomm_window_destroy(window));
    assert_ok(ucomm_region_revoke(region, NULL, NULL, record, fresh(&end)));
    await(&self->loop, &end, UCOMM_OK);
    assert_ok(ucomm_region_destroy(region));
    return is_done;
}

static bool work_in_halves(member *self, ucomm_group *group, uint64_t *state)
{
    static const job_part parts[] = {do_collective, pass_message, use_window};

    outcome end;
    ucomm_group *half;
    uint64_t childs_state = random_next(state);
    int rank = ucomm_group_rank(group);
    assert_ok(ucomm_group_split(group, (int)(childs_state >> rank & 1), -rank, NULL, record, fresh(&end), &half));
    bool is_done = has_succeeded(self, &end) && parts[random_next(state) % COUNT(parts)](self, half, &childs_state);
    assert_ok(ucomm_group_destroy(half, NULL, NULL, NULL));
    return is_done;
}

static void run_job(member *self)
{
    static const job_part parts[] = {do_collective, pass_message, use_window, work_in_halves};

    process_meet(self->parent, &self->loop);
    for (int size = TEAM_SIZE; size > SURVIVORS; size = ucomm_group_size(self->group)) {
        for (uint64_t state = self->briefing.seed + (uint64_t)size;;) {
            uint64_t parts_state = random_next(&state);
            if (!parts[random_next(&state) % COUNT(parts)](self, self->group, &parts_state)) {
                break;
            }
        }
        member_shrink(self, 0);
    }
    assert_int_equal(ucomm_group_size(self->group), SURVIVORS);
    for (size_t i = 0; i < COUNT(parts); i++) {
        assert_true(parts[i](self, self->group, &self->briefing.seed));
    }
}

static void a_job_goes_on_wherever_its_ranks_die(const setup *given)
{
    const char *chosen = getenv("UCOMM_TEST_KILLS");
    long wanted = chosen ? strtol(chosen, NULL, 10) : 1;
    uint64_t state = given->endpoint.links;
    for (long kills = 0; kills < wanted; kills += TEAM_SIZE - SURVIVORS) {
        team t;
        team_start(
            &t, &(briefing){
                    .size = TEAM_SIZE, .links = given->endpoint.links, .seed = random_next(&state), .body = run_job});
        team_meet(&t, UCOMM_NO_RANK);
        for (int living = TEAM_SIZE; living > SURVIVORS;) {
            process *victim = &t.ranks[random_next(&state) % TEAM_SIZE];
            if (victim->pid != 0) {
                usleep((useconds_t)(random_next(&state) % 150000));
                process_kill(victim);
                living--;
            }
        }
        team_finish(&t);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(a_job_goes_on_wherever_its_ranks_die, EACH_LINK)};
    return RUN_TESTS(tests, argc, argv);
}
