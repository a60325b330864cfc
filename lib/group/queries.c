/* What a group tells about itself. */
#include "group/group.h"

ucomm_group *ucomm_group_find(ucomm_worker *worker, const char *name)
{
    if (worker == NULL || name == NULL) {
        return NULL;
    }
    LIST_FOR_EACH (node, &worker->groups) {
        ucomm_group *group = CONTAINER_OF(node, ucomm_group, name_node);
        if (strcmp(group->name, name) == 0) {
            return group;
        }
    }
    return NULL;
}

static bool has_formed(const ucomm_group *group)
{
    return group != NULL &&
           (group->state == GROUP_OPEN || group->state == GROUP_FAILED || group->state == GROUP_LEAVING);
}

const char *ucomm_group_name(const ucomm_group *group)
{
    return group != NULL ? group->name : "";
}

int ucomm_group_rank(const ucomm_group *group)
{
    return has_formed(group) ? group->rank : UCOMM_NO_RANK;
}

int ucomm_group_size(const ucomm_group *group)
{
    return has_formed(group) ? group->size : 0;
}

int ucomm_group_parent_rank(const ucomm_group *group, int rank)
{
    bool is_known = has_formed(group) && group->parent_ranks != NULL && rank >= 0 && rank < group->size;
    return is_known ? group->parent_ranks[rank] : UCOMM_NO_RANK;
}

int ucomm_group_host(const ucomm_group *group, int rank)
{
    return has_formed(group) && rank >= 0 && rank < group->size ? group->hosts.of_rank[rank] : UCOMM_NO_COLOR;
}

int ucomm_group_local_rank(const ucomm_group *group)
{
    return has_formed(group) ? hosts_local_rank(&group->hosts, group->rank) : UCOMM_NO_RANK;
}

int ucomm_group_status(const ucomm_group *group, int *culprit)
{
    if (culprit != NULL) {
        *culprit = group != NULL ? group->fault.culprit : UCOMM_NO_RANK;
    }
    int status = process_check_handle(group, "the group");
    if (status == UCOMM_OK && group_has_failed(group)) {
        return FAIL_CALL(group->fault.failure.status, "%s: %s", group->title, group->fault.failure.cause);
    }
    return status;
}

int ucomm_group_connections(const ucomm_group *group)
{
    return group != NULL ? group->peers.connections : 0;
}

int ucomm_group_backend(const ucomm_group *group)
{
    if (!has_formed(group)) {
        return 0;
    }
    return group->backend.is_nccl ? UCOMM_BACKEND_NCCL : UCOMM_BACKEND_STAGED;
}

const char *ucomm_group_backend_reason(const ucomm_group *group)
{
    return group != NULL ? group->backend.reason : "";
}
