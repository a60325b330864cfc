// A peer of checked-in bytes on shared memory. It takes over the UCX end of a real connection.
#ifndef TEST_FORMATS_PACKET_PEER_H
#define TEST_FORMATS_PACKET_PEER_H

#include "records.h"

#define WINDOW 48

const setup *shared_memory_setup(void);

// From now on the peer has the link of the pair's `far`, and the library is `near`.
void take_over_link(pair *p);

// The header may be empty.
void say_packet(pair *p, bytes header, bytes data);
void say_on_link(pair *p, const char *record_name);

// Runs the loop until the library's next frame has come, which must be this record. Notes its "slots", and returns it.
bytes hear_on_link(pair *p, const char *record_name);

// How many packets have come, heard or not.
size_t packet_count(void);

#endif
