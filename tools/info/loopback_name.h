/*
 * Explains a host name that gives only loopback. Debian and Ubuntu map the host's own name to 127.0.1.1, so a listener
 * on that name serves no other host. Each function returns advice, which the next call overwrites, or NULL.
 */
#ifndef INFO_LOOPBACK_NAME_H
#define INFO_LOOPBACK_NAME_H

/* `given` is the address that it was asked to listen on, and `bound` the one that it got. */
const char *loopback_name_of_listener(const char *given, const char *bound);

/* These wait for the resolver for at most a second. Call them after any fork. */
const char *loopback_name_of_this_host(void);
const char *loopback_name_of_peer(const char *address);

#endif
