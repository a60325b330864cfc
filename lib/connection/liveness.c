#include "connection/liveness.h"

#include "base/clock.h"
#include "base/options.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#define CHECKS_PER_TIMEOUT 8

/* A check may come just after the last segment, and the report must still come within the timeout. */
#define SILENT_CHECKS_OF_PARTITION (CHECKS_PER_TIMEOUT - 2)

/* Two sockets that are cut together fall silent within a keepalive interval of each other: at most this many checks. */
#define CHECKS_PER_KEEPALIVE 3
#define SILENT_CHECKS_OF_SHARED_CUT (SILENT_CHECKS_OF_PARTITION - CHECKS_PER_KEEPALIVE)

/* The peer may have stalled just before a beat was due, and must not be reported before the timeout. */
#define SILENT_CHECKS_OF_FREEZE (CHECKS_PER_TIMEOUT + 1)

/* The kernel's limits. The count is so high that our own watchdog fires first. */
#define KEEPALIVE_SECONDS_MAX 32767
#define KEEPALIVE_PROBES 127

static const char host_is_silent[] = "the peer's host stopped answering (partition_timeout_ms)";
static const char link_is_silent[] =
    "the tcp link was cut while the control socket still worked; a firewall may be dropping UCX's own port "
    "(partition_timeout_ms)";

/* On a common grid, so that thousands of connections wake the loop together. */
static void schedule(struct liveness *liveness, struct watchdog *watchdog)
{
    watchdog->due_tick = clock_now() / watchdog->period + 1;
    timer_start(liveness->socket->engine, &watchdog->timer, watchdog->due_tick * watchdog->period);
}

static void give_up(struct liveness *liveness, const char *cause)
{
    if (liveness->cause == NULL) {
        liveness->cause = cause;
        task_queue(liveness->socket->engine, liveness->socket->on_change);
    }
}

/* Returns true, and schedules no more checks, once the count has stood still for `limit` of them. */
static bool has_stopped(struct liveness *liveness, struct watchdog *watchdog, uint64_t count, unsigned limit)
{
    watchdog->silent_checks = count == watchdog->last_count ? watchdog->silent_checks + 1 : 0;
    watchdog->last_count = count;
    if (watchdog->silent_checks < limit) {
        schedule(liveness, watchdog);
    }
    return watchdog->silent_checks >= limit;
}

static struct tcp_info read_tcp_info(int fd)
{
    struct tcp_info info = {0};
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info;
}

static bool has_unread_bytes(int fd)
{
    int unread = 0;
    return ioctl(fd, FIONREAD, &unread) == 0 && unread > 0;
}

static bool segments_have_stopped(struct liveness *liveness, struct watchdog *watchdog, int fd, uint32_t segments)
{
    /* The kernel counts while our loop is not running, so a check that is late stands for those that it missed. */
    uint64_t tick = clock_now() / watchdog->period;
    watchdog->silent_checks += (unsigned)smaller(tick - watchdog->due_tick, CHECKS_PER_TIMEOUT);
    /* If neither side has been reading, both windows may be shut. Then neither kernel sends keepalives. */
    if (segments == watchdog->last_count && watchdog->silent_checks + 1 >= SILENT_CHECKS_OF_PARTITION &&
        has_unread_bytes(fd)) {
        watchdog->silent_checks = 0;
    }
    /* The count is 0 only on a kernel that does not keep it. There the kernel's keepalive must find the cut. */
    return segments != 0 && has_stopped(liveness, watchdog, segments, SILENT_CHECKS_OF_PARTITION);
}

static void check_segments(struct timer *timer)
{
    struct liveness *liveness = CONTAINER_OF(timer, struct liveness, segments.timer);
    int fd = liveness->socket->watch.fd;
    struct tcp_info info = read_tcp_info(fd);
    /* A relay that has stopped reading sends no probes, and ours grow rare. It counts as alive while it answers each.
     */
    if (liveness->is_relayed && info.tcpi_notsent_bytes > 0 && info.tcpi_unacked == 0 && info.tcpi_probes == 0) {
        liveness->segments.silent_checks = 0;
    }
    if (segments_have_stopped(liveness, &liveness->segments, fd, info.tcpi_segs_in)) {
        give_up(liveness, host_is_silent);
    }
}

/* Its own check may be due and not yet made. */
static bool control_socket_is_silent_too(const struct liveness *liveness)
{
    const struct watchdog *control = &liveness->segments;
    uint32_t segments = read_tcp_info(liveness->socket->watch.fd).tcpi_segs_in;
    if (segments == 0 || segments != control->last_count) {
        return false;
    }
    uint64_t checks_due = clock_now() / control->period + 1 - control->due_tick;
    return control->silent_checks + checks_due >= SILENT_CHECKS_OF_SHARED_CUT;
}

static void check_link_segments(struct timer *timer)
{
    struct liveness *liveness = CONTAINER_OF(timer, struct liveness, link_segments.timer);
    int fd = liveness->link->backend->own_socket(liveness->link);
    /* A socket that the link has closed is silent. */
    uint32_t segments = fd >= 0 ? read_tcp_info(fd).tcpi_segs_in : (uint32_t)liveness->link_segments.last_count;
    if (!segments_have_stopped(liveness, &liveness->link_segments, fd, segments)) {
        return;
    }
    if (control_socket_is_silent_too(liveness)) {
        give_up(liveness, host_is_silent);
    } else {
        wire_socket_signal(liveness->socket, WIRE_LINK_LOST, 0); /* or the peer would take us for dead */
        give_up(liveness, link_is_silent);
    }
}

void liveness_take_lost_link(struct liveness *liveness)
{
    give_up(liveness, link_is_silent);
}

static void check_frames(struct timer *timer)
{
    struct liveness *liveness = CONTAINER_OF(timer, struct liveness, frames.timer);
    uint64_t frames = liveness->socket->reads + liveness->link->packets_taken;
    if (has_stopped(liveness, &liveness->frames, frames, SILENT_CHECKS_OF_FREEZE)) {
        give_up(liveness, "the peer's heartbeat stopped (heartbeat_timeout_ms)");
    }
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

void liveness_start(struct liveness *liveness, struct wire_socket *socket, struct link *link, const struct hello *ours,
                    const struct hello *theirs)
{
    *liveness = (struct liveness){.socket = socket, .link = link, .is_relayed = hellos_show_relay(ours, theirs)};
    if (!socket->passes_descriptors) { /* a Unix socket cannot be cut */
        /* A side with data waiting sends no probes and depends on the other's, so both keep the quicker pace. */
        start_keepalive(socket->watch.fd, smaller(ours->partition_timeout_ms, theirs->partition_timeout_ms));
        start_watchdog(liveness, &liveness->segments, ours->partition_timeout_ms, check_segments);
    }
    start_watchdog(liveness, &liveness->frames, ours->heartbeat_timeout_ms, check_frames);
    /* Keepalive probes end at a relay. A relay notices a cut on its far side only when it has data to deliver. */
    uint32_t pace_ms = OR_DEFAULT(theirs->heartbeat_timeout_ms, liveness->is_relayed ? ours->partition_timeout_ms : 0);
    start_watchdog(liveness, &liveness->own_heartbeat, pace_ms, beat);
    int link_fd = link->backend->own_socket != NULL ? link->backend->own_socket(link) : -1;
    if (link_fd >= 0) {
        start_keepalive(link_fd, smaller(ours->partition_timeout_ms, theirs->partition_timeout_ms));
        start_watchdog(liveness, &liveness->link_segments, ours->partition_timeout_ms, check_link_segments);
    }
}

uint32_t liveness_round_trip_us(const struct liveness *liveness)
{
    return liveness->is_relayed ? 0 : read_tcp_info(liveness->socket->watch.fd).tcpi_min_rtt;
}

void liveness_stop(struct liveness *liveness)
{
    if (liveness->socket != NULL) {
        timer_stop(liveness->socket->engine, &liveness->segments.timer);
        timer_stop(liveness->socket->engine, &liveness->link_segments.timer);
        timer_stop(liveness->socket->engine, &liveness->frames.timer);
        timer_stop(liveness->socket->engine, &liveness->own_heartbeat.timer);
    }
}
