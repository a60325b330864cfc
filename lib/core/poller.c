/* When a poller is polled, when it is armed, and what happens if arming keeps failing. */
#include "base/bytes.h"
#include "base/clock.h"
#include "core/engine.h"

/* UCX normally fails to arm once or twice, so that we collect a stale wake-up. */
#define FAILED_ARMS_TOLERATED 4

/* If arming keeps failing (a peer stopped in mid-send, a slow CUDA copy), a timer polls, with exponential backoff. */
#define FIRST_RETRY (20 * MICROSECOND)
#define LAST_RETRY_DOUBLING 10

/* A peer needs time to handle many bytes, so the spin time starts only after this grace period, in nanoseconds. */
#define GRACE_PER_BYTE 1
#define GRACE_MAX MILLISECOND

/* Arming takes system calls, and the engine must arm all that linger before it can sleep. */
#define LINGERING_MAX 64
#define LINGER_TIME (10 * MILLISECOND)

static void enter(struct poller *poller, enum poller_state state)
{
    struct engine *engine = poller->engine;
    engine->pollers_in[poller->state]--;
    engine->pollers_in[state]++;
    poller->state = state;
    list_remove(&poller->node);
    if (state == POLLER_BUSY || state == POLLER_LINGERING) {
        list_append(state == POLLER_BUSY ? &engine->pollers : &engine->lingering, &poller->node);
    }
}

static void retry(struct timer *timer)
{
    poller_resume(CONTAINER_OF(timer, struct poller, retry));
}

static void woken(struct watch *watch)
{
    /* The descriptor stays readable until the poller is armed, so it means nothing while the poller is being polled. */
    struct poller *poller = CONTAINER_OF(watch, struct poller, wakeup);
    if (!list_is_linked(&poller->node)) {
        poller_touch(poller);
    }
}

void poller_init(struct poller *poller, struct engine *engine, bool (*poll)(struct poller *poller),
                 bool (*arm)(struct poller *poller))
{
    *poller = (struct poller){
        .engine = engine, .poll = poll, .arm = arm, .wakeup = {.fd = -1, .ready = woken}, .retry.expire = retry};
    list_init(&poller->node);
}

int poller_watch(struct poller *poller, int fd)
{
    poller->wakeup.fd = fd;
    return watch_set(poller->engine, &poller->wakeup, poller->wakes_by_edge ? EPOLLIN | EPOLLET : EPOLLIN);
}

OFF_HOT_PATH void poller_resume(struct poller *poller)
{
    ASSERT(poller->state != POLLER_BUSY);
    timer_stop(poller->engine, &poller->retry);
    enter(poller, POLLER_BUSY);
    engine_wake(poller->engine);
}

void poller_stop(struct poller *poller)
{
    enter(poller, POLLER_STOPPED);
    timer_stop(poller->engine, &poller->retry);
    watch_stop(poller->engine, &poller->wakeup);
}

OFF_HOT_PATH static void try_to_arm(struct poller *poller, uint64_t now)
{
    if (poller->arm(poller) && (poller->wakeup.fd < 0 || poller_watch(poller, poller->wakeup.fd) == 0)) {
        enter(poller, POLLER_ARMED);
    } else if (++poller->failed_arms > FAILED_ARMS_TOLERATED) {
        poller_stop(poller);
        uint64_t doublings = smaller(poller->failed_arms - FAILED_ARMS_TOLERATED - 1, LAST_RETRY_DOUBLING);
        timer_start(poller->engine, &poller->retry, now + (FIRST_RETRY << doublings));
    }
}

OFF_HOT_PATH static void stop_lingering(struct poller *poller, uint64_t now)
{
    enter(poller, POLLER_BUSY); /* where it stays if it cannot be armed */
    try_to_arm(poller, now);
}

OFF_HOT_PATH void pollers_poll_lingering(struct engine *engine, uint64_t now)
{
    ASSERT_TRANSITION(engine->phase, ENGINE_BETWEEN, ENGINE_POLLING);
    /* The list is rotated, not walked, because a poll may send on another link and so take that out of it. */
    for (unsigned left = engine->pollers_in[POLLER_LINGERING]; left > 0 && !list_is_empty(&engine->lingering); left--) {
        struct poller *poller = CONTAINER_OF(engine->lingering.next, struct poller, node);
        list_move(&engine->lingering, &poller->node);
        if (poller->poll(poller)) {
            poller_touch(poller);
        } else if (poller->state == POLLER_LINGERING && now >= poller->quiet_from + LINGER_TIME) {
            stop_lingering(poller, now);
        }
    }
    ASSERT_TRANSITION(engine->phase, ENGINE_POLLING, ENGINE_BETWEEN);
}

OFF_HOT_PATH static void rest(struct poller *poller, uint64_t now)
{
    if (poller->only_reads_memory && poller->failed_arms == 0 &&
        poller->engine->pollers_in[POLLER_LINGERING] < LINGERING_MAX) {
        enter(poller, POLLER_LINGERING);
    } else {
        try_to_arm(poller, now);
    }
}

void pollers_arm_idle(struct engine *engine, uint64_t now)
{
    bool is_spinless = engine->spin == 0 || now < engine->spinless_until;
    LIST_FOR_EACH (node, &engine->pollers) {
        struct poller *poller = CONTAINER_OF(node, struct poller, node);
        if (poller->has_worked) {
            poller->has_worked = false;
            poller->quiet_from =
                smaller(larger(poller->quiet_from, now) + poller->bytes * GRACE_PER_BYTE, now + GRACE_MAX);
            poller->bytes = 0;
            poller->failed_arms = 0;
        } else if (is_spinless || (now >= poller->quiet_from && now - poller->quiet_from >= engine->spin)) {
            rest(poller, now);
        }
    }
    while (list_is_empty(&engine->pollers) && !list_is_empty(&engine->lingering)) {
        stop_lingering(CONTAINER_OF(engine->lingering.next, struct poller, node), now);
    }
}
