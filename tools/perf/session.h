/*
 * One side of a run: its connection, its buffers, and how it fails.
 *
 * The listener greets each connection. The client then asks for one round after another, each a number of iterations
 * at one size; the listener says when it is ready, and both run their half of the test. The client's close ends it all.
 * A side that fails sends the other its reason, and closes.
 */
#ifndef PERF_SESSION_H
#define PERF_SESSION_H

#include "common/buffer.h"
#include "options.h"

#include <ucomm.h>

enum {
    TAG_DATA,    /* The test's own messages. */
    TAG_CONTROL, /* The greeting, requests and "ready". */
    TAG_FAILURE  /* Why the other side gave up. */
};

enum {
    MAX_WINDOW = 64,     /* The most messages that a test keeps in flight. */
    TEST_NAME_MAX = 16,  /* With its terminator. */
    PROBLEM_MAX = 512,   /* With its terminator. */
    MAX_LAPS = 2,        /* The most parts of a round that are timed apart. */
    MAX_FINDINGS = 4,    /* The most figures of a round that are not its times. */
    PROTOCOL_VERSION = 4 /* Of what the two sides of ucomm-perf say to each other. */
};

/* What the client asks for. On the wire the numbers are little-endian. */
typedef struct round_request {
    uint32_t version;
    uint32_t memory;
    uint64_t size;
    uint64_t iterations;
    uint32_t verify;
    uint32_t direct;
    uint16_t live;
    uint16_t lend;
    uint32_t drive;
    uint64_t parameter;
    char test[TEST_NAME_MAX];
} round_request;

typedef struct session {
    const perf_options *options;
    ucomm_worker *worker;
    ucomm_listener *listener;
    ucomm_endpoint *peer;        /* NULL before the connection, and once it is being closed. */
    ucomm_endpoint *second_peer; /* The next connection to the same side, if there is one. */
    ucomm_group *group;          /* Only in a collective test, which uses a session just for the report. */
    char problem[PROBLEM_MAX];   /* The first thing that went wrong, or "". */
    char peer_problem[PROBLEM_MAX];

    /* The round that is running. */
    const struct perf_test *test;
    size_t size;
    uint64_t iterations;
    uint64_t parameter;
    bool verify;
    bool live;
    bool lend;
    bool direct;
    uint32_t drive;
    ucomm_op_options data_options;
    size_t buffer_size;
    buffer buffers[MAX_WINDOW];
    struct lender *lender;
    uint64_t first_seed; /* It changes with each round, so that stale data fails the check. */
    double started_at;
    double laps[MAX_LAPS];
    double findings[MAX_FINDINGS]; /* The client's, for its test's metrics. */
} session;

/* The flags for a buffer of buffer.h, on which no CUDA work is ever left running. */
static inline uint32_t buffer_flags(uint32_t memory)
{
    return memory == UCOMM_MEMORY_CUDA ? UCOMM_BUFFER_READY : 0;
}

/* Turns host order into that of the wire, and back. */
void request_swap_byte_order(round_request *request);

/* The clock starts with the round. A test that prepares first, or that times several laps, starts it again. */
void session_start_clock(session *self);
void session_stop_clock(session *self, size_t lap);

/* Makes the worker. The session is to be closed even if this fails. */
bool session_open(session *self, const perf_options *options);

/* Frees it all, and returns the exit status. The problem stays readable. */
int session_close(session *self);

void session_stop_listening(session *self);

/* Fails for a local reason, and sends the reason to the other side. Pending operations complete soon after. */
void session_fail(session *self, const char *problem);

/* Answers the other side's close. The outcome is the reason that it sent, or else `problem`, which may be "". */
void session_peer_closed(session *self, const char *problem);

/* These take a call's status and an operation's result. They return true if the session can go on. */
bool session_call_ok(session *self, int status);
bool session_result_ok(session *self, const ucomm_result *result);

/* The same, for what the calls of buffer.h return. */
bool session_no_problem(session *self, const char *problem);

/* A callback for an operation that matters only if it fails. Its argument is the session. */
void session_on_result(const ucomm_result *result, void *self);

/* Runs the worker until nothing is pending. Returns true if all went well. */
bool session_wait(session *self);

/* Sends a control message, which must stay in place until the next wait. */
bool session_tell(session *self, ucomm_endpoint *peer, const void *message, size_t length);

/* Sets up the next round. */
bool session_prepare(session *self, const struct perf_test *test, const round_request *request);

/*
 * What tests move their data with. `number` tells the messages of a round apart: with --verify or --live it decides
 * the bytes that session_fill() and session_send() write, and that session_check() and session_received() expect.
 */
bool session_fill(session *self, buffer *message, uint64_t number);
bool session_check(session *self, buffer *message, uint64_t number);
void session_send(session *self, buffer *message, uint64_t number, ucomm_callback callback, void *arg);
void session_recv(session *self, buffer *message, ucomm_callback callback, void *arg);
bool session_length_ok(session *self, const ucomm_result *result);
bool session_received(session *self, const ucomm_result *result, buffer *message, uint64_t number);

#endif
