// When peers are killed, stopped and cut off.
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

#include "supervisor.h"

enum {
    EMPTY_PARTITIONS_MAX = 60,
    LONGEST_HUNT_MS = 200,
    LONGEST_STOP_MS = 600,
    LONGEST_HEALING_PARTITION_MS = 1500,
    REPORT_SLACK_MS = 3000 // A peer may be stopped, or short of a core, when its report is due.
};

static int64_t resume_ms[PEERS]; // 0 while it runs.

static struct {
    int host;        // -1 while there is none.
    int64_t heal_ms; // NEVER if it lasts until it has been reported.
    int endpoints;
} partition = {.host = -1};

static struct {
    enum counter fault;
    unsigned aims;
    bool has_trapped;
    int64_t end_ms; // 0 while there is none. Other kills and stops wait meanwhile.
} hunt;

static int first_victim(enum counter fault)
{
    return fault == COUNT_KILLS ? SURVIVORS : 0;
}

static int find_borrower(int first)
{
    int start = (int)random_up_to(PEERS - 1);
    for (int i = 0; i < PEERS; i++) {
        int peer = (start + i) % PEERS;
        if (peer >= first && !resume_ms[peer] && board->peers[peer].blocks_borrowed > 0) {
            return peer;
        }
    }
    return -1;
}

static unsigned aims_missing(enum counter fault)
{
    unsigned aims = 0;
    for (enum aim aim = 0; aim < AIMS; aim++) {
        aims |= is_missing(struck_at(fault, aim)) ? 1U << aim : 0;
    }
    return aims;
}

// Half of the kills and stops go to any peer, and the others hunt a while for a peer at one place, each in turn. At
// first more of them hunt, at all the places that have had none.
static unsigned aims_to_hunt(enum counter fault)
{
    uint64_t done = board->counts[fault];
    unsigned missing = aims_missing(fault);
    if (board->uses_rdma || done % (missing ? 4 : 2) == 0) {
        return 0;
    }
    return missing ? missing : 1U << done / 2 % AIMS;
}

// Begins a hunt, or goes on with it. Returns -1 if it has caught nobody.
static int hunt_for(enum counter fault, unsigned aims)
{
    if (!hunt.end_ms) {
        hunt.fault = fault;
        hunt.aims = aims;
        hunt.end_ms = clock_ms() + (aims ? LONGEST_HUNT_MS : 0);
        board->trap = aims | (fault == COUNT_KILLS ? TRAP_SPARES_SURVIVORS : 0);
    }
    int victim = hunt.aims >> AIM_BORROWING ? find_borrower(first_victim(fault)) : -1;
    if (hunt.fault != fault || (victim < 0 && board->trap < TRAP_HAS_PEER && clock_ms() < hunt.end_ms)) {
        return -1;
    }
    hunt.end_ms = 0;
    unsigned trap = atomic_exchange(&board->trap, 0);
    hunt.has_trapped = trap >= TRAP_HAS_PEER;
    return hunt.has_trapped ? (int)(trap - TRAP_HAS_PEER) : victim;
}

// A peer that has only been passing a trap may have its bit set, so only one that the hunt has caught counts there.
static void count_strike(enum counter fault, int peer)
{
    const struct peer_state *state = &board->peers[peer];
    unsigned aims = (hunt.has_trapped ? state->trapped_at : 0) | (state->blocks_borrowed > 0 ? 1U << AIM_BORROWING : 0);
    for (enum aim aim = 0; aim < AIMS; aim++) {
        board->counts[struck_at(fault, aim)] += aims >> aim & 1;
    }
    count(fault);
}

static void strike(enum counter fault, int peer)
{
    if (fault == COUNT_KILLS) {
        peer_kill(peer);
        count_strike(fault, peer);
        peer_start(peer);
        resume_ms[peer] = 0;
    } else if (!resume_ms[peer]) {
        peer_signal(peer, SIGSTOP);
        resume_ms[peer] = clock_ms() + 1 + random_up_to(one_in(3) ? LONGEST_STOP_MS : 50);
        count_strike(fault, peer);
    }
}

// During a hunt it does nothing, and so is called again.
static void strike_one(enum counter fault)
{
    int victim = hunt_for(fault, aims_to_hunt(fault));
    if (!hunt.end_ms) {
        int first = first_victim(fault);
        strike(fault, victim >= 0 ? victim : first + (int)random_up_to((uint32_t)(PEERS - first - 1)));
    }
}

static void kill_one(void)
{
    strike_one(COUNT_KILLS);
}

static void stop_one(void)
{
    strike_one(COUNT_STOPS);
}

// Returns whether any is still stopped.
static bool resume_those_due(void)
{
    bool any = false;
    for (int peer = 0; peer < PEERS; peer++) {
        if (resume_ms[peer] && clock_ms() >= resume_ms[peer]) {
            board->peers[peer].trapped_at = 0;
            peer_signal(peer, SIGCONT);
            resume_ms[peer] = 0;
        }
        any |= resume_ms[peer] != 0;
    }
    return any;
}

// Counts the endpoints that are up across the cut and have not been told of it, and describes one.
static int count_unaware_endpoints(char *example, size_t capacity)
{
    int unaware = 0;
    for (const struct ledger *ledger = board->ledgers; ledger < board->ledgers + LEDGERS; ledger++) {
        if (!ledger->filled_in || !can_be_cut(ledger) ||
            (host_of(ledger->sides[CLIENT].peer) == partition.host) ==
                (host_of(ledger->sides[SERVER].peer) == partition.host)) {
            continue;
        }
        for (const struct side *side = ledger->sides; side <= &ledger->sides[SERVER]; side++) {
            if (side->up && !side->over && !side->done && peer_has_pid(side->peer, side->pid)) {
                unaware++;
                snprintf(example, capacity,
                         "connection %" PRIu64 " on link %d, at its %s, peer %d, whose loop ran %" PRId64 " ms ago,",
                         (uint64_t)ledger->serial, ledger->link, side == ledger->sides ? "client" : "server",
                         side->peer, clock_ms() - board->peers[side->peer].alive_ms);
            }
        }
    }
    return unaware;
}

static void cut_one(void)
{
    partition.host = (int)random_up_to(HOSTS - 1);
    board->cut_until_ms[partition.host] = NEVER;
    partition_set(partition.host, true);
    board->cut_since_ms[partition.host] = clock_ms();
    bool until_reported = board->counts[COUNT_PARTITIONS] % 2 == 0;
    partition.heal_ms = until_reported ? NEVER : clock_ms() + 50 + random_up_to(LONGEST_HEALING_PARTITION_MS - 50);
    partition.endpoints = 0;
    count(COUNT_PARTITIONS);
}

static void heal_if_due(void)
{
    int64_t lasted = clock_ms() - board->cut_since_ms[partition.host];
    if (partition.heal_ms == NEVER) {
        char example[128] = "";
        int unaware = count_unaware_endpoints(example, sizeof example);
        CHECK(!unaware || lasted < PARTITION_TIMEOUT_MS + REPORT_SLACK_MS,
              "%s has not reported a partition after %" PRId64 " ms", example, lasted);
        if (lasted < PARTITION_TIMEOUT_MS / 2) {
            partition.endpoints = unaware; // Those that ended sooner had another cause.
        }
        if (partition.endpoints == 0 && !unaware && lasted >= PARTITION_TIMEOUT_MS / 2) {
            // It cuts no connection, and so shows nothing: it is healed and does not count.
            static int empty;
            CHECK(++empty <= EMPTY_PARTITIONS_MAX, "%d partitions cut no connection", empty);
            board->counts[COUNT_PARTITIONS]--;
        } else if (unaware || lasted < PARTITION_TIMEOUT_MS) {
            return;
        } else {
            board->counts[COUNT_CUT_ENDPOINTS] += (uint64_t)partition.endpoints;
            count(COUNT_LONG_PARTITIONS);
        }
    } else if (clock_ms() < partition.heal_ms) {
        return;
    }
    partition_set(partition.host, false);
    board->cut_until_ms[partition.host] = clock_ms();
    partition.host = -1;
}

void faults_run(struct plan plan)
{
    const struct {
        enum counter counter;
        uint64_t before, wanted;
        void (*cause)(void);
    } faults[] = {{COUNT_KILLS, board->counts[COUNT_KILLS], plan.kills, kill_one},
                  {COUNT_STOPS, board->counts[COUNT_STOPS], plan.stops, stop_one},
                  {COUNT_PARTITIONS, board->counts[COUNT_PARTITIONS], plan.partitions, cut_one}};
    int64_t start = clock_ms();
    for (bool more = true; more;) {
        peers_watch();
        int64_t elapsed = clock_ms() - start;
        more = elapsed < plan.milliseconds;
        for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
            uint64_t done = board->counts[faults[i].counter] - faults[i].before;
            if (done == faults[i].wanted) {
                continue;
            }
            more = true;
            // Each fault comes a quarter of the way into its share of the time, or as soon after as it can.
            bool due = (uint64_t)elapsed * faults[i].wanted * 4 >= (uint64_t)plan.milliseconds * (done * 4 + 1);
            if (due && (faults[i].cause != cut_one || partition.host < 0)) {
                faults[i].cause();
            }
        }
        if (partition.host >= 0) {
            heal_if_due();
            more = true; // One that has cut no connection no longer counts, and must be made again.
        }
        more |= resume_those_due();
    }
}

// No peer is struck at random here: on a slow machine that would keep the mortals from ever getting far enough.
void faults_hunt_missing(void)
{
    static const enum counter faults[] = {COUNT_KILLS, COUNT_STOPS};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        for (bool more = aims_missing(faults[i]); more; more = hunt.end_ms != 0) {
            peers_watch();
            int victim = hunt_for(faults[i], aims_missing(faults[i]));
            if (victim >= 0) {
                strike(faults[i], victim);
            }
        }
        faults_run((struct plan){0}); // It resumes a peer that has been stopped.
    }
}
