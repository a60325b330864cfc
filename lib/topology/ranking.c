/* Orders the adapters for each GPU, and spreads the GPUs over adapters that tie. */
#include "topology/machine.h"

#include <stdlib.h>

struct route {
    struct adapter *adapter;
    int distance;
    size_t bridges; /* that the two ends do not share */
};

static struct route route_between(const struct site *from, struct adapter *adapter)
{
    const struct site *to = &adapter->site;
    size_t shared = 0;
    while (shared < from->bridge_count && shared < to->bridge_count && from->bridges[shared] == to->bridges[shared]) {
        shared++;
    }
    struct route route = {adapter, UCOMM_DISTANCE_MACHINE, from->bridge_count + to->bridge_count - 2 * shared};
    if (shared > 0) {
        route.distance = shared > 1 ? UCOMM_DISTANCE_SWITCH : UCOMM_DISTANCE_HOST_BRIDGE;
    } else if (from->numa_node != NOWHERE && from->numa_node == to->numa_node) {
        route.distance = UCOMM_DISTANCE_NUMA_NODE;
    } else if (from->package != NOWHERE && from->package == to->package) {
        route.distance = UCOMM_DISTANCE_PACKAGE;
    }
    return route;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_nearness(const struct route *a, const struct route *b)
{
    if (a->distance != b->distance) {
        return COMPARE(a->distance, b->distance);
    }
    if (a->bridges != b->bridges) {
        return COMPARE(a->bridges, b->bridges);
    }
    return COMPARE(b->adapter->link_speed, a->adapter->link_speed);
}

static int compare_routes(const void *left, const void *right)
{
    const struct route *a = left;
    const struct route *b = right;
    int order = compare_nearness(a, b);
    if (order == 0) {
        order = COMPARE(a->adapter->public.kind, b->adapter->public.kind);
    }
    if (order == 0) {
        order = COMPARE(a->adapter->chosen_count, b->adapter->chosen_count);
    }
    return order != 0 ? order : COMPARE(a->adapter, b->adapter);
}

static void sort_routes(const ucomm_topology *topology, const struct gpu *gpu, struct route *routes)
{
    for (size_t i = 0; i < topology->adapter_count; i++) {
        routes[i] = route_between(&gpu->site, &topology->adapters[i]);
    }
    qsort(routes, topology->adapter_count, sizeof *routes, compare_routes);
}

static bool is_usable(const struct route *route, int kind)
{
    return route->adapter->public.kind == kind && !route->adapter->public.is_down;
}

static const struct route *first_usable(const struct route *routes, size_t count, int kind)
{
    for (size_t i = 0; i < count; i++) {
        if (is_usable(&routes[i], kind)) {
            return &routes[i];
        }
    }
    return NULL;
}

/* How many adapters would serve the GPU equally well: InfiniBand devices or, where there is none, interfaces. */
static size_t count_choices(const struct route *routes, size_t count)
{
    const struct route *best = first_usable(routes, count, UCOMM_ADAPTER_INFINIBAND);
    if (best == NULL) {
        best = first_usable(routes, count, UCOMM_ADAPTER_NETWORK);
    }
    size_t choices = 0;
    for (size_t i = 0; best != NULL && i < count; i++) {
        choices += is_usable(&routes[i], best->adapter->public.kind) && compare_nearness(&routes[i], best) == 0;
    }
    return choices;
}

static bool choose(struct gpu *gpu, const struct route *routes, size_t count)
{
    gpu->adapters = calloc(count, sizeof(const ucomm_adapter *));
    gpu->distances = calloc(count, sizeof *gpu->distances);
    if (gpu->adapters == NULL || gpu->distances == NULL) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        gpu->adapters[i] = &routes[i].adapter->public;
        gpu->distances[i] = routes[i].distance;
    }
    for (int kind = UCOMM_ADAPTER_INFINIBAND; kind <= UCOMM_ADAPTER_NETWORK; kind++) {
        const struct route *best = first_usable(routes, count, kind);
        if (best != NULL) {
            best->adapter->chosen_count++;
            text_add_item(gpu->net_devices, sizeof gpu->net_devices, ",", "%s", best->adapter->name);
        }
    }
    return true;
}

/* The GPUs with the fewest choices go first, so that the others can avoid the adapters which those must have. */
int ranking_make(ucomm_topology *topology, struct failure *failure)
{
    size_t count = topology->adapter_count;
    if (count == 0) {
        return UCOMM_OK;
    }
    struct route *routes = calloc(count, sizeof *routes);
    bool has_memory = routes != NULL;
    for (size_t choices = 0; has_memory && choices <= count; choices++) {
        for (size_t i = 0; has_memory && i < topology->gpu_count; i++) {
            struct gpu *gpu = &topology->gpus[i];
            if (gpu->adapters == NULL) {
                sort_routes(topology, gpu, routes);
                has_memory = count_choices(routes, count) != choices || choose(gpu, routes, count);
            }
        }
    }
    free(routes);
    return has_memory ? UCOMM_OK : FAIL_NO_MEMORY(failure);
}
