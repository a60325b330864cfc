/* The engine's timers, descriptors and doorbell. */
#include "core/engine_parts.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "core/ranges.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Thousands of connections have their timers due together. */
#define TIMERS_SLICE (500 * MICROSECOND)
#define TIMERS_PER_CLOCK_READ 16

uint64_t engine_read_clock(struct engine *engine)
{
    if (engine->clock_reads_left > 0 && !ranges_are_wanted) {
        engine->clock_reads_left--;
    }
    engine->recent_time = clock_now();
    return engine->recent_time;
}

bool engine_begin_chore(struct engine *engine, struct task *task)
{
    if (task == engine->chore_due) {
        engine->chore_due = NULL;
        return true;
    }
    if (engine->chores_left > 0) {
        engine->chores_left--;
        return true;
    }
    if (!list_is_linked(&task->node)) {
        list_append(&engine->chores, &task->node);
    }
    return false;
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

/* Those that it leaves are still due, so the alarm brings another turn at once. */
OFF_HOT_PATH void engine_expire_timers(struct engine *engine, uint64_t now)
{
    uint64_t end = clock_now() + TIMERS_SLICE;
    for (unsigned count = 1; engine->timers.least != NULL && engine->timers.least->key <= now; count++) {
        struct timer *timer = CONTAINER_OF(engine->timers.least, struct timer, node);
        timer_stop(engine, timer);
        timer->expire(timer);
        if ((count % TIMERS_PER_CLOCK_READ == 0 || engine->effort_per_clock_read == 0) && clock_now() >= end) {
            engine_expect_more(engine);
            return;
        }
    }
}

/* The alarm is only ever brought forward: one needless wake-up is cheaper than a system call per deadline. */
void engine_set_alarm(struct engine *engine)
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

OFF_HOT_PATH void engine_handle_descriptors(struct engine *engine)
{
    engine->event_count = epoll_wait(engine->epoll_fd, engine->events, EVENT_BATCH, 0);
    engine->expects_more |= engine->event_count == EVENT_BATCH;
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

static bool post(struct engine *engine, struct task *task, bool is_held)
{
    /* Ring under the lock: the engine cannot take this task, and so cannot close, until the lock is released. */
    pthread_mutex_lock(&engine->post_lock);
    bool is_taken = is_held || !engine->refuses_posts;
    if (is_taken) {
        list_append(&engine->posted, &task->node);
        if (!atomic_exchange(&engine->has_posts, true)) {
            engine_ring(engine);
        }
    }
    pthread_mutex_unlock(&engine->post_lock);
    return is_taken;
}

bool engine_post(struct engine *engine, struct task *task)
{
    return post(engine, task, false);
}

void engine_post_while_held(struct engine *engine, struct task *task)
{
    post(engine, task, true);
}

void engine_refuse_posts(struct engine *engine)
{
    pthread_mutex_lock(&engine->post_lock);
    engine->refuses_posts = true;
    pthread_mutex_unlock(&engine->post_lock);
}

OFF_HOT_PATH void engine_take_posts(struct engine *engine)
{
    pthread_mutex_lock(&engine->post_lock);
    list_move_all(&engine->queued, &engine->posted);
    engine->has_posts = false;
    pthread_mutex_unlock(&engine->post_lock);
}

/* The doorbell stays rung for as long as there is work, which saves a turn two system calls. */
static void doorbell_rang(struct watch *watch)
{
    CONTAINER_OF(watch, struct engine, doorbell)->is_rung = true;
}

OFF_HOT_PATH void engine_fall_asleep(struct engine *engine)
{
    eventfd_t rings;
    engine->is_awake = false;
    if (engine->is_rung) {
        engine->is_rung = false;
        eventfd_read(engine->doorbell.fd, &rings);
        if (engine->has_posts) {
            engine_wake(engine); /* that read may have taken their ring */
        }
    }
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
    list_init(&engine->lingering);
    list_init(&engine->queued);
    list_init(&engine->runnable);
    list_init(&engine->chores);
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
    byte_queue_clear(&engine->spare);
    ASSERT(engine->holds == 0 && !engine_has_work(engine) && engine->timers.least == NULL);
    const int fds[] = {engine->epoll_fd, engine->doorbell.fd, engine->alarm.fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        if (fds[i] >= 0) {
            close(fds[i]);
        }
    }
}

void engine_borrow_buffer(struct engine *engine, struct byte_queue *queue)
{
    if (queue->memory == NULL) {
        *queue = engine->spare;
        engine->spare = (struct byte_queue){0};
    }
}

void engine_return_buffer(struct engine *engine, struct byte_queue *queue)
{
    if (queue->size == 0 && queue->capacity > engine->spare.capacity) {
        byte_queue_clear(&engine->spare);
        engine->spare = *queue;
        *queue = (struct byte_queue){0};
    }
    byte_queue_shrink(queue);
}
