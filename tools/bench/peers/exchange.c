#include "exchange.h"

#include "common/live.h"
#include "common/two_sides.h"

#include <err.h>
#include <stdlib.h>

#define LIVE_PREFIX "live-"

/* What the client asks for. No iterations means the end. */
typedef struct request {
    uint64_t size;
    uint64_t iterations;
} request;

_Static_assert(sizeof(request) <= EXCHANGE_COPIED_MAX, "a request must reach the listener's memory");
_Static_assert((int)LIVE_WINDOW_MAX <= (int)EXCHANGE_WINDOW, "each message of a live stream needs a buffer");

static const library *used;
static bool is_ping_pong;
static bool is_live;
static char token;

/* As in ucomm-perf: one for each direction of a ping-pong, and one for a whole stream unless it is live. */
static void *buffers[EXCHANGE_WINDOW];

static size_t window_for(size_t size)
{
    return is_live ? live_window(size) : EXCHANGE_WINDOW;
}

static void prepare_buffers(size_t size)
{
    static size_t prepared;
    if (size == prepared || used->allocate) {
        return;
    }
    size_t count = is_ping_pong ? 2 : is_live && used->finish ? window_for(size) : 1;
    for (size_t i = 0; i < EXCHANGE_WINDOW; i++) {
        free(buffers[i]);
        buffers[i] = i < count ? allocate_written(size) : NULL;
    }
    prepared = size;
}

static void produce(void *data, size_t size, uint64_t number)
{
    if (is_live) {
        live_write(data, size, number);
    }
}

static void consume(const void *data, size_t size, uint64_t number)
{
    if (is_live && !live_read(data, size, number)) {
        errx(EXIT_FAILURE, "wrong data: a message is not what the other side wrote");
    }
}

static void send_one(void *buffer, size_t size, uint64_t number)
{
    void *data = used->allocate ? used->allocate(size) : buffer;
    produce(data, size, number);
    if (used->allocate) {
        used->give(data);
    } else {
        used->send(data, size);
    }
}

static void receive_one(void *buffer, size_t size, uint64_t number)
{
    if (used->take) {
        const void *block = used->take();
        consume(block, size, number);
        used->release(block);
    } else {
        used->receive(buffer, size);
        consume(buffer, size, number);
    }
}

/* Each new message takes the oldest one's place in the window. */
static void stream_in_window(size_t size, uint64_t count, bool sends)
{
    size_t window = window_for(size);
    for (uint64_t i = 0, place = 0; i < count + window; i++, place = place + 1 < window ? place + 1 : 0) {
        void *data = buffers[is_live ? place : 0];
        if (i >= window) {
            used->finish(place);
            if (!sends) {
                consume(data, size, i - window);
            }
        }
        if (i < count && sends) {
            produce(data, size, i);
            used->start_send(place, data, size);
        } else if (i < count) {
            used->start_receive(place, data, size);
        }
    }
}

static void stream(size_t size, uint64_t count, bool sends)
{
    if (used->finish) {
        stream_in_window(size, count, sends);
        return;
    }
    for (uint64_t i = 0; i < count; i++) {
        (sends ? send_one : receive_one)(buffers[0], size, i);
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
        stream(size, iterations, true);
        used->receive(&token, 1);
        return seconds_now() - start;
    }
    for (uint64_t i = 0; i < iterations; i++) {
        send_one(buffers[0], size, 2 * i);
        receive_one(buffers[1], size, 2 * i + 1);
    }
    return (seconds_now() - start) / 2;
}

static void serve_round(const request *round)
{
    prepare_buffers(round->size);
    used->send(&token, 1);
    if (!is_ping_pong) {
        stream(round->size, round->iterations, false);
        used->send(&token, 1);
        return;
    }
    for (uint64_t i = 0; i < round->iterations; i++) {
        receive_one(buffers[1], round->size, 2 * i);
        send_one(buffers[0], round->size, 2 * i + 1);
    }
}

void exchange_play(const library *peer, const plan *wanted, bool is_client)
{
    request round = {0};
    used = peer;
    is_live = strncmp(wanted->test, LIVE_PREFIX, strlen(LIVE_PREFIX)) == 0;
    is_ping_pong = plan_choose(wanted->test + (is_live ? strlen(LIVE_PREFIX) : 0), "latency", "bandwidth");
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
    used->listen(wanted, to_client);
    exchange_play(used, wanted, false);
    return EXIT_SUCCESS;
}

static int be_client(const void *arg, const char *address)
{
    used->connect(arg, address);
    exchange_play(used, arg, true);
    return EXIT_SUCCESS;
}

int exchange_fork(const library *peer, int argc, char **argv)
{
    plan wanted = plan_parse(argc, argv);
    used = peer;
    return two_sides_run(be_listener, be_client, &wanted);
}
