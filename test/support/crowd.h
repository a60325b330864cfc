// Many clients at once, and a server that echoes for all of them.
#ifndef TEST_CROWD_H
#define TEST_CROWD_H

#include "pair.h"

// It must not move while its worker lives.
typedef struct echo_server {
    ucomm_listener *listener;
    size_t capacity; // Of each connection's buffer.
    size_t accepted;
    size_t closed;
} echo_server;

// Listens on 127.0.0.1. Each connection is closed and freed when it ends.
void echo_server_open(echo_server *server, pair *p, size_t capacity);

// Tells the other process of the pair where the server listens.
void echo_server_announce(const echo_server *server, pair *p);

typedef struct crowd {
    pair *pair;
    char address[UCOMM_ADDRESS_MAX];
    size_t count;
    ucomm_endpoint **endpoints;
    outcome *connects;
} crowd;

// An empty crowd, for the server that the other process of the pair announces.
crowd crowd_for_announced_server(pair *p);

// Starts all the connects at once and waits until each has ended. Returns how many succeeded.
size_t crowd_connect(crowd *clients, size_t count);

// All that are connected send a pattern of their own at once, and check its echo.
void crowd_echo(crowd *clients, size_t size);

// Closes them all in good order, which leaves the crowd empty.
void crowd_close(crowd *clients);

// Raises the soft limit on descriptors, or skips the test if the hard limit is too low.
void require_fds(size_t count);

#endif
