// Endpoints that share a connection through UCOMM_CONNECT_REUSE, between two stepped workers.
#ifndef TEST_CONNECTIONS_SIBLINGS_H
#define TEST_CONNECTIONS_SIBLINGS_H

#include "support/stepped.h"

typedef struct ends {
    ucomm_endpoint *near; // The client's.
    ucomm_endpoint *far;
} ends;

// Options of a connect that asks for reuse: REUSE(.timeout_ms = 5).
#define REUSE(...) OPTIONS(connect, .flags = UCOMM_CONNECT_REUSE, __VA_ARGS__)

// Starts a connect to the server's listener. NULL options ask for reuse.
ucomm_endpoint *start_sibling(stepped *s, const ucomm_connect_options *options, outcome *connected);

// Connects to any address that leads to the server, with those options, and waits for both ends.
ends connect_ends(stepped *s, const char *address, const ucomm_connect_options *options);

// The same for the server's listener, with reuse.
ends connect_sibling(stepped *s);

// stepped_listen(), then `count` of connect_sibling().
void siblings_open(stepped *s, const setup *given, ends *siblings, size_t count);

// Runs both workers until *count reaches `target`, and asserts that it is no more.
void check_stepped_count(place at, stepped *s, const size_t *count, size_t target);
#define stepped_await_count(s, count, target) check_stepped_count(HERE, s, count, target)

bool share_a_socket(const ucomm_endpoint *one, const ucomm_endpoint *other);

// Moves a small message one way and a large one back, and asserts that every byte arrives.
void check_works(place at, stepped *s, ends e);
#define assert_works(s, e) check_works(HERE, s, e)

// Closes both ends in good order, the client's first.
void close_ends(stepped *s, ends e);

#endif
