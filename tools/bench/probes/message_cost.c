/*
 * message_cost plain|posted DEPTH|queued DEPTH: for callgrind to count the instructions of an 8-byte message, sent,
 * received and reported. It prints how many messages were counted.
 *
 * Two endpoints of one worker talk over shared memory. One thread does it all and never waits, so the count repeats
 * from run to run. With "plain", all have one tag and meet a posted receive. Otherwise DEPTH receives stay posted, or
 * DEPTH messages stay queued, each with a tag of its own, and are matched in random order.
 */
#include "common/must.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

enum {
    WINDOW = 64,
    WARM_UP_ROUNDS = 100,
    COUNTED_ROUNDS = 1000,
    NS_PER_LOOK = 2000,
    NS_PER_SECOND = 1000000000,
    ROOM_PER_MESSAGE = 512 /* Ample, against the limit of unclaimed bytes. */
};

static ucomm_worker *worker;
static ucomm_endpoint *sender;
static ucomm_endpoint *receiver;
static unsigned rounds_begun;
static uint64_t callbacks_left;

static void (*add_entry)(const ucomm_op_options *options); /* NULL for "plain". */
static void (*match_entry)(const ucomm_op_options *options);
static uint64_t depth;
static uint64_t *waiting; /* The tags of the entries. */

static _Thread_local uint64_t steady_ns; /* 0 while the real clock is in use. */

static void start_round(void);

/* Takes the place of libc's. The loop's turns end by the clock, so with the real one their number would vary. */
int clock_gettime(clockid_t clock_id, struct timespec *tp) /* NOLINT(readability-inconsistent-*) */
{
    if (steady_ns == 0) {
        return (int)syscall(SYS_clock_gettime, clock_id, tp);
    }
    steady_ns += NS_PER_LOOK;
    *tp = (struct timespec){(time_t)(steady_ns / NS_PER_SECOND), (long)(steady_ns % NS_PER_SECOND)};
    return 0;
}

static void steady_the_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    steady_ns = (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static void count(const ucomm_result *result, void *unused)
{
    if (result->status != UCOMM_E_CANCELED) { /* The entries that are left in the end. */
        must_succeed(result, unused);
        if (--callbacks_left == 0) {
            start_round();
        }
    }
}

static void send_one(const ucomm_op_options *options)
{
    static const uint64_t out;
    must(ucomm_send(sender, &out, sizeof out, options, count, NULL));
}

static void receive_one(const ucomm_op_options *options)
{
    static uint64_t in;
    must(ucomm_recv(receiver, &in, sizeof in, options, count, NULL));
}

/* Returns its tag, which is scattered as a hash would be, and is never 0. */
static uint64_t add_new_entry(void)
{
    static uint64_t added;
    ucomm_op_options options = {.struct_size = sizeof options, .tag = ++added * 0xD1342543DE82EF95};
    add_entry(&options);
    return options.tag;
}

static void replace_random_entry(void)
{
    static uint64_t random_state;
    random_state = random_state * 6364136223846793005 + 1;
    uint64_t *tag = &waiting[(random_state >> 32) * depth >> 32];
    match_entry(&(ucomm_op_options){.struct_size = sizeof(ucomm_op_options), .tag = *tag});
    *tag = add_new_entry();
}

/* A plain message comes last in a round of matches, so that the round's entries are in place when it ends. */
static void start_round(void)
{
    if (rounds_begun == WARM_UP_ROUNDS / 2) {
        steady_the_clock();
        CALLGRIND_START_INSTRUMENTATION;
    } else if (rounds_begun == WARM_UP_ROUNDS) {
        CALLGRIND_TOGGLE_COLLECT;
    } else if (rounds_begun == WARM_UP_ROUNDS + COUNTED_ROUNDS) {
        CALLGRIND_TOGGLE_COLLECT;
        steady_ns = 0;
        ucomm_worker_stop(worker);
        return;
    }
    rounds_begun++;
    callbacks_left = 2 * WINDOW;
    int plain = add_entry ? 1 : WINDOW;
    for (int i = plain; i < WINDOW; i++) {
        replace_random_entry();
    }
    for (int i = 0; i < plain; i++) {
        receive_one(NULL);
    }
    for (int i = 0; i < plain; i++) {
        send_one(NULL);
    }
}

static void accepted(ucomm_endpoint *endpoint, void *unused)
{
    (void)unused;
    receiver = endpoint;
    for (uint64_t i = 0; add_entry && i < depth; i++) {
        waiting[i] = add_new_entry();
    }
    callbacks_left = 2 + (add_entry == send_one ? depth : 0);
    receive_one(NULL);
    send_one(NULL);
}

static bool parse_arguments(int argc, char **argv)
{
    if (argc == 3 && (strcmp(argv[1], "posted") == 0 || strcmp(argv[1], "queued") == 0)) {
        bool posted = argv[1][0] == 'p';
        add_entry = posted ? receive_one : send_one;
        match_entry = posted ? send_one : receive_one;
        depth = strtoull(argv[2], NULL, 10);
        waiting = depth ? calloc(depth, sizeof *waiting) : NULL;
        return waiting;
    }
    return argc == 2 && strcmp(argv[1], "plain") == 0;
}

int main(int argc, char **argv)
{
    if (!parse_arguments(argc, argv)) {
        errx(2, "the arguments are: plain, or posted DEPTH, or queued DEPTH");
    }
    ucomm_listener *listener;
    ucomm_endpoint_options settings = {.struct_size = sizeof settings,
                                       .links = UCOMM_LINK_SHARED_MEMORY,
                                       .unclaimed_limit = (4 << 20) + depth * ROOM_PER_MESSAGE};
    ucomm_listen_options listening = {.struct_size = sizeof listening, .endpoint = &settings};
    ucomm_connect_options connecting = {.struct_size = sizeof connecting, .endpoint = &settings};
    must(ucomm_worker_create(NULL, NULL, &worker));
    must(ucomm_listen(worker, "127.0.0.1:0", &listening, accepted, NULL, &listener));
    must(ucomm_connect(worker, ucomm_listener_address(listener), &connecting, must_succeed, NULL, &sender));
    must(ucomm_worker_run(worker));
    must(ucomm_worker_destroy(worker));
    printf("%d\n", COUNTED_ROUNDS * WINDOW);
    return EXIT_SUCCESS;
}
