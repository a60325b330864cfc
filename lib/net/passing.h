/* Descriptors that are passed over a Unix socket. Each rides on a frame of its own, and both sides number them from 1
 * in the order sent. Some later frame, on the socket or on the link, names the number and says what it is for. */
#ifndef UCOMM_NET_PASSING_H
#define UCOMM_NET_PASSING_H

#include "base/byte_queue.h"

#include <sys/types.h>

/* All zeros is one that has passed nothing. */
struct passing {
    uint64_t sent;
    uint64_t received;
    uint64_t marked;
    uint64_t fleeting; /* the number of one that is closed as soon as it comes, and so may use the program's reserve */
    struct byte_queue unclaimed;
};

/* Sends all of a short frame, or nothing. Returns 0 or an errno value. The caller keeps `fd`. */
int passing_send(struct passing *passing, int socket, const void *frame, size_t size, int fd);

/* As recv. A descriptor that there is no room for is dropped, and its claim fails. */
ssize_t passing_receive(struct passing *passing, int socket, void *bytes, size_t size);

/* Returns a private descriptor, or -1. */
int passing_claim(struct passing *passing, uint64_t number);

/* The first is for each descriptor's frame, in order. The second closes the unclaimed ones that have that mark. */
void passing_mark_next(struct passing *passing, uint64_t mark);
void passing_drop(struct passing *passing, uint64_t mark);

void passing_clear(struct passing *passing);

#endif
