#include "connection/liveness.h"

#include "base/clock.h"
#include "base/options.h"

#include <linux/tcp.h>
#include <netinet/in.h>

#define CHECKS_PER_TIMEOUT 8

/* A check may come just after the last segment, and the report must still come within the timeout. */
#define SILENT_CHECKS_OF_PARTITION (CHECKS_PER_TIMEOUT - 2)

/* The peer may have stalled just before a beat was due, and must not be reported before the timeout. */
#define SILENT_CHECKS_OF_FREEZE (CHECKS_PER_TIMEOUT + 1)

/* The kernel's limits. The count is so high that our own watchdog fires first. */
#define KEEPALIVE_SECONDS_MAX 32767
#define KEEPALIVE_PROBES 127

/* On a common grid, so that thousands of connections wake the loop together. */
static void schedule(struct liveness *liveness, struct watchdog *watchdog)
{
    watchdog->due_tick = clock_now() / watchdog->period + 1;
    timer_start(liveness->socket->engine, &watchdog->timer, watchdog->due_tick * watchdog->period);
}

static void check(struct liveness *liveness, struct watchdog *watchdog, uint64_t count, unsigned limit,
                  const char *cause)
{
    watchdog->silent_checks = count == watchdog->last_count ? watchdog->silent_checks + 1 : 0;
    watchdog->last_count = count;
    if (watchdog->silent_checks < limit) {
        schedule(liveness, watchdog);
    } else {
        liveness->cause = cause;
        task_queue(liveness->socket->engine, liveness->socket->on_change);
    }
}

static void check_segments(struct timer *timer)
{
    struct liveness *liveness = CONTAINER_OF(timer, struct liveness, segments.timer);
    struct tcp_info info = {0};
    getsockopt(liveness->socket->watch.fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    /* A relay that has stopped reading sends no probes, and ours grow rare. It counts as alive while it answers each.
     */
    if (liveness->is_relayed && info.tcpi_notsent_bytes > 0 && info.tcpi_unacked == 0 && info.tcpi_probes == 0) {
        liveness->segments.silent_checks = 0;
    }
    /* The kernel counts while our loop is not running, so a check that is late stands for those that it missed. */
    uint64_t tick = clock_now() / liveness->segments.period;
    liveness->segments.silent_checks += (unsigned)smaller(tick - liveness->segments.due_tick, CHECKS_PER_TIMEOUT);
    /* The count is 0 only on a kernel that does not keep it. There the kernel's keepalive must find the cut. */
    if (info.tcpi_segs_in != 0) {
        check(liveness, &liveness->segments, info.tcpi_segs_in, SILENT_CHECKS_OF_PARTITION,
              "the peer's host stopped answering (partition_timeout_ms)");
    }
}

static void check_frames(struct timer *timer)
{
    struct liveness *liveness = CONTAINER_OF(timer, struct liveness, frames.timer);
    check(liveness, &liveness->frames, liveness->socket->reads + liveness->link->packets_taken, SILENT_CHECKS_OF_FREEZE,
          "the peer's heartbeat stopped (heartbeat_timeout_ms)");
}

static void beat(struct timer *timer)
{
    struct liveness *liveness = CONTAINER_OF(timer, struct liveness, own_heartbeat.timer);
    if (liveness->socket->output.size == 0) {
        wire_socket_signal(liveness->socket, WIRE_HEARTBEAT, 0);
    }
    schedule(liveness, &liveness->own_heartbeat);
}

static void start_watchdog(struct liveness *liveness, struct watchdog *watchdog, uint32_t timeout_ms,
                           void (*expire)(struct timer *timer))
{
    if (timeout_ms != 0) {
        *watchdog =
            (struct watchdog){.timer.expire = expire, .period = span_of_timeout(timeout_ms) / CHECKS_PER_TIMEOUT};
        schedule(liveness, watchdog);
    }
}

static void start_keepalive(int fd, uint64_t timeout_ms)
{
    int seconds = (int)smaller(larger(timeout_ms / 1000 / CHECKS_PER_TIMEOUT, 1), KEEPALIVE_SECONDS_MAX);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){KEEPALIVE_PROBES}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

void liveness_start(struct liveness *liveness, struct wire_socket *socket, const struct link *link,
                    const struct hello *ours, const struct hello *theirs)
{
    *liveness =
        (struct liveness){.socket = socket, .link = link, .is_relayed = ours->client_port != theirs->client_port};
    /* A side with data waiting sends no probes and depends on the other's, so both keep the quicker pace. */
    start_keepalive(socket->watch.fd, smaller(ours->partition_timeout_ms, theirs->partition_timeout_ms));
    start_watchdog(liveness, &liveness->segments, ours->partition_timeout_ms, check_segments);
    start_watchdog(liveness, &liveness->frames, ours->heartbeat_timeout_ms, check_frames);
    /* Keepalive probes end at a relay. A relay notices a cut on its far side only when it has data to deliver. */
    uint32_t pace_ms = OR_DEFAULT(theirs->heartbeat_timeout_ms, liveness->is_relayed ? ours->partition_timeout_ms : 0);
    start_watchdog(liveness, &liveness->own_heartbeat, pace_ms, beat);
}

uint32_t liveness_round_trip_us(const struct liveness *liveness)
{
    struct tcp_info info = {0};
    getsockopt(liveness->socket->watch.fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return liveness->is_relayed ? 0 : info.tcpi_min_rtt;
}

void liveness_stop(struct liveness *liveness)
{
    if (liveness->socket != NULL) {
        timer_stop(liveness->socket->engine, &liveness->segments.timer);
        timer_stop(liveness->socket->engine, &liveness->frames.timer);
        timer_stop(liveness->socket->engine, &liveness->own_heartbeat.timer);
    }
}
