/* Races the addresses. */
#include "base/bytes.h"
#include "base/clock.h"
#include "base/process.h"
#include "net/dialer_internal.h"
#include "net/resolution.h"

#include <errno.h>
#include <linux/tcp.h>
#include <stdlib.h>

/* Between rounds in which every attempt has failed. */
#define FIRST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE (250 * MILLISECOND)

/* While attempts hang, the name is looked up again at this interval. An attempt is begun afresh at this age, because
 * the kernel doubles its pauses between tries. */
#define ROUND_PERIOD SECOND
#define ATTEMPT_AGE_MAX (4 * SECOND)

/* A name's addresses usually all work, and get RFC 8305's head start. Few of a worker address's may, so they get less.
 */
#define NAME_HEAD_START (250 * MILLISECOND)
#define FIRST_HOST_HEAD_START (25 * MILLISECOND)
#define HOST_HEAD_START (5 * MILLISECOND)

/* How long a worker address's other hosts are still tried once its first has refused. The refusal may have come from
 * another machine with the same private address. */
#define GRACE_AFTER_REFUSAL (250 * MILLISECOND)

/* A socket that is connecting. */
struct attempt {
    struct list node;
    struct dialer *dialer;
    union socket_address target;
    struct watch watch;
    uint64_t began;
};

static void race_on(struct dialer *dialer);

static struct attempt *attempt_at(struct list *node)
{
    return CONTAINER_OF(node, struct attempt, node);
}

/* Returns its socket. */
static int end_attempt(struct attempt *attempt)
{
    int fd = attempt->watch.fd;
    watch_stop(attempt->dialer->engine, &attempt->watch);
    list_remove(&attempt->node);
    free(attempt);
    return fd;
}

static void stop_resolving(struct dialer *dialer)
{
    if (dialer->resolution != NULL) {
        blocking_job_drop(&dialer->resolution->blocking_job);
        dialer->resolution = NULL;
    }
}

void dialer_stop(struct dialer *dialer)
{
    dialer_stop_authenticating(dialer, NULL);
    timer_stop(dialer->engine, &dialer->head_start);
    timer_stop(dialer->engine, &dialer->round);
    stop_resolving(dialer);
    LIST_FOR_EACH (node, &dialer->attempts) {
        private_close(end_attempt(attempt_at(node)));
    }
}

bool dialer_has_news(const struct dialer *dialer)
{
    LIST_FOR_EACH (node, &dialer->attempts) {
        if (watch_is_ready(&attempt_at(node)->watch)) {
            return true;
        }
    }
    return dialer_is_authenticating(dialer) &&
           (list_is_linked(&dialer->authenticate.node) || watch_is_ready(&dialer->authentication.watch));
}

/* Returns whether it was there. */
static bool take_from_untried(struct dialer *dialer, const union socket_address *target)
{
    struct address_list *untried = &dialer->untried;
    for (size_t i = 0; i < untried->count; i++) {
        if (socket_address_has_host_of(&untried->items[i], target)) {
            address_list_move(untried, i, --untried->count);
            return true;
        }
    }
    return false;
}

/* An attempt of the previous round goes on if it is young and its address is still in the list. */
static void begin_race(struct dialer *dialer)
{
    dialer->is_refused = false;
    LIST_FOR_EACH (node, &dialer->attempts) {
        struct attempt *attempt = attempt_at(node);
        if (clock_now() - attempt->began >= ATTEMPT_AGE_MAX || !take_from_untried(dialer, &attempt->target)) {
            private_close(end_attempt(attempt));
        }
    }
    race_on(dialer);
}

static void resolved(struct blocking_job *blocking_job)
{
    const struct resolution *resolution = CONTAINER_OF(blocking_job, struct resolution, blocking_job);
    struct dialer *dialer = resolution->owner;
    bool is_resolved = resolution->failure.status == UCOMM_OK;
    if (is_resolved) {
        dialer->untried = resolution->list;
    } else {
        dialer->failure = resolution->failure;
    }
    stop_resolving(dialer);
    if (is_resolved) {
        begin_race(dialer);
    } else {
        race_on(dialer);
    }
}

static void start_round(struct timer *timer)
{
    struct dialer *dialer = CONTAINER_OF(timer, struct dialer, round);
    if (address_list_known(&dialer->address, false, &dialer->untried)) {
        begin_race(dialer);
        return;
    }
    dialer->resolution = resolution_start(dialer->engine, &dialer->address, resolved, dialer, &dialer->failure);
    if (dialer->resolution == NULL) {
        race_on(dialer);
    }
}

static void give_up(struct timer *timer)
{
    struct dialer *dialer = CONTAINER_OF(timer, struct dialer, round);
    dialer_stop(dialer);
    dialer->done(dialer->owner, -1, NULL);
}

static void record_unix_failure(struct dialer *dialer, int error)
{
    const char *problem = NULL;
    if (error == ENOENT || error == ENOTDIR) {
        problem = "there is no such socket file";
    } else if (error == ECONNREFUSED || error == ECONNRESET) {
        problem = "nothing listens there";
    } else if (error == EACCES) {
        problem = "this user has no permission (see the mode of the socket, and of its folders)";
    } else if (error == EAGAIN) {
        problem = "the listener's backlog is full";
    }
    dialer->is_forbidden = error == EACCES;
    if (problem != NULL) {
        failure_record(&dialer->failure, UCOMM_E_REFUSED, "cannot connect to %s: %s", dialer->address.text, problem);
    } else {
        failure_record_errno(&dialer->failure, error, UCOMM_E_UNREACHABLE, "cannot connect to %s",
                             dialer->address.text);
    }
}

static void record_failure(struct dialer *dialer, const union socket_address *target, int error)
{
    if (dialer->address.is_unix) {
        record_unix_failure(dialer, error);
    } else if (!dialer->is_refused) {
        /* A refusal is kept, because it says more than a failure to reach another address. */
        char text[UCOMM_ADDRESS_MAX];
        socket_address_format(target, text);
        failure_record_errno(&dialer->failure, error == ECONNRESET ? ECONNREFUSED : error, UCOMM_E_UNREACHABLE,
                             "cannot connect to %s", text);
        dialer->is_refused = dialer->failure.status == UCOMM_E_REFUSED;
    }
}

static bool is_for_first_host(const struct attempt *attempt)
{
    const struct dialer *dialer = attempt->dialer;
    return dialer->address.listener_id != 0 && !dialer->retries &&
           socket_address_has_host_of(&attempt->target, &dialer->address.known.items[0]);
}

static struct tcp_info info_of(const struct attempt *attempt)
{
    struct tcp_info info = {0};
    getsockopt(attempt->watch.fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info;
}

/* This counts the kernel's timeouts. tcpi_total_retrans would leave out a SYN that is still waiting for ARP. */
static bool has_timed_out_once(const struct tcp_info *info)
{
    return info->tcpi_retransmits > 0;
}

bool dialer_has_found_cut(const struct dialer *dialer)
{
    LIST_FOR_EACH (node, &dialer->attempts) {
        if (is_for_first_host(attempt_at(node))) {
            const struct tcp_info info = info_of(attempt_at(node));
            return has_timed_out_once(&info);
        }
    }
    return dialer->was_cut_off;
}

/* A firewall that rejects with ICMP gives the same error as a closed port, but sends no segment. */
static void record_first_host_result(const struct attempt *attempt, int error)
{
    struct dialer *dialer = attempt->dialer;
    if (!is_for_first_host(attempt)) {
        return;
    }
    if (dialer->address.is_unix) {
        dialer->is_gone = error == ECONNREFUSED || error == ENOENT; /* a listener that closes removes its file */
        return;
    }
    const struct tcp_info info = info_of(attempt);
    bool has_answered = info.tcpi_segs_in > 0 || socket_address_is_loopback(&attempt->target);
    dialer->was_cut_off = !has_answered || has_timed_out_once(&info);
    if (has_answered && error == ECONNREFUSED) {
        dialer->is_gone = true;
        dialer->round.expire = give_up;
        timer_start(dialer->engine, &dialer->round, clock_now() + GRACE_AFTER_REFUSAL);
    }
}

/* TCP joins a socket to itself if it happens to be given the very port that it dials. */
static bool has_reached_itself(int fd)
{
    union socket_address local = socket_local_address(fd);
    union socket_address peer = socket_peer_address(fd);
    return socket_address_has_host_of(&local, &peer) && socket_address_port(&local) == socket_address_port(&peer);
}

static uint64_t next_pause(struct dialer *dialer)
{
    uint64_t pause = dialer->pause;
    dialer->pause = smaller(2 * pause, LONGEST_PAUSE);
    return pause;
}

/* A listener's verdict ends the retrying. The other addresses of this round still get a moment, since this one may have
 * led to another host. */
void dialer_go_on_after(struct dialer *dialer, struct failure *failure)
{
    if (failure->status == UCOMM_E_TIMEOUT) { /* the listener has dropped us to make room, or our loop was away */
        dialer->failure = *failure;
        dialer->round.expire = start_round;
        timer_start(dialer->engine, &dialer->round, clock_now() + next_pause(dialer));
        return;
    }
    if (failure->status == UCOMM_E_PEER_LOST) {
        failure_record(failure, UCOMM_E_REFUSED, "%s hung up without proving itself", dialer->address.text);
    } else {
        dialer->was_turned_away = failure->status == UCOMM_E_REFUSED;
        dialer->retries = false;
    }
    if (dialer->failure.status != UCOMM_E_DENIED) {
        dialer->failure = *failure;
    }
    dialer->is_refused = true;
    if (dialer->failure.status == UCOMM_E_DENIED) {
        dialer->round.expire = give_up;
        timer_start(dialer->engine, &dialer->round, clock_now() + GRACE_AFTER_REFUSAL);
    }
    race_on(dialer);
}

/* The losers' addresses go back among the untried, for dialer_resume. */
static void win(struct attempt *winner)
{
    struct dialer *dialer = winner->dialer;
    const union socket_address target = winner->target;
    int fd = end_attempt(winner);
    size_t place = 0;
    LIST_FOR_EACH (node, &dialer->attempts) {
        dialer->untried.items[dialer->untried.count] = attempt_at(node)->target;
        address_list_move(&dialer->untried, dialer->untried.count++, place++);
    }
    dialer->is_gone = false;
    dialer->was_cut_off = false;
    dialer_stop(dialer);
    if (dialer->tls != NULL) {
        dialer_start_authenticating(dialer, fd, &target);
    } else {
        dialer->done(dialer->owner, fd, NULL);
    }
}

static void answered(struct watch *watch)
{
    struct attempt *attempt = CONTAINER_OF(watch, struct attempt, watch);
    struct dialer *dialer = attempt->dialer;
    int error = 0;
    getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (error == 0 && !dialer->address.is_unix && has_reached_itself(watch->fd)) {
        /* A plain close would keep the port from its listener for a minute, in TIME_WAIT. */
        setsockopt(watch->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
        error = ECONNREFUSED;
    }
    if (error == 0) {
        win(attempt);
        return;
    }
    record_first_host_result(attempt, error);
    record_failure(dialer, &attempt->target, error);
    private_close(end_attempt(attempt));
    race_on(dialer);
}

/* These two return 0 or an errno value. */
static int start_connecting(const struct dialer *dialer, int fd, const union socket_address *target)
{
    if (dialer->address.is_unix) {
        return unix_connect(fd, dialer->address.path);
    }
    /* So that the port which this socket is given can still be listened on. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return connect(fd, &target->any, socket_address_size(target)) == 0 || errno == EINPROGRESS ? 0 : errno;
}

static int start_attempt(struct dialer *dialer, const union socket_address *target)
{
    struct attempt *attempt = malloc(sizeof *attempt);
    int fd = attempt != NULL ? private_socket(target->any.sa_family) : -1;
    if (fd < 0) {
        int error = attempt != NULL ? errno : ENOMEM;
        free(attempt);
        return error;
    }
    *attempt = (struct attempt){
        .dialer = dialer, .target = *target, .watch = {.fd = fd, .ready = answered}, .began = clock_now()};
    list_append(&dialer->attempts, &attempt->node);

    int error = start_connecting(dialer, fd, target);
    error = error == 0 ? watch_set(dialer->engine, &attempt->watch, EPOLLOUT) : error;
    if (error != 0) {
        record_first_host_result(attempt, error);
        private_close(end_attempt(attempt));
    }
    return error;
}

static void head_start_passed(struct timer *timer)
{
    race_on(CONTAINER_OF(timer, struct dialer, head_start));
}

static void give_head_start(struct dialer *dialer)
{
    uint64_t span = NAME_HEAD_START;
    if (dialer->address.listener_id != 0) {
        span = dialer->untried.count + 1 == dialer->address.known.count ? FIRST_HOST_HEAD_START : HOST_HEAD_START;
    }
    uint64_t now = clock_now();
    if (now < dialer->deadline) {
        span = smaller(span, (dialer->deadline - now) / (dialer->untried.count + 1));
    }
    timer_start(dialer->engine, &dialer->head_start, now + span);
}

/* Starts an attempt on the next address that does not fail at once. Returns 0, or how long to wait before trying
 * that address again: for a running attempt to free a descriptor, or for room in a Unix listener's backlog, of which
 * the kernel gives no notice. */
static uint64_t start_next(struct dialer *dialer)
{
    struct address_list *untried = &dialer->untried;
    while (untried->count > 0) {
        int error = start_attempt(dialer, &untried->items[0]);
        if (error == EMFILE && !list_is_empty(&dialer->attempts)) {
            return LONGEST_PAUSE;
        }
        if (error != 0) {
            record_failure(dialer, &untried->items[0], error);
        }
        if (error == EAGAIN && dialer->address.is_unix) {
            return next_pause(dialer);
        }
        address_list_move(untried, 0, --untried->count);
        if (error == 0) {
            break;
        }
    }
    return 0;
}

static void race_on(struct dialer *dialer)
{
    timer_stop(dialer->engine, &dialer->head_start);
    uint64_t wait = start_next(dialer);
    if (wait != 0) {
        timer_start(dialer->engine, &dialer->head_start, clock_now() + wait);
        return;
    }
    bool has_failed = list_is_empty(&dialer->attempts);
    if (dialer->untried.count > 0) {
        give_head_start(dialer);
    } else if (dialer->retries && dialer->resolution == NULL) {
        uint64_t pause = next_pause(dialer);
        timer_start(dialer->engine, &dialer->round, clock_now() + (has_failed ? pause : ROUND_PERIOD));
    } else if (!dialer->retries && has_failed) {
        give_up(&dialer->round);
    }
}

void dialer_start(struct dialer *dialer)
{
    if (dialer->address.listener_id != 0 && dialer->address.known.count == 0) {
        failure_record(&dialer->failure, UCOMM_E_UNREACHABLE,
                       "it listens only on %s of another host or network namespace, or has gone with it",
                       dialer->address.is_unix ? "a Unix socket" : "the loopback");
    }
    list_init(&dialer->attempts);
    dialer->untried.count = 0;
    dialer->pause = FIRST_PAUSE;
    dialer->head_start.expire = head_start_passed;

    /* Connect from the loop: the listener's timeout starts when the socket connects, and only the loop sends a hello.
     */
    dialer->round.expire = start_round;
    timer_start(dialer->engine, &dialer->round, clock_now());
}

void dialer_resume(struct dialer *dialer, const struct failure *failure)
{
    dialer->failure = *failure;
    dialer->is_refused = failure->status == UCOMM_E_REFUSED;
    race_on(dialer);
}
