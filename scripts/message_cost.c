/*
 * message_cost ROUNDS: passes 64 messages of 8 bytes a round between two endpoints of one worker, over shared memory.
 * One thread does it all and never waits, so the instructions that callgrind counts repeat from run to run.
 */
#include "common/must.h"

enum {
    WINDOW = 64
};

static ucomm_endpoint *sender;
static ucomm_endpoint *receiver;
static uint64_t rounds_left;
static unsigned callbacks_left;

static void start_round(void);

static void count(const ucomm_result *result, void *unused)
{
    must_succeed(result, unused);
    if (--callbacks_left == 0) {
        start_round();
    }
}

static void start_round(void)
{
    static uint64_t out;
    static uint64_t in[WINDOW];
    if (rounds_left-- == 0) {
        return;
    }
    callbacks_left = 2 * WINDOW;
    for (int i = 0; i < WINDOW; i++) {
        must(ucomm_recv(receiver, &in[i], sizeof in[i], NULL, count, NULL));
    }
    for (int i = 0; i < WINDOW; i++) {
        must(ucomm_send(sender, &out, sizeof out, NULL, count, NULL));
    }
}

static void accepted(ucomm_endpoint *endpoint, void *listener)
{
    receiver = endpoint;
    must(ucomm_listener_close(*(ucomm_listener **)listener));
    start_round();
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        errx(EXIT_FAILURE, "usage: message_cost ROUNDS");
    }
    rounds_left = strtoull(argv[1], NULL, 10);
    ucomm_worker *worker;
    ucomm_listener *listener;
    ucomm_endpoint_options settings = {.struct_size = sizeof settings, .links = UCOMM_LINK_SHARED_MEMORY};
    ucomm_connect_options options = {.struct_size = sizeof options, .endpoint = &settings};
    must(ucomm_worker_create(NULL, NULL, &worker));
    must(ucomm_listen(worker, "127.0.0.1:0", NULL, accepted, &listener, &listener));
    must(ucomm_connect(worker, ucomm_listener_address(listener), &options, must_succeed, NULL, &sender));
    must(ucomm_worker_run(worker));
    must(ucomm_worker_destroy(worker));
    return EXIT_SUCCESS;
}
