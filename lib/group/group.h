/* One rank's view of a group.
 *
 * This folder has the group's state, its connections (peer.h), its hosts (hosts.h), its failure (fault.h and inquiry.h)
 * and its destruction (leaving.c). Three folders do the rest, and from outside each is used only through the headers
 * that are included below:
 *
 *   bootstrap/   forms a group, and gets the sockets for its connections
 *   collective/  checks, plans and runs the collectives
 *   nccl/        hands collectives on device buffers to NCCL
 */
#ifndef UCOMM_GROUP_GROUP_H
#define UCOMM_GROUP_GROUP_H

#include "endpoint/shared.h"
#include "group/bootstrap/bootstrap.h"
#include "group/collective/blame.h"
#include "group/collective/runner.h"
#include "group/inquiry.h"
#include "group/nccl/nccl.h"

/* The transitions are in the table in group.c. A group fails at most once, and stays failed. */
enum group_state {
    GROUP_BOOTSTRAPPING, /* it has no rank yet */
    GROUP_CONNECTING,    /* it has a rank, and is running the collectives that form it */
    GROUP_COMMITTED,     /* the same, but other ranks may have formed it, so it forms here even if it fails */
    GROUP_OPEN,

    /* In the rest, `fault` holds a failure. Leaving counts as one. */
    GROUP_FAILED,
    GROUP_FAILED_COMMITTED,
    GROUP_FAILED_UNFORMED,
    GROUP_LEAVING_UNFORMED,
    GROUP_LEAVING,
    GROUP_STATES
};

enum group_event {
    GROUP_ON_RANK,
    GROUP_ON_COMMIT,
    GROUP_ON_UNCOMMIT, /* the forming was canceled, or ran out of memory */
    GROUP_ON_FORMED,
    GROUP_ON_FAULT,
    GROUP_ON_DESTROY,
    GROUP_EVENTS
};

/* Every rank's info (see protocol.h), each padded to the same size. */
struct directory {
    uint8_t *infos;
    size_t info_size;
};

/* For peer.c. */
struct peers {
    struct peer **by_rank;     /* each is made on first use */
    struct peer *own_receiver; /* the receiving end of the connection to our own rank */
    struct list all;
    int connections; /* opened so far */
    ucomm_endpoint_options settings;
};

/* For fault.c. */
struct faults {
    uint64_t departed_after; /* the fewest collectives that a departed rank had finished: no later one can run */
    int departed_rank;
    enum {
        FAULT_UNSHARED, /* there is none, or it is only that this rank is leaving */
        FAULT_SHARED,   /* every peer is told of it */
        FAULT_SHRINKING /* and some rank has begun to shrink the group */
    } stage;
    struct task disconnect;   /* queued when the shrink is first heard of */
    struct peer *unreachable; /* is blamed when `grace` expires */
    struct timer grace;
    struct list watchers; /* operations that complete when the group fails */
};

/* For rank_ring.c. */
struct rank_ring {
    struct timer repair;
    int skipped; /* how many consecutive ranks after ours have left or died */
};

/* For leaving.c. */
struct leaving {
    struct operation *operation; /* reserved from the start, so that destroying cannot fail; NULL once finished */
    uint32_t timeout_ms;
    uint64_t deadline;
    bool is_forced;
    bool is_postponed; /* until the group has failed, as it is about to */
    struct failure failure;
    struct task reaper;
};

struct ucomm_group {
    ucomm_worker *worker;
    enum group_state state;
    int rank; /* UCOMM_NO_RANK until it is assigned */
    int size;
    struct operation_owner owner;
    struct peers peers;
    struct backend backend;
    struct runner runner;
    struct nccl_rounds nccl;
    struct faults faults;
    struct fault fault;
    struct blame blame;
    struct inquiry inquiry;
    struct rank_ring ring;
    struct forming forming;
    struct leaving leaving;

    uint64_t token; /* the same on all ranks */
    struct directory directory;
    struct hosts hosts; /* once it has formed */
    int *parent_ranks;  /* NULL unless it was split, shrunk or grown from another group */
    struct lineage *lineage;
    int waiting_successors; /* for this group's barrier or inquiry, after which they end it */
    struct group_listener *listener;
    struct list listener_node;
    struct any_endpoint any_rank;
    struct list windows;
    struct worker_child child;
    struct list name_node; /* in the worker's list of groups, until it leaves */
    char name[UCOMM_GROUP_NAME_MAX];
    char title[UCOMM_GROUP_NAME_MAX + sizeof "group \"\""];
};

/* A group that the worker does not list yet. Returns NULL, having recorded the call's failure. */
ucomm_group *group_create(ucomm_worker *worker, const char *name);
void group_free(ucomm_group *group);

void group_transition(ucomm_group *group, enum group_event event);

/* Fails the group and tells the other ranks. Only the first cause is kept. Safe from anywhere. */
__attribute__((cold))
PRINTF_LIKE(4) void group_fail(ucomm_group *group, int status, int culprit, const char *format, ...);
void group_run_out_of_memory(ucomm_group *group);

/* Completes what is pending with the group's fault. Called once, when the fault is recorded. */
void group_halt(ucomm_group *group);

/* The `explain` of the operations that wait for all ranks. */
void group_explain_wait(struct operation *operation, char awaited[AWAITED_MAX]);

/* In messages.c. The first is for when no other rank is left to send, the second for when the group fails or leaves. */
void any_rank_close(ucomm_group *group);
void any_rank_halt(ucomm_group *group);

/* For group.c. */
void leaving_init(ucomm_group *group);
void windows_free(ucomm_group *group);

static inline ucomm_group *group_of(const struct operation *operation)
{
    return CONTAINER_OF(operation->owner, ucomm_group, owner);
}

static inline struct engine *group_engine(const ucomm_group *group)
{
    return &group->worker->engine;
}

static inline bool group_has_failed(const ucomm_group *group)
{
    return group->state >= GROUP_FAILED;
}

static inline bool group_is_leaving(const ucomm_group *group)
{
    return group->state >= GROUP_LEAVING_UNFORMED;
}

/* The rank at fault if it may be dead or stopped, and otherwise UCOMM_NO_RANK. */
static inline int group_silent_rank(const ucomm_group *group)
{
    int status = group->fault.failure.status;
    return status == UCOMM_E_PEER_LOST || status == UCOMM_E_TIMEOUT ? group->fault.culprit : UCOMM_NO_RANK;
}

static inline uint8_t *directory_info(const struct directory *directory, int rank)
{
    return directory->infos + (size_t)rank * directory->info_size;
}

/* The time until a deadline, as a timeout. Never 0, which would mean none. */
static inline uint32_t milliseconds_until(uint64_t deadline)
{
    uint64_t now = clock_now();
    if (deadline > now && span_is_endless(deadline - now)) {
        return UCOMM_TIMEOUT_NONE;
    }
    return (uint32_t)(deadline > now + MILLISECOND ? (deadline - now) / MILLISECOND : 1);
}

/* For public calls that start an operation on the group. */
static inline int group_check_usable(const ucomm_group *group)
{
    int status = process_check_handle(group, "the group");
    if (status != UCOMM_OK ||
        ((group->state == GROUP_OPEN || group->state == GROUP_FAILED) && !group->leaving.is_postponed)) {
        return status;
    }
    if (group_is_leaving(group) || group->leaving.is_postponed) {
        return FAIL_CALL(UCOMM_E_STATE, "the %s is being destroyed", group->worker->is_dying ? "worker" : "group");
    }
    return FAIL_CALL(UCOMM_E_STATE, "%s has not formed", group->title);
}

static inline int group_check_rank(const ucomm_group *group, const char *name, int rank)
{
    if (rank < 0 || rank >= group->size) {
        return FAIL_CALL(UCOMM_E_INVALID, "%s %d is out of range: %s has ranks 0 to %d", name, rank, group->title,
                         group->size - 1);
    }
    return UCOMM_OK;
}

#endif
