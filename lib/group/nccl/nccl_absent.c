/* Replaces communicator.c and calls.c in a build without NCCL. No group then has a communicator. */
#include "group/group.h"

uint32_t nccl_load(void)
{
    return 0;
}

enum route_move nccl_next(ucomm_group *group)
{
    group_fail(group, UCOMM_E_UNSUPPORTED, group->rank, "rank %d was built without NCCL", group->rank);
    return ROUTE_WAIT;
}

void nccl_halt(ucomm_group *group)
{
    (void)group;
}

bool nccl_is_busy(const struct nccl_comm *comm)
{
    return comm != NULL;
}

void nccl_free(struct nccl_comm *comm)
{
    (void)comm;
}
