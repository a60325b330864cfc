#include "ucx/registration.h"

#include "base/assertion.h"
#include "base/locked_memory.h"
#include "base/process.h"
#include "ucx/pinning.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <ucm/api/ucm.h>
#include <unistd.h>

#define IDLE_COUNT_MAX 4096

/* A range is merged with those that it overlaps only up to this many times its length. A window that slides over a long
 * buffer would otherwise register all that it has passed, again and again. */
#define MERGED_PER_ASKED 4

/* Buffers leave this part of the limit on locked memory to links, so that a slow peer cannot keep new ones from RDMA.
 */
#define PART_FOR_LINKS 8

#define UNMAPPINGS (UCM_EVENT_VM_UNMAPPED | UCM_EVENT_MEM_TYPE_FREE)
#define UNMAPPING_PRIORITY 500

/* UCX reports an unmapping from inside munmap or free, so nothing may be allocated or freed under `cache_lock`. Pinning
 * and unpinning take `pinning_lock`, which comes first. An index changes only under both. */
static pthread_mutex_t pinning_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list idle = {&idle, &idle}; /* least recently used first */
static struct list stale = {&stale, &stale};
static size_t idle_count;
static size_t idle_bytes;
static atomic_bool has_stale;
static _Atomic pid_t own_process;

static struct registration *registration_at(struct list *node)
{
    return CONTAINER_OF(node, struct registration, node);
}

static size_t length_of(struct memory_range range)
{
    return range.end - range.start;
}

/* Against the bound on idle memory. Device memory takes neither locked memory nor the host's. */
static size_t weight_of(struct memory_range range)
{
    return range.allocation != 0 ? 1 : length_of(range);
}

static bool contains(struct memory_range outer, struct memory_range inner)
{
    return outer.start <= inner.start && inner.end <= outer.end && outer.allocation == inner.allocation;
}

/* The position of the first that ends after the address. */
static size_t position_of(const struct rdma_domain *domain, uintptr_t address)
{
    size_t low = 0;
    for (size_t high = domain->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (domain->index[middle]->range.end <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool begins_before(const struct rdma_domain *domain, size_t position, uintptr_t end)
{
    return position < domain->count && domain->index[position]->range.start < end;
}

/* Puts `registration`, or nothing if that is NULL, in place of the positions from `first` up to `end`. */
static void splice(struct rdma_domain *domain, size_t first, size_t end, struct registration *registration)
{
    size_t added = registration != NULL;
    memmove((void *)(domain->index + first + added), (void *)(domain->index + end),
            (domain->count - end) * sizeof(struct registration *));
    domain->count = domain->count - (end - first) + added;
    if (registration != NULL) {
        domain->index[first] = registration;
        registration->is_indexed = true;
    }
}

static void stop_idling(struct registration *registration)
{
    list_remove(&registration->node);
    idle_count--;
    idle_bytes -= weight_of(registration->range);
}

static void make_stale(struct registration *registration)
{
    if (registration->holders == 0 && !registration->is_stale) {
        stop_idling(registration);
        list_append(&stale, &registration->node);
        has_stale = true;
    }
    registration->is_stale = true;
}

/* Needs pinning_lock. */
static void unpin_stale(void)
{
    struct list taken;
    list_init(&taken);
    pthread_mutex_lock(&cache_lock);
    list_move_all(&taken, &stale);
    has_stale = false;
    LIST_FOR_EACH (node, &taken) {
        struct registration *registration = registration_at(node);
        if (registration->is_indexed) {
            size_t position = position_of(registration->domain, registration->range.start);
            splice(registration->domain, position, position + 1, NULL);
        }
    }
    pthread_mutex_unlock(&cache_lock);
    LIST_FOR_EACH (node, &taken) {
        if (registration_at(node)->handle != NULL) {
            ucx_unpin(registration_at(node));
        }
        free(registration_at(node));
    }
}

void registrations_collect(void)
{
    if (has_stale) {
        pthread_mutex_lock(&pinning_lock);
        unpin_stale();
        pthread_mutex_unlock(&pinning_lock);
    }
}

/* Needs pinning_lock. Returns false if nothing was idle. */
static bool evict(size_t bytes)
{
    pthread_mutex_lock(&cache_lock);
    bool has_any = idle_count > 0;
    for (size_t kept = excess_over(idle_bytes, bytes); idle_bytes > kept;) {
        make_stale(registration_at(idle.next));
    }
    pthread_mutex_unlock(&cache_lock);
    unpin_stale();
    return has_any;
}

/* Needs pinning_lock. An adapter reaches only so much of a GPU's memory at once. Returns whether any was idle. */
static bool evict_device_memory(void)
{
    bool has_any = false;
    pthread_mutex_lock(&cache_lock);
    LIST_FOR_EACH (node, &idle) {
        if (registration_at(node)->range.allocation != 0) {
            make_stale(registration_at(node));
            has_any = true;
        }
    }
    pthread_mutex_unlock(&cache_lock);
    unpin_stale();
    return has_any;
}

/* Needs pinning_lock. */
static int make_room(uint64_t size, bool is_for_link, const char *purpose, struct failure *failure)
{
    int status;
    uint64_t limit = locked_memory_limit();
    uint64_t spare = is_for_link ? 0 : limit / PART_FOR_LINKS;
    unpin_stale();
    while ((status = locked_memory_reserve(size, spare, purpose, failure)) != UCOMM_OK && size < limit - spare &&
           evict(size)) {
    }
    return status;
}

int registrations_make_room(uint64_t size, const char *purpose, struct failure *failure)
{
    pthread_mutex_lock(&pinning_lock);
    int status = make_room(size, true, purpose, failure);
    pthread_mutex_unlock(&pinning_lock);
    return status;
}

static void drop_hold(struct registration *registration, bool was_kept)
{
    if (registration == NULL) {
        return;
    }
    size_t idle_bytes_max = registration->domain->idle_bytes_max;
    pthread_mutex_lock(&cache_lock);
    ASSERT(registration->holders > 0 && registration->keepers >= was_kept);
    registration->keepers -= was_kept;
    registration->is_stale |= registration->keepers == 0 && weight_of(registration->range) > idle_bytes_max;
    if (--registration->holders == 0 && registration->is_stale) {
        list_append(&stale, &registration->node);
        has_stale = true;
    } else if (registration->holders == 0) {
        list_append(&idle, &registration->node);
        idle_count++;
        idle_bytes += weight_of(registration->range);
        while (idle_count > IDLE_COUNT_MAX || idle_bytes > idle_bytes_max) {
            make_stale(registration_at(idle.next));
        }
    }
    pthread_mutex_unlock(&cache_lock);
    registrations_collect();
}

void registration_release(struct registration *registration)
{
    drop_hold(registration, false);
}

void registration_release_kept(struct registration *registration)
{
    drop_hold(registration, true);
}

static struct registration *hold_cached(struct rdma_domain *domain, struct memory_range range, bool keeps)
{
    pthread_mutex_lock(&cache_lock);
    size_t position = position_of(domain, range.start);
    struct registration *found = position < domain->count ? domain->index[position] : NULL;
    if (found == NULL || found->is_stale || found->handle == NULL || !contains(found->range, range) ||
        (keeps && found->keepers == 0 && !contains(range, found->range))) {
        found = NULL;
    } else {
        if (found->holders++ == 0) {
            stop_idling(found);
        }
        found->keepers += keeps;
    }
    pthread_mutex_unlock(&cache_lock);
    return found;
}

/* Needs pinning_lock. */
static bool has_room_in_index(struct rdma_domain *domain)
{
    if (domain->count < domain->capacity) {
        return true;
    }
    size_t capacity = 2 * domain->capacity + 64;
    struct registration **old = domain->index;
    struct registration **grown = (struct registration **)calloc(capacity, sizeof(struct registration *));
    if (grown == NULL) {
        return false;
    }
    pthread_mutex_lock(&cache_lock);
    copy_bytes((void *)grown, (void *)old, domain->count * sizeof(struct registration *));
    domain->index = grown;
    domain->capacity = capacity;
    pthread_mutex_unlock(&cache_lock);
    free((void *)old);
    return true;
}

/* Puts it in the index, in place of those that it overlaps, whose ranges it may take in. A region's gives way only to a
 * region that contains it. Returns false if one is in the way. */
static bool displace(struct registration *made, bool may_merge)
{
    struct rdma_domain *domain = made->domain;
    struct memory_range merged = made->range;
    size_t first = position_of(domain, made->range.start);
    size_t end = first;
    for (; begins_before(domain, end, made->range.end); end++) {
        const struct registration *other = domain->index[end];
        if (other->keepers > 0 && !other->is_stale && (made->keepers == 0 || !contains(made->range, other->range))) {
            return false;
        }
        if (!other->is_stale && other->range.allocation == merged.allocation) {
            merged.start = smaller(merged.start, other->range.start);
            merged.end = larger(merged.end, other->range.end);
        }
    }
    for (size_t i = first; i < end; i++) {
        domain->index[i]->is_indexed = false;
        make_stale(domain->index[i]);
    }
    if (may_merge && length_of(merged) / MERGED_PER_ASKED <= length_of(made->range)) {
        made->range = merged;
    }
    splice(domain, first, end, made);
    return true;
}

/* Needs pinning_lock. Device memory does not count against the limit on locked memory. */
static int pin(struct registration *made, cuda_context *cuda, struct failure *failure)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint64_t cost = cuda == NULL ? (length_of(made->range) + 2 * page) * made->domain->plan.adapters : 0;
    TRY(make_room(cost, false, "registering the buffer", failure));
    ucp_mem_h handle;
    int status = ucx_pin(made, cuda, &handle, failure);
    if (status != UCOMM_OK && cuda != NULL && evict_device_memory()) {
        status = ucx_pin(made, cuda, &handle, failure);
    }
    locked_memory_unreserve(cost);
    pthread_mutex_lock(&cache_lock);
    made->handle = status == UCOMM_OK ? handle : NULL;
    pthread_mutex_unlock(&cache_lock);
    return status;
}

/* It enters the index before it is pinned, so that no unmapping of a part that was merged into it is missed. */
static int make(struct rdma_domain *domain, const struct register_request *request, struct memory_range range,
                bool may_merge, struct registration **registration, struct failure *failure)
{
    struct registration *made = malloc(sizeof *made);
    if (made == NULL) {
        return FAIL_NO_MEMORY(failure);
    }
    bool keeps = request->mode == REGISTER_AND_KEEP;
    *made = (struct registration){.domain = domain, .range = range, .holders = 1, .keepers = keeps};
    list_init(&made->node);
    pthread_mutex_lock(&pinning_lock);
    bool is_to_be_found = (keeps || weight_of(range) <= domain->idle_bytes_max) && has_room_in_index(domain);
    pthread_mutex_lock(&cache_lock);
    made->is_stale = !is_to_be_found || !displace(made, may_merge);
    pthread_mutex_unlock(&cache_lock);
    int status = pin(made, request->cuda, failure);
    pthread_mutex_unlock(&pinning_lock);
    if (status == UCOMM_OK) {
        *registration = made;
        return UCOMM_OK;
    }
    bool was_merged = !contains(range, made->range);
    pthread_mutex_lock(&cache_lock);
    make_stale(made);
    pthread_mutex_unlock(&cache_lock);
    drop_hold(made, keeps);
    return was_merged ? UCOMM_E_BUSY : status;
}

static int find_range(const struct rdma_domain *domain, const struct register_request *request,
                      struct memory_range *range, struct failure *failure)
{
    *range = (struct memory_range){(uintptr_t)request->bytes, (uintptr_t)request->bytes + request->length, 0};
    if (request->cuda == NULL) {
        return UCOMM_OK;
    }
    if (domain->why_no_gpudirect != NULL) {
        return FAIL(failure, UCOMM_E_UNSUPPORTED, "%s", domain->why_no_gpudirect);
    }
    struct cuda_allocation allocation;
    if (!cuda_find_allocation(request->bytes, &allocation) || !cuda_allocation_is_plain(&allocation) ||
        !cuda_range_holds(allocation.start, allocation.size, range->start, request->length)) {
        return FAIL(failure, UCOMM_E_UNSUPPORTED, "GPUDirect takes only memory within one allocation of cudaMalloc");
    }
    range->allocation = allocation.id + 1;
    return UCOMM_OK;
}

int registration_get(struct rdma_domain *domain, struct register_request *request, struct registration **registration,
                     struct failure *failure)
{
    ASSERT(request->length > 0);
    struct memory_range range;
    *registration = NULL;
    TRY(find_range(domain, request, &range, failure));
    *registration = hold_cached(domain, range, request->mode == REGISTER_AND_KEEP);
    if (*registration != NULL || request->mode == REGISTER_IF_CACHED) {
        return UCOMM_OK;
    }
    int status = make(domain, request, range, request->mode == REGISTER_FOR_TRANSFER, registration, failure);
    if (status == UCOMM_E_BUSY) { /* the fault may lie in the part that was merged */
        status = make(domain, request, range, false, registration, failure);
    }
    request->was_made = status == UCOMM_OK;
    return status;
}

/* In a forked child, the lock may be held by a thread that is not there. */
static void memory_unmapped(ucm_event_type_t type, ucm_event_t *event, void *arg)
{
    const struct rdma_domain *domain = arg;
    bool is_host = type == UCM_EVENT_VM_UNMAPPED;
    uintptr_t start = (uintptr_t)(is_host ? event->vm_unmapped.address : event->mem_type.address);
    uintptr_t end = start + (is_host ? event->vm_unmapped.size : event->mem_type.size);
    if (getpid() != own_process) {
        return;
    }
    pthread_mutex_lock(&cache_lock);
    for (size_t position = position_of(domain, start); begins_before(domain, position, end); position++) {
        make_stale(domain->index[position]);
    }
    pthread_mutex_unlock(&cache_lock);
}

static void evict_all(void)
{
    pthread_mutex_lock(&pinning_lock);
    evict(SIZE_MAX);
    pthread_mutex_unlock(&pinning_lock);
}

/* Verbs keeps registered pages from a child, which would miss whatever else is in them. */
static void prepare_fork(void)
{
    if (getpid() == own_process) {
        evict_all();
    }
}

static void watch_forks(void)
{
    pthread_atfork(prepare_fork, NULL, NULL);
}

void rdma_domain_open(struct rdma_domain *domain)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    own_process = getpid();
    domain->hears_of_unmapping = domain->idle_bytes_max > 0 && ucm_set_event_handler(UNMAPPINGS, UNMAPPING_PRIORITY,
                                                                                     memory_unmapped, domain) == UCS_OK;
    if (!domain->hears_of_unmapping) {
        domain->idle_bytes_max = 0;
    }
}

void rdma_domain_close(struct rdma_domain *domain)
{
    if (domain->hears_of_unmapping) {
        ucm_unset_event_handler(UNMAPPINGS, memory_unmapped, domain);
    }
    pthread_mutex_lock(&pinning_lock);
    pthread_mutex_lock(&cache_lock);
    for (size_t i = 0; i < domain->count; i++) {
        make_stale(domain->index[i]);
    }
    pthread_mutex_unlock(&cache_lock);
    unpin_stale();
    pthread_mutex_unlock(&pinning_lock);
    ASSERT(domain->count == 0);
    free((void *)domain->index);
}
