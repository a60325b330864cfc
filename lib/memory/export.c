#include "memory/export.h"

void export_write(const struct cuda_export *exported, uint8_t *to)
{
    memcpy(to, exported->handle, CUDA_HANDLE_SIZE);
    store_le(to + CUDA_HANDLE_SIZE, 8, exported->id);
    store_le(to + CUDA_HANDLE_SIZE + 8, 8, exported->start);
    store_le(to + CUDA_HANDLE_SIZE + 16, 8, exported->size);
}

struct cuda_export export_read(const uint8_t *from)
{
    struct cuda_export exported = {.id = load_le(from + CUDA_HANDLE_SIZE, 8),
                                   .start = load_le(from + CUDA_HANDLE_SIZE + 8, 8),
                                   .size = load_le(from + CUDA_HANDLE_SIZE + 16, 8)};
    memcpy(exported.handle, from, CUDA_HANDLE_SIZE);
    return exported;
}

int export_allocation(struct device *device, const struct cuda_allocation *allocation, struct cuda_export *exported,
                      struct failure *failure)
{
    struct cuda_export *recent = &device->recent_exports[allocation->id % COUNT_OF(device->recent_exports)];
    if (recent->size == 0 || recent->id != allocation->id) {
        TRY(cuda_enter(device->context, failure));
        int status = cuda_export(allocation, exported, failure);
        cuda_leave();
        TRY(status);
        *recent = *exported;
    }
    *exported = *recent;
    return UCOMM_OK;
}
