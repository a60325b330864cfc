#include "base/id_index.h"

#include <search.h>
#include <stddef.h>

static int compare(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

static int compare_ids(const void *left, const void *right)
{
    return compare(*(const uint64_t *)left, *(const uint64_t *)right);
}

static int compare_members(const void *left, const void *right)
{
    int order = compare_ids(left, right);
    return order != 0 ? order : compare((uintptr_t)left, (uintptr_t)right);
}

bool id_index_add(struct id_index *index, uint64_t *member)
{
    return tsearch(member, &index->root, compare_members) != NULL;
}

void id_index_remove(struct id_index *index, const uint64_t *member)
{
    tdelete(member, &index->root, compare_members);
}

uint64_t *id_index_find(const struct id_index *index, uint64_t id)
{
    uint64_t **found = (uint64_t **)tfind(&id, &index->root, compare_ids);
    return found != NULL ? *found : NULL;
}
