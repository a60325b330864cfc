/* How a program hears that its group has failed, and reports a fault of its own finding. */
#include "group/fault.h"

#include <stdio.h>

static void explain_watcher(struct operation *operation, char awaited[AWAITED_MAX])
{
    (void)operation;
    snprintf(awaited, AWAITED_MAX, "a fault");
}

/* The group may have failed since a watcher was dismissed. */
static void report_to_watcher(struct operation *operation, ucomm_result *result)
{
    result->rank = result->status != UCOMM_OK ? result->rank : UCOMM_NO_RANK;
    operation_call_back(operation, result);
}

void fault_end_watchers(ucomm_group *group, int status)
{
    while (!list_is_empty(&group->faults.watchers)) {
        operation_finish(CONTAINER_OF(group->faults.watchers.next, struct operation, task.node), status,
                         group->fault.failure.cause);
    }
}

int fault_watch(ucomm_group *group, ucomm_callback callback, void *arg)
{
    static const struct operation_kind kind = {.name = "watch on", .explain = explain_watcher, .only_watches = true};

    struct operation *watcher = operation_reserve(group->owner.pool);
    if (watcher == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    watcher->report = report_to_watcher;
    operation_start(watcher, &kind, &group->owner, &(struct operation_request){.callback = callback, .arg = arg});
    list_append(&group->faults.watchers, &watcher->task.node);
    if (group_has_failed(group)) {
        fault_end_watchers(group, group->fault.failure.status);
    }
    return UCOMM_OK;
}

int ucomm_group_on_failure(ucomm_group *group, ucomm_callback callback, void *arg)
{
    TRY(group_check_usable(group));
    TRY_NOT_NULL(callback, "the failure callback");
    return fault_watch(group, callback, arg);
}

int ucomm_group_fail(ucomm_group *group, int status, int rank, const char *reason)
{
    TRY(group_check_usable(group));
    if (status >= 0 || status < -INT16_MAX) {
        return FAIL_CALL(UCOMM_E_INVALID, "%d is not the status of a failure", status);
    }
    TRY(rank != UCOMM_NO_RANK ? group_check_rank(group, "rank", rank) : UCOMM_OK);
    char shown[CAUSE_MAX / 2];
    reason = reason != NULL && reason[0] != '\0' ? reason : ucomm_strerror(status);
    text_copy_printable(shown, sizeof shown, reason, strnlen(reason, sizeof shown));
    struct fault report = {.culprit = rank};
    if (rank == UCOMM_NO_RANK) {
        failure_record(&report.failure, status, "rank %d reported a fault: %s", group->rank, shown);
    } else {
        failure_record(&report.failure, status, "rank %d reported rank %d: %s", group->rank, rank, shown);
    }
    if (status != UCOMM_E_TIMEOUT || rank == group->rank || group_has_failed(group)) {
        fault_take(group, &report);
        return UCOMM_OK;
    }
    struct peer *awaited = rank != UCOMM_NO_RANK ? peer_for(group, rank) : NULL;
    if (!group_has_failed(group)) {
        inquiry_begin(group, &report, awaited);
    }
    return UCOMM_OK;
}
