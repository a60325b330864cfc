/* The only calls into PMIx, which is loaded at run time. They block, so they are made on an errand. PMIx gives the
 * size, and carries a group id from rank 0 to the others. */
#ifndef UCOMM_GROUP_LAUNCHER_H
#define UCOMM_GROUP_LAUNCHER_H

#include "core/errand.h"
#include "ucomm/group.h"

struct launcher_errand {
    struct errand errand;
    void *owner;
    unsigned number; /* how many this process has had before */
    int rank;
    char id[UCOMM_GROUP_ID_MAX]; /* given by rank 0, and found by the others */

    atomic_int size; /* 0 until the launcher has answered */
    struct failure failure;
};

/* Failure is recorded as the call's. */
int launcher_load(void);

/* The work of a launcher_errand. */
void launcher_exchange(struct errand *errand);

#endif
