// Holds a peer in the middle of a copy into another process's ring, so that the supervisor can kill or stop it there. A
// signal at a random time almost never lands in such a copy. So the peer makes some pages of the rings' segments
// read-only, and waits in the handler of the fault: part of the packet is written, and its slot is not published.
#include <errno.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "link/ring.h" // Only for the layout.
#include "peer.h"

enum {
    MAX_FRAMES_SHOWN = 32,
    SEGMENTS_WITH_TRAPS = 4 // Light traffic uses only the first few.
};

struct mapping {
    uintptr_t start, end;
    uint64_t offset;
    bool is_writable;
};

static size_t page_size;
static struct sigaction former_action;

// "7f1c00000000-7f1c00205000 rw-s 00000000 00:01 32770 /SYSV00000000 (deleted)". A ring's reader has made it.
static bool is_ring_of_another(const char *line, struct mapping *mapping)
{
    if (!strstr(line, "/SYSV")) {
        return false;
    }
    char *rest;
    mapping->start = strtoull(line, &rest, 16);
    mapping->end = strtoull(rest + 1, &rest, 16);
    mapping->is_writable = rest[strlen(" r")] == 'w';
    mapping->offset = strtoull(rest + strlen(" rw-s"), &rest, 16);
    struct shmid_ds segment;
    return shmctl((int)strtol(rest + strlen(" 00:01"), NULL, 10), IPC_STAT, &segment) == 0 &&
           segment.shm_segsz - sizeof(struct ring_memory) < page_size && segment.shm_cpid != getpid();
}

// Returns whether a visit has returned true, which ends the walk.
static bool visit_rings(bool (*visit)(const struct mapping *mapping, void *arg), void *arg)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK(maps, "cannot read /proc/self/maps: %s", strerror(errno));
    char line[512];
    struct mapping mapping;
    bool is_over = false;
    while (!is_over && fgets(line, sizeof line, maps)) {
        is_over = is_ring_of_another(line, &mapping) && visit(&mapping, arg);
    }
    fclose(maps);
    return is_over;
}

static void protect_page_of(uintptr_t address, int protection)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is from /proc.
    CHECK(mprotect((void *)(address - address % page_size), page_size, protection) == 0, "mprotect: %s",
          strerror(errno));
}

static bool lay_traps(const struct mapping *mapping, void *unused)
{
    (void)unused;
    const struct ring_memory *ring = NULL;
    for (size_t i = 0; i < SEGMENTS_WITH_TRAPS && mapping->offset == 0; i++) {
        size_t segment = offsetof(struct ring_memory, segments) + i * sizeof *ring->segments;
        size_t depth = one_in(2) ? 0 : random_up_to(RING_FRAGMENT / 2);
        protect_page_of(mapping->start + segment + page_size + depth, PROT_READ);
    }
    return false;
}

static bool has_trap_at(const struct mapping *mapping, void *address)
{
    return !mapping->is_writable && (uintptr_t)address >= mapping->start && (uintptr_t)address < mapping->end;
}

static bool is_wanted(int trap)
{
    return trap == TRAP_FOR_ANY || (trap == TRAP_FOR_MORTALS && self.index >= SURVIVORS);
}

// A rare crash may not come again, so it says what it can. addr2line takes the offsets.
static void report_crash(const void *address)
{
    void *frames[MAX_FRAMES_SHOWN];
    dprintf(STDERR_FILENO, "peer %d has faulted at %p, in:\n", self.index, address);
    backtrace_symbols_fd(frames, backtrace(frames, MAX_FRAMES_SHOWN), STDERR_FILENO);
}

// A trap interrupts nothing but a copy, so this may use stdio. Traps that are left from earlier hunts spring too.
static void on_fault(int signal_number, siginfo_t *fault, void *unused)
{
    (void)unused;
    int former_errno = errno;
    if (!visit_rings(has_trap_at, fault->si_addr)) {
        report_crash(fault->si_addr);
        sigaction(signal_number, &former_action, NULL); // The access is made again, and crashes.
        return;
    }
    protect_page_of((uintptr_t)fault->si_addr, PROT_READ | PROT_WRITE);
    _Atomic bool *is_trapped = &board->peers[self.index].is_trapped;
    int trap = board->trap;
    *is_trapped = true;
    if (is_wanted(trap) && atomic_compare_exchange_strong(&board->trap, &trap, TRAP_HAS_PEER + self.index)) {
        while (*is_trapped) {
            usleep(200);
        }
    }
    *is_trapped = false;
    errno = former_errno;
}

void traps_install(void)
{
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, &former_action);
}

void traps_tick(void)
{
    static int64_t next_ms; // Rings come and go during a hunt.
    if (is_wanted(board->trap) && clock_ms() >= next_ms) {
        visit_rings(lay_traps, NULL);
        next_ms = clock_ms() + 20;
    }
}
