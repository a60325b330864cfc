/* A group's memory and state. */
#include "group/group.h"

#include "group/fault.h"

#include <stdio.h>
#include <stdlib.h>

void group_transition(ucomm_group *group, enum group_event event)
{
    /* What is not listed cannot happen. */
    static const uint8_t next[GROUP_STATES][GROUP_EVENTS] = {
        [GROUP_BOOTSTRAPPING][GROUP_ON_RANK] = GROUP_CONNECTING,
        [GROUP_BOOTSTRAPPING][GROUP_ON_FAULT] = GROUP_FAILED_UNFORMED,
        [GROUP_BOOTSTRAPPING][GROUP_ON_DESTROY] = GROUP_LEAVING_UNFORMED,
        [GROUP_CONNECTING][GROUP_ON_COMMIT] = GROUP_COMMITTED,
        [GROUP_CONNECTING][GROUP_ON_FAULT] = GROUP_FAILED_UNFORMED,
        [GROUP_CONNECTING][GROUP_ON_DESTROY] = GROUP_LEAVING_UNFORMED,
        [GROUP_COMMITTED][GROUP_ON_FORMED] = GROUP_OPEN,
        [GROUP_COMMITTED][GROUP_ON_UNCOMMIT] = GROUP_CONNECTING,
        [GROUP_COMMITTED][GROUP_ON_FAULT] = GROUP_FAILED_COMMITTED,
        [GROUP_COMMITTED][GROUP_ON_DESTROY] = GROUP_LEAVING_UNFORMED,
        [GROUP_OPEN][GROUP_ON_FAULT] = GROUP_FAILED,
        [GROUP_OPEN][GROUP_ON_DESTROY] = GROUP_LEAVING,
        [GROUP_FAILED][GROUP_ON_DESTROY] = GROUP_LEAVING,
        [GROUP_FAILED_COMMITTED][GROUP_ON_FORMED] = GROUP_FAILED,
        [GROUP_FAILED_COMMITTED][GROUP_ON_UNCOMMIT] = GROUP_FAILED_UNFORMED,
        [GROUP_FAILED_COMMITTED][GROUP_ON_DESTROY] = GROUP_LEAVING_UNFORMED,
        [GROUP_FAILED_UNFORMED][GROUP_ON_DESTROY] = GROUP_LEAVING_UNFORMED,
        [GROUP_LEAVING_UNFORMED][GROUP_ON_FORMED] = GROUP_LEAVING, /* only the barrier's callback was outstanding */
    };

    ASSERT(next[group->state][event] != GROUP_BOOTSTRAPPING);
    group->state = next[group->state][event];
    ASSERT(group_has_failed(group) == (group->fault.failure.status != UCOMM_OK));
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

ucomm_group *group_create(ucomm_worker *worker, const char *name)
{
    ucomm_group *group = calloc(1, sizeof *group);
    if (group == NULL) {
        (void)FAIL_NO_MEMORY(call_failure());
        return NULL;
    }
    group->worker = worker;
    group->rank = UCOMM_NO_RANK;
    group->owner = (struct operation_owner){
        .engine = &worker->engine, .pool = &worker->operations, .peer = group->title, .rank = UCOMM_NO_RANK};
    list_init(&group->name_node);
    list_init(&group->peers.all);
    list_init(&group->windows);
    fault_init(group);
    leaving_init(group);
    runner_init(&group->runner);
    any_endpoint_init(&group->any_rank, worker, group->title);
    group->forming.operation = operation_reserve(&worker->operations);
    group->leaving.operation = operation_reserve(&worker->operations);
    bool has_memory = group->forming.operation != NULL && group->leaving.operation != NULL;
    if ((has_memory ? choose_name(group, name) : FAIL_NO_MEMORY(call_failure())) != UCOMM_OK) {
        group_free(group);
        return NULL;
    }
    return group;
}

void group_free(ucomm_group *group)
{
    ASSERT(group->owner.pending == 0 && group->forming.bootstrap == NULL);
    if (group->forming.operation != NULL) {
        operation_unreserve(group->owner.pool, group->forming.operation);
    }
    if (group->leaving.operation != NULL) {
        operation_unreserve(group->owner.pool, group->leaving.operation);
    }
    list_remove(&group->child.node);
    list_remove(&group->name_node);
    task_cancel(&group->faults.disconnect);
    windows_free(group);
    lineage_leave(group);
    group_listener_leave(group);
    runner_free(&group->runner);
    free((void *)group->peers.by_rank);
    free(group->directory.infos);
    free(group->parent_ranks);
    free(group->forming.nccl_infos);
    hosts_free(&group->hosts);
    free(group);
}

void group_halt(ucomm_group *group)
{
    ASSERT(group_has_failed(group));
    group->owner.rank = group->fault.culprit;
    timer_stop(group_engine(group), &group->faults.grace);
    timer_stop(group_engine(group), &group->ring.repair);
    timer_stop(group_engine(group), &group->inquiry.review);
    group->inquiry.began = 0;
    fault_end_watchers(group, group_is_leaving(group) ? UCOMM_OK : group->fault.failure.status);
    runner_halt(group);
    any_rank_halt(group);
    forming_halt(group);
}

void group_explain_wait(struct operation *operation, char awaited[AWAITED_MAX])
{
    (void)operation;
    snprintf(awaited, AWAITED_MAX, "the ranks");
}
