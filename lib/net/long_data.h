/* Long DATA frames on the socket link. A system call for each 64 KiB costs a third of a socket's bandwidth, but a
 * buffer for a whole long frame would be too much for each of 10,000 connections. So neither side has one:
 *
 * - The writer makes a frame only as long as the kernel has room for, since it must copy what the kernel leaves.
 * - The reader hands a frame up in pieces, each as a DATA of its own, and reads them straight into their buffer.
 *
 * The kernel touches a user's buffer only during a call, so an operation can give up in mid-frame on either side.
 */
#ifndef UCOMM_NET_LONG_DATA_H
#define UCOMM_NET_LONG_DATA_H

#include "net/wire_frame.h"

/* All zeros is a new one. */
struct long_data {
    struct wire_frame unread; /* the header of the frame that is coming in pieces, with the length that is left */
    int low_water;            /* the socket's SO_RCVLOWAT, or 0 for the default */
    unsigned empty_looks;
    bool has_just_ended; /* the last read ended such a frame */
    bool has_long_rest;
};

/* The longest payload to write now, from WIRE_PAYLOAD_MAX to WIRE_LONG_DATA_MAX. */
size_t long_data_longest(int fd);

/* Call with what the kernel has left of a write, and with 0 once that has gone or is dropped. */
void long_data_note_rest(struct long_data *self, size_t size);

/* For a reader that spins, in mid-frame: whether a read is worth it yet. The socket may then not wake a sleeper before
 * long_data_stop_batching. */
bool long_data_has_batch(struct long_data *self, int fd);
void long_data_stop_batching(struct long_data *self, int fd);

#endif
