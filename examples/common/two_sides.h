/* Runs both sides of a tool on this host, with the listener in a child process. */
#ifndef EXAMPLES_TWO_SIDES_H
#define EXAMPLES_TWO_SIDES_H

#define TWO_SIDES_ADDRESS "127.0.0.1:0"

/* `listen` writes its address to the descriptor and closes it, and `connect` then gets that address. Both return an
 * exit status, as this function does. Call it before any context exists, or the child cannot use libucomm or CUDA. */
int two_sides_run(int (*listen)(const void *arg, int to_parent), int (*connect)(const void *arg, const char *address),
                  const void *arg);

#endif
