/* What the endpoints of one worker share. */
#ifndef UCOMM_ENDPOINT_SHARED_H
#define UCOMM_ENDPOINT_SHARED_H

#include "endpoint/endpoint.h"

/* The handle through which the user receives from an inbox. */
struct any_endpoint {
    ucomm_endpoint endpoint;
    struct inbox inbox;
};

struct endpoint_shared {
    struct worker_child child;
    struct any_endpoint any;
    struct handlers handlers;
    struct list connections; /* those that a connect may join */
};

/* It is made on first need. NULL without memory. */
struct endpoint_shared *endpoint_shared_of(ucomm_worker *worker);

/* `name` stands for the peer in messages. */
void any_endpoint_init(struct any_endpoint *any, ucomm_worker *worker, const char *name);

/* Cancels its receives, and refuses new ones. It must outlive their callbacks. */
void any_endpoint_stop(struct any_endpoint *any, const char *cause);

static inline struct inbox *any_endpoint_inbox(ucomm_endpoint *endpoint)
{
    return &CONTAINER_OF(endpoint, struct any_endpoint, endpoint)->inbox;
}

#endif
