// A server with a progress thread, which echoes tagged messages, calls to ECHO_HANDLER, and the byte stream.
#ifndef TEST_THREADS_RESPONDER_H
#define TEST_THREADS_RESPONDER_H

#include "threads.h"

#define ECHO_HANDLER 5

// It must not move while it is open.
typedef struct responder {
    ucomm_worker *worker;
    ucomm_listener *listener;
    char address[UCOMM_ADDRESS_MAX];
    atomic_size_t accepted;
} responder;

// The context and the options may be NULL.
void responder_open(responder *r, ucomm_context *context, const char *address, const ucomm_listen_options *options);

void responder_close(responder *r);

#endif
