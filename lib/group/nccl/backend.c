/* Chooses between NCCL and staging through host memory. */
#include "group/group.h"
#include "net/identity.h"

#include <stdio.h>
#include <stdlib.h>

static uint64_t host;

/* NCCL takes NCCL_HOSTID in place of the host's own identity, and reads it once. So do we, which also keeps the hash of
 * a GPU, by which its turn is found, the same for all groups of the process. */
static void identify_host(void)
{
    const char *given = getenv("NCCL_HOSTID");
    host = given != NULL ? checksum((const uint8_t *)given, strlen(given))
                         : identity_of_this_thread().parts[IDENTITY_BOOT];
}

/* Uses the PCI address, as NCCL does, and not the UUID: before 2.30 NCCL refuses two MIG instances of one GPU. */
static uint64_t hash_gpu(const struct cuda_identity *gpu)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, identify_host);
    return token_derive(host, gpu->pci_domain, gpu->pci_bus << 8 | gpu->pci_device);
}

/* The variable overrides a communicator's own setting. */
static bool nccl_would_block(void)
{
    const char *blocking = getenv("NCCL_COMM_BLOCKING");
    return blocking != NULL && strtol(blocking, NULL, 0) == 1;
}

static enum nccl_status describe_device(ucomm_worker *worker, uint8_t *info)
{
    struct cuda_identity gpu;
    if (worker->bound_context == NULL || !cuda_identify_context(worker->bound_context, &gpu)) {
        return NO_NCCL_WITHOUT_DEVICE;
    }
    if (!settings_permit_clear_data(worker->context->settings)) {
        return NO_NCCL_IN_CLEAR;
    }
    uint32_t version = nccl_load();
    store_le(info + RANK_INFO_AT_GPU, 8, hash_gpu(&gpu));
    store_le(info + RANK_INFO_AT_NCCL_VERSION, 4, version);
    if (version == 0) {
        return NO_NCCL_LIBRARY;
    }
    return nccl_would_block() ? NO_NCCL_IF_BLOCKING : CAN_USE_NCCL;
}

void backend_fill_info(const ucomm_group *group, uint8_t *info)
{
    memset(info, 0, RANK_INFO_NCCL_SIZE);
    info[RANK_INFO_AT_NCCL_STATUS] =
        (uint8_t)(group->forming.declines_nccl ? NO_NCCL_BY_CHOICE : describe_device(group->worker, info));
}

static const char *why_not_nccl(const uint8_t *info, const uint8_t *first_info)
{
    static const char *const reasons[] = {
        [NO_NCCL_BY_CHOICE] = " gave UCOMM_GROUP_NO_NCCL",
        [NO_NCCL_WITHOUT_DEVICE] = "'s worker is not bound to a CUDA device",
        [NO_NCCL_IF_BLOCKING] = " has NCCL_COMM_BLOCKING=1, with which NCCL keeps no deadline",
        [NO_NCCL_LIBRARY] = " has no NCCL (libnccl.so.2) of 2.27 or later, or a build without it",
        [NO_NCCL_IN_CLEAR] = " is secured without trusted-fabric, and NCCL is in clear"};
    if (info[RANK_INFO_AT_NCCL_STATUS] != CAN_USE_NCCL) {
        return reasons[smaller(info[RANK_INFO_AT_NCCL_STATUS], COUNT_OF(reasons) - 1)];
    }
    bool has_same_nccl =
        load_le(info + RANK_INFO_AT_NCCL_VERSION, 4) == load_le(first_info + RANK_INFO_AT_NCCL_VERSION, 4);
    return has_same_nccl ? NULL : " has another version of NCCL than rank 0";
}

static bool all_can_use_nccl(ucomm_group *group)
{
    for (int rank = 0; rank < group->size; rank++) {
        const char *reason =
            why_not_nccl(directory_info(&group->directory, rank), directory_info(&group->directory, 0));
        if (reason != NULL) {
            snprintf(group->backend.reason, sizeof group->backend.reason, "rank %d%s", rank, reason);
            return false;
        }
    }
    return true;
}

struct gpu_user {
    uint64_t gpu;
    int rank;
};

static int compare_gpus(const void *first, const void *second)
{
    const struct gpu_user *one = first;
    const struct gpu_user *other = second;
    if (one->gpu != other->gpu) {
        return one->gpu < other->gpu ? -1 : 1;
    }
    return one->rank - other->rank;
}

bool backend_choose(ucomm_group *group)
{
    if (!all_can_use_nccl(group)) {
        return true;
    }
    struct gpu_user *users = malloc((size_t)group->size * sizeof *users);
    if (users == NULL) {
        return false;
    }
    for (int rank = 0; rank < group->size; rank++) {
        users[rank] = (struct gpu_user){load_le(directory_info(&group->directory, rank) + RANK_INFO_AT_GPU, 8), rank};
    }
    qsort(users, (size_t)group->size, sizeof *users, compare_gpus);
    group->backend.is_nccl = true;
    for (int i = 1; i < group->size && group->backend.is_nccl; i++) {
        if (users[i].gpu == users[i - 1].gpu) {
            snprintf(group->backend.reason, sizeof group->backend.reason, "ranks %d and %d share a GPU",
                     users[i - 1].rank, users[i].rank);
            group->backend.is_nccl = false;
        }
    }
    free(users);
    return true;
}
