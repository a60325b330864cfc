// Gives up transfers in mid-payload, which cancels and deadlines that come at random seldom do.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "peer.h"

static int marked;

void ambush_mark(struct operation *operation, struct prey prey)
{
    operation->is_prey = operation->connection->is_heavy;
    operation->prey = prey;
    marked += operation->is_prey;
}

// It then waits for something like "the peer to take in its payload; 4096 of 100000 bytes have gone".
static bool is_moving(const ucomm_pending *listed)
{
    const char *progress = strstr(listed->waits_for, "; ");
    if (!progress) {
        return false;
    }
    char *rest;
    unsigned long moved = strtoul(progress + strlen("; "), &rest, 10);
    return strncmp(rest, " of ", strlen(" of ")) == 0 && moved < strtoul(rest + strlen(" of "), NULL, 10);
}

// A payload stands still while this loop does, so a pause makes its deadline fall in the middle of it.
void ambush_tick(void)
{
    ucomm_pending *list = NULL;
    if (marked > 0) {
        CALL(ucomm_worker_pending(self.worker, &list));
    }
    int64_t pause_us = 0;
    for (const ucomm_pending *listed = list; listed; listed = listed->next) {
        struct operation *operation = operation_listed_as(listed);
        if (!operation || !operation->is_prey) {
            continue;
        }
        bool is_first_sight = !operation->was_seen_moving;
        operation->was_seen_moving = is_moving(listed);
        if (is_first_sight && operation->was_seen_moving) {
            if (listed->remaining_us >= 0 && one_in(2)) {
                pause_us = listed->remaining_us > pause_us ? listed->remaining_us : pause_us;
            } else if (one_in(3)) {
                operation_cancel(operation);
            }
        }
    }
    CALL(ucomm_pending_free(list));
    if (pause_us > 0) {
        usleep((useconds_t)pause_us);
    }
}

void ambush_judge(const struct operation *operation, const ucomm_result *result)
{
    marked -= operation->is_prey;
    if (operation->was_seen_moving && operation_gave_up(operation, result)) {
        count(operation->canceled ? operation->prey.canceled : operation->prey.timed_out);
        operation->connection->mine->moving_give_ups++;
    }
}
