/* One rank's group.
 *
 * It is made, *seated* once a former has learnt its rank and size, and *opened*: it dials its neighbours and runs a
 * first collective, whose end is what the user hears of. Those connections stay, so that a death is seen at once and
 * news of it has many ways round. A group fails at most once, and stays failed.
 */
#ifndef UCOMM_GROUP_GROUP_H
#define UCOMM_GROUP_GROUP_H

#include "group/collective/runner.h"
#include "group/protocol.h"

#define GROUP_DEFAULT_TIMEOUT_MS 60000

struct group_listener;
struct bootstrap_socket;

/* What gets a group seated. */
struct bootstrap {
    void (*stop)(struct bootstrap *bootstrap); /* the group is open or has failed; frees it */

    /* Optional: offered each roll call that waits at the door. Returns false if it is not shrinking that group. */
    bool (*take_roll_call)(struct bootstrap *bootstrap, uint64_t token, struct bootstrap_socket *socket);
};

/* The search for the rank that holds up a collective; see fault.c. */
struct inquiry {
    uint64_t turn_and_one;
    struct peer *asked;
    uint64_t asked_at;
    int suspect;
};

/* Every rank's card, each padded to one size. */
struct directory {
    uint8_t *infos;
    size_t info_size;
};

struct ucomm_group {
    ucomm_worker *worker;
    int rank;
    int size;
    struct peer **peers; /* by rank, each made on first need; NULL until it is seated */
    bool has_formed;
    bool is_leaving;
    bool has_nccl;
    bool declines_nccl;
    bool permits_minority;
    struct operation_owner owner;
    struct runner runner;

    uint64_t horizon; /* the first turn that a rank which has left did not finish */
    int horizon_rank;
    struct fault fault;
    bool is_fault_shared; /* and not merely our own leaving */
    bool is_shrinking;    /* some rank has asked to */
    struct task release;
    struct inquiry inquiry;
    struct timer benefit_of_doubt;
    struct peer *doubted;
    struct timer ring_repair;
    int ranks_passed; /* how many in a row, from the one after ours, have gone */
    int connections;  /* made so far */

    uint64_t token; /* the same on all ranks */
    struct directory directory;
    int *parent_ranks;         /* NULL unless it has a parent */
    uint8_t *fitnesses;        /* the same; by rank, for its first collective to gather */
    struct peer *own_receiver; /* the other end of the connection to our own rank */
    struct list all_peers;
    ucomm_endpoint_options settings;
    struct any_endpoint *any_rank;
    struct group_listener *listener;
    struct list listener_node;
    struct list windows;
    struct worker_child child;
    struct list name_node; /* among the worker's groups, until it leaves */

    struct bootstrap *bootstrap;
    ucomm_op_id meeting;       /* 0 unless this rank hosts it */
    struct operation *forming; /* while it is pending */
    struct relay forming_collective;
    uint64_t forming_deadline;
    bool forms_despite_failure;
    char backend_reason[96];

    struct operation *destruction; /* reserved from the start, so that destroying cannot fail */
    uint64_t leaving_deadline;
    bool leaves_by_force;
    struct failure close_failure;
    struct task reaper;

    char name[UCOMM_GROUP_NAME_MAX];
    char title[UCOMM_GROUP_NAME_MAX + sizeof "group \"\""];
};

struct group_request {
    ucomm_worker *worker;
    const ucomm_group *parent; /* may be NULL */
    const ucomm_group_options *options;
    ucomm_callback callback;
    void *arg;
};

/* These record failure as the call's. After group_create nothing fails the call: trouble goes to group_fail. */
int group_read_options(const ucomm_group_options *given, ucomm_group_options *known);
int group_create(const struct group_request *request, ucomm_group **group);

/* An operation kind's `explain`. */
void group_explain_wait(struct operation *operation, char awaited[AWAITED_MAX]);

/* Leaves the cards zero. These two return false once they have failed the group, which has stopped its former. */
bool group_assign_rank(ucomm_group *group, uint64_t token, int rank, int size, size_t info_size);

/* Takes over `members`, which is from malloc and has the parent's rank for each of ours. */
bool group_assign_child_rank(ucomm_group *group, uint64_t token, const struct directory *parents, int *members,
                             int size, int own_parent_rank);

/* The cards of at least the neighbours are in. */
void group_open(ucomm_group *group);

/* Fails the group, and tells the other ranks. The first cause stands. Safe from anywhere. */
__attribute__((cold))
PRINTF_LIKE(4) void group_fail(ucomm_group *group, int status, int culprit, const char *format, ...);
void group_run_out_of_memory(ucomm_group *group);

/* For fault.c and leaving.c: ends what is pending with the group's fault, which has just been set. */
void group_halt(ucomm_group *group);

/* For leaving.c. */
void group_free(ucomm_group *group);
void group_reap(struct task *reaper);
void group_stop_child(struct worker_child *child);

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
    return group->fault.failure.status != UCOMM_OK;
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

/* What is left until a deadline, as a timeout: never 0. */
static inline uint32_t milliseconds_until(uint64_t deadline)
{
    uint64_t now = clock_now();
    if (deadline > now && span_is_endless(deadline - now)) {
        return UCOMM_TIMEOUT_NONE;
    }
    return (uint32_t)(deadline > now + MILLISECOND ? (deadline - now) / MILLISECOND : 1);
}

/* For calls that start something on it. */
static inline int group_check_usable(const ucomm_group *group)
{
    int status = process_check_handle(group, "the group");
    if (status == UCOMM_OK && group->is_leaving) {
        return FAIL_CALL(UCOMM_E_STATE, "the %s is being destroyed", group->worker->is_dying ? "worker" : "group");
    }
    if (status == UCOMM_OK && !group->has_formed) {
        return FAIL_CALL(UCOMM_E_STATE, "%s has not formed", group->title);
    }
    return status;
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
