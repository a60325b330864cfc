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

// Half of the kills and stops go to any peer. The others hunt a while for a peer that is in the middle of a copy into a
// ring, or that holds a lent block.
enum aim {
    AIM_AT_WRITER = 1,
    AIM_AT_BORROWER = 3,
    AIMS = 4
};

static struct {
    enum counter fault;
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

// Begins a hunt, or goes on with it. Returns -1 if it has caught nobody.
static int hunt_for(enum counter fault, uint64_t aim)
{
    if (!hunt.end_ms) {
        hunt.fault = fault;
        hunt.end_ms = clock_ms() + (aim == AIM_AT_WRITER || aim == AIM_AT_BORROWER ? LONGEST_HUNT_MS : 0);
        board->trap = aim != AIM_AT_WRITER ? TRAP_OFF : fault == COUNT_KILLS ? TRAP_FOR_MORTALS : TRAP_FOR_ANY;
    }
    int victim = aim == AIM_AT_BORROWER ? find_borrower(first_victim(fault)) : -1;
    if (hunt.fault != fault || (victim < 0 && board->trap < TRAP_HAS_PEER && clock_ms() < hunt.end_ms)) {
        return -1;
    }
    hunt.end_ms = 0;
    int trap = atomic_exchange(&board->trap, TRAP_OFF);
    return trap >= TRAP_HAS_PEER ? trap - TRAP_HAS_PEER : victim;
}

static void strike(enum counter fault, int peer)
{
    if (fault == COUNT_KILLS) {
        peer_kill_and_restart(peer);
        resume_ms[peer] = 0;
        count(COUNT_KILLS);
    } else if (!resume_ms[peer]) {
        peer_signal(peer, SIGSTOP);
        resume_ms[peer] = clock_ms() + 1 + random_up_to(one_in(3) ? LONGEST_STOP_MS : 50);
        count(COUNT_STOPS);
        board->counts[COUNT_STOPPED_WRITERS] += board->peers[peer].is_trapped;
        board->counts[COUNT_STOPPED_BORROWERS] += board->peers[peer].blocks_borrowed > 0;
    }
}

// During a hunt it does nothing, and so is called again.
static void strike_one(enum counter fault)
{
    int victim = hunt_for(fault, board->uses_rdma ? 0 : board->counts[fault] % AIMS);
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
            board->peers[peer].is_trapped = false;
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
        if (!ledger->filled_in || (host_of(ledger->sides[CLIENT].peer) == partition.host) ==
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
        }
        more |= resume_those_due() || partition.host >= 0;
    }
}

// No peer is struck at random here: on a slow machine that would keep the mortals from ever getting far enough.
void faults_hunt_missing(void)
{
    static const struct {
        enum counter counter, fault;
        enum aim aim;
    } wanted[] = {{COUNT_KILLED_WRITERS, COUNT_KILLS, AIM_AT_WRITER},
                  {COUNT_KILLED_BORROWERS, COUNT_KILLS, AIM_AT_BORROWER},
                  {COUNT_STOPPED_WRITERS, COUNT_STOPS, AIM_AT_WRITER},
                  {COUNT_STOPPED_BORROWERS, COUNT_STOPS, AIM_AT_BORROWER}};
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
        for (bool more = is_missing(wanted[i].counter); more; more = hunt.end_ms != 0) {
            peers_watch();
            int victim = hunt_for(wanted[i].fault, wanted[i].aim);
            if (victim >= 0) {
                strike(wanted[i].fault, victim);
            }
        }
        faults_run((struct plan){0}); // It resumes a peer that has been stopped.
    }
}
