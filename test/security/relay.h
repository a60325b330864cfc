// A thread that stands between two stream sockets, and copies bytes both ways.
#ifndef TEST_SECURITY_RELAY_H
#define TEST_SECURITY_RELAY_H

#include "support/support.h"

#include <stdatomic.h>

// It must not move while it runs.
typedef struct relay {
    int listener; // It accepts one caller here.
    int onward;
    pthread_t thread;
    atomic_bool damages;       // Flips a bit in the next bytes that go onward.
    atomic_size_t descriptors; // That it has seen, and passed on.
} relay;

// Takes over both sockets.
void relay_start(relay *r, int listener, int onward);

// Waits until one side has hung up.
void relay_finish(relay *r);

#endif
