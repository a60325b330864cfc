#include "mock_clock.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <time.h>

#define SECOND MS(1000)
#define LONGEST_STANDSTILL (60 * SECOND)
#define DESCRIPTORS 1024

// The linker's --wrap sends the library's calls here.
int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
int __real_timerfd_settime(int fd, int flags, const struct itimerspec *when, struct itimerspec *old);
int __wrap_timerfd_settime(int fd, int flags, const struct itimerspec *when, struct itimerspec *old);
int __real_close(int fd);
int __wrap_close(int fd);

static _Atomic uint64_t stopped_at;   // 0 while it runs.
static _Atomic uint64_t stands_since; // In real time.
static _Atomic uint64_t lead;         // Over the real clock, while it runs. It wraps when the clock is behind.

// By descriptor: when each of the library's timerfds is due, or 0.
static _Atomic uint64_t alarms[DESCRIPTORS];

static _Noreturn void give_up(const char *reason)
{
    fprintf(stderr, "mock clock: %s\n", reason);
    abort();
}

static uint64_t time_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static struct timespec timespec_of(uint64_t time)
{
    return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)};
}

static uint64_t real_now(void)
{
    struct timespec now;
    __real_clock_gettime(CLOCK_MONOTONIC, &now);
    return time_of(now);
}

uint64_t mock_clock_now(void)
{
    return stopped_at != 0 ? stopped_at : real_now() + lead;
}

// 0 disarms it.
static void set_timerfd(int fd, uint64_t real_time)
{
    __real_timerfd_settime(fd, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = timespec_of(real_time)}, NULL);
}

static void follow_clock(int fd)
{
    if (alarms[fd] > mock_clock_now()) {
        set_timerfd(fd, stopped_at != 0 ? 0 : alarms[fd] - lead);
        return;
    }
    // Even a timer that is set to the past expires only at the next interrupt.
    alarms[fd] = 0;
    set_timerfd(fd, 1);
    poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 1000);
}

// An alarm that was due by `before` has rung. Ringing it again would wake a worker that had failed to set its next one.
static void clock_has_changed(uint64_t before)
{
    stands_since = real_now();
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        if (alarms[fd] > before) {
            follow_clock(fd);
        }
    }
}

void mock_clock_stop(void)
{
    stands_since = real_now();
    stopped_at = mock_clock_now();
    clock_has_changed(stopped_at);
}

void mock_clock_resume(void)
{
    uint64_t now = mock_clock_now();
    lead = now - real_now();
    stopped_at = 0;
    clock_has_changed(now);
}

void mock_clock_advance(uint64_t span)
{
    uint64_t before = mock_clock_now();
    *(stopped_at != 0 ? &stopped_at : &lead) += span;
    clock_has_changed(before);
}

uint64_t mock_clock_next_alarm(void)
{
    uint64_t now = mock_clock_now();
    uint64_t next = UINT64_MAX;
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        if (alarms[fd] > now && alarms[fd] < next) {
            next = alarms[fd];
        }
    }
    return next;
}

void mock_clock_reset(void)
{
    stopped_at = 0;
    lead = 0;
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        alarms[fd] = 0;
    }
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    if (clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_COARSE) {
        return __real_clock_gettime(clock, time);
    }
    if (stopped_at != 0 && real_now() > stands_since + LONGEST_STANDSTILL) {
        give_up("the library waits for a stopped clock; does the test lack NO_SPIN?");
    }
    *time = timespec_of(mock_clock_now());
    return 0;
}

int __wrap_timerfd_settime(int fd, int flags, const struct itimerspec *when, struct itimerspec *old)
{
    if (fd >= DESCRIPTORS || flags != TFD_TIMER_ABSTIME || time_of(when->it_value) == 0 || old != NULL) {
        give_up("it can only set an absolute time, on one of the first 1024 descriptors");
    }
    alarms[fd] = time_of(when->it_value);
    follow_clock(fd);
    return 0;
}

int __wrap_close(int fd)
{
    if (fd >= 0 && fd < DESCRIPTORS) {
        alarms[fd] = 0;
    }
    return __real_close(fd);
}
