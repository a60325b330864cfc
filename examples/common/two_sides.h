/* Runs both sides of a tool on this host, with the listener in a child process. */
#ifndef EXAMPLES_TWO_SIDES_H
#define EXAMPLES_TWO_SIDES_H

#define TWO_SIDES_ADDRESS "127.0.0.1:0"

/*
 * `listen` writes its address to the descriptor and closes it, and `connect` is then given that address. They return
 * exit statuses, as this does. Call it before any context exists: the child could not use libucomm or CUDA otherwise.
 */
int two_sides_run(int (*listen)(const void *arg, int to_parent), int (*connect)(const void *arg, const char *address),
                  const void *arg);

#endif
