// Two jobs at one root address: the rank of the other is told why it stays out, and the true one still gets in.
#include "party.h"
#include "support/settings.h"

// What tells a process's job. NULL is not given.
typedef struct papers {
    const char *setting, *name, *variable, *value;
    uid_t user;
} papers;

typedef struct candidate {
    pair pair;
    ucomm_group *group;
    outcome joined;
} candidate;

static void come(candidate *c, const char *meeting, int rank, papers shown, uint32_t timeout_ms)
{
    pair_prepare_with(&c->pair, &(setup){0}, WITH({"job", shown.setting ? shown.setting : "auto"}));
    if (shown.variable) {
        setenv(shown.variable, shown.value, 1);
    }
    uid_t user = geteuid();
    assert_int_equal(seteuid(shown.user ? shown.user : user), 0);
    int status = ucomm_group_join(c->pair.loop.worker, meeting, rank, 2,
                                  GROUP_OPTIONS(.name = shown.name, .timeout_ms = timeout_ms), record,
                                  fresh(&c->joined), &c->group);
    assert_int_equal(seteuid(user), 0);
    assert_ok(status);
    if (shown.variable) {
        unsetenv(shown.variable);
    }
}

static void await_with(candidate *c, test_loop *other, int expected)
{
    for (double deadline = now_ms() + PATIENCE_MS; c->joined.calls == 0 && now_ms() < deadline;) {
        loop_run_for(other, 1);
        loop_run_for(&c->pair.loop, 1);
    }
    assert_ended(&c->joined, expected);
}

static void assert_told_apart(papers roots, papers strangers, papers members, const char *difference)
{
    plain_port port = plain_bind();
    candidate root;
    candidate stranger;
    candidate member;
    come(&root, port.address, 0, roots, 0);
    come(&stranger, port.address, 1, strangers, 0);
    await_with(&stranger, &root.pair.loop, UCOMM_E_REFUSED);
    assert_contains(stranger.joined.message, difference);
    assert_pending(&root.joined);
    come(&member, port.address, 1, members, 0);
    await_with(&member, &root.pair.loop, UCOMM_OK);
    await_with(&root, &member.pair.loop, UCOMM_OK);
    pair_close(&member.pair);
    pair_close(&stranger.pair);
    pair_close(&root.pair);
    close(port.fd);
}

static void each_scheduler_s_job_id_counts(const setup *given)
{
    (void)given;
    const char *const variables[] = {"SLURM_JOB_ID", "TORCHELASTIC_RUN_ID", "PBS_JOBID", "LSB_JOBID", "PMIX_NAMESPACE"};
    for (size_t i = 0; i < COUNT(variables); i++) {
        const papers ours = {.variable = variables[i], .value = "42"};
        unsetenv(variables[i]);
        assert_told_apart(ours, (papers){.variable = variables[i], .value = "41"}, ours, variables[i]);
        assert_told_apart(ours, (papers){0}, ours, variables[i]);
    }
}

static void the_group_s_name_counts(const setup *given)
{
    (void)given;
    assert_told_apart((papers){.name = "b"}, (papers){.name = "a"}, (papers){.name = "b"}, "name");
    assert_told_apart((papers){0}, (papers){.name = "a"}, (papers){0}, "name");
}

static void the_user_counts(const setup *given)
{
    (void)given;
    if (geteuid() != 0) {
        skip_because("acting as another user needs root's privileges");
    }
    assert_told_apart((papers){0}, (papers){.user = 61000}, (papers){0}, "user");
}

static void with_the_setting_nothing_else_counts(const setup *given)
{
    (void)given;
    const papers ours = {.setting = "Run 7", .name = "a", .variable = "SLURM_JOB_ID", .value = "1"};
    const papers also_ours = {.setting = " \"Run 7\"\n", .name = "b", .variable = "SLURM_JOB_ID", .value = "2"};
    papers theirs = ours;
    theirs.setting = "Run 8";
    assert_told_apart(ours, theirs, also_ours, "setting & job");
    theirs.setting = NULL;
    assert_told_apart(ours, theirs, also_ours, "setting & job");
    assert_told_apart(theirs, ours, theirs, "setting & job");
}

static void an_id_admits_ranks_of_several_scheduled_jobs(const setup *given)
{
    party p;
    party_prepare(&p, given, 2);
    EACH_RANK (&p, rank) {
        setenv("SLURM_JOB_ID", rank ? "1" : "2", 1);
        party_join(&p, rank, rank, 2, 0);
    }
    await_all(&p, UCOMM_OK);
    party_close(&p);
}

static void a_meeting_that_times_out_tells_of_the_stranger(const setup *given)
{
    (void)given;
    plain_port port = plain_bind();
    candidate root;
    candidate stranger;
    come(&stranger, port.address, 1, (papers){.name = "a"}, 0);
    come(&root, port.address, 0, (papers){.name = "b"}, 1000);
    await_with(&root, &stranger.pair.loop, UCOMM_E_TIMEOUT);
    assert_contains(root.joined.message, "rank 1 & name");
    pair_close(&stranger.pair);
    pair_close(&root.pair);
    close(port.fd);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(each_scheduler_s_job_id_counts, ONCE),
        TEST(the_group_s_name_counts, ONCE),
        TEST(the_user_counts, ONCE),
        TEST(with_the_setting_nothing_else_counts, ONCE),
        TEST(an_id_admits_ranks_of_several_scheduled_jobs, ONCE),
        TEST(a_meeting_that_times_out_tells_of_the_stranger, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
