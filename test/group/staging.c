// Long staged collectives go in segments, through host memory that the group keeps.
#include "on_device.h"

#include <cuda_double.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>

// The longer buffer of a collective is cut if it has more than 4 MiB.
#define THREE_SEGMENTS (5 * MIB)
#define SIX_SEGMENTS (12 * MIB)

static const trial_kind cut_kinds[] = {ALLREDUCE, REDUCE,   BROADCAST, REDUCE_SCATTER,
                                       ALLGATHER, ALLTOALL, GATHER,    SCATTER};

static trial_spec long_spec(const member *self, trial_kind kind, size_t longer_buffer)
{
    bool has_blocks = kind != ALLREDUCE && kind != REDUCE && kind != BROADCAST;
    return (trial_spec){.kind = kind,
                        .type = UCOMM_TYPE_INT64,
                        .reduction = UCOMM_REDUCE_SUM,
                        .count = longer_buffer / sizeof(int64_t) / (has_blocks ? (size_t)self->briefing.size : 1),
                        .input_memory = &device_memory,
                        .output_memory = &device_memory};
}

static void finish(member *self, trial *t)
{
    await_count(&self->loop, &t->end.calls, 1);
    assert_ended(&t->end, UCOMM_OK);
}

// One rank has only host buffers, one only device buffers, and the third one of each. They take turns at that.
static void cut_unevenly(member *self)
{
    for (int i = 0; i < 2 * (int)COUNT(cut_kinds); i++) {
        trial_spec spec = long_spec(self, cut_kinds[i / 2], THREE_SEGMENTS);
        int role = (self->rank + i + 1) % 3;
        spec.count += (size_t)i;
        spec.root = i / 3 % self->briefing.size;
        spec.is_in_place = i % 2 == 0;
        spec.input_memory = role == 1 || (role == 2 && i % 4 < 2) ? &device_memory : NULL;
        spec.output_memory = role == 1 || (role == 2 && i % 4 >= 2) ? &device_memory : NULL;
        trial_run(self, &spec);
    }
}

static void be_on_two_hosts(member *self)
{
    setenv("UCOMM_HOST_ID", self->rank % 2 == 0 ? "even" : "odd", 1);
    loop_open(&self->loop, DRIVER_EPOLL, NULL, 0);
}

static void segments_are_right_in_any_memory_and_in_place(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 1, .body = cut_unevenly});
    team_run(&(briefing){.size = 3, .prepare = be_on_two_hosts, .body = cut_unevenly});
    team_run(&(briefing){.size = 3, .body = cut_unevenly});
}

static void reduce_in_place(member *self, double *vector, size_t count, bool scatters)
{
    outcome end;
    size_t block = count / (size_t)self->briefing.size;
    assert_ok(scatters ? ucomm_reduce_scatter(self->group, vector, vector + (size_t)self->rank * block, block,
                                              UCOMM_TYPE_DOUBLE, UCOMM_REDUCE_SUM, NULL, record, fresh(&end))
                       : ucomm_allreduce(self->group, vector, vector, count, UCOMM_TYPE_DOUBLE, UCOMM_REDUCE_AVG, NULL,
                                         record, fresh(&end)));
    await(&self->loop, &end, UCOMM_OK);
}

// These sums round, so they show in which order the ranks' inputs were added.
static void sum_in_both_memories(member *self)
{
    size_t count = THREE_SEGMENTS / sizeof(double) + 3;
    size_t size = count * sizeof(double);
    double *on_host = allocate(size);
    double *staged = allocate(size);
    uint64_t state = (uint64_t)self->rank;
    for (int scatters = 0; scatters < 2; scatters++) {
        for (size_t i = 0; i < count; i++) {
            on_host[i] = 1 / (double)(random_next(&state) % 1000 + 1);
        }
        double *on_device = device_memory.copy_in(on_host, size);
        reduce_in_place(self, on_host, count, scatters);
        reduce_in_place(self, on_device, count, scatters);
        device_memory.copy_out(staged, on_device, size);
        assert_int_equal(memcmp(staged, on_host, size), 0);
        device_memory.free(on_device);
    }
    free(staged);
    free(on_host);
}

static void segments_do_not_change_the_rounding(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 3, .body = sum_in_both_memories});
    team_run(&(briefing){.size = 7, .prepare = be_on_two_hosts, .body = sum_in_both_memories});
}

static void await_copy_of(member *self, const trial_side *side)
{
    await_true(&self->loop, !side->memory || cuda_double_copies_touching(side->buffer, side->size) > 0);
}

// Runs the trial once, since pinned memory may not be had while a copy is held. Rank 0 then starts it again, and loads
// the start of its input.
static void let_rank_0_begin(member *self, trial *t)
{
    trial_start(t, NULL);
    finish(self, t);
    size_t before = cuda_double_count().staged_bytes;
    if (self->rank == 0) {
        trial_start(t, NULL);
        await_true(&self->loop, cuda_double_count().staged_bytes - before > t->input.size / 4);
    }
}

// Rank 0's device stops once it has loaded the start of the input. That start must still reach rank 1, and both ranks
// must begin to store it, while the rest of rank 0's input is being loaded.
static void overlap(member *self)
{
    for (size_t i = 0; i < COUNT(cut_kinds); i++) {
        trial_spec spec = long_spec(self, cut_kinds[i], SIX_SEGMENTS);
        spec.input_memory = self->rank == 0 ? &device_memory : NULL;
        spec.root = spec.kind == GATHER || spec.kind == REDUCE ? 1 : 0;
        trial *t = trial_prepare(self->group, &spec);
        let_rank_0_begin(self, t);
        cuda_double_hold_copies(0);
        process_meet(self->parent, &self->loop);
        if (self->rank == 1) {
            trial_start(t, NULL);
        }
        await_copy_of(self, &t->output);
        await_copy_of(self, &t->input);
        process_meet(self->parent, &self->loop);
        cuda_double_behave();
        finish(self, t);
        trial_check(t);
    }
}

static void loading_exchanging_and_storing_overlap(const setup *given)
{
    (void)given;
    team t;
    team_start(&t, &(briefing){.size = 2, .body = overlap});
    for (size_t i = 0; i < 2 * COUNT(cut_kinds); i++) {
        team_meet(&t, UCOMM_NO_RANK);
    }
    team_finish(&t);
}

// Rank 0 loses rank 1 while it has copies under way in both directions.
static void outlive_rank_1(member *self)
{
    trial_spec spec = long_spec(self, ALLREDUCE, SIX_SEGMENTS);
    trial *t = trial_prepare(self->group, &spec);
    let_rank_0_begin(self, t);
    if (self->rank == 0) {
        cuda_double_hold_copies(0);
    }
    process_meet(self->parent, &self->loop);
    if (self->rank == 1) {
        trial_start(t, NULL);
    } else {
        await_copy_of(self, &t->output);
        await_copy_of(self, &t->input);
    }
    process_meet(self->parent, &self->loop);
    await_true(&self->loop, ucomm_group_status(self->group, NULL) != UCOMM_OK);
    loop_run_for(&self->loop, 20);
    assert_pending(&t->end);
    cuda_double_behave();
    await_blame(&self->loop, &t->end, UCOMM_E_PEER_LOST, 1);
    assert_int_equal(cuda_double_count().copies_in_flight, 0);
    trial_free(t);
}

static void a_failure_waits_for_the_copies_in_both_directions(const setup *given)
{
    (void)given;
    team t;
    team_start(&t, &(briefing){.size = 2, .body = outlive_rank_1});
    team_meet(&t, UCOMM_NO_RANK);
    team_meet(&t, UCOMM_NO_RANK);
    process_kill(&t.ranks[1]);
    team_finish(&t);
}

static size_t faulted_bytes(void)
{
    struct rusage usage;
    assert_int_equal(getrusage(RUSAGE_THREAD, &usage), 0);
    return (size_t)usage.ru_minflt * (size_t)getpagesize();
}

// Returns how much fresh memory the collective touches. It runs the same trial that many times before.
static size_t fresh_memory_of(member *self, trial_kind kind, size_t longer_buffer, int rehearsals)
{
    trial_spec spec = long_spec(self, kind, longer_buffer);
    spec.seed = 1;
    trial *t = trial_prepare(self->group, &spec);
    size_t before = 0;
    for (int i = 0; i <= rehearsals; i++) {
        before = faulted_bytes();
        trial_start(t, NULL);
        finish(self, t);
    }
    size_t faulted = faulted_bytes() - before;
    trial_check(t);
    return faulted;
}

static void reuse_memory(member *self)
{
    // Without these, malloc and huge pages would hide a buffer that is allocated for each call.
    mallopt(M_MMAP_THRESHOLD, 128 * KIB);
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    assert_between(fresh_memory_of(self, ALLREDUCE, SIX_SEGMENTS, 2), 0, THREE_SEGMENTS);
    assert_between(fresh_memory_of(self, ALLREDUCE, 2 * SIX_SEGMENTS, 0), 0, THREE_SEGMENTS);
    assert_between(fresh_memory_of(self, ALLTOALLV, SIX_SEGMENTS, 1), 0, THREE_SEGMENTS);
}

static void staging_memory_is_kept_and_does_not_grow_with_the_buffer(const setup *given)
{
    (void)given;
    team_run(&(briefing){.size = 2, .body = reuse_memory});
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(segments_are_right_in_any_memory_and_in_place, ONCE),
        TEST(segments_do_not_change_the_rounding, ONCE),
        TEST(loading_exchanging_and_storing_overlap, ONCE),
        TEST(a_failure_waits_for_the_copies_in_both_directions, ONCE),
        TEST(staging_memory_is_kept_and_does_not_grow_with_the_buffer, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
