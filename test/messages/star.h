// A server and its clients, each with a worker of its own on this thread, under the stopped mock clock. A client that
// the test leaves out of a run has stalled.
#ifndef TEST_MESSAGES_STAR_H
#define TEST_MESSAGES_STAR_H

#include "support/messages.h"
#include "support/stepped.h"
#include "support/timing.h"

#define STAR_CLIENTS 5

// It must not move while it is open.
typedef struct star {
    pair server;
    pair clients[STAR_CLIENTS]; // Each one's end is its `near`.
    ucomm_endpoint *accepted[STAR_CLIENTS];
    ucomm_endpoint *any;
} star;

// The setup needs NO_SPIN. `memory_limit` is the server's.
void star_open(star *s, const setup *given, const char *memory_limit);
void star_close(star *s);

// Another connection from that client's worker. The server's end is `server.accepted.last`.
ucomm_endpoint *star_connect(star *s, size_t client);

// Many endpoints on one new connection from that client's worker.
void star_connect_many(star *s, size_t client, ucomm_endpoint **near, ucomm_endpoint **far, size_t count);

// Sets of clients.
#define CLIENT(index) (1U << (index))
#define NO_CLIENT 0U
#define ALL_CLIENTS ((1U << STAR_CLIENTS) - 1)

// These run the server and those clients. The first returns the time that has passed.
uint64_t star_run_until(star *s, unsigned clients, const size_t *count);
void star_run_for(star *s, unsigned clients, uint64_t span);

#define star_await(s, clients, result, expected)                                                                       \
    (star_run_until(s, clients, &(result)->calls), assert_ended(result, expected))

// Lets what the client has posted leave, while the server does not run.
void star_run_client(star *s, size_t client);

ucomm_counters star_counters(const star *s);

#endif
