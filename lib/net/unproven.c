#include "net/unproven.h"

#include "base/log.h"
#include "net/address.h"
#include "net/authentication.h"
#include "net/wire_status.h"

#include <stdlib.h>

#define HANDSHAKES_MAX 128

/* How long a caller may stay in one state before it can lose its place to another. */
#define GRACE (100 * MILLISECOND)

/* The oldest handshakes keep their places until their deadlines. So even if every client of a large crowd needs more
 * than the grace period, some get through, and in the end all do. */
#define HANDSHAKES_PROTECTED 16

static atomic_size_t callers_of_process;

struct caller {
    struct list node;
    struct unproven *owner;
    enum {
        CALLER_SILENT,
        CALLER_WAITING,
        CALLER_SHAKING_HANDS
    } state;
    uint64_t since; /* in that state */
    struct timer deadline;
    struct task step;
    struct authentication authentication;
};

static struct caller *caller_at(struct list *node)
{
    return CONTAINER_OF(node, struct caller, node);
}

static void start_soon(struct unproven *self)
{
    if (!list_is_empty(&self->waiting)) {
        task_queue(&self->worker->engine, &self->start);
    }
}

/* Its socket has been closed or handed over. */
static void forget(struct caller *caller)
{
    struct unproven *self = caller->owner;
    self->handshakes -= caller->state == CALLER_SHAKING_HANDS;
    self->count--;
    callers_of_process--;
    self->worker->unproven_peers--;
    list_remove(&caller->node);
    task_cancel(&caller->step);
    timer_stop(&self->worker->engine, &caller->deadline);
    free(caller);
    start_soon(self);
}

static void log_end(const struct caller *caller, int level, const char *cause)
{
    const union socket_address peer = socket_peer_address(caller->authentication.watch.fd);
    char text[UCOMM_ADDRESS_MAX] = "a peer";
    if (peer.any.sa_family == AF_INET || peer.any.sa_family == AF_INET6) {
        socket_address_format(&peer, text);
    }
    log_line(level, "%s was not let in: %s", text, cause);
}

static void drop_for_slowness(struct caller *caller)
{
    static const char cause[] = "the caller did not prove itself in time";
    uint8_t bytes[WIRE_STATUS_SIZE_MAX];
    const struct wire_frame refusal = refusal_encode(UCOMM_E_TIMEOUT, cause, bytes);
    log_end(caller, UCOMM_LOG_INFO, cause);
    authentication_stop(&caller->authentication, &refusal);
    forget(caller);
}

/* Returns whether the caller is still there. */
static bool take_step(struct caller *caller)
{
    struct unproven *self = caller->owner;
    struct failure failure;
    int status = authentication_step(&caller->authentication, &failure);
    engine_note_long_work(&self->worker->engine);
    if (status == UCOMM_OK) {
        struct tls *tls;
        int fd = authentication_finish(&caller->authentication, &tls);
        forget(caller);
        self->proven(self, fd, tls);
    } else if (status != UCOMM_E_BUSY) {
        bool is_denied = status == UCOMM_E_DENIED || status == UCOMM_E_PROTOCOL;
        self->worker->past_traffic.connections_denied += is_denied;
        log_end(caller, status == UCOMM_E_PEER_LOST ? UCOMM_LOG_INFO : UCOMM_LOG_WARNING, failure.cause);
        authentication_stop(&caller->authentication, NULL);
        forget(caller);
    }
    return status == UCOMM_E_BUSY;
}

static void step_as_chore(struct task *task)
{
    struct caller *caller = CONTAINER_OF(task, struct caller, step);
    if (engine_begin_chore(caller->authentication.engine, task)) {
        take_step(caller);
    }
}

static bool has_news(const struct caller *caller)
{
    return list_is_linked(&caller->step.node) || watch_is_ready(&caller->authentication.watch);
}

/* Drops the first caller from `node` on, if that has had its grace. One that has just answered is passed over. */
static bool drop_slowest(const struct list *callers, struct list *node)
{
    for (; node != callers && clock_now() - caller_at(node)->since >= GRACE; node = node->next) {
        if (!has_news(caller_at(node))) {
            drop_for_slowness(caller_at(node));
            return true;
        }
    }
    return false;
}

static bool drop_slowest_handshake(struct unproven *self)
{
    struct list *node = self->shaking_hands.next;
    for (size_t i = 0; i < smaller(self->handshakes, HANDSHAKES_PROTECTED); i++) {
        node = node->next;
    }
    return drop_slowest(&self->shaking_hands, node);
}

bool unproven_have_their_share(void)
{
    return callers_of_process >= process_descriptor_limit() / 2;
}

bool unproven_drop_one(struct unproven *self)
{
    return drop_slowest(&self->silent, self->silent.next) || drop_slowest(&self->waiting, self->waiting.next) ||
           drop_slowest_handshake(self);
}

static void start_handshake(struct task *task)
{
    struct unproven *self = CONTAINER_OF(task, struct unproven, start);
    struct engine *engine = &self->worker->engine;
    if (!engine_begin_chore(engine, task) || list_is_empty(&self->waiting)) {
        return;
    }
    if (self->handshakes == HANDSHAKES_MAX && !drop_slowest_handshake(self)) {
        timer_start(engine, &self->retry, clock_now() + GRACE / 10);
        return;
    }
    struct caller *caller = caller_at(self->waiting.previous);
    list_move(&self->shaking_hands, &caller->node);
    self->handshakes++;
    caller->state = CALLER_SHAKING_HANDS;
    caller->since = clock_now();
    start_soon(self);
    take_step(caller);
}

static void retry(struct timer *timer)
{
    start_soon(CONTAINER_OF(timer, struct unproven, retry));
}

static void ready(struct watch *watch)
{
    struct caller *caller = CONTAINER_OF(watch, struct caller, authentication.watch);
    struct unproven *self = caller->owner;
    watch_stop(&self->worker->engine, watch);
    if (caller->state == CALLER_SILENT) {
        caller->state = CALLER_WAITING;
        caller->since = clock_now();
        list_move(&self->waiting, &caller->node);
        start_soon(self);
    } else {
        task_queue(&self->worker->engine, &caller->step);
    }
}

/* If it is our loop that was away, the caller may have finished meanwhile, or have left a note. */
static void took_too_long(struct timer *timer)
{
    struct caller *caller = CONTAINER_OF(timer, struct caller, deadline);
    if (take_step(caller)) {
        drop_for_slowness(caller);
    }
}

static int take_note(struct authentication *authentication, const struct wire_frame *frame, struct failure *failure)
{
    struct unproven *self = CONTAINER_OF(authentication, struct caller, authentication)->owner;
    self->take_note(self, frame);
    return FAIL(failure, UCOMM_E_PEER_LOST, "the peer gave up before it had proved itself");
}

bool unproven_add(struct unproven *self, int fd)
{
    struct engine *engine = &self->worker->engine;
    struct caller *caller = malloc(sizeof *caller);
    if (caller == NULL) {
        return false;
    }
    *caller = (struct caller){.owner = self,
                              .since = clock_now(),
                              .deadline.expire = took_too_long,
                              .authentication = {.engine = engine,
                                                 .watch = {.fd = fd, .ready = ready},
                                                 .context = self->worker->context->tls,
                                                 .take_last_frame = take_note}};
    if (watch_set(engine, &caller->authentication.watch, EPOLLIN) != 0) {
        free(caller);
        return false;
    }
    task_init(&caller->step, step_as_chore);
    timer_start(engine, &caller->deadline, caller->since + self->timeout);
    list_append(&self->silent, &caller->node);
    self->count++;
    callers_of_process++;
    self->worker->unproven_peers++;
    return true;
}

bool unproven_have_events(const struct unproven *self)
{
    const struct list *const lists[] = {&self->silent, &self->shaking_hands};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        LIST_FOR_EACH (node, lists[i]) {
            if (has_news(caller_at(node))) {
                return true;
            }
        }
    }
    return !list_is_empty(&self->waiting);
}

void unproven_init(struct unproven *self, ucomm_worker *worker)
{
    *self = (struct unproven){.worker = worker, .retry.expire = retry};
    list_init(&self->silent);
    list_init(&self->waiting);
    list_init(&self->shaking_hands);
    task_init(&self->start, start_handshake);
}

void unproven_clear(struct unproven *self)
{
    struct list *const lists[] = {&self->waiting, &self->silent, &self->shaking_hands};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        LIST_FOR_EACH (node, lists[i]) {
            authentication_stop(&caller_at(node)->authentication, NULL);
            forget(caller_at(node));
        }
    }
    task_cancel(&self->start);
    timer_stop(&self->worker->engine, &self->retry);
}
