// A worker with a listener and many connections. The test's own is called the hub, and those in other processes nodes.
#ifndef TEST_RDMA_CLUSTER_MEMBER_H
#define TEST_RDMA_CLUSTER_MEMBER_H

#include "rdma/cell.h"
#include "rdma/fixture.h"

#define MEMBER_ENDS_MAX 512
#define LONG_ECHO (200 * KIB + 1) // Above the eager limit.
#define CROWD_PATIENCE_MS 120000  // For a burst of connects, which emulation makes slow.

// A node sends each message back, unless it has one of these tags.
#define TAG_DROPPED UINT64_C(0)      // It is received and counted.
#define TAG_HELD (UINT64_C(1) << 63) // It waits for a task to receive it.

// It must not move between member_open() and member_close().
typedef struct member {
    pair pair;
    bool echoes;
    size_t dropped;
    size_t count;                          // Of the connections that have come up, in either direction.
    ucomm_endpoint *ends[MEMBER_ENDS_MAX]; // NULL once closed.
    tally connects;
    size_t connects_started;
    char connect_failure[512];
} member;

// RDMA, tcp and the socket link are permitted, so that a fallback shows with its reason.
extern const setup patient_links; // RDMA has all the time that emulation needs.
extern const setup default_links; // It has the default link_timeout_ms.

void member_open(member *m, const setup *given);
void member_close(member *m);
const char *member_address(const member *m);

// Starts so many connects at once.
void member_dial(member *m, const char *address, size_t count);

// Runs the loop until all of the member's connects have succeeded, and `total` connections have come up.
void member_await(member *m, size_t total);

// member_dial() and member_await() for one connection.
ucomm_endpoint *member_connect(member *m, const char *address);

// Closes the endpoint, in good order unless the flags say otherwise, and returns the status of the close.
int member_drop(member *m, ucomm_endpoint *endpoint, uint64_t flags);

// Starts a connect, and gives it so many turns of the loop. `connected` then shows whether it got through.
ucomm_endpoint *member_begin_handshake(member *m, const char *address, size_t turns, outcome *connected);

// A short and a long message come back from the node at the other end.
#define assert_echoes(hub, endpoint) check_echoes(HERE, hub, endpoint)

// The link is RDMA, no fallback is counted, and assert_echoes() holds.
#define assert_healthy(hub, endpoint) check_healthy(HERE, hub, endpoint)

// The link is tcp, for a reason that contains the facts, and that counts as a fallback.
void assert_fell_back(const ucomm_endpoint *endpoint, const char *facts);

uint64_t worker_fallbacks(const member *m);

void check_echoes(place at, member *hub, ucomm_endpoint *endpoint);
void check_healthy(place at, member *hub, ucomm_endpoint *endpoint);

#endif
