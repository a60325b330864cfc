#include "group/backend.h"

#include "group/nccl.h"

#include <stdio.h>
#include <stdlib.h>

static enum fitness find_fitness(ucomm_worker *worker, uint32_t flags, uint64_t *gpu)
{
    if ((flags & UCOMM_GROUP_NO_NCCL) != 0) {
        return UNFIT_BY_CHOICE;
    }
    uint8_t uuid[CUDA_UUID_SIZE];
    if (worker->bound_context == NULL || !cuda_identify_device(worker->bound_context, uuid)) {
        return UNFIT_WITHOUT_DEVICE;
    }
    *gpu = checksum(uuid, sizeof uuid);
    return nccl_load() ? FIT_FOR_NCCL : UNFIT_WITHOUT_NCCL;
}

void backend_fill_card(ucomm_worker *worker, uint32_t flags, uint8_t *card)
{
    uint64_t gpu = 0;
    card[CARD_AT_FITNESS] = (uint8_t)find_fitness(worker, flags, &gpu);
    store_le(card + CARD_AT_GPU, 8, gpu);
}

static bool all_are_fit(ucomm_group *group)
{
    static const char *const reasons[] = {[UNFIT_BY_CHOICE] = " gave UCOMM_GROUP_NO_NCCL",
                                          [UNFIT_WITHOUT_DEVICE] = "'s worker is not bound to a CUDA device",
                                          [UNFIT_WITHOUT_NCCL] = " has no NCCL (libnccl.so.2), or a build without it"};
    for (int rank = 0; rank < group->size; rank++) {
        uint8_t fitness = directory_card(&group->directory, rank)[CARD_AT_FITNESS];
        if (fitness != FIT_FOR_NCCL) {
            snprintf(group->backend_reason, sizeof group->backend_reason, "rank %d%s", rank,
                     reasons[smaller(fitness, UNFIT_WITHOUT_NCCL)]);
            return false;
        }
    }
    return true;
}

struct seat {
    uint64_t gpu;
    int rank;
};

static int compare_seats(const void *first, const void *second)
{
    const struct seat *one = first;
    const struct seat *other = second;
    if (one->gpu != other->gpu) {
        return one->gpu < other->gpu ? -1 : 1;
    }
    return one->rank - other->rank;
}

bool backend_choose(ucomm_group *group)
{
    if (!all_are_fit(group)) {
        return true;
    }
    struct seat *seats = malloc((size_t)group->size * sizeof *seats);
    if (seats == NULL) {
        return false;
    }
    for (int rank = 0; rank < group->size; rank++) {
        seats[rank] = (struct seat){load_le(directory_card(&group->directory, rank) + CARD_AT_GPU, 8), rank};
    }
    qsort(seats, (size_t)group->size, sizeof *seats, compare_seats);
    group->has_nccl = true;
    for (int i = 1; i < group->size && group->has_nccl; i++) {
        if (seats[i].gpu == seats[i - 1].gpu) {
            snprintf(group->backend_reason, sizeof group->backend_reason, "ranks %d and %d share a GPU",
                     seats[i - 1].rank, seats[i].rank);
            group->has_nccl = false;
        }
    }
    free(seats);
    return true;
}
