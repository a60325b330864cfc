#include "endpoint/shared.h"

#include "message/receiver.h"

void any_endpoint_init(struct any_endpoint *any, ucomm_worker *worker, const char *name)
{
    any->endpoint = (ucomm_endpoint){.worker = worker,
                                     .use = ENDPOINT_STANDS_IN,
                                     .owner = {.engine = &worker->engine,
                                               .pool = &worker->operations,
                                               .endpoint = &any->endpoint,
                                               .peer = name,
                                               .rank = UCOMM_NO_RANK}};
    inbox_init(&any->inbox, &any->endpoint.owner);
}

void any_endpoint_stop(struct any_endpoint *any, const char *cause)
{
    any->endpoint.use = ENDPOINT_CLOSING;
    any->inbox.stop_cause = cause;
    receiver_cancel_all(&any->inbox.receives, cause);
}

static void stop_shared(struct worker_child *child)
{
    any_endpoint_stop(&CONTAINER_OF(child, struct endpoint_shared, child)->any, "the worker was destroyed");
}

static void free_shared(struct worker_child *child)
{
    struct endpoint_shared *shared = CONTAINER_OF(child, struct endpoint_shared, child);
    list_remove(&child->node);
    handlers_clear(&shared->handlers);
    free(shared);
}

struct endpoint_shared *endpoint_shared_of(ucomm_worker *worker)
{
    if (worker->shared != NULL) {
        return worker->shared;
    }
    struct endpoint_shared *made = calloc(1, sizeof *made);
    if (made != NULL) {
        made->child = (struct worker_child){.stop = stop_shared, .free = free_shared};
        list_append(&worker->children, &made->child.node);
        any_endpoint_init(&made->any, worker, "any endpoint");
        list_init(&made->connections);
        worker->shared = made;
    }
    return made;
}

ucomm_endpoint *ucomm_worker_any_endpoint(ucomm_worker *worker)
{
    if (worker_check_usable(worker) != UCOMM_OK) {
        return NULL;
    }
    struct endpoint_shared *shared = endpoint_shared_of(worker);
    if (shared == NULL) {
        failure_record(call_failure(), UCOMM_E_NO_RESOURCE, "out of memory");
        return NULL;
    }
    return &shared->any.endpoint;
}
