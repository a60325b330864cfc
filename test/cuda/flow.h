// One payload from `near` to `far` on one worker, by any of the calls that can name a stream.
#ifndef TEST_CUDA_FLOW_H
#define TEST_CUDA_FLOW_H

#include "kernel.h"

typedef enum way {
    BY_MESSAGE, // ucomm_send() and ucomm_recv()
    BY_FRAMES,  // ucomm_sendv() and ucomm_recvv()
    BY_ANY,     // A receive from any endpoint.
    BY_CLAIM,   // A probe, and ucomm_claim_recv()
    BY_BYTES,   // ucomm_write() and ucomm_read()
    BY_HANDLER, // ucomm_send_to_handler(), and a handler that claims
    BY_REQUEST, // The same with ucomm_call(), which gets an empty reply.
    BY_REPLY,   // ucomm_reply(), to a ucomm_call() with an empty request
    WAYS
} way;

typedef enum role {
    SENDER,
    RECEIVER,
    ROLES
} role;

typedef struct party {
    buffer buffer;
    ucomm_op_options options; // For the operation that is given the buffer.
    ucomm_op_id id;
    size_t starts; // That operation may have to wait for a claim or a request.
    int start_status;
    outcome ended;
} party;

// It must not move between flow_open() and flow_close().
typedef struct flow {
    pair pair;
    way way;
    party parties[ROLES];
    party *own; // The one whose options name the stream.
    party *other;
    cudaStream_t stream;
    kernel *kernel;
    buffer aside; // What the kernel reads for a sender, or writes for a receiver.
    uint64_t call;
} flow;

// Connects, and makes the buffers: the one at `at` for the party with that role, and a host buffer for the other.
void flow_open(flow *f, const setup *given, way by, role own, placement at);

void flow_start_parties(flow *f);

// Starts a kernel on the own party's stream, or else on the legacy one, and then both parties. The kernel ends by
// writing what is to be sent, or by reading what the receive will overwrite, so a party that does not wait for it
// spoils the data. Returns when the own one is waiting.
void flow_start(flow *f);

// Finishes the kernel, and asserts that both parties succeed and that all data is right.
void flow_finish(flow *f);

// Ends the kernel if it still runs, and the worker if it still lives. Both parties must have ended, once.
void flow_close(flow *f);

// Destroys the worker, and nothing else.
void flow_destroy_worker(flow *f);

ucomm_endpoint *flow_own_endpoint(const flow *f);

// Opens a flow of device memory for each way and role, and has `play` take it as far as flow_close().
void for_every_flow(const setup *given, void (*play)(flow *f));

#endif
