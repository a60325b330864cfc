#include "party.h"

void party_make_id(party *p, uint32_t timeout_ms)
{
    assert_ok(ucomm_group_id_create(p->loop.worker, GROUP_OPTIONS(.timeout_ms = timeout_ms), record, fresh(&p->met),
                                    p->id, sizeof p->id));
}

void party_prepare(party *p, const setup *given, int size)
{
    *p = (party){.endpoint = given->endpoint, .size = size};
    p->endpoint.struct_size = sizeof p->endpoint;
    loop_open(&p->loop, given->driver, NULL, given->spin_us);
    party_make_id(p, 0);
}

void party_spread(party *p, const char *layout)
{
    for (size_t rank = 0; layout[rank] != '\0'; rank++) {
        p->workers[rank] = p->workers[strchr(layout, layout[rank]) - layout];
        if (!p->workers[rank]) {
            setenv("UCOMM_HOST_ID", (char[]){layout[rank], '\0'}, 1);
            assert_ok(ucomm_worker_create(NULL, OPTIONS(worker, .loop = p->loop.ev, .spin_us = UCOMM_SPIN_NONE),
                                          &p->workers[rank]));
        }
    }
    unsetenv("UCOMM_HOST_ID");
}

void party_join(party *p, int index, int rank, int size, uint32_t timeout_ms)
{
    assert_ok(ucomm_group_join(p->workers[index] ? p->workers[index] : p->loop.worker, p->id, rank, size,
                               GROUP_OPTIONS(.timeout_ms = timeout_ms, .endpoint = &p->endpoint), record,
                               fresh(&p->ends[index]), &p->groups[index]));
}

void party_form(party *p)
{
    EACH_RANK (p, rank) {
        party_join(p, rank, rank, p->size, 0);
    }
    await_all(p, UCOMM_OK);
    await(&p->loop, &p->met, UCOMM_OK);
}

void party_open(party *p, const setup *given, int size)
{
    party_prepare(p, given, size);
    party_form(p);
}

void party_disband(party *p)
{
    outcome ends[PARTY_MAX];
    for (int i = 0; i < PARTY_MAX; i++) {
        if (p->groups[i]) {
            assert_ok(ucomm_group_destroy(p->groups[i], NULL, record, fresh(&ends[i])));
        }
    }
    for (int i = 0; i < PARTY_MAX; i++) {
        if (p->groups[i]) {
            await(&p->loop, &ends[i], UCOMM_OK);
            p->groups[i] = NULL;
        }
    }
}

void party_close(party *p)
{
    for (size_t rank = PARTY_MAX; rank-- > 0;) {
        bool is_shared = false;
        for (size_t lower = 0; lower < rank; lower++) {
            is_shared |= p->workers[lower] == p->workers[rank];
        }
        if (p->workers[rank] && !is_shared) {
            assert_ok(ucomm_worker_destroy(p->workers[rank]));
        }
    }
    loop_close(&p->loop);
}

void start_barriers(party *p, int absent, const ucomm_op_options *options)
{
    EACH_RANK (p, rank) {
        if (rank != absent) {
            assert_ok(ucomm_barrier(p->groups[rank], options, record, fresh(&p->ends[rank])));
        }
    }
}

void assert_working(test_loop *loop, ucomm_group *const *groups, int count)
{
    outcome ends[PARTY_MAX];
    int64_t sums[PARTY_MAX];
    for (int i = 0; i < count; i++) {
        sums[i] = ucomm_group_rank(groups[i]) + 1;
        assert_ok(ucomm_allreduce(groups[i], &sums[i], &sums[i], 1, UCOMM_TYPE_INT64, UCOMM_REDUCE_SUM, NULL, record,
                                  fresh(&ends[i])));
    }
    for (int i = 0; i < count; i++) {
        int size = ucomm_group_size(groups[i]);
        await(loop, &ends[i], UCOMM_OK);
        assert_int_equal(sums[i], size * (size + 1) / 2);
    }
}

void check_blamed(place at, test_loop *loop, const outcome *result, int status, int culprit)
{
    check_await(at, loop, result, status);
    if (result->rank != culprit) {
        fail_at(at, "expected rank %d to be at fault, but it was %d (%s)", culprit, result->rank, result->message);
    }
    char name[32];
    snprintf(name, sizeof name, "rank %d", culprit);
    check_contains(at, result->message, name);
}
