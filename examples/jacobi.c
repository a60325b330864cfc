/* A Jacobi solver that heals. Each rank relaxes a strip of a grid, and swaps its edge rows, the halos, with its
 * neighbours. One rank kills itself halfway. The parent process starts another, as a scheduler would, and the ranks let
 * it take the dead one's place. All then go back to the latest checkpoint, so the result is that of an undisturbed run.
 */
#define _GNU_SOURCE
#include "common/command_line.h"
#include "common/must.h"

#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIDE 120
#define STEPS 400
#define STEPS_PER_CHECKPOINT 50

typedef struct grid {
    double cells[1 + SIDE + 1][SIDE]; /* The first and the last row are the fixed boundary. */
    int64_t step;
} grid;

static grid present, checkpoint = {.step = -1};
static int size, rank, first_row, rows;

static void relax(void)
{
    static grid old;
    old = present;
    for (int y = first_row; y < first_row + rows; y++) {
        for (int x = 1; x < SIDE - 1; x++) {
            present.cells[y][x] =
                (old.cells[y - 1][x] + old.cells[y + 1][x] + old.cells[y][x - 1] + old.cells[y][x + 1]) / 4;
        }
    }
    present.step++;
}

/* Communication and recovery begin here. */

static ucomm_group *group;
static ucomm_waiter *waiter;
static const ucomm_callback wake = ucomm_waiter_callback;

/* With a timeout, a rank that hangs is found as one that dies is. */
static const ucomm_op_options in_time = {.struct_size = sizeof in_time, .timeout_ms = 10000};

/* Waits for so many operations. If one has failed, it tells the other ranks, and returns false. */
static bool finish(size_t count)
{
    const ucomm_result *result;
    int status = ucomm_wait_all(waiter, count, 0, &result);
    must(status != UCOMM_OK ? ucomm_group_fail(group, status, result->rank, result->message) : UCOMM_OK);
    return status == UCOMM_OK;
}

static bool swap_halos(void)
{
    size_t count = 0;
    for (int side = -1; side <= 1; side += 2) {
        int edge = side < 0 ? first_row : first_row + rows - 1;
        if (rank + side >= 0 && rank + side < size) {
            must(ucomm_group_recv(group, rank + side, present.cells[edge + side], sizeof(double[SIDE]), &in_time, wake,
                                  waiter));
            must(ucomm_group_send(group, rank + side, present.cells[edge], sizeof(double[SIDE]), &in_time, wake,
                                  waiter));
            count += 2;
        }
    }
    return finish(count);
}

static bool finish_checkpoint(void)
{
    bool is_complete = finish(1);
    checkpoint = is_complete ? present : checkpoint;
    return is_complete;
}

static bool save(void)
{
    must(ucomm_allgather(group, present.cells[first_row], present.cells[1], (size_t)rows * SIDE, UCOMM_TYPE_DOUBLE,
                         &in_time, wake, waiter));
    return finish_checkpoint();
}

/* A newcomer has no checkpoint, and a failed save may have succeeded on some ranks. So all take the latest. */
static bool restore(void)
{
    int64_t latest = checkpoint.step * size + rank;
    present = checkpoint;
    must(ucomm_allreduce(group, &latest, &latest, 1, UCOMM_TYPE_INT64, UCOMM_REDUCE_MAX, &in_time, wake, waiter));
    if (!finish(1)) {
        return false;
    }
    must(ucomm_broadcast(group, &present, sizeof present, UCOMM_TYPE_UINT8, (int)(latest % size), &in_time, wake,
                         waiter));
    return finish_checkpoint();
}

static void heal(void)
{
    const ucomm_group_options options = {.struct_size = sizeof options, .flags = UCOMM_GROUP_REPLACE};
    ucomm_group *failed = group;
    must(ucomm_group_grow(failed, size, size, &options, wake, waiter, &group));
    must(ucomm_wait(waiter, 0, NULL));
    ucomm_group_status(failed, NULL);
    printf("rank %d, in step %" PRId64 ": %s\n", rank, present.step, ucomm_last_error());
    must(ucomm_group_destroy(failed, NULL, NULL, NULL));
    must_work(ucomm_group_size(group) < size ? "no replacement has come" : NULL);
}

/* A replacement passes UCOMM_ANY_RANK, and learns its rank from the group. */
static void solve(ucomm_worker *worker, const char *root, int given_rank, bool is_victim)
{
    must(ucomm_group_join(worker, root, given_rank, given_rank >= 0 ? size : 0, NULL, wake, waiter, &group));
    must(ucomm_wait(waiter, 0, NULL));
    must(ucomm_group_listen(group, root));
    rank = ucomm_group_rank(group);
    first_row = 1 + rank * rows;
    for (bool is_well = restore(); !is_well || present.step < STEPS;) {
        if (!is_well) {
            heal();
            is_well = restore();
        } else if (is_victim && present.step == STEPS / 2 + 7) {
            raise(SIGKILL);
        } else if ((is_well = swap_halos())) {
            relax();
            is_well = present.step % STEPS_PER_CHECKPOINT != 0 || save();
        }
    }
    must(ucomm_group_destroy(group, NULL, wake, waiter));
    must(ucomm_wait(waiter, 0, NULL));
}

/* Communication and recovery end here. */

static void print_result(void)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof present.cells; i++) {
        hash = hash * 1099511628211 + ((const uint8_t *)present.cells)[i];
    }
    printf("after %d steps, the grid has the hash %016" PRIx64 "\n", STEPS, hash);
}

static void start_process(const char *root, int given_rank, bool is_victim)
{
    pid_t child = fork();
    if (child < 0) {
        err(EXIT_FAILURE, "cannot start a process");
    }
    if (child > 0) {
        return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int x = 0; x < SIDE && given_rank >= 0; x++) {
        checkpoint.cells[0][x] = 100;
        checkpoint.cells[SIDE + 1][x] = x;
        checkpoint.step = 0;
    }
    ucomm_worker *worker;
    must(ucomm_worker_create(NULL, NULL, &worker));
    must(ucomm_waiter_create(worker, &waiter));
    solve(worker, root, given_rank, is_victim);
    if (rank == 0) {
        print_result();
    }
    must(ucomm_worker_destroy(worker));
    must(ucomm_waiter_destroy(waiter));
    exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    uint64_t count = 4;
    int victim = 1;
    command_line_parse_flags(
        argc, argv,
        (flag[]){{"ranks", "how many to start: a divisor of 120 (default 4)", .count = &count, .most = SIDE},
                 {"victim", "the rank that dies, if there is such a one (default 1)", .device = &victim},
                 {0}});
    size = (int)count;
    must_work(SIDE % size != 0 ? "--ranks must divide the grid's 120 rows" : NULL);
    rows = SIDE / size;

    char root[32];
    snprintf(root, sizeof root, "unix:@jacobi-%d", getpid());
    for (int i = 0; i < size; i++) {
        start_process(root, i, i == victim && size > 1);
    }
    for (int status; wait(&status) > 0;) {
        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
            start_process(root, UCOMM_ANY_RANK, false);
        } else if (status != 0) {
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
