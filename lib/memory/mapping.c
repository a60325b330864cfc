#include "memory/mapping.h"

#include "base/id_index.h"

#include <stdlib.h>

/* Opening may wait for a kernel, and that kernel for the data. So after this long the data is staged instead. */
#define PATIENCE SECOND

/* A refusal may be for good, as without peer access, or may pass. It is believed for this long. */
#define REFUSAL_TIME SECOND

/* The driver maps whole blocks of this size. Counting no less for a mapping also bounds their number. */
#define LEAST_WEIGHT (2 * MIB)

/* A process whose memory is mapped in a device's context. It is freed with its last mapping. */
struct exporter {
    struct list node;
    struct device *device;
    uint64_t process;
    const void *connection; /* its last user */
    struct list mappings;   /* all, until they are closed */
    struct id_index cached;
    struct list idle; /* those in the cache that nobody holds, least recently used first */
    uint64_t idle_weight;
};

struct mapping {
    struct list node;
    struct list idle_node;
    struct exporter *exporter;
    struct cuda_export exported;
    enum {
        MAPPING_OPENING,
        MAPPING_LATE,
        MAPPING_OPEN,
        MAPPING_REFUSED,
        MAPPING_CLOSING
    } state;
    bool is_cached;
    size_t holders; /* the job that opens it is one */
    void *base;
    struct list waiters;
    struct timer patience;
    uint64_t refused_at;
    struct helper_job job;
};

static struct engine *engine_of(const struct mapping *mapping)
{
    return mapping->exporter->device->poller.engine;
}

static uint64_t weight_of(const struct mapping *mapping)
{
    return larger(mapping->exported.size, LEAST_WEIGHT);
}

static void free_if_unused(struct exporter *exporter)
{
    if (list_is_empty(&exporter->mappings)) {
        list_remove(&exporter->node);
        free(exporter);
    }
}

static void free_mapping(struct helper_job *job, const struct failure *failure)
{
    (void)failure;
    struct mapping *mapping = CONTAINER_OF(job, struct mapping, job);
    list_remove(&mapping->node);
    free_if_unused(mapping->exporter);
    free(mapping);
}

static int close_handle(struct helper_job *job, struct failure *failure)
{
    (void)failure;
    void *base = CONTAINER_OF(job, struct mapping, job)->base;
    if (base != NULL) {
        cuda_unmap(base);
    }
    return UCOMM_OK;
}

static void leave_idle(struct mapping *mapping)
{
    if (list_is_linked(&mapping->idle_node)) {
        list_remove(&mapping->idle_node);
        mapping->exporter->idle_weight -= weight_of(mapping);
    }
}

/* The mapping is closed now if nobody holds it, and otherwise by its last release. It is only ever freed from a poll.
 */
static void evict(struct mapping *mapping)
{
    id_index_remove(&mapping->exporter->cached, &mapping->exported.id);
    mapping->is_cached = false;
    leave_idle(mapping);
    if (mapping->holders == 0 && mapping->state != MAPPING_CLOSING) {
        mapping->state = MAPPING_CLOSING;
        mapping->job = (struct helper_job){.work = close_handle, .done = free_mapping};
        helper_submit(&mapping->exporter->device->helpers[HELPER_FOR_MEMORY], &mapping->job);
    }
}

void mapping_release(struct mapping *mapping, bool is_worth_caching)
{
    if (mapping == NULL || --mapping->holders > 0) {
        return;
    }
    if (!mapping->is_cached || !is_worth_caching) {
        evict(mapping);
        return;
    }
    struct exporter *exporter = mapping->exporter;
    list_append(&exporter->idle, &mapping->idle_node);
    exporter->idle_weight += weight_of(mapping);

    /* The newest always stays, so that a pool of any size is opened once. */
    uint64_t limit = exporter->device->worker->context->own.ipc_cache_size;
    while (exporter->idle_weight > limit && exporter->idle.next != &mapping->idle_node) {
        evict(CONTAINER_OF(exporter->idle.next, struct mapping, idle_node));
    }
}

static void tell_waiters(struct mapping *mapping)
{
    while (!list_is_empty(&mapping->waiters)) {
        struct mapping_waiter *waiter = CONTAINER_OF(mapping->waiters.next, struct mapping_waiter, node);
        list_remove(&waiter->node);
        waiter->settled(waiter);
    }
}

static int open_handle(struct helper_job *job, struct failure *failure)
{
    struct mapping *mapping = CONTAINER_OF(job, struct mapping, job);
    return cuda_map(&mapping->exported, &mapping->base, failure);
}

static void opened(struct helper_job *job, const struct failure *failure)
{
    struct mapping *mapping = CONTAINER_OF(job, struct mapping, job);
    timer_stop(engine_of(mapping), &mapping->patience);
    mapping->state = failure == NULL ? MAPPING_OPEN : MAPPING_REFUSED;
    mapping->refused_at = clock_now();
    tell_waiters(mapping);
    mapping_release(mapping, true);
}

static void lose_patience(struct timer *timer)
{
    struct mapping *mapping = CONTAINER_OF(timer, struct mapping, patience);
    mapping->state = MAPPING_LATE;
    tell_waiters(mapping);
}

/* The driver refuses a handle while a mapping of the same addresses is open. Such a mapping is of memory that has been
 * freed. Returns whether there is any. */
static bool evict_overlapping(struct exporter *exporter, const struct cuda_export *exported)
{
    bool has_found = false;
    LIST_FOR_EACH (node, &exporter->mappings) {
        struct mapping *other = CONTAINER_OF(node, struct mapping, node);
        if (other->exported.start - exported->start < exported->size ||
            exported->start - other->exported.start < other->exported.size) {
            has_found = true;
            evict(other);
        }
    }
    return has_found;
}

static struct mapping *start_opening(struct exporter *exporter, const struct cuda_export *exported)
{
    bool must_follow_closes = evict_overlapping(exporter, exported);
    struct mapping *mapping = malloc(sizeof *mapping);
    if (mapping == NULL) {
        return NULL;
    }
    *mapping = (struct mapping){.exporter = exporter,
                                .exported = *exported,
                                .holders = 1,
                                .patience.expire = lose_patience,
                                .job = {.work = open_handle, .done = opened}};
    list_init(&mapping->idle_node);
    list_init(&mapping->waiters);
    list_append(&exporter->mappings, &mapping->node);
    mapping->is_cached = id_index_add(&exporter->cached, &mapping->exported.id);
    timer_start(engine_of(mapping), &mapping->patience, clock_now() + PATIENCE);
    helper_submit(&exporter->device->helpers[must_follow_closes ? HELPER_FOR_MEMORY : HELPER_FOR_OPENING],
                  &mapping->job);
    return mapping;
}

static struct exporter *exporter_of(struct device *device, uint64_t process)
{
    LIST_FOR_EACH (node, &device->exporters) {
        if (CONTAINER_OF(node, struct exporter, node)->process == process) {
            return CONTAINER_OF(node, struct exporter, node);
        }
    }
    struct exporter *exporter = malloc(sizeof *exporter);
    if (exporter != NULL) {
        *exporter = (struct exporter){.device = device, .process = process};
        list_init(&exporter->mappings);
        list_init(&exporter->idle);
        list_append(&device->exporters, &exporter->node);
    }
    return exporter;
}

static struct mapping *find_cached(const struct exporter *exporter, const struct cuda_export *exported)
{
    uint64_t *id = id_index_find(&exporter->cached, exported->id);
    struct mapping *mapping = id != NULL ? CONTAINER_OF(id, struct mapping, exported.id) : NULL;
    if (mapping != NULL && (memcmp(&mapping->exported, exported, sizeof *exported) != 0 ||
                            (mapping->state == MAPPING_REFUSED && clock_now() - mapping->refused_at > REFUSAL_TIME))) {
        evict(mapping);
        return NULL;
    }
    return mapping;
}

struct mapping *mapping_hold(struct device *device, uint64_t process, const void *connection,
                             const struct cuda_export *exported)
{
    struct exporter *exporter = exporter_of(device, process);
    if (exporter == NULL) {
        return NULL;
    }
    exporter->connection = connection;
    struct mapping *mapping = find_cached(exporter, exported);
    if (mapping == NULL && (mapping = start_opening(exporter, exported)) == NULL) {
        free_if_unused(exporter);
        return NULL;
    }
    leave_idle(mapping);
    mapping->holders++;
    return mapping;
}

bool mapping_await(struct mapping *mapping, struct mapping_waiter *waiter)
{
    if (mapping->state == MAPPING_OPENING) {
        list_append(&mapping->waiters, &waiter->node);
    }
    return mapping->state == MAPPING_OPENING;
}

const char *mapping_refusal(const struct mapping *mapping)
{
    if (mapping->state == MAPPING_OPEN) {
        return NULL;
    }
    return mapping->state == MAPPING_REFUSED
               ? mapping->job.failure.cause
               : "CUDA has not opened an IPC handle in 1 s, and may be waiting for a kernel";
}

uint8_t *mapping_translate(const struct mapping *mapping, uint64_t address)
{
    ASSERT(mapping->state == MAPPING_OPEN);
    return (uint8_t *)mapping->base + (address - mapping->exported.start);
}

void mappings_forget(ucomm_worker *worker, const void *connection)
{
    LIST_FOR_EACH (device, &worker->devices) {
        LIST_FOR_EACH (node, &device_at(device)->exporters) {
            struct exporter *exporter = CONTAINER_OF(node, struct exporter, node);
            if (exporter->connection != connection) {
                continue;
            }
            LIST_FOR_EACH (each, &exporter->mappings) {
                evict(CONTAINER_OF(each, struct mapping, node));
            }
        }
    }
}
