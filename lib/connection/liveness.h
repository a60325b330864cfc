/* Finds a peer that is cut off or frozen, neither of which ends the control socket.
 *
 * The kernel's keepalive keeps TCP segments flowing, and we watch their count. TCP_USER_TIMEOUT would be simpler, but
 * it also ends the connection of a live peer that has not read for a while, and a late write restarts its clock.
 *
 * A tcp link has a socket of its own, which a firewall can cut alone. That is watched in the same way.
 */
#ifndef UCOMM_CONNECTION_LIVENESS_H
#define UCOMM_CONNECTION_LIVENESS_H

#include "link/link.h"
#include "net/hello.h"
#include "net/wire_socket.h"

/* Checks a counter periodically. Silence is measured in checks, not in time, so that a stall of our own loop is not
 * blamed on the peer. */
struct watchdog {
    struct timer timer;
    uint64_t period;
    uint64_t due_tick; /* the time of the next check, in periods */
    uint64_t last_count;
    unsigned silent_checks;
};

struct liveness {
    struct wire_socket *socket;
    struct link *link;
    bool is_relayed;
    struct watchdog segments;
    struct watchdog link_segments;
    struct watchdog frames;
    struct watchdog own_heartbeat;
    const char *cause; /* set, and the socket's on_change queued, once the peer is given up */
};

void liveness_start(struct liveness *liveness, struct wire_socket *socket, struct link *link, const struct hello *ours,
                    const struct hello *theirs);

/* The peer has found the link cut before we have. */
void liveness_take_lost_link(struct liveness *liveness);

/* The shortest round trip that the kernel has seen. 0 if it is unknown, as it is behind a relay. */
uint32_t liveness_round_trip_us(const struct liveness *liveness);

/* Harmless on one that is all zeros. */
void liveness_stop(struct liveness *liveness);

#endif
