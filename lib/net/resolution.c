#include "net/resolution.h"

#include "base/clock.h"
#include "core/worker.h"

#include <poll.h>
#include <stdlib.h>

static void resolve(struct blocking_job *blocking_job)
{
    struct resolution *resolution = CONTAINER_OF(blocking_job, struct resolution, blocking_job);
    address_list_resolve(&resolution->address, &resolution->list, &resolution->failure);
}

struct resolution *resolution_start(struct engine *engine, const struct address *address,
                                    void (*done)(struct blocking_job *blocking_job), void *owner,
                                    struct failure *failure)
{
    struct resolution *resolution = malloc(sizeof *resolution);
    if (resolution == NULL) {
        (void)FAIL_NO_MEMORY(failure);
        return NULL;
    }
    *resolution =
        (struct resolution){.blocking_job = {.work = resolve, .done = done}, .owner = owner, .address = *address};
    struct failure why;
    if (blocking_job_start(&resolution->blocking_job, engine, &why) != UCOMM_OK) {
        free(resolution);
        failure_record(failure, failure_status(&why), "cannot resolve \"%s\": %s", address->host, why.cause);
        return NULL;
    }
    return resolution;
}

int resolution_await(struct engine *engine, const struct address *address, struct address_list *list,
                     struct failure *failure)
{
    struct resolution *resolution = resolution_start(engine, address, NULL, NULL, failure);
    if (resolution == NULL) {
        return failure_status(failure);
    }
    uint32_t timeout_ms = (uint32_t)CONTAINER_OF(engine, ucomm_worker, engine)->context->own.connect_timeout_ms;
    uint64_t deadline = clock_now() + span_of_timeout(timeout_ms);
    for (uint64_t now; !resolution->blocking_job.is_done && (now = clock_now()) < deadline;) {
        const struct timespec left = timespec_of(deadline - now);
        ppoll(&(struct pollfd){.fd = resolution->blocking_job.watch.fd, .events = POLLIN}, 1, &left, NULL);
    }
    int status = UCOMM_OK;
    if (!resolution->blocking_job.is_done) {
        status =
            FAIL(failure, UCOMM_E_TIMEOUT, "cannot resolve \"%s\": no answer within connect-timeout", address->host);
    } else if (resolution->failure.status != UCOMM_OK) {
        *failure = resolution->failure;
        status = failure_status(failure);
    } else {
        *list = resolution->list;
    }
    blocking_job_drop(&resolution->blocking_job);
    return status;
}
