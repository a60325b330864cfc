/* What session_send(), session_recv() and session_received() do with --lend. A shared pool replaces the buffers. */
#ifndef PERF_LEND_H
#define PERF_LEND_H

#include "session.h"

/* Makes a pool for that many of the round's messages, unless there is one of that size. */
bool lend_prepare(session *run, size_t blocks);

/* Nothing may be pending. It is harmless if there is no pool. */
void lend_free(session *run);

/* Waits for a block if it must, fills it and lends it. Messages leave in the order of the calls. */
void lend_send(session *run, uint64_t number, ucomm_callback callback, void *arg);

void lend_recv(session *run, ucomm_callback callback, void *arg);

/* Checks the message in place, and releases it. */
bool lend_received(session *run, const ucomm_result *result, uint64_t number);

#endif
