// A member in a process of its own. It echoes on all of its connections, and runs the tasks that the test orders.
#ifndef TEST_RDMA_CLUSTER_NODE_H
#define TEST_RDMA_CLUSTER_NODE_H

#include "member.h"

typedef struct node {
    process process;
    char address[UCOMM_ADDRESS_MAX];
    char ucx_version[32];
} node;

// A task's arguments, and the connection that it is about, if any.
typedef struct order {
    size_t number;
    char address[UCOMM_ADDRESS_MAX];
    uint8_t key[UCOMM_KEY_SIZE];
    ucomm_endpoint *endpoint; // The hub gives its own end, and the task gets the node's.
} order;

// It runs in the node, where it may assert. `self->pair.peer` is the hub's process.
typedef size_t node_task(member *self, const order *given);

// The node has the hub's setup, except for max_ucx_links, and this process's environment.
void node_start(node *n, const member *hub);

// The same, with both of the node's limits on locked memory lowered before it uses the library.
void node_start_limited(node *n, const member *hub, rlim_t memlock);

// The node destroys its worker and must exit with 0.
void node_finish(node *n, member *hub);

// Starts a task. node_result() runs the hub's loop until the task has ended, and returns its result.
void node_order(node *n, node_task *task, order given);
size_t node_result(node *n, member *hub);
size_t node_run(node *n, member *hub, node_task *task, order given);

// An order with the address of the hub, or of a node.
order order_towards(const member *hub, size_t number);
order order_towards_node(const node *n, size_t number);

// Has the node connect to the hub, and returns the hub's end.
ucomm_endpoint *node_connect(node *n, member *hub);

// Tasks.
size_t dial_and_await(member *self, const order *given); // `number` connects to `address`, at once.
size_t close_by_force(member *self, const order *given);

#endif
