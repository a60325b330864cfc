/* An iterative allreduce that loses a rank and carries on. The ranks fit a line to points by gradient descent, each
 * with a share of the points. One rank kills itself halfway. The others learn which rank failed, shrink the group, and
 * divide its points between them. */
#define _POSIX_C_SOURCE 200809L
#include "common/command_line.h"
#include "common/must.h"
#include "common/ranks.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>

#define POINTS 1001
#define STEPS 200
#define SLOPE 3.0
#define INTERCEPT (-2.0)

typedef struct model {
    double slope;
    double intercept;
    double steps; /* A double, so that the model can be broadcast as three doubles. */
} model;

static ucomm_waiter *waiter;

/* With a timeout, a rank that hangs is detected just like one that dies. */
static const ucomm_op_options in_time = {.struct_size = sizeof in_time, .timeout_ms = 10000};

/* Takes the status of the call that started an operation, and blocks until the operation completes. */
static int finish(int status)
{
    must(status);
    return ucomm_wait(waiter, 0, NULL);
}

static int take_step(ucomm_group *group, model *line)
{
    double gradient[2] = {0};
    for (int i = ucomm_group_rank(group); i < POINTS; i += ucomm_group_size(group)) {
        double x = 2.0 * i / (POINTS - 1) - 1;
        double error = (line->slope - SLOPE) * x + line->intercept - INTERCEPT;
        gradient[0] += error * x / POINTS;
        gradient[1] += error / POINTS;
    }
    int status = finish(ucomm_allreduce(group, gradient, gradient, 2, UCOMM_TYPE_DOUBLE, UCOMM_REDUCE_SUM, &in_time,
                                        ucomm_waiter_callback, waiter));
    if (status == UCOMM_OK) {
        *line = (model){line->slope - gradient[0], line->intercept - gradient[1], line->steps + 1};
    }
    return status;
}

/* Some survivors may have finished the step that failed for the others, so all continue from rank 0's model. */
static void recover(ucomm_group **group, model *line)
{
    model agreed;
    do {
        ucomm_group *failed = *group;
        int culprit;
        ucomm_group_status(failed, &culprit);
        printf("rank %d, in step %.0f, blames rank %d: %s\n", ucomm_group_rank(failed), line->steps, culprit,
               ucomm_last_error());
        must(finish(ucomm_group_shrink(failed, NULL, ucomm_waiter_callback, waiter, group)));
        must(ucomm_group_destroy(failed, NULL, NULL, NULL));
        agreed = *line;
    } while (finish(ucomm_broadcast(*group, &agreed, 3, UCOMM_TYPE_DOUBLE, 0, &in_time, ucomm_waiter_callback,
                                    waiter)) != UCOMM_OK);
    *line = agreed;
}

int main(int argc, char **argv)
{
    uint64_t count = 4;
    int victim = 1;
    command_line_parse_flags(
        argc, argv,
        (flag[]){{"ranks", "how many to start, without a launcher (default 4)", .count = &count, .most = 256},
                 {"victim", "the rank that dies, if there is such a one (default 1)", .device = &victim},
                 {0}});
    ranks world = ranks_start((int)count, count > 1);
    ucomm_worker *worker;
    must(ucomm_worker_create(NULL, NULL, &worker));
    must(ucomm_waiter_create(worker, &waiter));
    ucomm_group *group = ranks_join(&world, worker, NULL);

    model line = {0};
    while (line.steps < STEPS) {
        if (world.rank == victim && 2 * line.steps >= STEPS) {
            raise(SIGKILL);
        }
        if (take_step(group, &line) != UCOMM_OK) {
            recover(&group, &line);
        }
    }
    if (ucomm_group_rank(group) == 0) {
        printf("%d ranks found y = %.6f x %+.6f\n", ucomm_group_size(group), line.slope, line.intercept);
    }

    must(finish(ucomm_group_destroy(group, NULL, ucomm_waiter_callback, waiter)));
    must(ucomm_worker_destroy(worker));
    must(ucomm_waiter_destroy(waiter));
    return fabs(line.slope - SLOPE) + fabs(line.intercept - INTERCEPT) < 1e-9 ? EXIT_SUCCESS : EXIT_FAILURE;
}
