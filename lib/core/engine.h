/* The event engine of a worker: tasks, timers, descriptors and pollers behind one descriptor.
 *
 * That descriptor is readable whenever there is work, and engine_turn does a bounded slice of it, so a loop driver
 * needs nothing else. A turn handles ready descriptors and due timers, then alternates between polling and running
 * tasks. A task never runs before the pollers have run once since it was queued, which is how a send's callback comes
 * after its packet has left.
 *
 * Users' callbacks run only from tasks. Pollers are where UCX calls us, so they may only record and queue tasks.
 */
#ifndef UCOMM_CORE_ENGINE_H
#define UCOMM_CORE_ENGINE_H

#include "base/assertion.h"
#include "base/failure.h"
#include "base/heap.h"
#include "base/list.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>

#define SPIN_FOREVER UINT64_MAX

struct task {
    struct list node;
    void (*run)(struct task *task);
};

struct timer {
    struct heap_node node; /* its key is the deadline, or 0 when stopped */
    void (*expire)(struct timer *timer);
};

struct watch {
    int fd;
    uint32_t events; /* 0 when stopped */
    void (*ready)(struct watch *watch);
};

/* A source of work that is polled while it has traffic, and left alone once it has agreed to rest. */
struct poller {
    struct list node;
    struct engine *engine;
    bool (*poll)(struct poller *poller); /* whether it did anything; it may stop itself, but no other poller */
    bool (*arm)(struct poller *poller);  /* false if it could not arrange to be woken */
    struct watch wakeup;                 /* optional; see poller_watch */
    bool has_worked;
    uint64_t bytes; /* moved since the last look at the clock */
    uint64_t quiet_from;
    unsigned refusals;
    struct timer retry;
};

/* What the worker's thread is doing. Only builds with assertions keep track of it. */
enum engine_phase {
    ENGINE_BETWEEN, /* outside a turn, or serving a descriptor or a timer */
    ENGINE_POLLING,
    ENGINE_IN_TASK,
    ENGINE_IN_CALLBACK /* a task has called the user's code */
};

#define EVENT_BATCH 64

struct engine {
    struct list pollers;
    struct list queued;
    struct list runnable;
    size_t holds; /* things that the user waits for */
    bool in_turn;
    bool is_awake;          /* in a turn, or sure to get one */
    bool outlasts_activity; /* its driver goes on when it is inactive, so a turn need not hurry back */
    enum engine_phase phase;
    uint64_t spin;
    uint64_t yield_after;
    uint64_t spinless_until;
    uint64_t turn_began;
    struct heap timers;
    uint64_t alarm_time;

    /* Operations take their ages from the last look at the clock. A turn keeps looking anyway, and between two turns
     * the first few operations look for themselves. Under a profiler all of them do. */
    uint64_t recent_time;
    unsigned clock_reads_left;

    int epoll_fd;
    struct watch alarm;
    struct watch doorbell;
    struct epoll_event events[EVENT_BATCH];
    int event_count;
    bool expects_more;

    /* Optional. Called when engine_is_active may have changed, but not in the middle of a turn. */
    void (*activity_changed)(struct engine *engine);

    /* Other threads touch only these. */
    _Atomic(const void *) turn_taker; /* names the thread that is in a turn, or is NULL */
    pthread_mutex_t mail_lock;
    struct list mail;
    atomic_bool has_mail;
    bool refuses_mail;
};

int engine_open(struct engine *engine, uint64_t spin, struct failure *failure);
void engine_close(struct engine *engine);

/* Returns early once `interrupt`, which may be NULL, is set. */
void engine_turn(struct engine *engine, const atomic_bool *interrupt);

/* Blocks until there is work for a turn, a signal has been handled, or the deadline, which may be NO_DEADLINE. */
void engine_sleep(struct engine *engine, uint64_t deadline);

/* Whether the calling thread is inside a turn, and so in a callback: of any engine, and of this one. */
bool thread_is_in_any_turn(void);
bool thread_is_in_turn_of(const struct engine *engine);

/* Safe from any thread; engine_ring also from a signal handler. Mail is either refused, or collected by a turn. */
void engine_ring(struct engine *engine);
bool engine_post(struct engine *engine, struct task *task);
void engine_refuse_posts(struct engine *engine);

/* For ASSERT only: it is always false in other builds. */
static inline bool engine_is_polling(const struct engine *engine)
{
    return engine->phase == ENGINE_POLLING;
}

/* Makes a call of the user's code. It must come from a task: not from a poller, nor from inside a public function. */
#define CALL_USER(engine, call)                                                                                        \
    (ASSERT_TRANSITION((engine)->phase, ENGINE_IN_TASK, ENGINE_IN_CALLBACK), (void)(call),                             \
     ASSERT_TRANSITION((engine)->phase, ENGINE_IN_CALLBACK, ENGINE_IN_TASK))

static inline bool engine_is_active(const struct engine *engine)
{
    return engine->holds > 0 || !list_is_empty(&engine->queued) || !list_is_empty(&engine->runnable) ||
           atomic_load_explicit(&engine->has_mail, memory_order_relaxed);
}

/* Returns the time, and uses up one of clock_reads_left. */
uint64_t engine_read_clock(struct engine *engine);

static inline void engine_wake(struct engine *engine)
{
    if (!engine->is_awake) {
        engine->is_awake = true;
        engine_ring(engine);
    }
}

/* For a watch that may have left something unread, which an edge-triggered loop would not be told of again. */
static inline void engine_expect_more(struct engine *engine)
{
    engine->expects_more = true;
}

static inline void engine_note_activity(struct engine *engine)
{
    if (!engine->in_turn && engine->activity_changed != NULL) {
        engine->activity_changed(engine);
    }
}

static inline void engine_hold(struct engine *engine)
{
    engine->holds++;
    engine_note_activity(engine);
}

static inline void engine_release(struct engine *engine)
{
    ASSERT(engine->holds > 0);
    engine->holds--;
    engine_note_activity(engine);
}

static inline void task_init(struct task *task, void (*run)(struct task *task))
{
    list_init(&task->node);
    task->run = run;
}

/* Does nothing if the task is already queued. */
static inline void task_queue(struct engine *engine, struct task *task)
{
    if (!list_is_linked(&task->node)) {
        list_append(&engine->queued, &task->node);
        engine_wake(engine);
    }
}

static inline void task_cancel(struct task *task)
{
    list_remove(&task->node);
}

static inline bool timer_is_running(const struct timer *timer)
{
    return timer->node.key != 0;
}

/* Starting a running timer moves it. */
void timer_start(struct engine *engine, struct timer *timer, uint64_t deadline);
void timer_stop(struct engine *engine, struct timer *timer);

/* Sets the epoll events to wait for. Returns 0 or an errno value; stopping cannot fail. */
int watch_set(struct engine *engine, struct watch *watch, uint32_t events);
void watch_stop(struct engine *engine, struct watch *watch);

/* Whether a coming turn will call it. */
bool watch_is_ready(const struct watch *watch);

void poller_init(struct poller *poller, struct engine *engine, bool (*poll)(struct poller *poller),
                 bool (*arm)(struct poller *poller));

/* Wakes the poller whenever `fd` is readable. Returns 0 or an errno value. */
int poller_watch(struct poller *poller, int fd);
void poller_resume(struct poller *poller);
void poller_stop(struct poller *poller);

/* Says that there is traffic: the poller is polled from now until it has been quiet for the engine's spin. */
static inline void poller_touch(struct poller *poller)
{
    poller->has_worked = true;
    if (!list_is_linked(&poller->node)) {
        poller_resume(poller);
    }
}

/* For engine.c: rests the pollers that have been quiet for long enough. */
void pollers_arm_idle(struct engine *engine, uint64_t now);

#endif
