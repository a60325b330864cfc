#include "base/log.h"

#include "base/clock.h"
#include "base/failure.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define LINES_PER_SECOND 100

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int wanted_level; /* 0 without a callback */
static ucomm_log_callback sink;
static void *sink_arg;
static uint64_t second_started;
static unsigned lines_this_second;
static unsigned long lines_dropped;

int ucomm_set_log_callback(int level, ucomm_log_callback callback, void *arg)
{
    if (callback != NULL && (level < UCOMM_LOG_ERROR || level > UCOMM_LOG_INFO)) {
        return FAIL_CALL(UCOMM_E_INVALID, "log level %d is not a UCOMM_LOG_* value", level);
    }
    pthread_mutex_lock(&lock);
    sink = callback;
    sink_arg = arg;
    lines_this_second = 0;
    lines_dropped = 0;
    wanted_level = callback != NULL ? level : 0;
    pthread_mutex_unlock(&lock);
    return UCOMM_OK;
}

bool log_has_callback(void)
{
    return wanted_level != 0;
}

static bool is_within_rate_limit(void)
{
    uint64_t now = clock_now();
    if (now - second_started >= SECOND) {
        second_started = now;
        lines_this_second = 0;
    }
    if (lines_this_second == LINES_PER_SECOND) {
        lines_dropped++;
        return false;
    }
    lines_this_second++;
    return true;
}

void log_line(int level, const char *format, ...)
{
    if (level > wanted_level) {
        return;
    }
    pthread_mutex_lock(&lock);
    if (level <= wanted_level && is_within_rate_limit()) {
        char raw[2 * CAUSE_MAX];
        char line[sizeof raw];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(raw, sizeof raw, format, arguments);
        va_end(arguments);
        text_copy_printable(line, sizeof line, raw, strlen(raw));
        if (lines_dropped > 0) {
            text_add_item(line, sizeof line, " ", "(%lu earlier lines were dropped)", lines_dropped);
            lines_dropped = 0;
        }
        sink(level, line, sink_arg);
    }
    pthread_mutex_unlock(&lock);
}
