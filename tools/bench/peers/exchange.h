/* The tests "latency" and "bandwidth" of ucomm-perf, for a library whose calls block. They exit if they fail. */
#ifndef BENCH_EXCHANGE_H
#define BENCH_EXCHANGE_H

#include "timing.h"

typedef struct library {
    void (*send)(void *data, size_t size);
    void (*receive)(void *data, size_t size);

    /* Optional: a stream, where there is a better way than one call after another. */
    void (*send_many)(void *data, size_t size, uint64_t count);
    void (*receive_many)(void *data, size_t size, uint64_t count);

    /* For exchange_fork(). `listen` writes its address to the descriptor. */
    void (*listen)(const char *link, int to_client);
    void (*connect)(const char *address);
} library;

/* A `receive` need not copy a message that is longer than this out of the library's own memory. */
enum {
    EXCHANGE_COPIED_MAX = 16
};

/* Plays one side, once it is connected. It pins this thread alone, so the library's own run wherever there is room. */
void exchange_play(const library *peer, const plan *wanted, bool is_client);

/* Starts, connects and plays both sides. Returns the exit status. */
int exchange_fork(const library *peer, int argc, char **argv);

#endif
