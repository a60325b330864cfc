/* Runs a group's collectives, one at a time and in the order called.
 *
 * One on host buffers is just its plan's steps. Device buffers are mirrored in host memory around those. For NCCL the
 * steps only settle a pact, which shows that the ranks' calls agree: NCCL itself would hang, or give wrong data.
 * The ranks meet again after it, since one that has finished may free what NCCL still needs for the others.
 */
#ifndef UCOMM_GROUP_COLLECTIVE_RUNNER_H
#define UCOMM_GROUP_COLLECTIVE_RUNNER_H

#include "group/collective/mirror.h"
#include "group/collective/step_io.h"

enum runner_stage {
    RUNNER_IDLE, /* or the first in the queue waits for its stream */
    RUNNER_LOADING,
    RUNNER_PLANNED, /* the courier's step has yet to be posted */
    RUNNER_POSTED,
    RUNNER_EXCHANGED,
    RUNNER_UNLOADING,
    RUNNER_ON_NCCL
};

struct runner {
    struct list queue; /* with the current one first */
    struct collective *current;
    enum runner_stage stage;
    bool is_advancing;
    bool has_run_nccl; /* for the current one */
    uint64_t started;
    uint64_t finished; /* with success, and so the current one's turn */
    struct step_io io;
    struct plan plan;
    struct task task;
    struct mirror mirror;
    struct nccl_team *team; /* made on first need */
};

void runner_init(struct runner *runner);
void runner_free(struct runner *runner);

/* The collective is complete, and has been started as an operation without a timeout. */
void runner_submit(ucomm_group *group, struct collective *collective, uint32_t timeout_ms);

/* These are safe from a poller. */
void runner_wake(ucomm_group *group);
void runner_note_step_done(ucomm_group *group);

/* The group has failed. Its collectives end as soon as nothing uses their buffers. */
void runner_halt(ucomm_group *group);

/* Whether something of the runner's has yet to come back. */
bool runner_is_busy(const struct runner *runner);

/* The peer that the current collective waits for, or NULL if the hold-up is here. */
struct peer *runner_awaited(ucomm_group *group);

/* Of every collective's kind. */
int runner_abort(struct operation *operation, int status);
void runner_explain(struct operation *operation, char awaited[AWAITED_MAX]);

#endif
