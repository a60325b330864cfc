#include "node.h"

#include <poll.h>

typedef struct node_setup {
    setup setup;
    rlim_t memlock; // RLIM_INFINITY leaves the limits as they are.
} node_setup;

typedef struct sent_order {
    bool is_last;
    uintptr_t task;
    order order;
    char hub_end[UCOMM_ADDRESS_MAX], node_end[UCOMM_ADDRESS_MAX]; // Of the connection's control socket.
} sent_order;

// Runs the loop until the other process has said something, or has ended.
static void run_until_told(member *m, const process *other, int limit_ms)
{
    struct pollfd watched[] = {{other->channel, POLLIN, 0}, {ucomm_worker_fd(m->pair.loop.worker), POLLIN, 0}};
    double deadline = now_ms() + limit_ms;
    while (watched[0].revents == 0) {
        if (now_ms() > deadline) {
            fail_at(HERE, "process %d stayed silent", other->pid);
        }
        if (poll(watched, COUNT(watched), limit_ms) > 0 && watched[1].revents != 0) {
            assert_ok(ucomm_worker_progress(m->pair.loop.worker));
        }
    }
}

static ucomm_endpoint *find_end(const member *self, const sent_order *sent)
{
    for (size_t i = self->count; i-- > 0;) {
        ucomm_endpoint *end = self->ends[i];
        if (end != NULL && strcmp(ucomm_endpoint_local_address(end), sent->node_end) == 0 &&
            strcmp(ucomm_endpoint_peer_address(end), sent->hub_end) == 0) {
            return end;
        }
    }
    return NULL;
}

static void obey(member *self, sent_order *sent)
{
    if (sent->order.endpoint != NULL) {
        await_true(&self->pair.loop, find_end(self, sent) != NULL); // The hub's end may have come up first.
        sent->order.endpoint = find_end(self, sent);
    }
    size_t result = ((node_task *)process_function_at(sent->task))(self, &sent->order);
    process_tell(&self->pair.peer, &result, sizeof result);
}

static void be_a_node(process *hub)
{
    static member self;
    node_setup given;
    process_hear(hub, &given, sizeof given);
    if (given.memlock != RLIM_INFINITY) {
        assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){given.memlock, given.memlock}), 0);
    }
    member_open(&self, &given.setup);
    self.echoes = true;
    self.pair.peer = *hub;

    node introduction = {0};
    snprintf(introduction.address, sizeof introduction.address, "%s", member_address(&self));
    snprintf(introduction.ucx_version, sizeof introduction.ucx_version, "%s", ucomm_ucx_version());
    process_tell(hub, &introduction, sizeof introduction);
    for (sent_order sent = {0}; !sent.is_last;) {
        run_until_told(&self, hub, 3600 * 1000); // The runner limits the test.
        process_hear(hub, &sent, sizeof sent);
        if (!sent.is_last) {
            obey(&self, &sent);
        }
    }
    self.pair.peer.pid = 0;
    member_close(&self);
    assert_int_equal(take_repeated_callbacks(), 0);
}

void node_start_limited(node *n, const member *hub, rlim_t memlock)
{
    process child;
    node_setup given = {hub->pair.setup, memlock};
    given.setup.max_ucx_links = 0;
    process_start(&child, be_a_node);
    process_tell(&child, &given, sizeof given);
    process_hear(&child, n, sizeof *n);
    n->process = child;
}

void node_start(node *n, const member *hub)
{
    node_start_limited(n, hub, RLIM_INFINITY);
}

void node_finish(node *n, member *hub)
{
    process_tell(&n->process, &(sent_order){.is_last = true}, sizeof(sent_order));
    run_until_told(hub, &n->process, PATIENCE_MS);
    assert_int_equal(process_wait(&n->process), 0);
}

void node_order(node *n, node_task *task, order given)
{
    sent_order sent = {.task = process_offset_of((any_function)task), .order = given};
    if (given.endpoint != NULL) {
        snprintf(sent.hub_end, sizeof sent.hub_end, "%s", ucomm_endpoint_local_address(given.endpoint));
        snprintf(sent.node_end, sizeof sent.node_end, "%s", ucomm_endpoint_peer_address(given.endpoint));
    }
    process_tell(&n->process, &sent, sizeof sent);
}

size_t node_result(node *n, member *hub)
{
    size_t result;
    run_until_told(hub, &n->process, CROWD_PATIENCE_MS);
    process_hear(&n->process, &result, sizeof result);
    return result;
}

size_t node_run(node *n, member *hub, node_task *task, order given)
{
    node_order(n, task, given);
    return node_result(n, hub);
}

order order_towards(const member *hub, size_t number)
{
    order made = {.number = number};
    snprintf(made.address, sizeof made.address, "%s", member_address(hub));
    return made;
}

order order_towards_node(const node *n, size_t number)
{
    order made = {.number = number};
    memcpy(made.address, n->address, sizeof made.address);
    return made;
}

ucomm_endpoint *node_connect(node *n, member *hub)
{
    size_t earlier = hub->count;
    node_run(n, hub, dial_and_await, order_towards(hub, 1));
    member_await(hub, earlier + 1);
    assert_int_equal(hub->count, earlier + 1);
    return hub->ends[earlier];
}

size_t dial_and_await(member *self, const order *given)
{
    member_dial(self, given->address, given->number);
    member_await(self, 0);
    return 0;
}

size_t close_by_force(member *self, const order *given)
{
    assert_status(member_drop(self, given->endpoint, UCOMM_CLOSE_FORCE), UCOMM_E_CANCELED);
    return 0;
}
