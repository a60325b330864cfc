/*
 * Test double: entry points that UCX's CUDA module must find in order to load, and can do without. They ignore their
 * arguments, so cuda.h, which would contradict these definitions, is left out.
 */
#include "calls.h"

enum {
    CUDA_ERROR_NOT_SUPPORTED = 801
};

#define UNSUPPORTED(name)                                                                                              \
    int name(void);                                                                                                    \
    int name(void)                                                                                                     \
    {                                                                                                                  \
        COUNT_CALL();                                                                                                  \
        return CUDA_ERROR_NOT_SUPPORTED;                                                                               \
    }

UNSUPPORTED(cuGetProcAddress_v2)
UNSUPPORTED(cuMemExportToShareableHandle)
UNSUPPORTED(cuMemGetAllocationPropertiesFromHandle)
UNSUPPORTED(cuMemImportFromShareableHandle)
UNSUPPORTED(cuMemPoolDestroy)
UNSUPPORTED(cuMemPoolExportPointer)
UNSUPPORTED(cuMemPoolExportToShareableHandle)
UNSUPPORTED(cuMemPoolImportFromShareableHandle)
UNSUPPORTED(cuMemPoolImportPointer)
UNSUPPORTED(cuMemPoolSetAccess)
UNSUPPORTED(cuMemRangeGetAttribute)
UNSUPPORTED(cuMemRetainAllocationHandle)
UNSUPPORTED(cuMemcpyHtoD_v2)
