/* The callers of a secured port that have yet to prove themselves. Anyone can be among them, so what they take is
 * bounded, and a crowd of them cannot keep a good client out:
 *
 * - A caller takes a descriptor and some 220 bytes, until its deadline at most.
 * - A TLS handshake takes 45 to 70 KiB, so only a limited number run at once. The other callers wait, and the latest
 * goes first. A good client that comes after a flood is thus not behind it.
 * - When handshakes or descriptors are short, a caller that has got no further for a while is dropped. It is told to
 *   dial again, in case it is only slow.
 */
#ifndef UCOMM_NET_UNPROVEN_H
#define UCOMM_NET_UNPROVEN_H

#include "core/worker.h"
#include "net/wire_frame.h"

struct unproven {
    ucomm_worker *worker;
    uint64_t timeout;
    void (*proven)(struct unproven *self, int fd, struct tls *tls); /* with a private socket */
    void (*take_note)(struct unproven *self, const struct wire_frame *note);

    /* Each is in the order of arrival there. */
    struct list silent;
    struct list waiting; /* their first bytes have come */
    struct list shaking_hands;
    size_t count;
    size_t handshakes;
    struct task start; /* of a handshake */
    struct timer retry;
};

/* Then set the fields from `timeout` to `take_note`. */
void unproven_init(struct unproven *self, ucomm_worker *worker);

/* Takes over a private socket, unless there is no memory. */
bool unproven_add(struct unproven *self, int fd);

/* Whether those of all ports together have half of the process's descriptors. The rest are for proven peers. */
bool unproven_have_their_share(void);

/* Frees a descriptor, if some caller has got no further for long enough. */
bool unproven_drop_one(struct unproven *self);

/* Whether a caller has sent something that has yet to be read. */
bool unproven_have_events(const struct unproven *self);

/* Hangs up on them all. */
void unproven_clear(struct unproven *self);

#endif
