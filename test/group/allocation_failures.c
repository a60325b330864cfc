// A group's whole life, with each of the library's allocations failing in turn.
#include "party.h"
#include "properties/failing_allocator.h"

#define SIZE 3
#define ALLOCATIONS_MAX 2000

// A rank whose call fails leaves the others waiting, so that is the end of the story.
typedef struct story {
    test_loop loop;
    size_t started;
    tally ended;
    bool is_over;
    bool is_patient; // A rank that cannot be reached is blamed after a pause, which only some stories wait for.
    ucomm_group *groups[SIZE];
    ucomm_group *newcomer;
    uint8_t data[SIZE][SIZE + 1];
} story;

static void note_call(story *s, int status)
{
    assert_true(status == UCOMM_OK || status == UCOMM_E_NO_RESOURCE);
    s->started += status == UCOMM_OK;
    s->is_over |= status != UCOMM_OK;
}

// Returns whether the story goes on. After a failure the others may wait for a rank that has given up.
static bool await_calls(story *s)
{
    for (double start = now_ms(); !s->is_over && s->ended.calls<s->started; s->is_over |= s->ended.failures> 0) {
        assert_between(now_ms() - start, 0, PATIENCE_MS);
        bool has_moved = loop_run_until(&s->loop, &s->ended.calls, s->ended.calls + 1, 5);
        s->is_over |= !has_moved && !s->is_patient && !allocator_will_fail();
    }
    return !s->is_over;
}

static void tell(story *s)
{
    const ucomm_group_options *options = GROUP_OPTIONS(.endpoint = OPTIONS(endpoint, .links = UCOMM_LINK_SOCKET));
    const ucomm_group_options *hasty = OPTIONS(group, .timeout_ms = 2000); // The newcomer may have given up.
    char id[UCOMM_GROUP_ID_MAX];
    note_call(s, ucomm_group_id_create(s->loop.worker, options, count_result, &s->ended, id, sizeof id));
    for (int rank = 0; rank < SIZE && !s->is_over; rank++) {
        note_call(s,
                  ucomm_group_join(s->loop.worker, id, rank, SIZE, options, count_result, &s->ended, &s->groups[rank]));
    }
    for (int step = 0; step < 5 && await_calls(s); step++) {
        if (step == 3) {
            assert_ok(ucomm_group_id(s->groups[0], id, sizeof id));
            note_call(s, ucomm_group_join(s->loop.worker, id, UCOMM_ANY_RANK, 0, options, count_result, &s->ended,
                                          &s->newcomer));
        }
        for (int rank = 0; rank < SIZE; rank++) {
            ucomm_group **group = &s->groups[rank];
            uint8_t *data = s->data[rank];
            data[SIZE] = (uint8_t)(rank + 1);
            if (step == 0) {
                note_call(s, ucomm_allgatherv(*group, &data[SIZE], data, (size_t[]){1, 1, 1}, (size_t[]){2, 1, 0},
                                              UCOMM_TYPE_UINT8, NULL, count_result, &s->ended));
            } else if (step == 1) {
                assert_memory_equal(data, "\3\2\1", SIZE);
                note_call(s, ucomm_group_split(*group, 0, -rank, options, count_result, &s->ended, group));
            } else if (step == 2) {
                note_call(s, ucomm_group_shrink(*group, options, count_result, &s->ended, group));
            } else if (step == 3) {
                note_call(s, ucomm_group_grow(*group, SIZE + 1, SIZE + 1, hasty, count_result, &s->ended, group));
            } else {
                note_call(s, ucomm_group_destroy(*group, NULL, count_result, &s->ended));
            }
        }
    }
    await_calls(s);
}

static void each_allocation_fails_once(const setup *given)
{
    (void)given;
    ucomm_context *context;
    assert_ok(ucomm_context_create(NULL, &context));
    size_t descriptors = count_fds();
    long successes = 0;
    for (bool has_failed = true; has_failed; successes++) {
        story s = {.is_patient = successes % 25 == 0};
        loop_open(&s.loop, DRIVER_EPOLL, context, UCOMM_SPIN_NONE);
        allocator_fail_after(successes);
        tell(&s);
        loop_close(&s.loop);
        has_failed = allocator_has_failed();
        assert_int_equal(s.ended.calls, s.started);
        assert_true(has_failed || !s.is_over);
        assert_true(successes < ALLOCATIONS_MAX);
    }
    assert_true(successes > 100);
    assert_int_equal(count_fds(), descriptors);
    assert_ok(ucomm_context_destroy(context));
}

int main(int argc, char **argv)
{
    const test_case tests[] = {TEST(each_allocation_fails_once, ONCE)};
    return RUN_TESTS(tests, argc, argv);
}
