/* Gives a program its ranks: those of the launcher that has started it, if one has, or else processes of its own. */
#ifndef EXAMPLES_RANKS_H
#define EXAMPLES_RANKS_H

#include <ucomm.h>

typedef struct ranks {
    int rank;
    int local_rank; /* Among those of its host, by which a CPU or a GPU can be chosen before there is a worker. */
    int size;       /* 0 under a launcher. */
    char id[UCOMM_GROUP_ID_MAX];
} ranks;

/* Call this before any context exists. Without a launcher it forks the given number of processes, or if that
 * is 0 the default one, and returns in each of them. The
 * parent makes the group's id, as a scheduler would, and exits after its children: with 0 if they all did. */
ranks ranks_start(int given_count, int default_count);

/* Forms the group, or exits. The settings may be NULL. */
ucomm_group *ranks_join(const ranks *self, ucomm_worker *worker, const ucomm_endpoint_options *settings);

#endif
