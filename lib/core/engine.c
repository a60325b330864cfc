#include "core/engine.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "base/process.h"
#include "core/ranges.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* A turn hands back to the loop after this long, so that descriptors and the user's timers are served under load. */
#define TURN_SLICE (200 * MICROSECOND)

/* Idle polls between two reads of the clock. */
#define POLLS_PER_CLOCK_READ 32

/* After this long without a turn, arrived packets are drained before deadlines fire. The number of polls is that of the
 * slots in a shared-memory queue. */
#define POLLS_BEFORE_A_DEADLINE 64
#define LONG_ABSENCE MILLISECOND

/* Tasks between two rounds of polling. Sends from one batch share a packet. */
#define TASK_BATCH 64

/* A peer on the same core cannot answer until we yield, but for a peer on another core a yield only adds latency. So
 * the spin yields soon only if the last yield took long enough to show that another thread ran. */
#define YIELD_SOON (MICROSECOND / 2)
#define YIELD_LATE (20 * MICROSECOND)
#define YIELD_TAKEN (2 * MICROSECOND)

/* Yielding to a compute-bound thread loses a whole time slice, whereas a sleeping thread runs as soon as it is woken.
 * So after two such yields close together, the engine sleeps instead of spinning, for a multiple of the time lost. */
#define YIELD_LOST MILLISECOND
#define LOST_YIELDS_APART (20 * MILLISECOND)
#define SPINLESS_PER_LOST 16
#define SPINLESS_MAX (200 * MILLISECOND)

/* The documentation of ucomm_pending::age_us states this number. */
#define CLOCK_READS_BETWEEN_TURNS 8

/* A callback may run another worker, so turns nest. The variable's address also identifies the thread. */
static _Thread_local unsigned turn_depth;

uint64_t engine_read_clock(struct engine *engine)
{
    if (engine->clock_reads_left > 0 && !ranges_are_wanted) {
        engine->clock_reads_left--;
    }
    engine->recent_time = clock_now();
    return engine->recent_time;
}

OFF_HOT_PATH void timer_start(struct engine *engine, struct timer *timer, uint64_t deadline)
{
    ASSERT(deadline != 0);
    timer_stop(engine, timer);
    heap_insert(&engine->timers, &timer->node, deadline);
    engine_wake(engine);
}

void timer_stop(struct engine *engine, struct timer *timer)
{
    if (timer_is_running(timer)) {
        heap_remove(&engine->timers, &timer->node);
        timer->node.key = 0;
    }
}

OFF_HOT_PATH static void expire_timers(struct engine *engine, uint64_t now)
{
    while (engine->timers.least != NULL && engine->timers.least->key <= now) {
        struct timer *timer = CONTAINER_OF(engine->timers.least, struct timer, node);
        timer_stop(engine, timer);
        timer->expire(timer);
    }
}

/* The alarm is only ever brought forward: one needless wake-up is cheaper than a system call per deadline. */
static void set_alarm(struct engine *engine)
{
    const struct heap_node *first = engine->timers.least;
    if (first != NULL && first->key < engine->alarm_time) {
        struct itimerspec when = {.it_value = timespec_of(first->key)};
        timerfd_settime(engine->alarm.fd, TFD_TIMER_ABSTIME, &when, NULL);
        engine->alarm_time = first->key;
    }
}

static void alarm_rang(struct watch *watch)
{
    eventfd_t expirations;
    eventfd_read(watch->fd, &expirations);
    CONTAINER_OF(watch, struct engine, alarm)->alarm_time = UINT64_MAX;
}

int watch_set(struct engine *engine, struct watch *watch, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.ptr = watch};
    if (events != watch->events &&
        epoll_ctl(engine->epoll_fd, watch->events == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, watch->fd, &event) != 0) {
        return errno;
    }
    watch->events = events;
    return 0;
}

void watch_stop(struct engine *engine, struct watch *watch)
{
    if (watch->events == 0) {
        return;
    }
    epoll_ctl(engine->epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
    watch->events = 0;
    /* The owner may free the watch while the current batch of events still points to it. */
    for (int i = 0; i < engine->event_count; i++) {
        if (engine->events[i].data.ptr == watch) {
            engine->events[i].data.ptr = NULL;
        }
    }
}

bool watch_is_ready(const struct watch *watch)
{
    /* Linux gives these events the same numbers for poll as for epoll. */
    return watch->events != 0 && poll(&(struct pollfd){.fd = watch->fd, .events = (short)watch->events}, 1, 0) > 0;
}

OFF_HOT_PATH static void handle_descriptors(struct engine *engine)
{
    engine->event_count = epoll_wait(engine->epoll_fd, engine->events, EVENT_BATCH, 0);
    engine->expects_more = engine->event_count == EVENT_BATCH;
    for (int i = 0; i < engine->event_count; i++) {
        struct watch *watch = engine->events[i].data.ptr;
        if (watch != NULL) {
            watch->ready(watch);
        }
    }
    engine->event_count = 0;
}

OFF_HOT_PATH void engine_ring(struct engine *engine)
{
    eventfd_write(engine->doorbell.fd, 1);
}

bool engine_post(struct engine *engine, struct task *task)
{
    /* Ring under the lock: the engine cannot take this task, and so cannot close, until the lock is released. */
    pthread_mutex_lock(&engine->post_lock);
    bool is_taken = !engine->refuses_posts;
    if (is_taken) {
        list_append(&engine->posted, &task->node);
        if (!atomic_exchange(&engine->has_posts, true)) {
            engine_ring(engine);
        }
    }
    pthread_mutex_unlock(&engine->post_lock);
    return is_taken;
}

void engine_refuse_posts(struct engine *engine)
{
    pthread_mutex_lock(&engine->post_lock);
    engine->refuses_posts = true;
    pthread_mutex_unlock(&engine->post_lock);
}

static void doorbell_rang(struct watch *watch)
{
    struct engine *engine = CONTAINER_OF(watch, struct engine, doorbell);
    eventfd_t rings;
    eventfd_read(watch->fd, &rings);
    if (engine->has_posts) {
        pthread_mutex_lock(&engine->post_lock);
        list_move_all(&engine->queued, &engine->posted);
        engine->has_posts = false;
        pthread_mutex_unlock(&engine->post_lock);
    }
}

/* Returns whether any poller did work, and adds the number of pollers to `polls`. */
static bool poll_all(struct engine *engine, unsigned *polls)
{
    bool has_worked = false;
    ASSERT_TRANSITION(engine->phase, ENGINE_BETWEEN, ENGINE_POLLING);
    LIST_FOR_EACH (node, &engine->pollers) {
        struct poller *poller = CONTAINER_OF(node, struct poller, node);
        if (poller->poll(poller)) {
            poller->has_worked = true;
            has_worked = true;
        }
        ++*polls;
    }
    ASSERT_TRANSITION(engine->phase, ENGINE_POLLING, ENGINE_BETWEEN);
    return has_worked;
}

/* One poll may receive as little as one packet. */
OFF_HOT_PATH static void drain_backlog(struct engine *engine)
{
    for (unsigned rounds = 0; rounds < POLLS_BEFORE_A_DEADLINE && poll_all(engine, &(unsigned){0}); rounds++) {
    }
}

/* Returns whether any task ran. */
static bool run_tasks(struct engine *engine)
{
    list_move_all(&engine->runnable, &engine->queued);
    unsigned count = 0;
    while (count < TASK_BATCH && !list_is_empty(&engine->runnable) && !process_is_forked) {
        struct task *task = CONTAINER_OF(engine->runnable.next, struct task, node);
        task_cancel(task);
        ASSERT_TRANSITION(engine->phase, ENGINE_BETWEEN, ENGINE_IN_TASK);
        task->run(task);
        ASSERT_TRANSITION(engine->phase, ENGINE_IN_TASK, ENGINE_BETWEEN);
        count++;
    }
    return count > 0;
}

static bool has_work(const struct engine *engine)
{
    return !list_is_empty(&engine->pollers) || !list_is_empty(&engine->queued) || !list_is_empty(&engine->runnable);
}

static bool must_return(const struct engine *engine, const atomic_bool *interrupt)
{
    return (!engine_is_active(engine) && !engine->outlasts_activity) ||
           (interrupt != NULL && atomic_load_explicit(interrupt, memory_order_relaxed));
}

/* Returns true as soon as something has happened. Any reply has left by then, so reading the clock delays nothing. */
static bool poll_and_run_tasks(struct engine *engine)
{
    unsigned polls = 0;
    do {
        bool has_worked = poll_all(engine, &polls);
        if (run_tasks(engine) || has_worked) {
            return true;
        }
    } while (polls < POLLS_PER_CLOCK_READ && engine->spin > 0 && !list_is_empty(&engine->pollers));
    return false;
}

/* Returns the time after the yield. */
OFF_HOT_PATH static uint64_t yield(struct engine *engine, uint64_t before)
{
    sched_yield();
    uint64_t after = clock_now();
    uint64_t cost = after - before;
    engine->yield_after = cost >= YIELD_TAKEN ? YIELD_SOON : YIELD_LATE;
    if (cost >= YIELD_LOST && engine->spin < YIELD_LOST) {
        bool is_repeated = before < engine->spinless_until + LOST_YIELDS_APART;
        engine->spinless_until = after + (is_repeated ? smaller(cost * SPINLESS_PER_LOST, SPINLESS_MAX) : 0);
    }
    return after;
}

bool thread_is_in_any_turn(void)
{
    return turn_depth > 0;
}

bool thread_is_in_turn_of(const struct engine *engine)
{
    /* Only this thread ever stores its own identity, so no ordering is needed. */
    return atomic_load_explicit(&engine->turn_thread, memory_order_relaxed) == &turn_depth;
}

static void enter_turn(struct engine *engine)
{
    ASSERT(!engine->in_turn);
    turn_depth++;
    atomic_store_explicit(&engine->turn_thread, &turn_depth, memory_order_relaxed);
    engine->in_turn = true;
}

static void leave_turn(struct engine *engine)
{
    engine->in_turn = false;
    engine->clock_reads_left = CLOCK_READS_BETWEEN_TURNS;
    atomic_store_explicit(&engine->turn_thread, NULL, memory_order_relaxed);
    turn_depth--;
}

HOT_PATH void engine_turn(struct engine *engine, const atomic_bool *interrupt)
{
    enter_turn(engine);
    engine->is_awake = true;
    handle_descriptors(engine);

    /* What has already arrived wins over a deadline that passed while the loop was not running. */
    poll_all(engine, &(unsigned){0});
    uint64_t start = clock_now();
    engine->recent_time = start;
    engine->clock_reads_left = ranges_are_wanted ? 1 : 0;
    bool was_away = start - engine->turn_began >= LONG_ABSENCE;
    engine->turn_began = start;
    if (was_away && engine->timers.least != NULL && engine->timers.least->key <= start) {
        drain_backlog(engine);
    }
    expire_timers(engine, start);

    for (uint64_t idle_since = start;;) {
        bool was_useful = poll_and_run_tasks(engine);
        if (process_is_forked) {
            return; /* a callback has forked, and the remaining work belongs to the parent */
        }
        uint64_t now = clock_now();
        engine->recent_time = now;
        pollers_arm_idle(engine, now);
        if (!has_work(engine) || now - start >= TURN_SLICE || must_return(engine, interrupt)) {
            if (was_useful) {
                poll_all(engine, &(unsigned){0}); /* flush the small sends that the last callbacks have coalesced */
            }
            break;
        }
        if (was_useful) {
            idle_since = now;
        } else if (now - idle_since >= engine->yield_after && now >= engine->spinless_until) {
            idle_since = yield(engine, now);
        }
    }

    set_alarm(engine);
    leave_turn(engine);
    engine->is_awake = false;
    if (engine->expects_more || has_work(engine)) {
        engine_wake(engine);
    }
    engine_note_activity(engine);
}

void engine_sleep(struct engine *engine, uint64_t deadline)
{
    if (!engine->is_awake) {
        uint64_t now = clock_now();
        struct timespec limit = timespec_of(deadline > now ? deadline - now : 0);
        ppoll(&(struct pollfd){.fd = engine->epoll_fd, .events = POLLIN}, 1, deadline != NO_DEADLINE ? &limit : NULL,
              NULL);
    }
}

static int open_descriptors(struct engine *engine)
{
    engine->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    engine->doorbell.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    engine->alarm.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (engine->epoll_fd < 0 || engine->doorbell.fd < 0 || engine->alarm.fd < 0) {
        return errno;
    }
    int error = watch_set(engine, &engine->doorbell, EPOLLIN);
    return error != 0 ? error : watch_set(engine, &engine->alarm, EPOLLIN);
}

int engine_open(struct engine *engine, uint64_t spin, struct failure *failure)
{
    *engine = (struct engine){.spin = spin,
                              .alarm_time = UINT64_MAX,
                              .clock_reads_left = CLOCK_READS_BETWEEN_TURNS,
                              .alarm.ready = alarm_rang,
                              .doorbell.ready = doorbell_rang,
                              .post_lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&engine->pollers);
    list_init(&engine->queued);
    list_init(&engine->runnable);
    list_init(&engine->posted);
    int error = open_descriptors(engine);
    if (error != 0) {
        engine_close(engine);
        return FAIL_ERRNO(failure, error, UCOMM_E_NO_RESOURCE, "cannot open the worker's descriptors");
    }
    return UCOMM_OK;
}

void engine_close(struct engine *engine)
{
    ASSERT(engine->holds == 0 && !has_work(engine) && engine->timers.least == NULL);
    const int fds[] = {engine->epoll_fd, engine->doorbell.fd, engine->alarm.fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        if (fds[i] >= 0) {
            close(fds[i]);
        }
    }
}
