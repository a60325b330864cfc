/* The two sides of a run. Each leaves its outcome in the session. */
#ifndef PERF_ROLES_H
#define PERF_ROLES_H

#include "session.h"

/* Connects, measures each size and prints the results. */
void client_run(session *run, const char *address);

/* Binds the address, which `run->listener` then tells. */
bool server_listen(session *run, const char *address);

/* Serves the first client, until it closes. */
void server_run(session *run);

#endif
