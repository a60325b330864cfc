#include "link/link_budget.h"

#include "base/bytes.h"
#include "base/memory_limits.h"

#include <sys/resource.h>
#include <sys/shm.h>
#include <unistd.h>

#define PART_FOR_LINKS 4

/* A tcp link's, with its control socket. One on shared memory takes less. */
#define DESCRIPTORS_PER_PERMIT 6
#define ADDRESS_SPACE_PER_PERMIT (8 * MIB)

/* Under the usual limit each descriptor is needed for a peer, so only a few permits are given. */
#define USUAL_DESCRIPTOR_LIMIT 1024
#define PERMITS_UNDER_USUAL_LIMIT 6

/* A worker makes its UCX links one at a time, and each takes milliseconds. */
#define SET_UPS_MAX 8

#define DEFAULT_MAX_MAP_COUNT 65530

/* The limits are the process's, so these count for all its contexts. */
static atomic_uint permits;
static atomic_uint rdma_descriptors;
static atomic_int memfd_links;
static uint64_t max_map_count;

static uint64_t address_space_for_links(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_AS, &limit);
    return limit.rlim_cur / PART_FOR_LINKS;
}

static bool fits_limits(uint64_t count)
{
    uint64_t limit = process_descriptor_limit();
    uint64_t most = excess_over(limit, USUAL_DESCRIPTOR_LIMIT) / PART_FOR_LINKS / DESCRIPTORS_PER_PERMIT;
    return count <= most + PERMITS_UNDER_USUAL_LIMIT &&
           count * DESCRIPTORS_PER_PERMIT + rdma_descriptors <= limit / PART_FOR_LINKS &&
           count * ADDRESS_SPACE_PER_PERMIT <= address_space_for_links();
}

const char *link_permit_take(struct link_permit *permit, ucomm_worker *worker, int socket)
{
    link_permit_return(permit, worker);
    if (worker->ucx_set_ups >= SET_UPS_MAX) {
        return "many peers are connecting at once";
    }
    unsigned count = ++permits;
    if (process_is_in_reserve(socket + DESCRIPTORS_PER_PERMIT) ||
        (worker->context->own.max_ucx_links == SETTING_UNSET && !fits_limits(count))) {
        permits--;
        return "the budget for UCX links is spent (see ulimit -n, ulimit -v and max_ucx_links)";
    }
    worker->ucx_set_ups++;
    *permit = (struct link_permit){.is_held = true, .is_in_set_up = true};
    return NULL;
}

void link_permit_end_set_up(struct link_permit *permit, ucomm_worker *worker)
{
    worker->ucx_set_ups -= permit->is_in_set_up;
    permit->is_in_set_up = false;
}

void link_permit_return(struct link_permit *permit, ucomm_worker *worker)
{
    link_permit_end_set_up(permit, worker);
    permits -= permit->is_held;
    permit->is_held = false;
}

/* Many processes may look at once, and UCX adds segments as it runs. Stopping at a quarter keeps half of them free. */
bool link_budget_has_segments(void)
{
    struct shminfo limits;
    struct shm_info usage;
    return shmctl(0, IPC_INFO, (void *)&limits) >= 0 && shmctl(0, SHM_INFO, (void *)&usage) >= 0 &&
           (uint64_t)usage.used_ids + 3 <= limits.shmmni / PART_FOR_LINKS &&
           usage.shm_tot + ADDRESS_SPACE_PER_PERMIT / (size_t)sysconf(_SC_PAGESIZE) <= limits.shmall / PART_FOR_LINKS;
}

/* The first is always allowed: it serves hundreds of peers, and no cheap link is nearly as fast. */
int link_budget_open_rdma(const ucomm_context *context, unsigned descriptors, struct failure *failure)
{
    uint64_t before = atomic_fetch_add(&rdma_descriptors, descriptors);
    uint64_t all = before + descriptors + (uint64_t)permits * DESCRIPTORS_PER_PERMIT;
    if (before == 0 || context->own.max_ucx_links != SETTING_UNSET ||
        all <= process_descriptor_limit() / PART_FOR_LINKS) {
        return UCOMM_OK;
    }
    link_budget_close_rdma(descriptors);
    return FAIL(failure, UCOMM_E_NO_RESOURCE,
                "UCX has a quarter of the descriptors already (see ulimit -n and max_ucx_links)");
}

void link_budget_close_rdma(unsigned descriptors)
{
    rdma_descriptors -= descriptors;
}

/* At load time, because a link may come when no descriptor is left to read it with. */
__attribute__((constructor)) static void read_max_map_count(void)
{
    max_map_count = read_number_in_file("/proc/sys/vm", "max_map_count", "", DEFAULT_MAX_MAP_COUNT);
}

int link_budget_check_memfd(size_t size, struct failure *failure)
{
    uint64_t count = (uint64_t)memfd_links + 1;
    if (count > max_map_count / 2) {
        return FAIL(failure, UCOMM_E_NO_RESOURCE, "the rings have half of vm.max_map_count already");
    }
    if (count * size > address_space_for_links()) {
        return FAIL(failure, UCOMM_E_NO_RESOURCE, "the rings have a quarter of the address space (see ulimit -v)");
    }
    return UCOMM_OK;
}

void link_budget_count_memfd(int change)
{
    memfd_links += change;
}
