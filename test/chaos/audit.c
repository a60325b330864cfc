// Compares the two sides of a connection that has ended. No rule here depends on how the race between them went.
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

__attribute__((format(printf, 3, 4))) _Noreturn static void reject(const struct ledger *ledger, const struct side *side,
                                                                   const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    chaos_fail("connection %" PRIu64 " from peer %d to peer %d on link %d, at its %s: %s", (uint64_t)ledger->serial,
               ledger->sides[CLIENT].peer, ledger->sides[SERVER].peer, ledger->link,
               side == ledger->sides ? "client" : "server", text);
}

static bool had_cause_to_break(const struct ledger *ledger)
{
    for (const struct side *side = ledger->sides; side <= &ledger->sides[SERVER]; side++) {
        if (board->peers[side->peer].down_until_ms >= ledger->start_ms ||
            (crosses_hosts(ledger) && board->cut_until_ms[host_of(side->peer)] >= ledger->start_ms - HEAL_GRACE_MS)) {
            return true;
        }
    }
    const struct side *server = &ledger->sides[SERVER];
    return ledger->excused || (!server->up && board->peers[server->peer].deaf_until_ms >= ledger->start_ms);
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
    return spanned && ledger->lasting && crosses_hosts(ledger);
}

// Checks that no message was taken twice or against its sender's word, and marks those that were received.
static void audit_takers(const struct ledger *ledger, const struct side *sender, const struct side *receiver, bool calm,
                         bool *received)
{
    bool taken[MAX_MESSAGES] = {false};
    for (uint32_t index = 0; index < receiver->receive_count; index++) {
        const struct receive_entry *receive = &receiver->receives[index];
        if (receive->matched < 0 || receive->status == UCOMM_E_TOO_SMALL || receive->status == PENDING) {
            continue;
        }
        const struct send_entry *send = &sender->sends[receive->matched];
        bool arrived = receive->status == UCOMM_OK;
        // A discard needs only the announcement, so it may succeed while the sender takes the message back.
        bool dropped = arrived && receive->discards;
        bool agreed = dropped || arrived == (send->status == UCOMM_OK);
        if (taken[receive->matched] || (arrived && !dropped && send->withdrawn) || (calm && !agreed)) {
            reject(ledger, receiver, "message %d, of %u bytes, was sent with \"%s\" and received%s with \"%s\"",
                   receive->matched, send->length, ucomm_strerror(send->status),
                   taken[receive->matched] ? " again" : "", ucomm_strerror(receive->status));
        }
        taken[receive->matched] = true;
        received[receive->matched] = arrived;
    }
}

// A receive may pass over a message that it matches only if an earlier receive took that message, or if it never
// arrived. A receive that ended because nothing was left has passed over all messages.
static void audit_direction(const struct ledger *ledger, const struct side *sender, const struct side *receiver,
                            bool calm)
{
    bool received[MAX_MESSAGES] = {false};
    bool taken[MAX_MESSAGES] = {false};
    bool proven = false;
    audit_takers(ledger, sender, receiver, calm, received);
    for (uint32_t index = 0; index < receiver->receive_count; index++) {
        const struct receive_entry *receive = &receiver->receives[index];
        bool unknown = receive->status == PENDING; // Its process was killed, so it may have taken anything.
        bool matched = receive->matched >= 0 && !unknown;
        bool exhausted = !matched && (receive->status == UCOMM_E_CLOSED || receive->status == UCOMM_E_PEER_LOST);
        bool all_sent_arrived = matched || receive->status == UCOMM_E_CLOSED || sender->close_status == UCOMM_OK;
        uint32_t passed = matched ? (uint32_t)receive->matched : exhausted || unknown ? sender->send_count : 0;
        for (uint32_t message = 0; message < passed; message++) {
            const struct send_entry *send = &sender->sends[message];
            if (taken[message] || !tag_matches(receive, send->tag)) {
                continue;
            }
            taken[message] = unknown;
            if (!unknown && (received[message] || (all_sent_arrived && send->status == UCOMM_OK))) {
                reject(ledger, receiver, "receive %u ended \"%s\" with message %d, passing over message %u of %u bytes",
                       index, ucomm_strerror(receive->status), receive->matched, message, send->length);
            }
        }
        if (matched && receive->status != UCOMM_E_TOO_SMALL) {
            taken[receive->matched] = true;
        }
        proven |= exhausted && receive->ignore == UINT64_MAX && sender->close_status == UCOMM_OK;
    }
    if (proven) {
        count(COUNT_PROVEN_DELIVERIES);
    }
}

static void audit(struct ledger *ledger)
{
    bool calm = !had_cause_to_break(ledger);
    for (int role = CLIENT; role <= SERVER; role++) {
        const struct side *side = &ledger->sides[role];
        if (calm && side->trouble) {
            reject(ledger, side, "nothing had happened to it, and yet: %s (the other side: %s)", side->trouble_text,
                   ledger->sides[!role].trouble_text);
        }
        audit_direction(ledger, side, &ledger->sides[!role], calm);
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
