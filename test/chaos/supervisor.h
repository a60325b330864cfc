// The supervisor starts the peers, does them harm, and judges what they wrote on the board. It never uses the library.
#ifndef TEST_CHAOS_SUPERVISOR_H
#define TEST_CHAOS_SUPERVISOR_H

#include "board.h"

struct plan {
    int64_t milliseconds; // Over which the faults are spread. The run lasts until all have happened.
    uint64_t kills, stops, partitions;
};

// processes.c
void peers_start(void);
void peer_start(int peer);
void peer_kill(int peer);
void peer_signal(int peer, int signal_number);
bool peer_has_pid(int peer, pid_t pid);
void peers_watch(void); // Waits a moment, audits, and fails if a peer has crashed, hung or printed.
void peers_finish(void);
void partition_set(int host, bool cut);

// surroundings.c
void folder_prepare(void);
void folder_check_empty(void); // Once all peers have exited.
void folder_clear_away(void);
pid_t fork_for(int peer);
void enter_surroundings(int peer); // In the child, on its host.

// faults.c
void faults_run(struct plan plan);
void faults_hunt_missing(void); // One try at a kill, and one at a stop, of the kinds that the run has yet to have.

// audit.c
void audit_finished_connections(void);
void audit_all_connections(void); // Once all peers are idle.
__attribute__((format(printf, 3, 4))) _Noreturn void audit_reject(const struct ledger *ledger, const struct side *side,
                                                                  const char *format, ...);

// audit_traffic.c
void audit_traffic(const struct ledger *ledger, int sender, bool calm); // Calm: it had no cause to break.

#endif
