/* UCX reads the environment as it makes a context or a worker. On a thread of ours that would race with setenv, which a
 * program may call if it has started no thread itself. So patches.c sends UCX's reads here, and that thread gets a
 * copy. */
#ifndef UCOMM_UCX_ENVIRONMENT_H
#define UCOMM_UCX_ENVIRONMENT_H

#include "base/byte_queue.h"

#include <link.h>

struct ucx_environment {
    struct byte_queue variables; /* each with its terminator */
    bool owes_report;
};

/* These two are for the program's thread. The first returns false without memory. */
bool ucx_environment_copy(struct ucx_environment *copy);
void ucx_environment_free(struct ucx_environment *copy);

/* Has UCX read the copy on this thread, for the rest of the thread's life. */
void ucx_environment_use(struct ucx_environment *copy);

/* For patches.c. */
void ucx_redirect_environment(const struct dl_phdr_info *library);

#endif
