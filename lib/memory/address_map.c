#include "memory/address_map.h"

#include "base/bytes.h"

#include <search.h>

/* Allocations that overlap are equal. */
static int compare(const void *left, const void *right)
{
    const struct cuda_export *one = left;
    const struct cuda_export *other = right;
    if (one->start < other->start) {
        return other->start - one->start < one->size ? 0 : -1;
    }
    return one->start > other->start && one->start - other->start >= other->size;
}

static struct cuda_export *find(const struct address_map *map, const struct cuda_export *allocation)
{
    struct cuda_export **found = (struct cuda_export **)tfind(allocation, &map->root, compare);
    return found != NULL ? *found : NULL;
}

struct cuda_export *address_map_displace(struct address_map *map, const struct cuda_export *allocation)
{
    struct cuda_export *member = find(map, allocation);
    if (member == NULL) {
        return NULL;
    }
    tdelete(member, &map->root, compare);
    if (map->displaced++ == 0) {
        map->span = *member;
    }
    uint64_t end = larger(map->span.start + map->span.size, member->start + member->size);
    map->span.start = smaller(map->span.start, member->start);
    map->span.size = end - map->span.start;
    return member;
}

bool address_map_may_clash(const struct address_map *map, const struct cuda_export *allocation)
{
    return map->displaced > 0 && compare(allocation, &map->span) == 0;
}

bool address_map_add(struct address_map *map, const struct cuda_export *member)
{
    return tsearch(member, &map->root, compare) != NULL;
}

void address_map_remove(struct address_map *map, const struct cuda_export *member)
{
    if (find(map, member) == member) {
        tdelete(member, &map->root, compare);
    } else {
        map->displaced--;
    }
}
