#include "board.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/pattern.h"
#include "support/resources.h"

struct board *board;

void board_create(uint64_t seed)
{
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (board == MAP_FAILED) {
        perror("map the board");
        exit(EXIT_FAILURE);
    }
    board->seed = seed;
}

pid_t own_pid(void)
{
    static char text[16];
    CHECK(text[0] || readlink("/proc/self", text, sizeof text - 1) > 0, "cannot read /proc/self");
    return (pid_t)strtol(text, NULL, 10);
}

struct ledger *ledger_open(int client, int server, bool lasting)
{
    uint64_t serial = ++board->last_serial;
    struct ledger *ledger = &board->ledgers[serial % LEDGERS];
    uint64_t unused = 0;
    if (!atomic_compare_exchange_strong(&ledger->serial, &unused, serial)) {
        return NULL;
    }
    for (int role = CLIENT; role <= SERVER; role++) {
        memset(&ledger->sides[role], 0, offsetof(struct side, sends));
        ledger->sides[role].peer = role == CLIENT ? client : server;
        ledger->sides[role].close_status = PENDING;
    }
    ledger->sides[CLIENT].pid = own_pid();
    ledger->start_ms = clock_ms();
    ledger->lasting = lasting;
    ledger->naps = false;
    ledger->link = 0;
    ledger->by_unix_address = false;
    ledger->reuses = one_in(server < SURVIVORS ? 2 : 4);
    ledger->listener = 0;
    ledger->excused = false;
    ledger->draining = false;
    ledger->unjoined = serial;
    ledger->filled_in = true;
    return ledger;
}

struct ledger *ledger_join(uint64_t serial)
{
    struct ledger *ledger = &board->ledgers[serial % LEDGERS];
    if (!atomic_compare_exchange_strong(&ledger->unjoined, &serial, 0)) {
        return NULL;
    }
    struct side *server = &ledger->sides[SERVER];
    server->receives[0] = (struct receive_entry){.ignore = UINT64_MAX, .status = PENDING}; // That of the greeting.
    server->receive_count = 1;
    server->pid = own_pid();
    return ledger;
}

uint32_t slowdown(void)
{
    return board->uses_rdma ? 10 : 1;
}

int host_of(int peer)
{
    return board->has_hosts ? peer % HOSTS : 0;
}

bool has_small_budget(int peer)
{
    return peer % 3 == 1;
}

bool crosses_hosts(const struct ledger *ledger)
{
    return host_of(ledger->sides[CLIENT].peer) != host_of(ledger->sides[SERVER].peer);
}

bool is_in_pod(int peer)
{
    return board->has_hosts && (peer == POD_PEER || peer == POD_PEER + 1);
}

bool can_be_cut(const struct ledger *ledger)
{
    return crosses_hosts(ledger) && !ledger->by_unix_address && ledger->link != UCOMM_LINK_SHARED_MEMORY;
}

enum counter struck_at(enum counter fault, enum aim aim)
{
    _Static_assert(COUNT_STOPPED_IN_UCX_RING - COUNT_KILLED_IN_UCX_RING == AIMS, "each aim has its counters");
    return (enum counter)((fault == COUNT_KILLS ? COUNT_KILLED_IN_UCX_RING : COUNT_STOPPED_IN_UCX_RING) + (int)aim);
}

bool tag_matches(const struct receive_entry *receive, uint64_t tag)
{
    return ((receive->tag ^ tag) & ~receive->ignore) == 0;
}

void count(enum counter counter)
{
    board->counts[counter]++;
}

#define COUNTER_ROW(name, text, required) {text, required},
static const struct {
    const char *text;
    bool required;
} counters[] = {COUNTERS(COUNTER_ROW)};

const char *counter_name(enum counter counter)
{
    return counters[counter].text;
}

// An emulated device is too slow for all the rare events, and these are the ones that depend on the link.
static bool is_required_over_rdma(enum counter counter)
{
    switch (counter) {
    case COUNT_RDMA_LINKS:
    case COUNT_RDMA_DIRECT_BYTES:
    case COUNT_CALM_CONNECTIONS:
    case COUNT_RECEIVED:
    case COUNT_FRAMED:
    case COUNT_CALLS:
    case COUNT_WRITES:
    case COUNT_PUTS:
    case COUNT_GETS:
    case COUNT_DIRECT_ACCESSES:
    case COUNT_REVOKES:
    case COUNT_CANCELS:
    case COUNT_CLEAN_CLOSES:
    case COUNT_FORCED_CLOSES:
    case COUNT_LOSSES:
        return true;
    default:
        return false;
    }
}

static bool is_required(enum counter counter)
{
    if (counter >= COUNT_KILLED_IN_UCX_RING && counter <= COUNT_STOPPED_BORROWERS) {
        return counter <= COUNT_KILLED_BORROWERS ? board->has_kills : board->has_stops;
    }
    switch (counter) {
    case COUNT_CUT_ENDPOINTS:
    case COUNT_CONTAINER_LINKS:
    case COUNT_CROSS_NETWORK_LINKS:
        return board->has_hosts;
    case COUNT_NAPS:
        return board->is_long;
    default:
        return counters[counter].required;
    }
}

bool is_missing(enum counter counter)
{
    return board->counts[counter] == 0 && (board->uses_rdma ? is_required_over_rdma(counter) : is_required(counter));
}

const char *missing_count(void)
{
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        if (is_missing(counter)) {
            return counters[counter].text;
        }
    }
    return NULL;
}

void chaos_fail(const char *format, ...)
{
    if (!atomic_exchange(&board->failed, true)) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(board->failure, sizeof board->failure, format, arguments);
        va_end(arguments);
    }
    _exit(EXIT_FAILURE);
}

int64_t clock_ms(void)
{
    return (int64_t)now_ms();
}

static uint64_t random_state;

void random_seed(uint64_t seed)
{
    random_state = seed;
}

uint32_t random_up_to(uint32_t limit)
{
    return (uint32_t)(random_next(&random_state) % ((uint64_t)limit + 1));
}

bool one_in(uint32_t odds)
{
    return random_up_to(odds - 1) == 0;
}
