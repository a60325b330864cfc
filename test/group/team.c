#include "team.h"

#include <poll.h>

// A whole body may take this long, under the sanitizers on a busy machine.
#define BODY_PATIENCE_MS 150000

typedef struct orders {
    briefing briefing;
    uintptr_t prepare; // These stand in for its two pointers.
    uintptr_t body;
    int rank;
    char id[UCOMM_GROUP_ID_MAX];
} orders;

typedef void (*member_function)(member *self);

static void be_member(process *parent)
{
    orders told;
    process_hear(parent, &told, sizeof told);
    member self = {.briefing = told.briefing, .rank = told.rank, .parent = parent, .address = LOOPBACK};
    if (told.briefing.prepare) {
        ((member_function)process_function_at(told.prepare))(&self);
    } else {
        loop_open(&self.loop, DRIVER_EPOLL, NULL, 0);
    }
    outcome end;
    const ucomm_group_options *options = OPTIONS(
        group, .address = self.address, .flags = self.flags,
        .endpoint = OPTIONS(endpoint, .links = told.briefing.links, .partition_timeout_ms = self.partition_timeout_ms));
    assert_ok(ucomm_group_join(self.loop.worker, told.id, self.rank, told.briefing.size, options, record, fresh(&end),
                               &self.group));
    assert_true(loop_run_until(&self.loop, &end.calls, 1, BODY_PATIENCE_MS));
    assert_ended(&end, UCOMM_OK);
    ((member_function)process_function_at(told.body))(&self);
    if (self.group) {
        member_destroy(&self, self.group);
    }
    loop_close(&self.loop);
    assert_int_equal(take_repeated_callbacks(), 0);
}

void team_start_rank(team *t, int rank)
{
    process_start(&t->ranks[rank], be_member);
}

void team_brief_rank(team *t, int rank, const briefing *told, const char *id)
{
    orders given = {*told, process_offset_of((any_function)told->prepare), process_offset_of((any_function)told->body),
                    rank, ""};
    snprintf(given.id, sizeof given.id, "%s", id);
    process_tell(&t->ranks[rank], &given, sizeof given);
}

void team_start(team *t, const briefing *told)
{
    party scheduler;
    party_prepare(&scheduler, &(setup){0}, 0);
    t->size = told->size;
    EACH_RANK (t, rank) {
        team_start_rank(t, rank);
        team_brief_rank(t, rank, told, scheduler.id);
    }
    assert_true(loop_run_until(&scheduler.loop, &scheduler.met.calls, 1, BODY_PATIENCE_MS));
    assert_ended(&scheduler.met, UCOMM_OK);
    party_close(&scheduler);
}

void team_hear(team *t, int rank, void *data, size_t length)
{
    poll(&(struct pollfd){.fd = t->ranks[rank].channel, .events = POLLIN}, 1, BODY_PATIENCE_MS);
    process_hear(&t->ranks[rank], data, length);
}

void team_meet(team *t, int absent)
{
    char token = 0;
    EACH_RANK (t, rank) {
        if (rank != absent) {
            process_hear(&t->ranks[rank], &token, 1);
        }
    }
    EACH_RANK (t, rank) {
        if (rank != absent) {
            process_tell(&t->ranks[rank], &token, 1);
        }
    }
}

void team_finish(team *t)
{
    EACH_RANK (t, rank) {
        if (t->ranks[rank].pid != 0) {
            poll(&(struct pollfd){.fd = t->ranks[rank].channel, .events = POLLRDHUP}, 1, BODY_PATIENCE_MS);
            assert_int_equal(process_wait(&t->ranks[rank]), 0);
        }
    }
}

void team_run(const briefing *told)
{
    team t;
    team_start(&t, told);
    team_finish(&t);
}

int member_shrink(member *self, uint32_t timeout_ms)
{
    outcome end;
    ucomm_group *old = self->group;
    assert_ok(ucomm_group_shrink(old, OPTIONS(group, .timeout_ms = timeout_ms), record, fresh(&end), &self->group));
    assert_ok(ucomm_group_destroy(old, NULL, NULL, NULL));
    await(&self->loop, &end, UCOMM_OK);
    return ucomm_group_rank(self->group);
}

ucomm_group *member_split(member *self, int color)
{
    outcome end;
    ucomm_group *child = NULL;
    assert_ok(ucomm_group_split(self->group, color, 0, NULL, record, fresh(&end), &child));
    await(&self->loop, &end, UCOMM_OK);
    return child;
}

void member_destroy(member *self, ucomm_group *group)
{
    outcome end;
    assert_ok(ucomm_group_destroy(group, NULL, record, fresh(&end)));
    await(&self->loop, &end, UCOMM_OK);
}

void member_barrier(member *self)
{
    outcome end;
    assert_ok(ucomm_barrier(self->group, NULL, record, fresh(&end)));
    await(&self->loop, &end, UCOMM_OK);
}
