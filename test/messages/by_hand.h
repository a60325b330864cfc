// A peer that follows docs/wire.md by hand on the socket link, and shares no code with the library.
#ifndef TEST_MESSAGES_BY_HAND_H
#define TEST_MESSAGES_BY_HAND_H

#include "support/messages.h"

enum frame_type {
    HELLO = 1,
    LINK_READY = 5,
    EAGER = 64,
    RTS = 65,
    CTS = 66,
    GRANT = 68,
    DATA = 69,
    WITHDRAW = 70,
    CREDIT = 72,
    SEAL = 73,
    EAGER_WITH_ENVELOPE = 74,
    ENVELOPE = 75,
    PUSH = 77,
    RPC_ACK = 80,
    RPC_CANCEL = 81,
    REWIND = 83,
    REWOUND = 84,
    CREDIT_REQUEST = 85,
    CREDIT_RECALL = 86,
    CREDIT_RETURN = 87,
    CTS_IPC = 88,
    EXTENTS = 89,
    COPIED = 90
};

enum lane {
    TAGGED,
    REQUESTS,
    REPLIES,
    BYTES
};

#define RTS_SIZE 21

// In the first word of an EAGER_WITH_ENVELOPE.
#define HAS_FRAMES (UINT32_C(1) << 31)
#define HAS_TIMEOUT (UINT32_C(1) << 30)

typedef struct hand_made {
    pair *pair;
    ucomm_endpoint *endpoint; // The library's end.
    uint64_t first_credit;    // From the library's hello.
    int fd;
    enum lane lane; // On which it writes and reads.
} hand_made;

// Dials the pair's listener. Its hello leaves the library too little credit for any eager message.
hand_made connect_by_hand(pair *p);

void put(uint8_t *to, size_t size, uint64_t number);
uint64_t get(const uint8_t *from, size_t size);

void write_frame(const hand_made *peer, enum frame_type type, uint64_t word, const void *payload, size_t length);

typedef struct heard_frame {
    enum frame_type type;
    uint64_t word;
    size_t length;
    const uint8_t *payload; // In scratch memory.
} heard_frame;

// Runs the loop until a frame has come on the peer's lane.
heard_frame await_any_frame(const hand_made *peer);

// Runs the loop until a frame of that type has come on the peer's lane, and skips all others.
heard_frame await_frame(const hand_made *peer, enum frame_type type);

#endif
