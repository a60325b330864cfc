// The chaos test. The seed fixes every process's choices but not the timing between them, so it makes a failure likely
// to come back rather than sure to.
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucomm.h>
#include <unistd.h>

#include "device.h"
#include "network/hosts.h"
#include "supervisor.h"
#include "support/sockets.h"

enum {
    EXIT_USAGE = 2,
    EXIT_SKIPPED = 77,
    LONG_RUN_SECONDS = 20,
    // Pools keep their high-water mark. A leak of one small block for each connection exceeds this in a long run.
    HEAP_SLACK = 1 << 20
};

static void wait_for_peers(int phase)
{
    int64_t give_up = clock_ms() + 3 * (int64_t)HANG_MS;
    board->phase = phase;
    for (int peer = 0; peer < PEERS; peer++) {
        const struct peer_state *state = &board->peers[peer];
        while ((phase == PHASE_MEASURE ? state->measured_pause : state->idle_pause) != board->pause) {
            CHECK(clock_ms() < give_up, "hang: peer %d does not become idle", peer);
            peers_watch();
        }
    }
}

// On a busy machine the planned time may not be enough for the rarer things to have happened.
static void run_until_nothing_is_missing(void)
{
    int64_t start = clock_ms();
    const char *last = NULL;
    for (const char *missing; (missing = missing_count()) && clock_ms() < start + 5 * (int64_t)HANG_MS;) {
        last = missing;
        board->is_in_overtime = true;
        faults_hunt_missing();
        faults_run((struct plan){.milliseconds = 100});
    }
    if (last) {
        printf("%" PRId64 " ms of overtime, in the end for %s\n", clock_ms() - start, last);
    }
}

static void pause_and_measure(struct usage *usage)
{
    board->pause++;
    wait_for_peers(PHASE_WIND_DOWN);
    wait_for_peers(PHASE_MEASURE);
    for (int peer = 0; peer < SURVIVORS; peer++) {
        usage[peer] = board->peers[peer].usage;
    }
}

_Noreturn static void supervise(struct plan plan)
{
    struct plan warm_up = {plan.milliseconds / 4, plan.kills / 4, plan.stops / 4, plan.partitions / 4};
    struct plan rest = {plan.milliseconds - warm_up.milliseconds, plan.kills - warm_up.kills,
                        plan.stops - warm_up.stops, plan.partitions - warm_up.partitions};
    struct usage warm[SURVIVORS], last[SURVIVORS];
    random_seed(board->seed);
    peers_start();
    faults_run(warm_up);
    pause_and_measure(warm);
    board->phase = PHASE_RUN;
    faults_run(rest);
    run_until_nothing_is_missing();
    pause_and_measure(last);
    peers_finish();
    folder_check_empty();
    for (int peer = 0; peer < SURVIVORS; peer++) {
        long descriptors = last[peer].descriptors - warm[peer].descriptors;
        long heap_bytes = last[peer].heap_bytes - warm[peer].heap_bytes;
        printf("survivor %d since warm-up: %+ld descriptors, %+ld KiB of heap; %ld segments\n", peer, descriptors,
               heap_bytes / 1024, last[peer].segments);
        CHECK(device_is_real() || (descriptors <= 0 && last[peer].segments == 0 && heap_bytes < HEAP_SLACK),
              "leak in survivor %d", peer);
    }
    exit(EXIT_SUCCESS);
}

static bool parse_number(const char *text, uint64_t *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return end != text && *end == '\0' && errno == 0 && !strchr(text, '-');
}

static void print_counts(void)
{
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        printf("%12" PRIu64 "  %s\n", (uint64_t)board->counts[counter], counter_name(counter));
    }
}

int main(int argc, char **argv)
{
    uint64_t seconds = 0;
    uint64_t seed = 0;
    struct plan plan = {0};
    uint64_t *arguments[] = {&seed, &seconds, &plan.kills, &plan.stops, &plan.partitions};
    bool uses_rdma = argc == 7 && strcmp(argv[6], "rdma") == 0;
    for (int i = 0; i < 5; i++) {
        if (argc != 6 + uses_rdma || !parse_number(argv[i + 1], arguments[i]) || (uses_rdma && plan.partitions)) {
            fprintf(stderr,
                    "usage: %s SEED SECONDS KILLS STOPS PARTITIONS [rdma]\n"
                    "All are whole numbers. With rdma, which needs a device, PARTITIONS must be 0.\n",
                    argv[0]);
            return EXIT_USAGE;
        }
    }
    plan.milliseconds = (int64_t)seconds * 1000;
    setvbuf(stdout, NULL, _IOLBF, 0);
    const char *obstacle = device_unavailable();
    if (obstacle && getenv("UCOMM_TEST_NEED_GPU")) {
        printf("FAILED: %s\n", obstacle);
        return EXIT_FAILURE;
    }
    if (!obstacle) {
        obstacle = tcp_on_loopback_unavailable();
    }
    if (!obstacle && plan.partitions) {
        obstacle = hosts_unavailable();
    }
    if (obstacle) {
        printf("SKIPPED: chaos: %s\n", obstacle);
        return EXIT_SKIPPED;
    }
    printf("seed %" PRIu64 ", UCX %s\n", seed, ucomm_ucx_version());
    board_create(seed);
    board->has_hosts = plan.partitions > 0;
    board->uses_rdma = uses_rdma;
    board->has_kills = plan.kills > 0;
    board->has_stops = plan.stops > 0;
    board->is_long = seconds >= LONG_RUN_SECONDS && !uses_rdma;
    folder_prepare();

    // A failed check ends its process on the spot, so the report comes from one that checks nothing.
    int64_t start = clock_ms();
    pid_t supervisor = fork();
    if (supervisor == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        supervise(plan);
    }
    int status = -1;
    waitpid(supervisor, &status, 0);
    folder_clear_away();
    print_counts();
    const char *missing = missing_count();
    if (status != 0) {
        printf("FAILED with seed %" PRIu64 ": %s\n", seed, board->failed ? board->failure : "the supervisor died");
    } else if (missing) {
        printf("FAILED with seed %" PRIu64 ": the run had no %s\n", seed, missing);
    } else {
        printf("passed in %" PRId64 " s\n", (clock_ms() - start) / 1000);
    }
    return status != 0 || missing ? EXIT_FAILURE : EXIT_SUCCESS;
}
