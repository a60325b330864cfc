// Gives up transfers in mid-payload, which cancels and deadlines that come at random seldom do.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "peer.h"

enum {
    LONGEST_WAIT_MS = 20
};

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
    return moved > 0 && strncmp(rest, " of ", strlen(" of ")) == 0 && moved < strtoul(rest + strlen(" of "), NULL, 10);
}

// A payload stands still while this loop does, so waiting makes a deadline that is near fall in the middle of it.
void ambush_tick(void)
{
    ucomm_pending *list = NULL;
    if (marked > 0) {
        CALL(ucomm_worker_pending(self.worker, &list));
    }
    int64_t wait_us = 0;
    for (const ucomm_pending *listed = list; listed; listed = listed->next) {
        struct operation *operation = operation_listed_as(listed);
        if (!operation || !operation->is_prey) {
            continue;
        }
        bool is_first_sight = !operation->was_seen_moving;
        operation->was_seen_moving = is_moving(listed);
        if (!operation->was_seen_moving) {
            continue;
        }
        if (listed->remaining_us >= 0 && listed->remaining_us < LONGEST_WAIT_MS * INT64_C(1000)) {
            wait_us = listed->remaining_us > wait_us ? listed->remaining_us : wait_us;
        } else if (is_first_sight && one_in(3)) {
            operation_cancel(operation);
        }
    }
    CALL(ucomm_pending_free(list));
    if (wait_us > 0) {
        usleep((useconds_t)wait_us);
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
