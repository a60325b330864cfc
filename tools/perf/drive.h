/* The ping-pong of the test "latency", for programs that do not answer from a callback. See --drive. */
#ifndef PERF_DRIVE_H
#define PERF_DRIVE_H

#include "session.h"

/* Plays one side's half of the round, in the way that the session's `drive` names. */
void drive_ping_pong(session *run, bool is_client);

#endif
