/*
 * The tests "latency" and "bandwidth" of ucomm-perf, for a library whose calls block. "live-latency" and
 * "live-bandwidth" are the same with --live. They exit if they fail.
 */
#ifndef BENCH_EXCHANGE_H
#define BENCH_EXCHANGE_H

#include "timing.h"

enum {
    EXCHANGE_WINDOW = 64,    /* The most messages in flight. */
    EXCHANGE_COPIED_MAX = 16 /* A `receive` that is never live need not copy a longer message out of the library. */
};

typedef struct library {
    void (*send)(void *data, size_t size);
    void (*receive)(void *data, size_t size);

    /* Optional: nonblocking calls, with which a stream keeps a window. `place` is an index into that window. */
    void (*start_send)(size_t place, void *data, size_t size);
    void (*start_receive)(size_t place, void *data, size_t size);
    void (*finish)(size_t place);

    /* Optional: the library's own blocks, in which messages are then written and read. */
    void *(*allocate)(size_t size);
    void (*give)(void *block);
    const void *(*take)(void);
    void (*release)(const void *block);

    /* For exchange_fork(). `listen` writes its address to the descriptor. */
    void (*listen)(const plan *wanted, int to_client);
    void (*connect)(const plan *wanted, const char *address);
} library;

/* Plays one side, once it is connected. It pins this thread alone, so the library's own run wherever there is room. */
void exchange_play(const library *peer, const plan *wanted, bool is_client);

/* Starts, connects and plays both sides. Returns the exit status. */
int exchange_fork(const library *peer, int argc, char **argv);

#endif
