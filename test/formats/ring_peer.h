// A peer of checked-in bytes on shared memory. A real worker sets the link up and then never runs again, and the peer
// takes over its end of the rings.
#ifndef TEST_FORMATS_RING_PEER_H
#define TEST_FORMATS_RING_PEER_H

#include "records.h"

#define HEADER_SIZE 16

// The layout of a ring.
enum {
    RING_AT_SLEEP = 0,
    RING_AT_TAKEN = 128,
    RING_AT_SLOTS = 256,
    RING_AT_SEGMENTS = 8448,
    RING_SLOTS = 64,
    SLOT_SIZE = 128,
    SLOT_AT_HEADER = 8,
    SLOT_AT_REST = 24,
    SLOT_REST_MAX = 104,
    SEGMENT_SIZE = 32896,
    SEGMENT_REST_MAX = 32768,
    RING_SIZE = RING_AT_SEGMENTS + RING_SLOTS * SEGMENT_SIZE
};

// The values of a ring's `sleep`.
enum {
    AWAKE,
    AWAITS_PACKET,
    AWAITS_ROOM_TOO
};

enum {
    PEER_IN_THIS_PROCESS = 0,
    PEER_SEEMS_ANOTHER_PROCESS = 1, // CUDA IPC needs that.
    LIBRARY_SLEEPS = 2,             // Otherwise it spins forever.
};

// Opens a pair whose only endpoint, `near`, is connected to the peer. There is one peer at a time.
void ring_peer_open(pair *p, unsigned flags);
void ring_peer_close(pair *p);

// Opens such a pair on the memfd link instead. The library spins forever, and descriptors can be passed.
void memfd_peer_open(pair *p);

// The first returns one that the library has passed already. The second closes `fd`, and returns its number.
int hear_descriptor(void);
uint64_t say_descriptor(int fd);

uint8_t *ring_read_by_library(void);
uint8_t *ring_read_by_peer(void);
uint32_t ring_load(const uint8_t *ring, size_t at);
void ring_store(uint8_t *ring, size_t at, uint32_t value);

// Each waits for a free slot, and wakes the library if it has asked for that. The last is told the slot's word.
void say_on_link(pair *p, const char *record_name);
void say_packet(pair *p, bytes packet);
void say_slot(pair *p, uint64_t word, bytes packet);

// The word for the peer's next packet.
uint64_t next_slot_word(size_t rest_size, size_t segment);

// Each runs the loop until the library's next frame has come, and returns it. The first asserts that it is this record.
bytes hear_on_link(pair *p, const char *record_name);
bytes hear_any_frame(pair *p);

// How many of the library's packets the peer has yet to take.
size_t count_unheard_packets(void);

// Rings the doorbell if the library's `sleep` is at least this.
void wake_library_if(uint32_t sleep);

// How often the library has rung.
size_t count_doorbells(void);

#endif
