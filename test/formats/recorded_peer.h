// A peer that is nothing but the checked-in bytes. What it hears must be them too.
#ifndef TEST_FORMATS_RECORDED_PEER_H
#define TEST_FORMATS_RECORDED_PEER_H

#include "records.h"

// The endpoint options that the records' hellos have.
const setup *recorded_setup(void);

// A socket of the peer's, and the library that it talks to.
typedef struct wire {
    pair *pair;
    int fd;
} wire;

wire wire_dial(pair *p, uint16_t port);
wire wire_accept(pair *p, int listening_fd);

void say_bytes(wire w, bytes said);
void say(wire w, const char *record_name);

// Runs the loop until the library's next frame has come, which must be this record. Returns the frame.
bytes hear(wire w, const char *record_name);
bytes hear_anything(wire w);

// Closes the socket once the library has closed its end, having said no more.
void hear_hangup(wire w);

// The handshake, for the socket link.
void greet_as_client(wire w);
void greet_as_listener(wire w);

// Each opens a pair with one endpoint, `near`, which is connected to the peer.
wire open_as_client(pair *p);
wire open_as_listener(pair *p, const ucomm_connect_options *options, plain_port *port);

// As open_as_client(), with other credit in the peer's hello.
wire open_as_client_offering(pair *p, uint64_t unclaimed_limit, uint64_t first_credit);

// Closes the socket and the pair.
void wire_close(wire w);

#endif
