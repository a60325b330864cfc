#include "memory/device.h"

#include "base/log.h"
#include "base/options.h"
#include "memory/chunk.h"
#include "memory/stream_mark.h"

#include <stdlib.h>

static void free_device(struct worker_child *child)
{
    struct device *device = CONTAINER_OF(child, struct device, child);
    list_remove(&child->node);
    stream_marks_close(device);
    chunks_close(device);
    if (device->retained_ordinal >= 0) {
        cuda_release_primary_context(device->retained_ordinal);
    }
    free(device);
}

static struct device *find_device(const ucomm_worker *worker, const cuda_context *context, int retained_ordinal)
{
    LIST_FOR_EACH (node, &worker->devices) {
        struct device *device = CONTAINER_OF(node, struct device, node);
        if (context != NULL ? device->context == context : device->retained_ordinal == retained_ordinal) {
            return device;
        }
    }
    return NULL;
}

struct device *device_of_context(ucomm_worker *worker, cuda_context *context)
{
    struct device *device = find_device(worker, context, 0);
    if (device != NULL) {
        return device;
    }
    device = malloc(sizeof *device);
    if (device != NULL) {
        *device = (struct device){.child.free = free_device, .context = context, .retained_ordinal = -1};
        chunks_open(device, &worker->engine);
        stream_marks_open(device, &worker->engine);
        list_append(&worker->devices, &device->node);
        list_append(&worker->children, &device->child.node);
    }
    return device;
}

int device_of_ordinal(ucomm_worker *worker, int ordinal, struct device **device)
{
    *device = find_device(worker, NULL, ordinal);
    if (*device != NULL) {
        return UCOMM_OK;
    }
    cuda_context *primary;
    TRY(cuda_retain_primary_context(ordinal, &primary, call_failure()));
    *device = device_of_context(worker, primary);
    if (*device == NULL) {
        cuda_release_primary_context(ordinal);
        return FAIL_NO_MEMORY(call_failure());
    }
    (*device)->retained_ordinal = ordinal;
    return UCOMM_OK;
}

int device_bind(ucomm_worker *worker, int ordinal)
{
    TRY(cuda_initialise(ordinal, call_failure()));
    int other = cuda_other_device_in_use(ordinal);
    if (other >= 0) {
        log_line(UCOMM_LOG_WARNING,
                 "a worker is being bound to CUDA device %d, but this process already has a context on device %d",
                 ordinal, other);
    }
    struct device *device;
    TRY(device_of_ordinal(worker, ordinal, &device));
    worker->bound_context = device->context;
    return UCOMM_OK;
}

static bool is_bound_elsewhere(const ucomm_worker *worker, int ordinal)
{
    const struct device *device = find_device(worker, NULL, ordinal);
    return worker->bound_context != NULL && (device == NULL || device->context != worker->bound_context);
}

OFF_HOT_PATH int place_look_up(ucomm_worker *worker, const void *buffer, size_t size, uint32_t memory,
                               struct place *place)
{
    if (options_check_memory(memory) != UCOMM_OK) {
        return UCOMM_E_INVALID;
    }
    if (cuda_absence != NULL) {
        return FAIL_CALL(UCOMM_E_UNSUPPORTED, "the buffer is said to be CUDA memory, but %s", cuda_absence);
    }
    if (size == 0) {
        return UCOMM_OK;
    }
    struct cuda_allocation allocation;
    if (!cuda_find_allocation(buffer, &allocation)) {
        return memory == UCOMM_MEMORY_AUTO
                   ? UCOMM_OK
                   : FAIL_CALL(UCOMM_E_INVALID, "the buffer at %p is said to be CUDA memory, but is not", buffer);
    }
    place->suits_ucx =
        allocation.context != NULL && !allocation.is_managed && !is_bound_elsewhere(worker, allocation.ordinal);
    if (allocation.context == NULL) {
        return device_of_ordinal(worker, allocation.ordinal, &place->device);
    }
    place->device = device_of_context(worker, allocation.context);
    return place->device != NULL ? UCOMM_OK : FAIL_NO_MEMORY(call_failure());
}
