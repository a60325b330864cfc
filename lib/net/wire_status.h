/* A wire status is the payload of a frame that reports a failure: a status and a reason for people. A refusal is the
 * wire status with which a port turns a caller away. Its format never changes, so that every release can read it. */
#ifndef UCOMM_NET_WIRE_STATUS_H
#define UCOMM_NET_WIRE_STATUS_H

#include "base/failure.h"
#include "net/wire_frame.h"

#define WIRE_STATUS_TEXT_MAX 200
#define WIRE_STATUS_SIZE_MAX (4 + WIRE_STATUS_TEXT_MAX)

/* "libucomm": the word of a hello and of a refusal. */
#define WIRE_MAGIC UINT64_C(0x6d6d6f637562696c)

/* Returns a frame whose payload is `bytes`. */
struct wire_frame wire_status_encode(enum wire_type type, uint64_t word, int status, const char *text,
                                     uint8_t bytes[WIRE_STATUS_SIZE_MAX]);

/* Records "lead: reason". Returns the frame's status if it is in `others`, a list that ends with 0, and otherwise
 * `usual`, so that a peer cannot make us report success or a cancel. */
int wire_status_decode(const struct wire_frame *frame, int usual, const int *others, const char *lead,
                       struct failure *failure);

static inline struct wire_frame refusal_encode(int status, const char *reason, uint8_t bytes[WIRE_STATUS_SIZE_MAX])
{
    return wire_status_encode(WIRE_REFUSAL, WIRE_MAGIC, status, reason, bytes);
}

/* UCOMM_E_NOT_FOUND means that the listener that was wanted is not there. */
int refusal_decode(const struct wire_frame *frame, struct failure *failure);

#endif
