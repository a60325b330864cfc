#include "exchange.h"

#include "common/two_sides.h"

#include <stdlib.h>

/* What the client asks for. No iterations means the end. */
typedef struct request {
    uint64_t size;
    uint64_t iterations;
} request;

_Static_assert(sizeof(request) <= EXCHANGE_COPIED_MAX, "a request must reach the listener's memory");

static const library *used;
static bool is_ping_pong;
static void *out;
static void *in;
static char token;

static void prepare_buffers(size_t size)
{
    static size_t prepared;
    if (size != prepared) {
        free(out);
        free(in);
        out = allocate_written(size);
        in = is_ping_pong ? allocate_written(size) : NULL;
        prepared = size;
    }
}

static void repeat(void (*one)(void *, size_t), void (*many)(void *, size_t, uint64_t), const request *round)
{
    if (many) {
        many(out, round->size, round->iterations);
        return;
    }
    for (uint64_t i = 0; i < round->iterations; i++) {
        one(out, round->size);
    }
}

static double ask_for_round(size_t size, uint64_t iterations)
{
    request round = {size, iterations};
    used->send(&round, sizeof round);
    prepare_buffers(size);
    used->receive(&token, 1);

    double start = seconds_now();
    if (!is_ping_pong) {
        repeat(used->send, used->send_many, &round);
        used->receive(&token, 1);
        return seconds_now() - start;
    }
    for (uint64_t i = 0; i < iterations; i++) {
        used->send(out, size);
        used->receive(in, size);
    }
    return (seconds_now() - start) / 2;
}

static void serve_round(const request *round)
{
    prepare_buffers(round->size);
    used->send(&token, 1);
    if (!is_ping_pong) {
        repeat(used->receive, used->receive_many, round);
        used->send(&token, 1);
        return;
    }
    for (uint64_t i = 0; i < round->iterations; i++) {
        used->receive(in, round->size);
        used->send(out, round->size);
    }
}

void exchange_play(const library *peer, const plan *wanted, bool is_client)
{
    request round = {0};
    used = peer;
    is_ping_pong = plan_choose(wanted->test, "latency", "bandwidth");
    pin_thread(is_client ? wanted->client_cpu : wanted->listener_cpu);
    if (is_client) {
        plan_measure(wanted, ask_for_round);
        used->send(&round, sizeof round);
        return;
    }
    for (used->receive(&round, sizeof round); round.iterations; used->receive(&round, sizeof round)) {
        serve_round(&round);
    }
}

static int be_listener(const void *arg, int to_client)
{
    const plan *wanted = arg;
    used->listen(wanted->link, to_client);
    exchange_play(used, wanted, false);
    return EXIT_SUCCESS;
}

static int be_client(const void *arg, const char *address)
{
    used->connect(address);
    exchange_play(used, arg, true);
    return EXIT_SUCCESS;
}

int exchange_fork(const library *peer, int argc, char **argv)
{
    plan wanted = plan_parse(argc, argv);
    used = peer;
    return two_sides_run(be_listener, be_client, &wanted);
}
