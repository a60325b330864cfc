// What workers on several threads share: a context, its budget, an allocator, a port.
#include "responder.h"

#define THREADS 4

// A thread with a worker of its own, on the context of its crew.
typedef struct member {
    struct crew *crew;
    size_t number;
    pair pair;
    void *block;
} member;

typedef struct crew {
    const setup *setup;
    ucomm_context *context;
    ucomm_allocator *allocator;
    void (*work)(member *self);
    pthread_barrier_t barrier;
    member members[THREADS];
    atomic_size_t on_ucx_links;
    const char *memory_limit; // Optional.
    atomic_size_t handlers_running;
} crew;

static void meet(member *self)
{
    pthread_barrier_wait(&self->crew->barrier);
}

static void *run_member(void *arg)
{
    member *self = arg;
    self->pair.setup.endpoint = *OPTIONS(endpoint, .links = self->crew->setup->endpoint.links);
    meet(self);
    loop_open(&self->pair.loop, DRIVER_EPOLL, self->crew->context, 0);
    pair_bind(&self->pair, "127.0.0.1:0", NULL);
    self->crew->work(self);
    pair_close(&self->pair);
    return NULL;
}

static void crew_run(crew *c, uint32_t max_ucx_links)
{
    assert_ok(ucomm_context_create(OPTIONS(context, .max_ucx_links = max_ucx_links,
                                           .settings = &(ucomm_setting){"memory-limit", c->memory_limit},
                                           .setting_count = c->memory_limit != NULL),
                                   &c->context));
    pthread_barrier_init(&c->barrier, NULL, THREADS);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        c->members[i] = (member){.crew = c, .number = i};
        threads[i] = thread_start(run_member, &c->members[i]);
    }
    for (size_t i = 0; i < THREADS; i++) {
        thread_join(threads[i]);
    }
    pthread_barrier_destroy(&c->barrier);
    assert_ok(ucomm_context_destroy(c->context));
}

static void reconnect(member *self)
{
    pair *p = &self->pair;
    for (int round = 0; round < 3; round++) {
        pair_connect(p);
        assert_transfer(&p->loop, p->near, p->far, SMALL_SIZE);
        assert_transfer(&p->loop, p->far, p->near, LARGE_SIZE);
        outcome closed;
        start_close(p->near, NULL, &closed);
        await(&p->loop, &closed, UCOMM_OK);
    }
    assert_fails(ucomm_context_destroy(self->crew->context), UCOMM_E_BUSY, "worker");
}

// All need the context's first link at the same moment.
static void workers_share_a_context(const setup *given)
{
    crew_run(&(crew){.setup = given, .work = reconnect}, 0);
}

static void connect_and_count_links(member *self)
{
    pair *p = &self->pair;
    for (int round = 0; round < 3; round++) {
        pair_connect(p);
        assert_transfer(&p->loop, p->near, p->far, SMALL_SIZE);
        self->crew->on_ucx_links += ucomm_endpoint_ucp_ep(p->near) != NULL ? 2 : 0;
    }
    meet(self);
}

static void the_cap_on_links_holds_over_all_threads(const setup *given)
{
    const uint32_t cap = 3 * THREADS;
    crew c = {.setup = given, .work = connect_and_count_links};
    crew_run(&c, cap);
    assert_between(c.on_ucx_links, 2, cap);
}

#define PAYLOAD_SIZE (3 * MIB)
#define PAYLOADS 10
#define MESSAGES 300

// It lingers, so that another thread's handler would be seen if that had memory too.
static void check_alone(const ucomm_result *result, void *arg)
{
    crew *c = arg;
    assert_int_equal(c->handlers_running++, 0);
    assert_pattern(result->frames[0].data, PAYLOAD_SIZE, 1);
    usleep(500);
    c->handlers_running--;
}

static void compete_for_memory(member *self)
{
    pair *p = &self->pair;
    ucomm_buffer payload = {.data = pattern_new(PAYLOAD_SIZE, 1), .length = PAYLOAD_SIZE};
    char target[8 * KIB];
    tally sent = {0};
    pair_connect(p);
    assert_ok(ucomm_worker_set_handler(p->loop.worker, 1, NULL, check_alone, self->crew));
    meet(self);
    for (size_t i = 0; i < PAYLOADS; i++) {
        assert_ok(ucomm_send_to_handler(p->near, 1, &payload, 1, NULL, count_result, &sent));
    }
    for (size_t i = 0; i < MESSAGES; i++) {
        assert_ok(ucomm_send(p->near, payload.data, sizeof target, NULL, count_result, &sent));
    }
    for (size_t i = 0; i < MESSAGES; i++) {
        outcome received;
        start_recv(p->far, target, sizeof target, NULL, &received);
        await(&p->loop, &received, UCOMM_OK);
    }
    await_count(&p->loop, &sent.calls, PAYLOADS + MESSAGES);
    assert_int_equal(sent.failures, 0);
    free(payload.data);
}

// The budget has room for one payload, so each worker must be woken when another gives that back.
static void workers_share_a_budget(const setup *given)
{
    crew_run(&(crew){.setup = given, .work = compete_for_memory, .memory_limit = "4M"}, 0);
}

#define BLOCK_SIZE (20 * KIB)

// Each frees its neighbour's block, while the others are already taking their next.
static void pass_blocks_on(member *self)
{
    pair *p = &self->pair;
    ucomm_allocator *allocator = self->crew->allocator;
    member *neighbour = &self->crew->members[(self->number + 1) % THREADS];
    ucomm_waiter *waiter = waiter_for(p->loop.worker);
    void *source = allocate(BLOCK_SIZE);
    pair_connect(p);
    for (size_t round = 0; round < 100; round++) {
        const ucomm_result *result;
        pattern_fill(source, BLOCK_SIZE, round * THREADS + self->number);
        assert_ok(ucomm_recv(p->far, NULL, 0, OP(.flags = UCOMM_RECV_ALLOCATE, .host_allocator = allocator),
                             ucomm_waiter_callback, waiter));
        outcome sent;
        start_send(p->near, source, BLOCK_SIZE, NULL, &sent);
        assert_ok(ucomm_wait(waiter, PATIENCE_MS, &result));
        await(&p->loop, &sent, UCOMM_OK);
        self->block = result->frames[0].data;
        meet(self);
        void *block = neighbour->block;
        meet(self);
        assert_pattern(block, BLOCK_SIZE, round * THREADS + neighbour->number);
        assert_ok(ucomm_free(allocator, block, BLOCK_SIZE));
    }
    free(source);
    assert_ok(ucomm_waiter_destroy(waiter));
}

static void share_allocator(const setup *given, const ucomm_allocator_options *options)
{
    crew c = {.setup = given, .work = pass_blocks_on};
    assert_ok(ucomm_allocator_create(options, &c.allocator));
    crew_run(&c, 0);
    assert_ok(ucomm_allocator_destroy(c.allocator));
}

static void workers_share_a_pool(const setup *given)
{
    share_allocator(given, OPTIONS(allocator, .pool_size = THREADS * BLOCK_SIZE));
}

static void *allocate_counted(size_t size, void *bytes)
{
    atomic_fetch_add((atomic_size_t *)bytes, size);
    return malloc(size);
}

static void free_counted(void *data, size_t size, void *bytes)
{
    atomic_fetch_sub((atomic_size_t *)bytes, size);
    free(data);
}

static void workers_share_hooks(const setup *given)
{
    atomic_size_t bytes_out = 0;
    share_allocator(given, OPTIONS(allocator, .allocate = allocate_counted, .free = free_counted, .arg = &bytes_out));
    assert_int_equal(bytes_out, 0);
}

#define SERVERS 3
#define CLIENTS 60 // The chance that a server gets none is below one in ten billion.

static void connect_clients(pair *p, const char *address)
{
    crowd clients = {.pair = p};
    snprintf(clients.address, sizeof clients.address, "%s", address);
    assert_int_equal(crowd_connect(&clients, CLIENTS), CLIENTS);
    crowd_echo(&clients, SMALL_SIZE);
    crowd_close(&clients);
}

static void a_shared_port_spreads_connections(const setup *given)
{
    ucomm_context *context;
    assert_ok(ucomm_context_create(OPTIONS(context, .max_ucx_links = 8), &context));
    responder servers[SERVERS];
    for (size_t i = 0; i < SERVERS; i++) {
        responder_open(&servers[i], context, i == 0 ? "127.0.0.1:0" : servers[0].address,
                       OPTIONS(listen, .flags = UCOMM_LISTEN_SHARED));
    }
    pair p;
    pair_prepare(&p, given);
    connect_clients(&p, servers[0].address);
    assert_int_equal(servers[0].accepted + servers[1].accepted + servers[2].accepted, CLIENTS);
    for (size_t i = 0; i < SERVERS; i++) {
        assert_between(atomic_exchange(&servers[i].accepted, 0), 1, CLIENTS);
    }

    responder_close(&servers[0]);
    connect_clients(&p, servers[1].address);
    assert_int_equal(servers[1].accepted + servers[2].accepted, CLIENTS);
    responder_close(&servers[1]);
    responder_close(&servers[2]);
    pair_close(&p);
    assert_ok(ucomm_context_destroy(context));
}

static void a_port_is_shared_only_if_all_ask(const setup *given)
{
    const uint32_t flags[] = {0, UCOMM_LISTEN_SHARED};
    for (size_t first = 0; first < 2; first++) {
        pair p;
        pair_prepare(&p, given);
        pair_bind(&p, "127.0.0.1:0", OPTIONS(listen, .flags = flags[first]));
        ucomm_listener *second;
        assert_status(ucomm_listen(p.loop.worker, ucomm_listener_address(p.listener),
                                   OPTIONS(listen, .flags = flags[1 - first]), record_arrival, NULL, &second),
                      UCOMM_E_ADDRESS_IN_USE);
        pair_close(&p);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(workers_share_a_context, EACH_LINK),
        TEST(the_cap_on_links_holds_over_all_threads, ONCE),
        TEST(workers_share_a_budget, EACH_LINK),
        TEST(workers_share_a_pool, ONCE),
        TEST(workers_share_hooks, ONCE),
        TEST(a_shared_port_spreads_connections, ONCE),
        TEST(a_port_is_shared_only_if_all_ask, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
