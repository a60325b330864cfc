/* Gets from an address to a connected socket: resolves it, races the results, and if asked starts over.
 *
 * Each result gets a head start on the next, so the best one wins if it answers, and one that swallows packets costs
 * only that head start. On a secured context, the socket that wins must then prove itself, or the race goes on.
 */
#ifndef UCOMM_NET_DIALER_H
#define UCOMM_NET_DIALER_H

#include "net/address.h"
#include "net/authentication.h"

struct dialer {
    struct engine *engine;
    struct tls_context *tls; /* NULL unless it is secured */
    struct address address;
    uint64_t deadline; /* optional: it shortens the head starts, but enforcing it is the owner's job */
    bool retries;
    void (*done)(void *owner, int fd, struct tls *tls); /* with a private socket, or with -1 and `failure` set */
    void *owner;

    struct resolution *resolution; /* while the name is being resolved */
    struct address_list untried;   /* in this round */
    struct list attempts;
    struct timer head_start;
    struct timer round; /* begins the next round, or ends the last */
    uint64_t pause;
    struct authentication authentication; /* of the winner, while its `engine` is set */
    struct task authenticate;
    char reached_host[UCOMM_ADDRESS_MAX];
    bool was_turned_away;   /* by a listener that had no room, before either side had proved itself */
    struct failure failure; /* the most informative one of this round */
    bool is_refused;        /* in this round, by any host */
    bool is_gone;           /* the kernel of a worker address's first host has said that nothing listens there */
    bool is_forbidden;      /* by the mode of a Unix socket, or of its folder */
    bool was_cut_off;       /* see dialer_has_found_cut */
};

/* The fields from `engine` to `owner` must be set. */
void dialer_start(struct dialer *dialer);

/* Goes on dialling, if the socket that `done` was given did not reach the listener. It may call `done`. */
void dialer_resume(struct dialer *dialer, const struct failure *failure);

void dialer_stop(struct dialer *dialer);

static inline bool dialer_is_authenticating(const struct dialer *dialer)
{
    return dialer->authentication.engine != NULL;
}

/* For an owner that has last words for a listener which has not answered yet. If our own part of the TLS handshake is
 * over, this calls `done`. Otherwise it hangs up, and leaves the note in clear unless that is NULL. */
void dialer_stop_waiting(struct dialer *dialer, const struct wire_frame *note);

/* Whether a worker address's first host has not answered, or not at the first try. */
bool dialer_has_found_cut(const struct dialer *dialer);

/* Whether an attempt has ended that the loop has yet to handle. */
bool dialer_has_news(const struct dialer *dialer);

/* What it waits for, when it is not resolving. */
static inline const char *dialer_awaited(const struct dialer *dialer)
{
    if (dialer_is_authenticating(dialer)) {
        return "the listener to prove itself, by running its loop";
    }
    return dialer->address.is_unix ? "the listener to take the connection" : "the host to take the TCP connection";
}

static inline bool dialer_is_resolving(const struct dialer *dialer)
{
    return dialer->resolution != NULL && list_is_empty(&dialer->attempts);
}

#endif
