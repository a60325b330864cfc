/* Our allocations, as another process needs to know them for CUDA IPC. See mapping.h for that process's side. */
#ifndef UCOMM_MEMORY_EXPORT_H
#define UCOMM_MEMORY_EXPORT_H

#include "memory/device.h"

/* On the wire: the handle, and then the id, the start and the size. */
#define EXPORT_SIZE (CUDA_HANDLE_SIZE + 24)

void export_write(const struct cuda_export *exported, uint8_t *to);
struct cuda_export export_read(const uint8_t *from);

/* The allocation is a plain one, of that device. */
int export_allocation(struct device *device, const struct cuda_allocation *allocation, struct cuda_export *exported,
                      struct failure *failure);

#endif
