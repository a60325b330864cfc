// Finds the connections that have ended, and judges whether they had cause to break.
#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <ucomm.h>

#include "supervisor.h"

enum {
    JOIN_WAIT_MS = 2000, // A server may get its greeting well after the client has gone.
    HEAL_GRACE_MS = 2000 // Neighbour discovery takes a while to notice that a partition is over.
};

void audit_reject(const struct ledger *ledger, const struct side *side, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    chaos_fail("connection %" PRIu64 " from peer %d to peer %d on link %d%s%s, at its %s: %s", (uint64_t)ledger->serial,
               ledger->sides[CLIENT].peer, ledger->sides[SERVER].peer, ledger->link,
               ledger->by_unix_address ? ", by a Unix address" : "", ledger->reuses ? ", with reuse" : "",
               side == ledger->sides ? "client" : "server", text);
}

static bool had_cause_to_break(const struct ledger *ledger)
{
    // A socket that is reused may be older than the connection, and not yet have shown what a partition did to it.
    int64_t exposed_ms = ledger->start_ms - HEAL_GRACE_MS - (ledger->reuses ? PARTITION_TIMEOUT_MS : 0);
    // One whose socket has moved was on the network until then.
    bool is_up = ledger->sides[CLIENT].up && ledger->sides[SERVER].up;
    bool meets_cuts = is_up ? can_be_cut(ledger) : crosses_hosts(ledger) && !ledger->by_unix_address;
    for (const struct side *side = ledger->sides; side <= &ledger->sides[SERVER]; side++) {
        if (board->peers[side->peer].down_until_ms >= ledger->start_ms ||
            (meets_cuts && board->cut_until_ms[host_of(side->peer)] >= exposed_ms)) {
            return true;
        }
    }
    const struct side *server = &ledger->sides[SERVER];
    if (ledger->reuses && board->shared_break_ms[ledger->sides[CLIENT].peer][server->peer] >= ledger->start_ms) {
        return true;
    }
    // A connect may also join the handshake of an older one, whose listener has gone.
    int64_t dialled_ms = ledger->start_ms - (ledger->reuses && !ledger->sides[CLIENT].up ? HEAL_GRACE_MS : 0);
    return ledger->excused || (!server->up && board->peers[server->peer].deaf_until_ms >= dialled_ms);
}

static bool outlived_a_partition(const struct ledger *ledger)
{
    bool spanned = false;
    for (const struct side *side = ledger->sides; side <= &ledger->sides[SERVER]; side++) {
        int host = host_of(side->peer);
        spanned |= ledger->start_ms < board->cut_since_ms[host] && board->cut_until_ms[host] != NEVER;
        if (!side->up || side->trouble) {
            return false;
        }
    }
    return spanned && ledger->lasting && can_be_cut(ledger);
}

static void audit(struct ledger *ledger)
{
    bool calm = !had_cause_to_break(ledger);
    for (int role = CLIENT; role <= SERVER; role++) {
        const struct side *side = &ledger->sides[role];
        if (calm && side->trouble) {
            audit_reject(ledger, side, "nothing had happened to it, and yet: %s (the other side: %s)",
                         side->trouble_text,
                         ledger->sides[!role].pid ? ledger->sides[!role].trouble_text : "it never joined");
        }
        audit_traffic(ledger, role, calm);
        board->counts[COUNT_CALM_GIVE_UPS] += calm ? side->moving_give_ups : 0;
    }
    board->counts[COUNT_CALM_CONNECTIONS] += calm;
    board->counts[COUNT_HEALED_CONNECTIONS] += outlived_a_partition(ledger);
    ledger->filled_in = false;
    ledger->serial = 0;
}

static bool has_finished(const struct side *side)
{
    return side->done || (side->pid && !peer_has_pid(side->peer, side->pid));
}

static void audit_connections(int64_t join_wait_ms)
{
    static int64_t client_finished_ms[LEDGERS];
    int64_t now = clock_ms();
    for (int index = 0; index < LEDGERS; index++) {
        struct ledger *ledger = &board->ledgers[index];
        if (!ledger->filled_in || !has_finished(&ledger->sides[CLIENT])) {
            continue;
        }
        if (!client_finished_ms[index]) {
            client_finished_ms[index] = now;
        }
        uint64_t serial = ledger->serial;
        if (has_finished(&ledger->sides[SERVER]) || (now >= client_finished_ms[index] + join_wait_ms &&
                                                     atomic_compare_exchange_strong(&ledger->unjoined, &serial, 0))) {
            audit(ledger);
            client_finished_ms[index] = 0;
        }
    }
}

void audit_finished_connections(void)
{
    audit_connections(JOIN_WAIT_MS);
}

void audit_all_connections(void)
{
    audit_connections(0);
}
