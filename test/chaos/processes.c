// The peers' processes and hosts, and the watchdog.
#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "network/hosts.h"
#include "peer.h"
#include "supervisor.h"

static pid_t pids[PEERS];
static time_t started[PEERS];
static test_host hosts[HOSTS], network_switch;
static int output; // The peers' stdout and stderr.

void peer_start(int peer)
{
    static uint64_t starts[PEERS];
    uint64_t seed = board->seed * 1000003 + starts[peer]++ * PEERS + (uint64_t)peer + 1;
    board->peers[peer].down_until_ms = NEVER;
    board->peers[peer].alive_ms = clock_ms();
    board->peers[peer].trapped_at = 0;
    board->peers[peer].blocks_borrowed = 0;
    pid_t supervisor = getpid();
    started[peer] = time(NULL);
    pids[peer] = fork_for(peer);
    CHECK(pids[peer] >= 0, "fork: %s", strerror(errno));
    if (pids[peer] == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        CHECK(getppid() == supervisor || getpid() == 1, "the supervisor is gone");
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
        if (board->has_hosts) {
            host_enter(hosts[host_of(peer)]);
        }
        enter_surroundings(peer);
        peer_main(peer, seed);
    }
}

// A socket that is bound and never listens keeps the port from all others while its peer is dead.
static uint16_t reserve_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
              bind(fd, (struct sockaddr *)&address, length) == 0 &&
              getsockname(fd, (struct sockaddr *)&address, &length) == 0,
          "cannot reserve a port: %s", strerror(errno));
    return ntohs(address.sin_port);
}

void peers_start(void)
{
    output = memfd_create("output", 0);
    CHECK(output >= 0, "memfd_create: %s", strerror(errno));
    if (board->has_hosts) {
        network_switch = switch_create();
        for (int host = 0; host < HOSTS; host++) {
            hosts[host] = host_create();
            host_plug(hosts[host], network_switch, host + 1);
        }
    }
    for (int peer = 0; peer < PEERS; peer++) {
        board->peers[peer].port = board->has_hosts ? (uint16_t)(7000 + peer) : reserve_port();
        board->peers[peer].down_until_ms = NEVER;
    }
    for (int peer = 0; peer < PEERS; peer++) {
        peer_start(peer);
    }
}

static void check_output(void)
{
    char text[4096];
    if (lseek(output, 0, SEEK_END) == 0) {
        return;
    }
    sleep(2); // A sanitizer takes a while over its report.
    ssize_t length;
    for (off_t offset = 0; (length = pread(output, text, sizeof text, offset)) > 0; offset += length) {
        fwrite(text, 1, (size_t)length, stderr);
    }
    chaos_fail("a peer printed the above");
}

static void check_end(int peer, int status, int expected)
{
    check_output();
    CHECK(status == expected, "peer %d ended with %s", peer,
          WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "an unexpected exit");
}

// UCX marks a segment for removal just after making it, so a kill in between leaves the segment behind. One that is
// older than the peer is of an earlier process with the same id.
static uint64_t remove_segments_of(int peer)
{
    uint64_t removed = 0;
    struct shmid_ds segment;
    for (int index = shmctl(0, SHM_INFO, &segment); index >= 0; index--) {
        int id = shmctl(index, SHM_STAT, &segment);
        if (id >= 0 && segment.shm_cpid == pids[peer] && segment.shm_ctime >= started[peer] &&
            !(segment.shm_perm.mode & SHM_DEST)) {
            removed += shmctl(id, IPC_RMID, NULL) == 0;
        }
    }
    return removed;
}

void peer_kill(int peer)
{
    int status = 0;
    kill(pids[peer], SIGKILL);
    waitpid(pids[peer], &status, 0);
    check_end(peer, status, W_EXITCODE(0, SIGKILL));
    board->counts[COUNT_ORPHANED_SEGMENTS] += remove_segments_of(peer);
}

void peer_signal(int peer, int signal_number)
{
    kill(pids[peer], signal_number);
}

bool peer_has_pid(int peer, pid_t pid)
{
    return pids[peer] == pid;
}

void partition_set(int host, bool cut)
{
    (cut ? switch_cut : switch_heal)(network_switch, host + 1);
}

void peers_watch(void)
{
    usleep(3000 * slowdown());
    check_output();
    for (int peer = 0; peer < PEERS; peer++) {
        int status = 0;
        if (pids[peer] && waitpid(pids[peer], &status, WNOHANG) == pids[peer]) {
            check_end(peer, status, board->phase == PHASE_EXIT ? 0 : -1);
            CHECK(remove_segments_of(peer) == 0, "leak: peer %d left segments behind", peer);
            pids[peer] = 0;
        }
        CHECK(!pids[peer] || clock_ms() < board->peers[peer].alive_ms + HANG_MS, "hang: peer %d is stuck in a call",
              peer);
    }
    if (board->phase != PHASE_EXIT) {
        audit_finished_connections();
    }
}

void peers_finish(void)
{
    audit_all_connections();
    board->phase = PHASE_EXIT;
    for (int peer = 0; peer < PEERS; peer++) {
        while (pids[peer]) {
            peers_watch();
        }
    }
}
