// Holds a peer at a place where a signal at a random time almost never lands, so that the supervisor can kill or stop
// it there. ring_traps.c and handshake_traps.c find the places.
#include <stdatomic.h>
#include <unistd.h>

#include "peer.h"

static bool wants(unsigned trap, enum aim aim)
{
    return trap < TRAP_HAS_PEER && trap >> aim & 1 && (!(trap & TRAP_SPARES_SURVIVORS) || self.index >= SURVIVORS);
}

bool trap_is_wanted(enum aim aim)
{
    return wants(board->trap, aim);
}

void trap_spring(enum aim aim)
{
    unsigned trap = board->trap;
    if (!wants(trap, aim)) {
        return;
    }
    _Atomic unsigned *trapped_at = &board->peers[self.index].trapped_at;
    *trapped_at = 1U << aim;
    if (atomic_compare_exchange_strong(&board->trap, &trap, TRAP_HAS_PEER + (unsigned)self.index)) {
        while (*trapped_at) {
            usleep(200);
        }
    }
    *trapped_at = 0;
}
