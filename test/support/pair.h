// Two connected endpoints, on one worker or in two processes.
#ifndef TEST_PAIR_H
#define TEST_PAIR_H

#include "outcome.h"
#include "process.h"

#define SMALL_SIZE ((size_t)200)   // Sent at once on every link.
#define LARGE_SIZE (300 * KIB + 1) // Announced, and then moved in several fragments, or over tcp in one.

// The conditions of a test. Zero is each field's default.
typedef struct setup {
    loop_driver driver;
    int32_t spin_us;
    uint32_t max_ucx_links;
    size_t size;                     // For the test's own use.
    ucomm_endpoint_options endpoint; // For both sides. Its struct_size need not be set.
} setup;

// It must not move between opening and pair_close().
typedef struct pair {
    setup setup;
    ucomm_context *context; // NULL unless the setup needs one.
    test_loop loop;
    ucomm_listener *listener; // NULL in the second process.
    arrivals accepted;
    ucomm_endpoint *near; // The client on one worker. With two processes, this process's end.
    ucomm_endpoint *far;  // The accepted end on one worker. With two processes, NULL.
    process peer;         // The other process, if there is one.
} pair;

// Opens only the loop.
void pair_prepare(pair *p, const setup *given);

// Adds the listener to a prepared pair, with the pair's endpoint settings. The options may be NULL.
void pair_bind(pair *p, const char *address, const ucomm_listen_options *options);

// pair_prepare(), then pair_bind() on 127.0.0.1.
void pair_listen(pair *p, const setup *given);

// Connects a new `near` and `far` through the listener. Earlier endpoints stay open.
void pair_connect(pair *p);

// The same, through another address of the listener.
void pair_connect_to(pair *p, const char *address);

// pair_listen(), then pair_connect().
void pair_open(pair *p, const setup *given);

// Starts a process that connects to the listener and runs `body` on a pair of its own. `near` is the accepted end.
void pair_connect_remote(pair *p, void (*body)(pair *p));

// pair_listen(), then pair_connect_remote().
void pair_open_remote(pair *p, const setup *given, void (*body)(pair *p));

// Destroys the worker. A second process that has not been waited for must then exit with 0.
void pair_close(pair *p);

// Starts a connect with the pair's endpoint settings. The options may be NULL.
ucomm_endpoint *start_connect(pair *p, const char *address, const ucomm_connect_options *options, outcome *result);

// "host:port" with the port of the pair's listener. The next call overwrites it.
const char *pair_address_via(const pair *p, const char *host);

// A body that sends each message back with its tag, until the connection is over.
void echo_peer(pair *p);

// A body that runs its loop and receives nothing, until the connection is over.
void idle_peer(pair *p);

void check_transfer(place at, test_loop *loop, ucomm_endpoint *from, ucomm_endpoint *to, size_t size);

// Moves a new pattern under a tag of its own, and asserts that every byte arrives.
#define assert_transfer(loop, from, to, size) check_transfer(HERE, loop, from, to, size)
// The same, to an echo_peer() and back.
#define assert_echo(loop, endpoint, size) check_transfer(HERE, loop, endpoint, endpoint, size)

#endif
