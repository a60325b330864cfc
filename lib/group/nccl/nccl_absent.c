/* Replaces communicator.c and calls.c in a build without NCCL. No group then has that back end, so only nccl_load is
 * reached. */
#include "group/group.h"

static void refuse(ucomm_group *group)
{
    group_fail(group, UCOMM_E_UNSUPPORTED, group->rank, "rank %d was built without NCCL", group->rank);
}

uint32_t nccl_load(void)
{
    return 0;
}

bool nccl_make_id(ucomm_group *group, struct nccl_id *id)
{
    (void)id;
    refuse(group);
    return false;
}

uint64_t nccl_count_balance(const ucomm_group *group)
{
    (void)group;
    return 0;
}

void communicator_make(ucomm_group *group, const struct nccl_id *id, struct communicator **home)
{
    (void)id;
    (void)home;
    refuse(group);
}

bool communicator_is_idle(const struct communicator *comm)
{
    (void)comm;
    return false;
}

void communicator_launch(struct communicator *comm)
{
    (void)comm;
}

bool communicator_is_launched(const struct communicator *comm)
{
    (void)comm;
    return false;
}

void communicator_abort(struct communicator *comm)
{
    (void)comm;
}
