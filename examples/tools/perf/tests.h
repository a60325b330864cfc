/* What a test of ucomm-perf is. A new one is a file like latency.c, and an entry in tests.c. */
#ifndef PERF_TESTS_H
#define PERF_TESTS_H

#include "session.h"

typedef struct measurement {
    size_t size;
    uint64_t iterations;
    double seconds;
} measurement;

/* A figure that a test reports. */
typedef struct metric {
    const char *json_key;
    const char *heading;
    double heading_unit; /* How many of the JSON's units make one of the table's. */
    int decimals;        /* In the table. */
    double (*compute)(const measurement *measured);
} metric;

typedef struct perf_test {
    const char *name;
    const char *summary;
    const metric *metrics; /* Ends with a zeroed one. */
    /* How many of the session's buffers each side needs for the round, at most MAX_WINDOW. */
    size_t (*count_buffers)(const session *run);
    /* Each half runs one round, and returns when nothing is pending. The client's sets `finished_at`. */
    void (*run_client)(session *run);
    void (*run_listener)(session *run);
} perf_test;

extern const perf_test latency_test;
extern const perf_test bandwidth_test;

/* Ends with NULL. */
extern const perf_test *const all_tests[];

/* Returns NULL if there is no such test. */
const perf_test *test_find(const char *name);

#endif
