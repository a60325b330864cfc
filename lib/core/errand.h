/* A call that may block, made on a thread of its own. An errand is the first member of a block from malloc, which is
 * freed once both the thread and the worker have let go of it. */
#ifndef UCOMM_CORE_ERRAND_H
#define UCOMM_CORE_ERRAND_H

#include "core/engine.h"

struct errand {
    void (*work)(struct errand *errand); /* on the thread */
    void (*done)(struct errand *errand); /* on the worker's, unless it has been dropped; it is to drop it */

    struct engine *engine;
    struct watch watch;
    atomic_int holders;
    atomic_bool is_done;
};

/* Set the two functions before. On failure the block is still the caller's. */
int errand_start(struct errand *errand, struct engine *engine, struct failure *failure);

void errand_drop(struct errand *errand);

/* For `work`: whether the worker still waits for it. */
static inline bool errand_is_wanted(const struct errand *errand)
{
    return errand->holders > 1;
}

#endif
