/* Making a group, as far as all ways of forming one are alike. */
#include "group/group.h"

#include "base/options.h"
#include "connection/settings.h"
#include "group/any_rank.h"
#include "group/bootstrap/listener.h"
#include "group/fault.h"
#include "group/nccl/backend.h"
#include "group/window.h"

#include <stdio.h>
#include <stdlib.h>

/* The gathering of the cards, and a barrier. */
#define FORMING_COLLECTIVES 2

int group_read_options(const ucomm_group_options *given, ucomm_group_options *known)
{
    int status = OPTIONS_READ(ucomm_group_options, known, given);
    if (status == UCOMM_OK) {
        status = options_check_flags(known->flags, UCOMM_GROUP_NO_NCCL | UCOMM_GROUP_ALLOW_MINORITY, known->reserved);
    }
    known->timeout_ms = OR_DEFAULT(known->timeout_ms, GROUP_DEFAULT_TIMEOUT_MS);
    return status;
}

static int choose_name(ucomm_group *group, const char *name)
{
    if (name == NULL) {
        do {
            snprintf(group->name, sizeof group->name, "group-%u", ++group->worker->unnamed_groups);
        } while (ucomm_group_find(group->worker, group->name) != NULL);
    } else if (name[0] == '\0' || strnlen(name, sizeof group->name) == sizeof group->name) {
        return FAIL_CALL(UCOMM_E_INVALID, "a group's name must have 1 to %d bytes", UCOMM_GROUP_NAME_MAX - 1);
    } else if (ucomm_group_find(group->worker, name) != NULL) {
        return FAIL_CALL(UCOMM_E_INVALID, "the worker already has a group with the name \"%s\"", name);
    } else {
        snprintf(group->name, sizeof group->name, "%s", name);
    }
    char shown[UCOMM_GROUP_NAME_MAX];
    text_copy_printable(shown, sizeof shown, group->name, strlen(group->name));
    snprintf(group->title, sizeof group->title, "group \"%s\"", shown);
    return UCOMM_OK;
}

static void free_child(struct worker_child *child)
{
    group_free(CONTAINER_OF(child, ucomm_group, child));
}

static ucomm_group *allocate_group(ucomm_worker *worker)
{
    ucomm_group *group = calloc(1, sizeof *group);
    if (group == NULL) {
        return NULL;
    }
    group->worker = worker;
    group->rank = UCOMM_NO_RANK;
    group->horizon = UINT64_MAX;
    group->fault.culprit = UCOMM_NO_RANK;
    group->owner = (struct operation_owner){
        .engine = &worker->engine, .pool = &worker->operations, .peer = group->title, .rank = UCOMM_NO_RANK};
    group->child = (struct worker_child){.stop = group_stop_child, .free = free_child};
    list_init(&group->child.node);
    list_init(&group->name_node);
    list_init(&group->all_peers);
    list_init(&group->windows);
    task_init(&group->reaper, group_reap);
    task_init(&group->release, fault_release_all);
    runner_init(&group->runner);
    group->forming = operation_reserve(&worker->operations);
    group->destruction = operation_reserve(&worker->operations);
    if (group->forming == NULL || group->destruction == NULL || !any_rank_open(group)) {
        group_free(group);
        return NULL;
    }
    return group;
}

static int equip(ucomm_group *group, const struct group_request *request, const ucomm_group_options *options)
{
    int status = choose_name(group, options->name);
    if (status != UCOMM_OK) {
        return status;
    }
    group->declines_nccl = (options->flags & UCOMM_GROUP_NO_NCCL) != 0;
    group->permits_minority = (options->flags & UCOMM_GROUP_ALLOW_MINORITY) != 0 ||
                              (request->parent != NULL && request->parent->permits_minority);
    if (request->parent != NULL && options->endpoint == NULL) {
        group->settings = request->parent->settings;
    } else {
        status = settings_read(&group->worker->context->own, options->endpoint, &group->settings);
    }
    if (status == UCOMM_OK && request->parent != NULL) {
        group_listener_share(request->parent->listener, group);
    } else if (status == UCOMM_OK) {
        status = group_listener_open(group, options);
    }
    return status;
}

static int abort_forming(struct operation *operation, int status)
{
    ucomm_group *group = group_of(operation);
    if (group->runner.finished == FORMING_COLLECTIVES || group_has_failed(group)) {
        return UCOMM_E_NOT_FOUND;
    }
    group->forms_despite_failure = false;
    if (group->peers == NULL) {
        group_fail(group, status, UCOMM_NO_RANK, "canceled");
    } else {
        group_fail(group, status, group->rank, "rank %d canceled it", group->rank);
    }
    return UCOMM_OK;
}

void group_explain_wait(struct operation *operation, char awaited[AWAITED_MAX])
{
    (void)operation;
    snprintf(awaited, AWAITED_MAX, "the ranks");
}

int group_create(const struct group_request *request, ucomm_group **group)
{
    static const struct operation_kind kind = {
        .name = "forming of", .abort = abort_forming, .explain = group_explain_wait};

    ucomm_group_options options;
    int status = group_read_options(request->options, &options);
    if (status != UCOMM_OK) {
        return status;
    }
    ucomm_group *made = allocate_group(request->worker);
    if (made == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    status = equip(made, request, &options);
    if (status != UCOMM_OK) {
        group_free(made);
        return status;
    }
    list_append(&request->worker->children, &made->child.node);
    list_append(&request->worker->groups, &made->name_node);
    made->forming_collective.users_arg = request->arg;
    made->forming_deadline = clock_now() + span_of_timeout(options.timeout_ms);
    operation_start(made->forming, &kind, &made->owner,
                    &(struct operation_request){.callback = request->callback, .arg = request->arg, .id = options.id});
    *group = made;
    return UCOMM_OK;
}

void group_free(ucomm_group *group)
{
    if (group->forming != NULL) {
        operation_unreserve(group->owner.pool, group->forming);
    }
    if (group->destruction != NULL) {
        operation_unreserve(group->owner.pool, group->destruction);
    }
    list_remove(&group->child.node);
    list_remove(&group->name_node);
    task_cancel(&group->release);
    windows_free(group);
    group_listener_leave(group);
    free(group->any_rank);
    runner_free(&group->runner);
    free((void *)group->peers);
    free(group->directory.infos);
    free(group->parent_ranks);
    free(group->fitnesses);
    free(group);
}

bool group_assign_rank(ucomm_group *group, uint64_t token, int rank, int size, size_t info_size)
{
    group->directory = (struct directory){calloc((size_t)size, info_size), info_size};
    group->peers = group->directory.infos != NULL ? (struct peer **)calloc((size_t)size, sizeof(struct peer *)) : NULL;
    if (group->peers == NULL) {
        group_run_out_of_memory(group);
        return false;
    }
    group->token = token;
    group->rank = rank;
    group->size = size;
    plan_init(&group->runner.plan, rank, size);
    return true;
}

bool group_assign_child_rank(ucomm_group *group, uint64_t token, const struct directory *parents, int *members,
                             int size, int own_parent_rank)
{
    group->parent_ranks = members;
    group->fitnesses = malloc((size_t)size);
    if (group->fitnesses == NULL) {
        group_run_out_of_memory(group);
        return false;
    }
    int rank = 0;
    while (members[rank] != own_parent_rank) {
        rank++;
    }
    if (!group_assign_rank(group, token, rank, size, parents->info_size)) {
        return false;
    }
    for (int i = 0; i < size; i++) {
        memcpy(directory_info(&group->directory, i), directory_info(parents, members[i]), parents->info_size);
    }
    if (group->declines_nccl) {
        directory_info(&group->directory, rank)[RANK_INFO_AT_FITNESS] = UNFIT_BY_CHOICE;
    }
    return true;
}

static void stop_bootstrap(ucomm_group *group)
{
    struct bootstrap *bootstrap = group->bootstrap;
    group->bootstrap = NULL;
    if (bootstrap != NULL) {
        bootstrap->stop(bootstrap);
    }
    group_listener_process_later(group->listener);
}

static void end_forming(ucomm_group *group, int status)
{
    if (status == UCOMM_OK && !backend_choose(group)) {
        group_run_out_of_memory(group);
        status = group->fault.failure.status;
    }
    group->has_formed = status == UCOMM_OK;
    operation_finish(group->forming, status, group->fault.failure.cause);
    group->forming = NULL;
}

static void barrier_ended(struct relay *relay, const ucomm_result *result)
{
    ucomm_group *group = CONTAINER_OF(relay, ucomm_group, forming_collective);
    end_forming(group, group->forms_despite_failure ? UCOMM_OK : result->status);
}

static void start_forming_collective(ucomm_group *group, const struct call *call,
                                     void (*ended)(struct relay *relay, const ucomm_result *result))
{
    const ucomm_op_options options = {.struct_size = sizeof options,
                                      .timeout_ms = milliseconds_until(group->forming_deadline),
                                      .memory = UCOMM_MEMORY_HOST};
    group->forming_collective.ended = ended;
    if (collective_start(group, call, &options, operation_relay, &group->forming_collective) != UCOMM_OK) {
        group_run_out_of_memory(group);
        if (group->forming != NULL) {
            end_forming(group, group->fault.failure.status);
        }
    }
}

/* A rank that has formed may fail the group at once, and shrink it. The barrier sees to it that all the others have
 * their cards by then, so that they have formed too, and can follow. */
static void infos_gathered(struct relay *relay, const ucomm_result *result)
{
    ucomm_group *group = CONTAINER_OF(relay, ucomm_group, forming_collective);
    if (result->status == UCOMM_OK && group->fitnesses != NULL) {
        for (int rank = 0; rank < group->size; rank++) {
            directory_info(&group->directory, rank)[RANK_INFO_AT_FITNESS] = group->fitnesses[rank];
        }
    }
    if (group_has_failed(group)) {
        end_forming(group, group->forms_despite_failure ? UCOMM_OK : group->fault.failure.status);
    } else {
        group->forms_despite_failure = true;
        start_forming_collective(group, &(struct call){.kind = BARRIER, .type = UCOMM_TYPE_UINT8}, barrier_ended);
    }
}

void group_open(ucomm_group *group)
{
    stop_bootstrap(group);
    /* Those behind dial us. All of them, and not only the first round's, so that news of a failure gets through. */
    for (int distance = 1; distance < group->size; distance *= 2) {
        peer_for(group, wrap_rank(group->rank + distance, group->size));
    }
    /* A child has its parent's cards, of which only the fitness can have changed. */
    bool is_child = group->parent_ranks != NULL;
    const struct call call = {.kind = FORMATION,
                              .input = directory_info(&group->directory, group->rank) +
                                       (is_child ? RANK_INFO_AT_FITNESS : 0),
                              .output = is_child ? group->fitnesses : group->directory.infos,
                              .count = is_child ? 1 : group->directory.info_size,
                              .type = UCOMM_TYPE_UINT8};
    start_forming_collective(group, &call, infos_gathered);
}

void group_halt(ucomm_group *group)
{
    group->owner.rank = group->fault.culprit;
    timer_stop(group_engine(group), &group->benefit_of_doubt);
    timer_stop(group_engine(group), &group->ring_repair);
    stop_bootstrap(group);
    runner_halt(group);
    any_rank_halt(group);
    if (group->forming != NULL && group->peers == NULL) {
        end_forming(group, group->fault.failure.status);
    }
}
