/* A name that is looked up on a thread of its own, since getaddrinfo blocks and cannot be interrupted. */
#ifndef UCOMM_NET_RESOLUTION_H
#define UCOMM_NET_RESOLUTION_H

#include "core/blocking_job.h"
#include "net/address.h"

struct resolution {
    struct blocking_job blocking_job;
    void *owner; /* not for the thread, which may outlive it */
    struct address address;
    struct address_list list;
    struct failure failure;
};

/* Returns NULL on failure. Otherwise the caller must drop the blocking job. */
struct resolution *resolution_start(struct engine *engine, const struct address *address,
                                    void (*done)(struct blocking_job *blocking_job), void *owner,
                                    struct failure *failure);

/* For a call that cannot return without the answer. It blocks for at most the context's connect-timeout. */
int resolution_await(struct engine *engine, const struct address *address, struct address_list *list,
                     struct failure *failure);

#endif
