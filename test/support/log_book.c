#include "log_book.h"

#include <stdatomic.h>
#include <stdio.h>

static struct {
    int level;
    char text[512];
} lines[1024];
static atomic_size_t written;

static void write_line(int level, const char *line, void *arg)
{
    (void)arg;
    size_t next = written;
    if (next < COUNT(lines)) {
        lines[next].level = level;
        snprintf(lines[next].text, sizeof lines[next].text, "%s", line);
        written = next + 1;
    }
    if (level <= UCOMM_LOG_WARNING) {
        fprintf(stderr, "logged: %s\n", line);
    }
}

void log_book_open(int level)
{
    log_book_close();
    written = 0;
    assert_ok(ucomm_set_log_callback(level, write_line, NULL));
}

void log_book_close(void)
{
    assert_ok(ucomm_set_log_callback(UCOMM_LOG_ERROR, NULL, NULL));
}

size_t log_book_count(int level, const char *facts)
{
    size_t count = 0;
    for (size_t i = 0; i < written; i++) {
        count += lines[i].level == level && contains(lines[i].text, facts);
    }
    return count;
}
