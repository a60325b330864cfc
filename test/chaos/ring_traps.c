// Traps in the copy into another process's ring. The peer makes some pages of the rings' segments read-only, and waits
// in the handler of the fault: part of the packet is written, and its slot is not published.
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
    MAX_MAPPINGS = 8192,
    SEGMENTS_WITH_TRAPS = 4 // Light traffic uses only the first few.
};

struct mapping {
    uintptr_t start, end;
    uint64_t offset, inode;
    bool is_writable;
    enum aim aim;
};

static size_t page_size;
static struct sigaction former_action;
static struct mapping mappings[MAX_MAPPINGS]; // A trap splits a ring's mapping in three.
static size_t mapping_count;

// "7f1c00000000-7f1c00205000 rw-s 00000000 00:01 32770 /SYSV00000000 (deleted)". A ring of UCX's is made by its reader,
// and only one that another has made is taken.
static bool parse_ring(const char *line, struct mapping *mapping)
{
    bool is_memfd = strstr(line, "/memfd:ucomm-ring");
    if (!is_memfd && !strstr(line, "/SYSV")) {
        return false;
    }
    char *rest;
    mapping->start = strtoull(line, &rest, 16);
    mapping->end = strtoull(rest + 1, &rest, 16);
    mapping->is_writable = rest[strlen(" r")] == 'w';
    mapping->offset = strtoull(rest + strlen(" rw-s"), &rest, 16);
    mapping->inode = strtoull(rest + strlen(" 00:01"), NULL, 10);
    mapping->aim = is_memfd ? AIM_MEMFD_RING : AIM_UCX_RING;
    struct shmid_ds segment;
    return is_memfd || (shmctl((int)mapping->inode, IPC_STAT, &segment) == 0 &&
                        segment.shm_segsz - sizeof(struct ring_memory) < page_size && segment.shm_cpid != getpid());
}

static void find_rings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK(maps, "cannot read /proc/self/maps: %s", strerror(errno));
    char line[512];
    for (mapping_count = 0; fgets(line, sizeof line, maps);) {
        CHECK(mapping_count < MAX_MAPPINGS, "rings pile up");
        mapping_count += parse_ring(line, &mappings[mapping_count]);
    }
    fclose(maps);
}

// Then it belongs to a connection from this process to itself, and nobody would see the strike.
static bool is_mapped_twice(const struct mapping *mapping)
{
    for (const struct mapping *other = mappings; other < mappings + mapping_count; other++) {
        if (other != mapping && other->offset == 0 && other->inode == mapping->inode && other->aim == mapping->aim) {
            return true;
        }
    }
    return false;
}

static void protect_page_of(uintptr_t address, int protection)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is from /proc.
    CHECK(mprotect((void *)(address - address % page_size), page_size, protection) == 0, "mprotect: %s",
          strerror(errno));
}

static void lay_traps(uintptr_t start)
{
    const struct ring_memory *ring = NULL;
    for (size_t i = 0; i < SEGMENTS_WITH_TRAPS; i++) {
        size_t segment = offsetof(struct ring_memory, segments) + i * sizeof *ring->segments;
        size_t depth = one_in(2) ? 0 : random_up_to(RING_FRAGMENT / 2);
        protect_page_of(start + segment + page_size + depth, PROT_READ);
    }
}

static const struct mapping *find_trap(uintptr_t address)
{
    find_rings();
    for (const struct mapping *mapping = mappings; mapping < mappings + mapping_count; mapping++) {
        if (!mapping->is_writable && address >= mapping->start && address < mapping->end) {
            return mapping;
        }
    }
    return NULL;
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
    const struct mapping *trap = find_trap((uintptr_t)fault->si_addr);
    if (!trap) {
        report_crash(fault->si_addr);
        sigaction(signal_number, &former_action, NULL); // The access is made again, and crashes.
        return;
    }
    protect_page_of((uintptr_t)fault->si_addr, PROT_READ | PROT_WRITE);
    trap_spring(trap->aim);
    errno = former_errno;
}

void ring_traps_install(void)
{
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, &former_action);
}

void ring_traps_tick(void)
{
    static int64_t next_ms; // Rings come and go during a hunt.
    if (!(trap_is_wanted(AIM_UCX_RING) || trap_is_wanted(AIM_MEMFD_RING)) || clock_ms() < next_ms) {
        return;
    }
    find_rings();
    for (const struct mapping *mapping = mappings; mapping < mappings + mapping_count; mapping++) {
        if (mapping->offset != 0 || !trap_is_wanted(mapping->aim) || is_mapped_twice(mapping)) {
            continue;
        }
        lay_traps(mapping->start);
        if (mapping->aim == AIM_MEMFD_RING) { // It has two rings, and this side may be the writer of either.
            lay_traps(mapping->start + sizeof(struct ring_memory));
        }
    }
    next_ms = clock_ms() + 20;
}
