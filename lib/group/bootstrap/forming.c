#include "group/bootstrap/forming.h"

#include "base/options.h"
#include "group/bootstrap/lineage.h"
#include "group/bootstrap/listener.h"
#include "group/peer.h"

#include <stdlib.h>

#define DEFAULT_TIMEOUT_MS 60000

/* The allgather of the rank infos, and the barrier. */
#define FORMING_COLLECTIVES 2

int forming_read_options(const ucomm_group_options *given, ucomm_group_options *known)
{
    TRY(OPTIONS_READ(ucomm_group_options, known, given));
    known->timeout_ms = OR_DEFAULT(known->timeout_ms, DEFAULT_TIMEOUT_MS);
    TRY(unix_mode_check(known->mode));
    return options_check_flags(known->flags, UCOMM_GROUP_NO_NCCL | UCOMM_GROUP_ALLOW_MINORITY | UCOMM_GROUP_REPLACE,
                               known->reserved);
}

static int equip(ucomm_group *group, const struct group_request *request, const ucomm_group_options *options)
{
    const ucomm_group *parent = request->parent;
    group->forming.declines_nccl =
        (options->flags & UCOMM_GROUP_NO_NCCL) != 0 || (parent != NULL && parent->forming.declines_nccl);
    group->forming.permits_minority =
        (options->flags & UCOMM_GROUP_ALLOW_MINORITY) != 0 || (parent != NULL && parent->forming.permits_minority);
    if (parent != NULL && options->endpoint == NULL) {
        group->peers.settings = parent->peers.settings;
    } else {
        TRY(settings_read(&group->worker->context->own, options->endpoint, &group->peers.settings));
    }
    if (parent == NULL) {
        TRY(group_listener_open(group, options));
    } else {
        group_listener_share(parent->listener, group);
    }
    return lineage_enter(group, request->lineage) ? UCOMM_OK : FAIL_NO_MEMORY(call_failure());
}

static bool is_committed(const ucomm_group *group)
{
    return group->state == GROUP_COMMITTED || group->state == GROUP_FAILED_COMMITTED;
}

static int abort_forming(struct operation *operation, int status)
{
    ucomm_group *group = group_of(operation);
    if (group->runner.finished == FORMING_COLLECTIVES || group_has_failed(group)) {
        return UCOMM_E_NOT_FOUND;
    }
    if (is_committed(group)) {
        group_transition(group, GROUP_ON_UNCOMMIT);
    }
    if (group->state == GROUP_BOOTSTRAPPING) {
        group_fail(group, status, UCOMM_NO_RANK, "canceled");
    } else {
        group_fail(group, status, group->rank, "rank %d canceled it", group->rank);
    }
    return UCOMM_OK;
}

int forming_begin(const struct group_request *request, ucomm_group **group)
{
    static const struct operation_kind kind = {
        .name = "forming of", .abort = abort_forming, .explain = group_explain_wait};

    ucomm_group_options options;
    TRY(forming_read_options(request->options, &options));
    ucomm_group *made = group_create(request->worker, options.name);
    if (made == NULL) {
        return failure_status(call_failure());
    }
    int status = equip(made, request, &options);
    if (status != UCOMM_OK) {
        group_free(made);
        return status;
    }
    list_append(&request->worker->children, &made->child.node);
    list_append(&request->worker->groups, &made->name_node);
    made->forming.relay.users_arg = request->arg;
    made->forming.deadline = clock_now() + span_of_timeout(options.timeout_ms);
    operation_start(made->forming.operation, &kind, &made->owner,
                    &(struct operation_request){.callback = request->callback, .arg = request->arg, .id = options.id});
    *group = made;
    return UCOMM_OK;
}

bool forming_assign_rank(ucomm_group *group, uint64_t token, int rank, int size, size_t info_size)
{
    ASSERT(rank >= 0 && rank < size);
    group->directory = (struct directory){calloc((size_t)size, info_size), info_size};
    group->peers.by_rank = (struct peer **)calloc((size_t)size, sizeof(struct peer *));
    if (group->directory.infos == NULL || group->peers.by_rank == NULL) {
        group_run_out_of_memory(group);
        return false;
    }
    group->token = token;
    group->rank = rank;
    group->size = size;
    plan_init(&group->runner.plan, rank, size);
    group_transition(group, GROUP_ON_RANK);
    return true;
}

bool forming_assign_child_rank(ucomm_group *group, uint64_t token, int rank, int size, size_t info_size)
{
    group->parent_ranks = malloc((size_t)size * sizeof *group->parent_ranks);
    group->forming.nccl_infos = malloc((size_t)size * RANK_INFO_NCCL_SIZE);
    if (group->parent_ranks == NULL || group->forming.nccl_infos == NULL) {
        group_run_out_of_memory(group);
        return false;
    }
    return forming_assign_rank(group, token, rank, size, info_size);
}

void forming_enter_rank(ucomm_group *group, int rank, int parent_rank, const uint8_t *info)
{
    group->parent_ranks[rank] = parent_rank;
    memcpy(directory_info(&group->directory, rank), info, group->directory.info_size);
}

static void stop_bootstrap(ucomm_group *group)
{
    struct bootstrap *bootstrap = group->forming.bootstrap;
    group->forming.bootstrap = NULL;
    if (bootstrap != NULL) {
        bootstrap->stop(bootstrap);
    }
    group_listener_process_later(group->listener);
}

/* Returns false without memory. */
static bool study_directory(ucomm_group *group)
{
    const struct directory *directory = &group->directory;
    return hosts_find(&group->hosts, directory->infos + RANK_INFO_AT_HOST, directory->info_size, group->size) &&
           plan_regard_hosts(&group->runner.plan, &group->hosts) && backend_choose(group);
}

static void end_forming(ucomm_group *group, bool has_formed)
{
    if (has_formed && !study_directory(group)) {
        group_run_out_of_memory(group);
        has_formed = false;
    }
    ASSERT(has_formed || group_has_failed(group));
    if (has_formed || is_committed(group)) {
        group_transition(group, has_formed ? GROUP_ON_FORMED : GROUP_ON_UNCOMMIT);
    }
    if (has_formed) {
        lineage_note_formed(group);
    }
    group_listener_process_later(group->listener);
    const struct failure *failure = &group->fault.failure;
    operation_finish(group->forming.operation, has_formed ? UCOMM_OK : failure->status, failure->cause);
    group->forming.operation = NULL;
}

void forming_halt(ucomm_group *group)
{
    stop_bootstrap(group);
    if (group->rank == UCOMM_NO_RANK) {
        end_forming(group, false); /* with a rank, the failure of the forming collective does this */
    }
}

static void barrier_ended(struct relay *relay, const ucomm_result *result)
{
    ucomm_group *group = CONTAINER_OF(relay, ucomm_group, forming.relay);
    end_forming(group, is_committed(group) || result->status == UCOMM_OK);
}

static void start_collective(ucomm_group *group, const struct call *call,
                             void (*ended)(struct relay *relay, const ucomm_result *result))
{
    const ucomm_op_options options = {.struct_size = sizeof options,
                                      .timeout_ms = milliseconds_until(group->forming.deadline),
                                      .memory = UCOMM_MEMORY_HOST};
    group->forming.relay.ended = ended;
    if (collective_start(group, call, &options, operation_relay, &group->forming.relay) != UCOMM_OK) {
        group_run_out_of_memory(group);
        end_forming(group, false);
    }
}

static uint8_t *nccl_info_of(const ucomm_group *group, int rank)
{
    return group->forming.nccl_infos + (size_t)rank * RANK_INFO_NCCL_SIZE;
}

/* A rank that has formed the group may fail it at once, and shrink it. The barrier ensures that every other rank has
 * all the rank infos by then, and has committed, so that it forms too and can take part in the shrink. */
static void infos_gathered(struct relay *relay, const ucomm_result *result)
{
    ucomm_group *group = CONTAINER_OF(relay, ucomm_group, forming.relay);
    if (result->status == UCOMM_OK && group->forming.nccl_infos != NULL) {
        for (int rank = 0; rank < group->size; rank++) {
            memcpy(directory_info(&group->directory, rank), nccl_info_of(group, rank), RANK_INFO_NCCL_SIZE);
        }
    }
    if (group_has_failed(group)) {
        end_forming(group, is_committed(group));
        return;
    }
    if (!is_committed(group)) {
        group_transition(group, GROUP_ON_COMMIT);
    }
    start_collective(group, &(struct call){.kind = BARRIER, .type = UCOMM_TYPE_UINT8}, barrier_ended);
}

void forming_connect(ucomm_group *group)
{
    stop_bootstrap(group);
    /* Dial the neighbours ahead; those behind dial us. Dial all now, not round by round, so that a fault reaches every
     * rank. */
    for (int distance = 1; distance < group->size; distance *= 2) {
        peer_for(group, wrap_rank(group->rank + distance, group->size));
    }
    struct call call = {.kind = FORMATION,
                        .input = directory_info(&group->directory, group->rank),
                        .output = group->directory.infos,
                        .count = group->directory.info_size,
                        .type = UCOMM_TYPE_UINT8};
    /* A child has all the rank infos. Only the part for NCCL can have changed, as by binding the worker. */
    if (group->parent_ranks != NULL) {
        backend_fill_info(group, nccl_info_of(group, group->rank));
        call.input = nccl_info_of(group, group->rank);
        call.output = group->forming.nccl_infos;
        call.count = RANK_INFO_NCCL_SIZE;
    }
    start_collective(group, &call, infos_gathered);
}
