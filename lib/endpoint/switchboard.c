#include "endpoint/switchboard.h"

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
    receiver_cancel_all(&any->inbox.receives, cause);
}

static void stop_switchboard(struct resident *resident)
{
    any_endpoint_stop(&CONTAINER_OF(resident, struct switchboard, resident)->any, "the worker was destroyed");
}

static void free_switchboard(struct resident *resident)
{
    struct switchboard *switchboard = CONTAINER_OF(resident, struct switchboard, resident);
    list_remove(&resident->node);
    handlers_clear(&switchboard->handlers);
    free(switchboard);
}

struct switchboard *switchboard_of(ucomm_worker *worker)
{
    if (worker->switchboard != NULL) {
        return worker->switchboard;
    }
    struct switchboard *made = calloc(1, sizeof *made);
    if (made != NULL) {
        made->resident = (struct resident){.stop = stop_switchboard, .free = free_switchboard};
        list_append(&worker->residents, &made->resident.node);
        any_endpoint_init(&made->any, worker, "any endpoint");
        list_init(&made->trunks);
        worker->switchboard = made;
    }
    return made;
}

ucomm_endpoint *ucomm_worker_any_endpoint(ucomm_worker *worker)
{
    if (worker_check_usable(worker) != UCOMM_OK) {
        return NULL;
    }
    struct switchboard *switchboard = switchboard_of(worker);
    if (switchboard == NULL) {
        failure_record(call_failure(), UCOMM_E_NO_RESOURCE, "out of memory");
        return NULL;
    }
    return &switchboard->any.endpoint;
}
