/* What a test of ucomm-perf is. A new one is a file like latency.c, and an entry in tests.c. */
#ifndef PERF_TESTS_H
#define PERF_TESTS_H

#include "session.h"

typedef struct measurement {
    size_t size;
    uint64_t iterations;
    uint64_t parameter;
    double laps[MAX_LAPS]; /* The seconds of each timed part. */
    double seconds;        /* Their sum. */
    double findings[MAX_FINDINGS];
    uint64_t bytes_direct; /* What the round added to the counters of the client's worker. */
    uint64_t bytes_staged;
} measurement;

/* A figure that a test reports. */
typedef struct metric {
    const char *json_key;
    const char *heading;
    double heading_unit; /* How many of the JSON's units make one of the table's. */
    int decimals;        /* In the table. */
    double (*compute)(const measurement *measured);
} metric;

/* A flag that only some tests have. It takes a number from 1 on, which both sides find in `session.parameter`. */
typedef struct test_parameter {
    const char *name; /* Without the dashes. It is the key in JSON too. */
    const char *help;
    uint64_t by_default;
    uint64_t most;
} test_parameter;

typedef struct perf_test {
    const char *name;
    const char *summary;
    const metric *metrics; /* Ends with a zeroed one. */
    /* How many of the session's buffers each side needs for the round, at most MAX_WINDOW. Default 2. */
    size_t (*count_buffers)(const session *run);
    /* Each half runs one round, and returns when nothing is pending. The client's stops the clock. */
    void (*run_client)(session *run);
    void (*run_listener)(session *run);

    /* The rest is optional. */
    test_parameter parameter;
    size_t default_size;                                          /* In place of the sweep. */
    size_t (*buffer_size)(const session *run);                    /* Default: the size of a message. */
    const char *(*why_unsupported)(size_t size, uint32_t memory); /* NULL if the test can run with these. */
    uint64_t (*unclaimed_limit)(const perf_options *options);     /* Of the client's endpoint. */
    bool has_region;                                              /* And so takes --direct. */
    bool has_live;                                                /* And so takes --lend too. */
    bool has_drive;
    bool has_second_peer; /* The session's `second_peer`. */

    const struct collective *collective; /* For a test on ranks, in place of all but the first three. */
} perf_test;

extern const perf_test latency_test;
extern const perf_test bandwidth_test;
extern const perf_test wake_test;
extern const perf_test mixed_test;
extern const perf_test quiet_test;
extern const perf_test connect_test;
extern const perf_test frames_test;
extern const perf_test scatter_test;
extern const perf_test rpc_test;
extern const perf_test match_test;
extern const perf_test put_test;
extern const perf_test get_test;
extern const perf_test atomic_test;
extern const perf_test batch_test;
extern const perf_test barrier_test;
extern const perf_test bcast_test;
extern const perf_test allreduce_test;
extern const perf_test allgather_test;
extern const perf_test alltoall_test;

/* For tests in which each iteration is one round trip. */
extern const metric round_trip_metrics[];

/* Ends with NULL. */
extern const perf_test *const all_tests[];

/* Returns NULL if there is no such test. */
const perf_test *test_find(const char *name);

#endif
