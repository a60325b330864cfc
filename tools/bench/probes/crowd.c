/* What a crowd of peers costs one worker. Eight processes connect all their peers at once, echo a message on each, and
 * are then killed together. An established peer pings meanwhile, once a millisecond. UCOMM_LINKS chooses the links.
 *
 * The eight get the last CPU and the others the first, unless the run is unpinned. Then the ping also waits for the
 * eight.
 *
 * Usage: bench-crowd PEERS BYTES [unpinned] */
#include "common/must.h"

#include <dirent.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CLIENTS 8
#define PINGS_MAX 200000
#define LONGEST_RUN_S 120
#define IDLE_MS 4500 /* a ring gives its memory back within 4 s */

static struct board {
    char address[UCOMM_ADDRESS_MAX];
    atomic_int is_listening, may_connect;
    atomic_size_t pings, echoed;
    double ping_ms[PINGS_MAX];
} * board;

static ucomm_worker *worker;
static size_t peers, size;
static char *payload; /* what it holds does not matter, so all connections share it */
static size_t accepted, lost, on_link[UCOMM_LINK_SOCKET + 1], on_ucx;
static double longest_turn_ms;

static double read_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void turn(void)
{
    if (poll(&(struct pollfd){.fd = ucomm_worker_fd(worker), .events = POLLIN}, 1, 10) > 0) {
        double before = read_ms(CLOCK_THREAD_CPUTIME_ID);
        must(ucomm_worker_progress(worker));
        double spent = read_ms(CLOCK_THREAD_CPUTIME_ID) - before;
        longest_turn_ms = spent > longest_turn_ms ? spent : longest_turn_ms;
    }
}

static void turn_for(double span_ms)
{
    for (double end = read_ms(CLOCK_MONOTONIC) + span_ms; read_ms(CLOCK_MONOTONIC) < end;) {
        turn();
    }
}

static void count_echo(const ucomm_result *result, void *count)
{
    must_succeed(result, NULL);
    ++*(atomic_size_t *)count;
}

static void ask_for_echo(ucomm_endpoint *endpoint, size_t length, atomic_size_t *count)
{
    must(ucomm_send(endpoint, payload, length, NULL, must_succeed, NULL));
    must(ucomm_recv(endpoint, payload, length, NULL, count_echo, count));
}

static ucomm_endpoint *dial(void)
{
    ucomm_endpoint *endpoint;
    const ucomm_connect_options options = {.struct_size = sizeof options, .timeout_ms = LONGEST_RUN_S * 1000};
    must(ucomm_connect(worker, board->address, &options, must_succeed, NULL, &endpoint));
    return endpoint;
}

static void ping(void)
{
    ucomm_endpoint *endpoint = dial();
    for (atomic_size_t answers = 0; board->pings < PINGS_MAX; usleep(1000)) {
        double start = read_ms(CLOCK_MONOTONIC);
        for (ask_for_echo(endpoint, 8, &answers); answers == board->pings;) {
            turn();
        }
        board->ping_ms[board->pings] = read_ms(CLOCK_MONOTONIC) - start;
        board->pings++;
    }
}

static void connect_peers(void)
{
    for (size_t i = 0; i < peers / CLIENTS; i++) {
        ask_for_echo(dial(), size, &board->echoed);
    }
    for (;;) {
        turn();
    }
}

static pid_t start(void (*body)(void), const atomic_int *may_begin)
{
    pid_t child = fork();
    if (child < 0) {
        err(EXIT_FAILURE, "fork");
    }
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        must(ucomm_worker_create(NULL, NULL, &worker));
        while (!*may_begin) {
            usleep(1000);
        }
        body();
        _exit(EXIT_SUCCESS);
    }
    return child;
}

/* For this thread and the children that it starts. */
static void pin(const cpu_set_t *allowed, size_t place)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, allowed) && place-- == 0) {
            CPU_SET(cpu, &one);
            sched_setaffinity(0, sizeof one, &one);
        }
    }
}

static void echo(const ucomm_result *result, void *arg)
{
    if (result->status != UCOMM_OK) {
        lost++;
        must(ucomm_endpoint_close(result->endpoint, NULL, NULL, NULL));
        return;
    }
    must(ucomm_send(result->endpoint, payload, result->length, NULL, NULL, NULL));
    must(ucomm_recv(result->endpoint, payload, size, NULL, echo, arg));
}

static void take_peer(ucomm_endpoint *endpoint, void *arg)
{
    const char *transports = ucomm_endpoint_transports(endpoint);
    accepted++;
    on_link[ucomm_endpoint_link(endpoint)]++;
    on_ucx += strstr(transports, "memfd") == NULL && strcmp(transports, "socket") != 0;
    must(ucomm_recv(endpoint, payload, size, NULL, echo, arg));
}

static int compare(const void *one, const void *other)
{
    return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

/* Runs the loop until the count is that of the peers, and for at least one ping. */
static void measure(const char *phase, size_t (*count)(void))
{
    size_t first = board->pings;
    double start_ms = read_ms(CLOCK_MONOTONIC);
    for (longest_turn_ms = 0; count() < peers || board->pings == first;) {
        turn();
    }
    double took = read_ms(CLOCK_MONOTONIC) - start_ms;
    turn_for(20); /* for the ping that is under way */
    size_t pings = board->pings - first;
    double *times = board->ping_ms + first;
    qsort(times, pings, sizeof *times, compare);
    printf("%s: %.0f ms; longest progress call %.2f ms of CPU; %zu pings, 99th percentile %.2f ms, worst %.2f ms\n",
           phase, took, longest_turn_ms, pings, times[(pings * 99 + 99) / 100 - 1], times[pings - 1]);
}

static size_t count_echoed(void)
{
    return board->echoed;
}

static size_t count_lost(void)
{
    return lost;
}

static double count_descriptors(void)
{
    double count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder != NULL && readdir(folder) != NULL) {
        count++;
    }
    if (folder == NULL || closedir(folder) != 0) {
        err(EXIT_FAILURE, "/proc/self/fd");
    }
    return count;
}

static double resident_kib(void)
{
    char line[128];
    FILE *file = fopen("/proc/self/statm", "re");
    if (file == NULL || fgets(line, sizeof line, file) == NULL || fclose(file) != 0) {
        err(EXIT_FAILURE, "/proc/self/statm");
    }
    return strtod(line + strcspn(line, " "), NULL) * (double)sysconf(_SC_PAGESIZE) / 1024;
}

int main(int argc, char **argv)
{
    peers = argc > 1 ? strtoul(argv[1], NULL, 10) / CLIENTS * CLIENTS : 0;
    size = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    if (peers == 0 || size < 8 || argc > 4 || (argc == 4 && strcmp(argv[3], "unpinned") != 0)) {
        errx(2, "usage: bench-crowd PEERS BYTES [unpinned], with at least 8 of each");
    }
    payload = calloc(1, size);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (payload == NULL || board == MAP_FAILED) {
        errx(EXIT_FAILURE, "out of memory");
    }
    alarm(LONGEST_RUN_S);
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    if (argc < 4) {
        sched_getaffinity(0, sizeof allowed, &allowed);
    }
    pin(&allowed, (size_t)CPU_COUNT(&allowed) - 1);
    pid_t clients[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++) {
        clients[i] = start(connect_peers, &board->may_connect);
    }
    pin(&allowed, 0);
    pid_t pinger = start(ping, &board->is_listening);
    ucomm_listener *listener;
    must(ucomm_worker_create(NULL, NULL, &worker));
    must(ucomm_listen(worker, "127.0.0.1:0", NULL, take_peer, NULL, &listener));
    snprintf(board->address, sizeof board->address, "%s", ucomm_listener_address(listener));
    board->is_listening = 1;
    while (board->pings < 500) {
        turn();
    }
    double descriptors = count_descriptors();
    double resident = resident_kib();

    board->may_connect = 1;
    measure("connecting", count_echoed);
    printf("%zu on shared memory, %zu on tcp and %zu on the socket, with the pinger; %zu of them through UCX\n",
           on_link[UCOMM_LINK_SHARED_MEMORY], on_link[UCOMM_LINK_TCP], on_link[UCOMM_LINK_SOCKET], on_ucx);
    longest_turn_ms = 0;
    turn_for(IDLE_MS);
    printf("each idle peer: %.2f descriptors, %.1f KiB resident; longest progress call %.2f ms of CPU\n",
           (count_descriptors() - descriptors) / (double)peers, (resident_kib() - resident) / (double)peers,
           longest_turn_ms);

    for (size_t i = 0; i < CLIENTS; i++) {
        kill(clients[i], SIGKILL);
    }
    measure("dying", count_lost);
    kill(pinger, SIGKILL);
    while (wait(NULL) > 0) {
    }
    return accepted == peers + 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
