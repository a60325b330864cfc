/* Tells the ranks of one job from those of another job that dial the same meeting. It guards against mistakes, not
 * against a process that lies. */
#ifndef UCOMM_GROUP_BOOTSTRAP_JOB_H
#define UCOMM_GROUP_BOOTSTRAP_JOB_H

#include "core/context.h"

/* The numbering is the wire format. */
enum job_part {
    JOB_SETTING,
    JOB_SLURM,
    JOB_TORCHRUN,
    JOB_PBS,
    JOB_LSF,
    JOB_PMIX,
    JOB_GROUP_NAME,
    JOB_PARTS
};

struct job {
    uint64_t hashes[JOB_PARTS]; /* 0 for a part that is not given */
    uint64_t boot;              /* this and the next as in struct identity */
    uint64_t network;
    uint32_t user;
};

/* The name may be NULL. */
struct job job_of_this_thread(const ucomm_context *context, const char *group_name);

/* Ranks are on one host if they have the same setting `host-id`, or else share a kernel and a network namespace. */
uint64_t job_hash_host(const ucomm_context *context);

/* Returns the name of the part in which the jobs differ, or NULL if a rank of `theirs` may join a meeting of `ours`. At
 * a meeting with a group id only the `job` setting counts: the id is given only to the ranks, and they may come from
 * several of a scheduler's jobs. */
const char *job_difference(const struct job *ours, const struct job *theirs, bool meets_by_id);

/* Logs that difference, and records the refusal that the other process is sent. */
int job_refuse(const char *difference, struct failure *failure);

/* Whether both are in one network namespace of one host. Without /proc neither knows, and `came_by_loopback`
 * decides. */
static inline bool job_shares_loopback(const struct job *ours, const struct job *theirs, bool came_by_loopback)
{
    return (ours->boot != 0 || came_by_loopback) && ours->boot == theirs->boot && ours->network == theirs->network;
}

#endif
