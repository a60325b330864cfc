/* Which ranks of a group share a host. No I/O. */
#ifndef UCOMM_GROUP_HOSTS_H
#define UCOMM_GROUP_HOSTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The hosts are numbered in the order of their lowest ranks. */
struct hosts {
    int count;
    int smallest;     /* the fewest ranks on any host */
    bool is_in_order; /* each host's ranks are consecutive */
    int *of_rank;     /* from malloc, which the other lists share */
    int *ranks;       /* ordered by host, and then by rank */
    int *positions;   /* of each rank in `ranks` */
    int *starts;      /* the position of each host's first rank, and last the group's size */
};

/* Each rank's host is named by 8 bytes, `stride` after the previous rank's. Returns false without memory. */
bool hosts_find(struct hosts *hosts, const uint8_t *names, size_t stride, int size);
void hosts_free(struct hosts *hosts);

static inline int hosts_size_of(const struct hosts *hosts, int host)
{
    return hosts->starts[host + 1] - hosts->starts[host];
}

/* A rank's number among those of its host. */
static inline int hosts_local_rank(const struct hosts *hosts, int rank)
{
    return hosts->positions[rank] - hosts->starts[hosts->of_rank[rank]];
}

#endif
