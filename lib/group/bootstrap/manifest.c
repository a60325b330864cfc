#include "group/bootstrap/manifest.h"

#include <stdlib.h>

enum {
    AT_LINEAGE = 0,
    AT_GENERATION = 8,
    AT_SIZE = 12,
    AT_PLACES = 16,
    AT_INFO_SIZE = 20,
    AT_VACATED = 24
};

struct place_holder {
    uint32_t vacated;
    int parent_rank; /* UCOMM_NO_RANK unless an old rank has it */
};

static size_t length_for(size_t places, size_t size, size_t info_size)
{
    return AT_VACATED + 4 * places + size * (4 + info_size);
}

static uint32_t vacated_at(const struct manifest *manifest, int place)
{
    return manifest->bytes != NULL ? (uint32_t)load_le(manifest->vacated + 4 * (size_t)place, 4) : 0;
}

static void point_into_bytes(struct manifest *manifest, size_t info_size)
{
    manifest->vacated = manifest->bytes + AT_VACATED;
    manifest->parent_ranks = manifest->vacated + 4 * (size_t)manifest->places;
    manifest->directory = (struct directory){manifest->parent_ranks + 4 * (size_t)manifest->size, info_size};
}

bool manifest_parse(struct manifest *manifest)
{
    const uint8_t *bytes = manifest->bytes;
    if (manifest->length < AT_VACATED) {
        return false;
    }
    size_t size = load_le(bytes + AT_SIZE, 4);
    size_t places = load_le(bytes + AT_PLACES, 4);
    size_t info_size = load_le(bytes + AT_INFO_SIZE, 4);
    if (size == 0 || places > UCOMM_GROUP_SIZE_MAX || !rank_info_has_size(info_size) ||
        manifest->length != length_for(places, size, info_size)) {
        return false;
    }
    manifest->lineage = load_le(bytes + AT_LINEAGE, 8);
    manifest->generation = (uint32_t)load_le(bytes + AT_GENERATION, 4);
    manifest->size = (int)size;
    manifest->places = (int)places;
    point_into_bytes(manifest, info_size);
    size_t taken = 0;
    for (int place = 0; place < manifest->places; place++) {
        taken += vacated_at(manifest, place) == 0;
    }
    for (size_t rank = 0; rank < size; rank++) {
        if (load_le(manifest->parent_ranks + 4 * rank, 4) > UCOMM_GROUP_SIZE_MAX) {
            return false;
        }
    }
    return taken == size;
}

/* Returns how many places there are. */
static int vacate(struct place_holder *holders, const struct predecessor *old, const uint8_t *members,
                  bool keeps_vacancies)
{
    int count = 0;
    int old_places = old->manifest->bytes != NULL ? old->manifest->places : old->size;
    for (int place = 0, rank = 0; place < old_places; place++) {
        struct place_holder holder = {vacated_at(old->manifest, place), UCOMM_NO_RANK};
        if (holder.vacated == 0) {
            holder = members_have(members, rank) ? (struct place_holder){0, rank}
                                                 : (struct place_holder){old->manifest->generation + 1, UCOMM_NO_RANK};
            rank++;
        }
        if (holder.vacated == 0 || keeps_vacancies) {
            holders[count++] = holder;
        }
    }
    return count;
}

/* Returns how many places there are then. */
static int seat_newcomer(struct place_holder *holders, int count)
{
    int chosen = count;
    holders[chosen] = (struct place_holder){0, UCOMM_NO_RANK};
    for (int place = 0; place < count; place++) {
        chosen = holders[place].vacated > holders[chosen].vacated ? place : chosen;
    }
    holders[chosen].vacated = 0;
    return count + (chosen == count);
}

static void write_ranks(struct manifest *manifest, const struct place_holder *holders, const struct predecessor *old,
                        struct newcomer_list newcomers)
{
    for (int place = 0, rank = 0; place < manifest->places; place++) {
        store_le(manifest->vacated + 4 * (size_t)place, 4, holders[place].vacated);
        if (holders[place].vacated != 0) {
            continue;
        }
        int parent_rank = holders[place].parent_rank;
        struct info_bytes info = {NULL, old->directory->info_size};
        if (parent_rank != UCOMM_NO_RANK) {
            info.bytes = directory_info(old->directory, parent_rank);
        } else if (!newcomer_list_next(&newcomers, &info)) {
            continue;
        }
        store_le(manifest->parent_ranks + 4 * (size_t)rank, 4, (uint32_t)(parent_rank + 1));
        memcpy(directory_info(&manifest->directory, rank++), info.bytes, info.size);
    }
}

static int encode(struct manifest *manifest, const struct place_holder *holders, size_t info_size,
                  struct failure *failure)
{
    for (int place = 0; place < manifest->places; place++) {
        manifest->size += holders[place].vacated == 0;
    }
    if (manifest->places > UCOMM_GROUP_SIZE_MAX) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "the ranks have agreed on more than %d ranks", UCOMM_GROUP_SIZE_MAX);
    }
    manifest->length = length_for((size_t)manifest->places, (size_t)manifest->size, info_size);
    manifest->bytes = calloc(1, manifest->length);
    if (manifest->bytes == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    store_le(manifest->bytes + AT_LINEAGE, 8, manifest->lineage);
    store_le(manifest->bytes + AT_GENERATION, 4, manifest->generation);
    store_le(manifest->bytes + AT_SIZE, 4, (uint64_t)manifest->size);
    store_le(manifest->bytes + AT_PLACES, 4, (uint64_t)manifest->places);
    store_le(manifest->bytes + AT_INFO_SIZE, 4, info_size);
    point_into_bytes(manifest, info_size);
    return UCOMM_OK;
}

int manifest_create(struct manifest *manifest, const struct predecessor *old, const uint8_t *decree, size_t decree_size,
                    struct failure *failure)
{
    const struct newcomer_list newcomers = decree_newcomers(decree, decree_size, members_size(old->size));
    size_t info_size = old->directory->info_size;
    size_t newcomer_count = 0;
    struct info_bytes info;
    for (struct newcomer_list rest = newcomers; newcomer_list_next(&rest, &info); newcomer_count++) {
        info_size = larger(info_size, info.size);
    }
    size_t most = larger((size_t)old->size, (size_t)old->manifest->places) + newcomer_count;
    struct place_holder *holders = calloc(most, sizeof *holders);
    if (holders == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    /* Newcomers that are appended fix the present numbers, to which a later replacement must return. */
    bool keeps_vacancies = newcomer_count == 0 || decree_replaces(decree, decree_size, members_size(old->size));
    *manifest = (struct manifest){.lineage = old->lineage,
                                  .generation = old->manifest->generation + 1,
                                  .places = vacate(holders, old, decree, keeps_vacancies)};
    for (size_t i = 0; i < newcomer_count; i++) {
        manifest->places = seat_newcomer(holders, manifest->places);
    }
    int status = encode(manifest, holders, info_size, failure);
    if (status == UCOMM_OK) {
        write_ranks(manifest, holders, old, newcomers);
    }
    free(holders);
    return status;
}

int directory_find(const struct directory *directory, int size, struct info_bytes info)
{
    for (int rank = 0; rank < size; rank++) {
        if (infos_are_of_same_rank(info, (struct info_bytes){directory_info(directory, rank), directory->info_size})) {
            return rank;
        }
    }
    return UCOMM_NO_RANK;
}
