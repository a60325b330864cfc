// One message between the device buffers of two processes, whose workers take turns at the test's word. It uses no
// control of the double.
//
// Right after an operation's callback, a receive that has succeeded is checked, and a kernel overwrites the buffer.
// Nothing may write to the buffer from then on, which the next start or duet_close() asserts.
#ifndef TEST_CUDA_DUET_H
#define TEST_CUDA_DUET_H

#include "errand.h"

// A receiver asks for no more than its chunks in flight, and a sender stages no further ahead than that.
#define DUET_SIZE (3 * CHUNKS_IN_FLIGHT * CHUNK)

typedef enum who {
    SELF,
    PEER
} who;

typedef enum stage {
    PARTLY_STAGED, // Some of the payload has arrived, and some has yet to leave the sender's device.
    HANDLES_SENT,  // CUDA IPC: the receiver has yet to read the handles.
    COPY_STARTED,  // The receiver's copy may be running.
    COPY_ENDED,    // The sender has yet to hear of that.
} stage;

typedef struct duet {
    pair pair;
    who sender;
    who receiver;
    bool is_destroyed; // This process's worker.
} duet;

// A first message has gone each way by the path that the setup asks for, which it asserts.
void duet_open(duet *d, const setup *given);

// Starts both operations. The options are for this process's, and may be NULL.
void duet_start(duet *d, who sender, const ucomm_op_options *options);

// Starts only the receive, for a message that an earlier one has left.
void duet_receive_again(duet *d);

// Asserts that both operations are still pending then.
void duet_run_until(duet *d, stage wanted);

// Runs both workers, where they exist, until that side's operation has ended. Returns its status.
int duet_await(duet *d, who side);

// The same for this process's operation, while the peer stands still.
int duet_await_alone(duet *d);

// A whole message, whose path is asserted on both sides.
void duet_assert_transfer(duet *d, who sender);

// Of this process.
const buffer *duet_buffer(void);
ucomm_op_id duet_id(void);
const outcome *duet_outcome(void);

// Frees this process's buffer, and allocates one that holds other bytes and is likely to have the same address.
void duet_replace_buffer(void);

// From now on, this process's buffer is neither checked nor freed.
void duet_expect_fault(void);

// The same, and it faults the context with a kernel, and waits for that.
void duet_fault(void);

void duet_destroy_worker(duet *d);
void duet_close(duet *d);

#endif
