#include "memory/mapping.h"

#include "base/id_index.h"
#include "memory/address_map.h"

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
    struct address_map addresses;

    struct list shared_node;
    bool must_purge;
};

/* The driver's mappings belong to a context, which workers share. The lock also guards the fields for purges. */
static struct list all_exporters = {&all_exporters, &all_exporters};
static pthread_mutex_t all_exporters_lock = PTHREAD_MUTEX_INITIALIZER;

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
    bool is_unwanted; /* since its last hold, somebody has found it not worth caching */
    size_t holders;   /* the job that opens it is one */
    void *base;
    struct list waiters;
    struct timer patience;
    uint64_t refused_at;
    struct helper *opener;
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
        pthread_mutex_lock(&all_exporters_lock);
        list_remove(&exporter->shared_node);
        pthread_mutex_unlock(&all_exporters_lock);
        list_remove(&exporter->node);
        free(exporter);
    }
}

static void free_mapping(struct helper_job *job, const struct failure *failure)
{
    (void)failure;
    struct mapping *mapping = CONTAINER_OF(job, struct mapping, job);
    address_map_remove(&mapping->exporter->addresses, &mapping->exported);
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
    if (mapping == NULL) {
        return;
    }
    mapping->is_unwanted |= !is_worth_caching;
    if (--mapping->holders > 0) {
        return;
    }
    if (!mapping->is_cached || mapping->is_unwanted) {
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

static bool take_flag(bool *flag)
{
    pthread_mutex_lock(&all_exporters_lock);
    bool was_set = *flag;
    *flag = false;
    pthread_mutex_unlock(&all_exporters_lock);
    return was_set;
}

static void purge(struct task *task)
{
    struct device *device = CONTAINER_OF(task, struct device, purge);
    take_flag(&device->is_purge_posted);
    LIST_FOR_EACH (node, &device->exporters) {
        struct exporter *exporter = CONTAINER_OF(node, struct exporter, node);
        if (!take_flag(&exporter->must_purge)) {
            continue;
        }
        LIST_FOR_EACH (each, &exporter->idle) {
            struct mapping *mapping = CONTAINER_OF(each, struct mapping, idle_node);
            if (mapping->state == MAPPING_OPEN) {
                evict(mapping);
            }
        }
    }
}

/* A mapping of freed memory is in the way, and is not one that overlaps in our cache. It may be another worker's, or
 * share only a block. So every worker closes its idle mappings of that process. */
static void purge_everywhere(const struct exporter *refused)
{
    pthread_mutex_lock(&all_exporters_lock);
    LIST_FOR_EACH (node, &all_exporters) {
        struct exporter *exporter = CONTAINER_OF(node, struct exporter, shared_node);
        struct device *device = exporter->device;
        if (exporter->process != refused->process || device->context != refused->device->context) {
            continue;
        }
        exporter->must_purge = true;
        if (!device->is_purge_posted) {
            task_init(&device->purge, purge);
            device->is_purge_posted = engine_post(device->poller.engine, &device->purge);
        }
    }
    pthread_mutex_unlock(&all_exporters_lock);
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
    mapping->opener->late_jobs -= mapping->state == MAPPING_LATE;
    if (failure != NULL && failure->status == UCOMM_E_BUSY) {
        purge_everywhere(mapping->exporter);
    }
    mapping->state = failure == NULL ? MAPPING_OPEN : MAPPING_REFUSED;
    mapping->refused_at = clock_now();
    tell_waiters(mapping);
    mapping_release(mapping, true);
}

static void lose_patience(struct timer *timer)
{
    struct mapping *mapping = CONTAINER_OF(timer, struct mapping, patience);
    mapping->state = MAPPING_LATE;
    mapping->opener->late_jobs++;
    tell_waiters(mapping);
}

static struct mapping *start_opening(struct exporter *exporter, const struct cuda_export *exported)
{
    struct cuda_export *stale;
    while ((stale = address_map_displace(&exporter->addresses, exported)) != NULL) {
        evict(CONTAINER_OF(stale, struct mapping, exported));
    }
    bool must_follow_closes = address_map_may_clash(&exporter->addresses, exported);
    struct mapping *mapping = malloc(sizeof *mapping);
    if (mapping == NULL) {
        return NULL;
    }
    *mapping = (struct mapping){
        .exporter = exporter,
        .exported = *exported,
        .holders = 1,
        .patience.expire = lose_patience,
        .opener = &exporter->device->helpers[must_follow_closes ? HELPER_FOR_MEMORY : HELPER_FOR_OPENING],
        .job = {.work = open_handle, .done = opened}};
    if (!address_map_add(&exporter->addresses, &mapping->exported)) {
        free(mapping);
        return NULL;
    }
    list_init(&mapping->idle_node);
    list_init(&mapping->waiters);
    list_append(&exporter->mappings, &mapping->node);
    mapping->is_cached = id_index_add(&exporter->cached, &mapping->exported.id);
    if (mapping->opener->late_jobs > 0) {
        lose_patience(&mapping->patience); /* so that one long kernel delays one message, and not each */
    } else {
        timer_start(engine_of(mapping), &mapping->patience, clock_now() + PATIENCE);
    }
    helper_submit(mapping->opener, &mapping->job);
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
        pthread_mutex_lock(&all_exporters_lock);
        list_append(&all_exporters, &exporter->shared_node);
        pthread_mutex_unlock(&all_exporters_lock);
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
    mapping->is_unwanted = false;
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
