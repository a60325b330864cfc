/* A worker's flush is a flush of each lane that needs one. */
#include "base/options.h"
#include "rma/initiator.h"

#include <stdio.h>
#include <stdlib.h>

struct worker_flush {
    struct operation operation;
    struct flush_parts *parts;
};

_Static_assert(sizeof(struct worker_flush) <= OPERATION_SIZE, "it must fit an operation's slot");

struct flush_parts {
    struct worker_flush *flush;
    struct task reaper; /* frees this after the flush's callback, which shows the cause */
    size_t pending;
    struct failure failure;
    size_t count;
    struct access *accesses[]; /* NULL where one has reported */
};

static void free_parts(struct task *reaper)
{
    free(CONTAINER_OF(reaper, struct flush_parts, reaper));
}

static void conclude_if_last(struct flush_parts *parts)
{
    if (parts->pending == 0) {
        operation_finish(&parts->flush->operation, parts->failure.status, parts->failure.cause);
        task_queue(parts->flush->operation.owner->engine, &parts->reaper);
    }
}

static void part_ended(const ucomm_result *result, void *arg)
{
    struct flush_parts *parts = arg;
    parts->accesses[result->tag] = NULL;
    if (parts->failure.status == UCOMM_OK && result->status != UCOMM_OK) {
        failure_record(&parts->failure, result->status, "%s", result->message);
    }
    parts->pending--;
    conclude_if_last(parts);
}

/* A part that has finished may hold a lane's failure, which no later flush would report. So the flush waits for the
 * callbacks of all its parts. If one has failed, the flush completes with that failure, and a cancel is too late. */
static int abort_flush(struct operation *operation, int status)
{
    struct flush_parts *parts = CONTAINER_OF(operation, struct worker_flush, operation)->parts;
    bool has_failed = parts->failure.status != UCOMM_OK;
    int outcome = UCOMM_E_NOT_FOUND;
    for (size_t i = 0; i < parts->count; i++) {
        struct access *part = parts->accesses[i];
        if (part != NULL && part->operation.kind != NULL) {
            outcome = part->operation.kind->abort(&part->operation, status);
        } else if (part != NULL && part->operation.status != UCOMM_OK) {
            has_failed = true;
        }
    }
    return has_failed ? UCOMM_E_NOT_FOUND : outcome;
}

static void explain_flush(struct operation *operation, char awaited[AWAITED_MAX])
{
    snprintf(awaited, AWAITED_MAX, "accesses to land on %zu endpoints",
             CONTAINER_OF(operation, struct worker_flush, operation)->parts->pending);
}

static struct rma_lane *lane_at(struct list *node)
{
    return CONTAINER_OF(node, struct rma_lane, node);
}

static bool needs_flush(const struct rma_lane *lane)
{
    return !initiator_is_idle(lane) || lane->initiator.unreported_status != UCOMM_OK;
}

/* Returns NULL without memory. */
static struct flush_parts *reserve_parts(struct registry *registry)
{
    size_t count = 0;
    LIST_FOR_EACH (node, &registry->lanes) {
        count += needs_flush(lane_at(node));
    }
    struct flush_parts *parts = calloc(1, sizeof *parts + count * sizeof(struct access *));
    if (parts == NULL) {
        return NULL;
    }
    task_init(&parts->reaper, free_parts);
    LIST_FOR_EACH (node, &registry->lanes) {
        struct access *part =
            needs_flush(lane_at(node)) ? access_reserve(lane_at(node), ACCESS_FLUSH_PART, NULL) : NULL;
        if (part != NULL) {
            parts->accesses[parts->count++] = part;
        }
    }
    if (parts->count == count) {
        return parts;
    }
    for (size_t i = 0; i < parts->count; i++) {
        access_unreserve(parts->accesses[i]);
    }
    free(parts);
    return NULL;
}

int ucomm_worker_flush(ucomm_worker *worker, const ucomm_op_options *options, ucomm_callback callback, void *arg)
{
    static const struct operation_kind flush_kind = {
        .name = "flush of the accesses to", .abort = abort_flush, .explain = explain_flush};

    ucomm_op_options known;
    TRY(worker_check_usable(worker));
    TRY(options_read_bare(&known, options));
    TRY_NOT_NULL(callback, "the callback");
    struct registry *registry = registry_of(worker);
    struct operation *operation = registry != NULL ? operation_reserve(&worker->operations) : NULL;
    struct flush_parts *parts = operation != NULL ? reserve_parts(registry) : NULL;
    if (parts == NULL) {
        if (operation != NULL) {
            operation_unreserve(&worker->operations, operation);
        }
        return FAIL_NO_MEMORY(call_failure());
    }
    operation_start(
        operation, &flush_kind, &registry->owner,
        &(struct operation_request){.callback = callback, .arg = arg, .timeout_ms = known.timeout_ms, .id = known.id});
    parts->flush = CONTAINER_OF(operation, struct worker_flush, operation);
    parts->flush->parts = parts;
    parts->pending = parts->count;
    for (size_t i = 0; i < parts->count; i++) {
        access_start(parts->accesses[i], &(struct operation_request){.callback = part_ended, .arg = parts, .tag = i});
    }
    conclude_if_last(parts);
    return UCOMM_OK;
}
