#include "group/hosts.h"

#include "base/bytes.h"

#include <stdlib.h>

struct names {
    const uint8_t *bytes;
    size_t stride;
};

static int compare_hosts(const struct names *names, int one, int other)
{
    return memcmp(names->bytes + (size_t)one * names->stride, names->bytes + (size_t)other * names->stride, 8);
}

static int compare_ranks(const void *first, const void *second, void *names)
{
    int one = *(const int *)first;
    int other = *(const int *)second;
    int order = compare_hosts(names, one, other);
    return order != 0 ? order : one - other;
}

/* Fills in `count` and `of_rank`, and each rank's local rank as its position. */
static void number_hosts(struct hosts *hosts, struct names *names, int size)
{
    int *sorted = hosts->ranks;
    for (int rank = 0; rank < size; rank++) {
        sorted[rank] = rank;
    }
    qsort_r(sorted, (size_t)size, sizeof *sorted, compare_ranks, names);
    for (int at = 0, first = 0; at < size; at++) {
        first = compare_hosts(names, sorted[first], sorted[at]) == 0 ? first : at;
        hosts->of_rank[sorted[at]] = sorted[first];
        hosts->positions[sorted[at]] = at - first;
    }
    for (int rank = 0; rank < size; rank++) {
        int lowest = hosts->of_rank[rank];
        hosts->of_rank[rank] = lowest == rank ? hosts->count++ : hosts->of_rank[lowest];
    }
}

bool hosts_find(struct hosts *hosts, const uint8_t *names, size_t stride, int size)
{
    size_t length = (size_t)size;
    int *lists = calloc(4 * length + 1, sizeof *lists);
    if (lists == NULL) {
        return false;
    }
    *hosts = (struct hosts){0, size, true, lists, lists + length, lists + 2 * length, lists + 3 * length};
    number_hosts(hosts, &(struct names){names, stride}, size);
    for (int rank = 0; rank < size; rank++) {
        hosts->starts[hosts->of_rank[rank] + 1]++;
    }
    for (int host = 0; host < hosts->count; host++) {
        hosts->smallest = hosts->starts[host + 1] < hosts->smallest ? hosts->starts[host + 1] : hosts->smallest;
        hosts->starts[host + 1] += hosts->starts[host];
    }
    for (int rank = 0; rank < size; rank++) {
        hosts->positions[rank] += hosts->starts[hosts->of_rank[rank]];
        hosts->ranks[hosts->positions[rank]] = rank;
        hosts->is_in_order &= hosts->positions[rank] == rank;
    }
    return true;
}

void hosts_free(struct hosts *hosts)
{
    free(hosts->of_rank);
}
