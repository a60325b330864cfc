// Ways to harm one connection between the hub and a node. Each checks what happens to that connection alone.
#ifndef TEST_RDMA_CLUSTER_FAULTS_H
#define TEST_RDMA_CLUSTER_FAULTS_H

#include "node.h"
#include "support/stepped.h"

// Returns once a long message is moving. Until transfer_resume(), the node does not run its loop.
void transfer_begin(guarded *op, member *hub, node *n, ucomm_endpoint *endpoint, bool hub_sends);

// The node goes on, with a forced close if `closes`, and asserts that its own operation fails.
void transfer_resume(member *hub, node *n, bool closes);

// The hub's operation ends with that status, and nothing is written to its buffer afterwards.
void transfer_end(guarded *op, member *hub, int expected);

// The node gets direct access to a region and stops running its loop, so the hub's revoke breaks the connection. Then
// the node puts again, before it has heard of either, and the region must stay as it is.
void cut_off_by_a_revoke(member *hub, node *n, ucomm_endpoint *endpoint);

// A task, which the hub can call too. It gives a connect to `address` `number` turns of the loop, and then closes it by
// force. Returns whether the connect had got through.
size_t abandon_a_connect(member *self, const order *given);

// More turns than any handshake takes.
#define HANDSHAKE_TURNS_MAX 200

#endif
