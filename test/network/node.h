// Processes that use the library on a test's hosts. The test's own process only directs them, because UCX remembers the
// namespaces that a process was in.
#ifndef TEST_NETWORK_NODE_H
#define TEST_NETWORK_NODE_H

#include "hosts.h"
#include "support/support.h"

// Hosts 1 and 2 on a switch: see host_plug().
typedef struct network {
    test_host network_switch, server, client;
} network;

#define SERVER_ADDRESS "192.0.2.1:7000"

// Skips the running test if hosts cannot be made here.
void require_hosts(void);

// Calls require_hosts().
network network_create(void);

// Where and how a node runs. Zero is each field's default.
typedef struct node_plan {
    test_host host;
    uid_t user;
    char address[UCOMM_ADDRESS_MAX]; // To listen at (default ":7000") or to connect to (default SERVER_ADDRESS).
    ucomm_endpoint_options endpoint;
    uint32_t connect_timeout_ms; // Default 10 s.
    bool shares_dev_shm;         // With the test's process.
    int own_namespaces;          // CLONE_NEWIPC and CLONE_NEWPID, or-ed.
} node_plan;

// The pair has its loop open, and its `peer` is the test's process.
typedef void (*node_body)(pair *p, const node_plan *plan);

void node_start(process *node, const node_plan *plan, node_body body);

// Starts a node, and asserts that its body's assertions hold.
void node_run(const node_plan *plan, node_body body);

// For a body: listens, and then meets the test's process.
void node_listen(pair *p, const node_plan *plan);

// For a body: starts a connect.
ucomm_endpoint *node_connect(pair *p, const node_plan *plan, outcome *connected);

// What one side saw of a connection.
typedef struct view {
    int link;
    char reason[512], transports[128], peer_address[UCOMM_ADDRESS_MAX];
} view;

typedef struct attempt {
    outcome connected;
    view client, server;
} attempt;

// Connects a new client to a new server. If that succeeds, it asserts that messages are echoed and that both close.
attempt try_connection(const node_plan *server, const node_plan *client);

void check_link(place at, const attempt *tried, int link, const char *reason);

// The connection came up on that link, and the reason that each side gives contains `reason`.
#define assert_link(tried, link, reason) check_link(HERE, tried, link, reason)

#endif
