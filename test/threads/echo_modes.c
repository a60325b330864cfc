#include "echo_modes.h"

#include "responder.h"

#include <sched.h>

typedef enum mode {
    POLLING,
    BLOCKING,
    IN_BACKGROUND,
    MODE_COUNT
} mode;

// How the client learns that an operation has ended: from the outcome if it polls, and otherwise from the waiter.
typedef struct ending {
    ucomm_callback callback;
    void *arg;
    outcome outcome;
    ucomm_waiter *waiter;
} ending;

typedef struct client {
    mode mode;
    const setup *setup;
    const char *server_address;
    ucomm_worker *worker;
    ucomm_endpoint *endpoint;
    ending outward, inward;
    void *source, *target;
    size_t size;
} client;

static void ending_open(ending *end, const client *c)
{
    *end = (ending){.callback = record, .arg = &end->outcome};
    if (c->mode != POLLING) {
        end->callback = ucomm_waiter_callback;
        end->arg = end->waiter = waiter_for(c->worker);
    }
}

// Asserts that the operation succeeds, and returns its length.
static size_t finish(const client *c, ending *end)
{
    if (c->mode != POLLING) {
        const ucomm_result *result;
        assert_ok(ucomm_wait(end->waiter, PATIENCE_MS, &result));
        return result->length;
    }
    for (double deadline = now_ms() + PATIENCE_MS; end->outcome.calls == 0 && now_ms() < deadline; sched_yield()) {
        assert_ok(ucomm_worker_progress(c->worker));
    }
    assert_ended(&end->outcome, UCOMM_OK);
    end->outcome.calls = 0;
    return end->outcome.length;
}

static void on_workers_thread(client *c, void (*start)(void *c))
{
    if (c->mode == IN_BACKGROUND) {
        assert_invoked(c->worker, start, c);
    } else {
        start(c);
    }
}

static void start_connecting(void *arg)
{
    client *c = arg;
    const ucomm_endpoint_options *settings = OPTIONS(endpoint, .links = c->setup->endpoint.links);
    assert_ok(ucomm_connect(c->worker, c->server_address, OPTIONS(connect, .endpoint = settings), c->outward.callback,
                            c->outward.arg, &c->endpoint));
}

static void start_closing(void *arg)
{
    client *c = arg;
    assert_ok(ucomm_endpoint_close(c->endpoint, NULL, c->outward.callback, c->outward.arg));
}

static void start_by_tag(void *arg)
{
    client *c = arg;
    assert_ok(ucomm_recv(c->endpoint, c->target, c->size, OP(.tag = c->size), c->inward.callback, c->inward.arg));
    assert_ok(ucomm_send(c->endpoint, c->source, c->size, OP(.tag = c->size), c->outward.callback, c->outward.arg));
}

static void start_by_handler(void *arg)
{
    client *c = arg;
    const ucomm_buffer request = {.data = c->source, .length = c->size};
    assert_ok(ucomm_call(c->endpoint, ECHO_HANDLER, &request, 1, c->target, c->size, NULL, c->inward.callback,
                         c->inward.arg));
}

static void start_by_stream(void *arg)
{
    client *c = arg;
    assert_ok(
        ucomm_read(c->endpoint, c->target, c->size, OP(.flags = UCOMM_READ_EXACT), c->inward.callback, c->inward.arg));
    assert_ok(ucomm_write(c->endpoint, c->source, c->size, NULL, c->outward.callback, c->outward.arg));
}

static void echo_each_way(client *c, const memory_kind *memory, size_t size)
{
    void (*const ways[])(void *c) = {start_by_tag, start_by_handler, start_by_stream};
    c->size = size;
    c->source = memory->create(size, size);
    for (size_t way = 0; way < COUNT(ways); way++) {
        c->target = memory->create(size, size + 1);
        on_workers_thread(c, ways[way]);
        assert_int_equal(finish(c, &c->inward), size);
        if (ways[way] != start_by_handler) {
            finish(c, &c->outward);
        }
        if (!memory->matches(c->target, size, size)) {
            fail_at(HERE, "%zu bytes came back changed, in mode %d and way %zu", size, c->mode, way);
        }
        memory->free(c->target);
    }
    memory->free(c->source);
}

void assert_echo_in_every_mode(const setup *given, const memory_kind *memory)
{
    static const size_t sizes[] = {0, 1, 16, 256, KIB, 2 * KIB, 4 * KIB, 64 * KIB, MIB, 16 * MIB};
    responder server;
    responder_open(&server, NULL, "127.0.0.1:0", NULL);
    for (mode each = POLLING; each < MODE_COUNT; each++) {
        client c = {.mode = each, .setup = given, .server_address = server.address};
        assert_ok(ucomm_worker_create(NULL, NULL, &c.worker));
        if (each == IN_BACKGROUND) {
            assert_ok(ucomm_worker_start_thread(c.worker));
        }
        ending_open(&c.outward, &c);
        ending_open(&c.inward, &c);
        on_workers_thread(&c, start_connecting);
        finish(&c, &c.outward);
        for (size_t i = 0; i < COUNT(sizes); i++) {
            echo_each_way(&c, memory, sizes[i]);
        }
        on_workers_thread(&c, start_closing);
        finish(&c, &c.outward);
        assert_ok(ucomm_worker_destroy(c.worker));
        if (each != POLLING) {
            assert_ok(ucomm_waiter_destroy(c.outward.waiter));
            assert_ok(ucomm_waiter_destroy(c.inward.waiter));
        }
    }
    responder_close(&server);
}
