// A peer's worker, listener and loop.
#include "peer.h"

#include <ev.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "device.h"

#define TICK_MS ((int)slowdown())

enum {
    ON_IP,
    ON_UNIX,
    LISTENERS
};

struct peer self;
static ucomm_context *context;
static ucomm_listener *listeners[LISTENERS];
static struct ev_loop *loop;
static timer_t alarm_timer;

const char *__lsan_default_options(void);
const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}

static void tick_on_descriptor(void)
{
    struct pollfd watched = {.fd = ucomm_worker_fd(self.worker), .events = POLLIN};
    int64_t end = clock_ms() + TICK_MS;
    while (poll(&watched, 1, TICK_MS) > 0) {
        CHECK(ucomm_worker_progress(self.worker) == UCOMM_OK, "progress: %s", ucomm_last_error());
        if (clock_ms() > end) {
            break;
        }
    }
}

static void stop_worker(int signal_number)
{
    (void)signal_number;
    ucomm_worker_stop(self.worker);
}

static void tick_on_own_loop(void)
{
    timer_settime(alarm_timer, 0, &(struct itimerspec){.it_value.tv_nsec = TICK_MS * 1000000L}, NULL);
    CHECK(ucomm_worker_run(self.worker) == UCOMM_OK, "run: %s", ucomm_last_error());
}

static void break_loop(int events, void *unused)
{
    (void)events;
    (void)unused;
    ev_break(loop, EVBREAK_ONE);
}

static void tick_on_libev(void)
{
    ev_once(loop, -1, 0, TICK_MS / 1000.0, break_loop, NULL);
    ev_run(loop, 0);
}

static void note_thread(void *thread)
{
    *(pid_t *)thread = gettid();
}

// The worker changes hands twice in each tick, with all that is pending. Only the thread that has it touches the peer.
static void tick_on_progress_thread(void)
{
    pid_t thread = getpid();
    CHECK(ucomm_worker_start_thread(self.worker) == UCOMM_OK, "start of the thread: %s", ucomm_last_error());
    usleep((useconds_t)TICK_MS * 1000);
    CHECK(ucomm_worker_invoke(self.worker, note_thread, &thread, HANG_MS) == UCOMM_OK, "invoke: %s",
          ucomm_last_error());
    CHECK(thread != getpid(), "an invoked function has not run on the progress thread");
    CHECK(ucomm_worker_stop_thread(self.worker, HANG_MS) == UCOMM_OK, "end of the thread: %s", ucomm_last_error());
    count(COUNT_THREAD_TICKS);
}

// Each result ends a wait, and the next wait carries on with the turn that was cut short.
static void tick_on_waiter(void)
{
    for (int64_t end = clock_ms() + TICK_MS; clock_ms() <= end;) {
        const ucomm_result *result;
        int status = ucomm_wait(self.waiter, (uint32_t)TICK_MS, &result);
        CHECK(result ? status == result->status : status == UCOMM_E_TIMEOUT, "wait: %s", ucomm_last_error());
        board->counts[COUNT_WAITS] += result != NULL;
    }
}

static void (*run_for_a_tick)(void);

static void listen_again(void)
{
    struct peer_state *state = &board->peers[self.index];
    char addresses[LISTENERS][UCOMM_ADDRESS_MAX];
    snprintf(addresses[ON_IP], sizeof *addresses, "%s:%d", board->has_hosts ? "" : "127.0.0.1", state->port);
    write_unix_address(self.index, addresses[ON_UNIX], sizeof *addresses); // After a kill, a stale socket is there.
    ucomm_endpoint_options settings = random_endpoint_options();
    ucomm_listen_options options = {
        .struct_size = sizeof options, .handshake_timeout_ms = HANG_MS, .endpoint = &settings};
    self.unclaimed_limit = settings.unclaimed_limit;
    state->deaf_until_ms = NEVER;
    for (int i = 0; i < LISTENERS; i++) {
        if (listeners[i]) {
            CALL(ucomm_listener_close(listeners[i]));
        }
        CALL(ucomm_listen(self.worker, addresses[i], &options, connection_accept, NULL, &listeners[i]));
    }
    uint32_t next = state->listener + 1;
    CALL(ucomm_listener_worker_address(listeners[is_unix_worker_address(self.index, next) ? ON_UNIX : ON_IP],
                                       state->worker_addresses[next % WORKER_ADDRESSES], UCOMM_WORKER_ADDRESS_MAX));
    state->listener = next;
    state->deaf_until_ms = clock_ms();
}

static void start_worker(void)
{
    static void (*const drivers[])(void) = {tick_on_descriptor, tick_on_own_loop, tick_on_libev,
                                            tick_on_progress_thread, tick_on_waiter};
    static const int32_t spins[] = {0, 0, UCOMM_SPIN_NONE, UCOMM_SPIN_NONE, 5, 500};
    bool survivor = self.index < SURVIVORS;
    run_for_a_tick = survivor ? drivers[(board->seed + (uint64_t)self.index) % SURVIVORS] : PICK(drivers);
    ucomm_worker_options options = {.struct_size = sizeof options,
                                    .spin_us = !survivor && one_in(20) ? UCOMM_SPIN_FOREVER : PICK(spins),
                                    .loop = run_for_a_tick == tick_on_libev ? loop : NULL};
    CALL(ucomm_worker_create(context, &options, &self.worker));
    if (run_for_a_tick == tick_on_waiter) {
        CALL(ucomm_waiter_create(self.worker, &self.waiter));
    }
    self.any_endpoint.endpoint = ucomm_worker_any_endpoint(self.worker);
    handlers_install();
    listen_again();
    board->peers[self.index].down_until_ms = clock_ms();
}

static void destroy_worker(void)
{
    board->peers[self.index].down_until_ms = NEVER;
    self.destroying = true;
    CHECK(ucomm_worker_destroy(self.worker) == UCOMM_OK, "destroy: %s", ucomm_last_error());
    self.destroying = false;
    CALL(ucomm_waiter_destroy(self.waiter));
    self.waiter = NULL;
    listeners[ON_IP] = listeners[ON_UNIX] = NULL;
    CHECK(posts_pending() == 0, "a posted function had not run when its worker was destroyed");
    connections_forget();
    regions_forget();
    allocators_check_nothing_is_out();
}

// A tick will not do: on a busy machine its alarm can come before the worker has had a turn.
static void finish_waiting_work(void)
{
    struct pollfd watched = {.fd = ucomm_worker_fd(self.worker), .events = POLLIN};
    for (int turns = 0; turns < 1000 && poll(&watched, 1, 0) != 0; turns++) {
        CHECK(ucomm_worker_progress(self.worker) == UCOMM_OK, "progress: %s", ucomm_last_error());
    }
}

static void measure(struct peer_state *state)
{
    static int relistened_pause;
    if (relistened_pause != board->pause) {
        relistened_pause = board->pause;
        listen_again(); // This drops the handshakes of clients that died behind a partition.
    }
    finish_waiting_work();
    allocators_check_nothing_is_out();
    struct usage usage = usage_now();
    if (self.index >= SURVIVORS || usage_has_settled(&usage)) {
        state->usage = usage;
        state->measured_pause = board->pause;
    }
}

static void tick(void)
{
    struct peer_state *state = &board->peers[self.index];
    int phase = board->phase;
    run_for_a_tick();
    state->alive_ms = clock_ms();
    if (phase == PHASE_RUN) {
        connections_open_one();
        if (one_in(4)) {
            any_endpoint_act();
        }
        if (one_in(1000)) {
            listen_again();
        }
        if (self.index >= SURVIVORS && one_in(1000)) {
            count(COUNT_WORKERS_DESTROYED);
            destroy_worker();
            start_worker();
        }
    }
    ambush_tick();
    ring_traps_tick();
    if (has_small_budget(self.index) ? is_missing(COUNT_TIGHT_LOOKS) || one_in(4) : one_in(100)) {
        memory_check_held();
    }
    if (one_in(200)) {
        operations_check_deadlines();
    }
    bool is_idle =
        connections_tick() + regions_tick() + leases_tick() + posts_pending() + self.whole_worker.pending == 0 &&
        phase != PHASE_RUN;
    if (is_idle && self.any_endpoint.pending > 0) {
        operations_cancel_all(&self.any_endpoint);
    } else if (is_idle) {
        state->idle_pause = board->pause;
        if (phase == PHASE_MEASURE && state->measured_pause != board->pause && leases_destroy_whole_pool()) {
            measure(state);
        }
    }
}

static void check_connected(const ucomm_result *result, void *unused)
{
    (void)unused;
    CHECK(result->status == UCOMM_OK || result->status == UCOMM_E_CANCELED, "a peer cannot connect to itself: %s",
          result->message);
}

static void stop_at_accept(ucomm_endpoint *endpoint, void *worker)
{
    (void)endpoint;
    ucomm_worker_stop(worker);
}

// A link's UCX context holds descriptors from its first use on, which must not come after the warm-up.
static void use_link_once(uint32_t link)
{
    ucomm_endpoint_options only = {.struct_size = sizeof only, .links = link};
    ucomm_listen_options listening = {
        .struct_size = sizeof listening, .handshake_timeout_ms = HANG_MS, .endpoint = &only};
    ucomm_connect_options dialling = {.struct_size = sizeof dialling, .timeout_ms = HANG_MS, .endpoint = &only};
    ucomm_worker *worker;
    ucomm_listener *own;
    ucomm_endpoint *client;
    CHECK(ucomm_worker_create(context, NULL, &worker) == UCOMM_OK &&
              ucomm_listen(worker, "127.0.0.1:0", &listening, stop_at_accept, worker, &own) == UCOMM_OK &&
              ucomm_connect(worker, ucomm_listener_address(own), &dialling, check_connected, NULL, &client) ==
                  UCOMM_OK &&
              ucomm_worker_run(worker) == UCOMM_OK && ucomm_worker_destroy(worker) == UCOMM_OK,
          "%s", ucomm_last_error());
}

// A number lifts the budget, so that what the others get does not depend on the machine's `ulimit -n`.
static uint32_t most_ucx_links(void)
{
    if (board->uses_rdma) {
        return self.index == CAPPED_PEER ? 3 : 0;
    }
    return self.index == CAPPED_PEER ? 1 : self.index == BUDGETED_PEER ? 0 : 100;
}

void peer_main(int index, uint64_t seed)
{
    self.index = index;
    ring_traps_install();
    random_seed(seed);
    loop = ev_loop_new(EVFLAG_AUTO);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = stop_worker}, NULL);
    struct sigevent to_this_thread = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM};
    to_this_thread._sigev_un._tid = getpid();
    CHECK(loop && timer_create(CLOCK_MONOTONIC, &to_this_thread, &alarm_timer) == 0, "cannot make a loop or a timer");
    struct usage before = usage_now();

    ucomm_context_options options = {.struct_size = sizeof options,
                                     .max_ucx_links = most_ucx_links(),
                                     .settings = &(ucomm_setting){"memory-limit", memory_choose_limit()},
                                     .setting_count = 1};
    CALL(ucomm_context_create(&options, &context));
    device_start();
    allocators_create();
    if (index < SURVIVORS) {
        use_link_once(UCOMM_LINK_SHARED_MEMORY);
        use_link_once(UCOMM_LINK_TCP);
    }
    if (index < SURVIVORS && board->uses_rdma) {
        use_link_once(UCOMM_LINK_RDMA);
    }
    start_worker();
    if (index < SURVIVORS) {
        operations_warm_up();
    }
    while (board->phase != PHASE_EXIT) {
        tick();
    }
    destroy_worker();
    allocators_destroy();
    CALL(ucomm_context_destroy(context));

    struct usage after = usage_now();
    CHECK(device_is_real() || (after.descriptors == before.descriptors && after.segments == before.segments),
          "leak: %ld descriptors and %ld segments outlive the context", after.descriptors - before.descriptors,
          after.segments - before.segments);
    ev_loop_destroy(loop);
    exit(EXIT_SUCCESS);
}
