#include "base/text.h"
#include "ucomm/inspect.h"
#include "ucomm/library.h"

#define VERSION(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

const char *ucomm_version(void)
{
    return VERSION(UCOMM_VERSION_MAJOR, UCOMM_VERSION_MINOR, UCOMM_VERSION_PATCH);
}

uint32_t ucomm_version_number(void)
{
    return UCOMM_VERSION_MAJOR * 10000 + UCOMM_VERSION_MINOR * 100 + UCOMM_VERSION_PATCH;
}

int ucomm_features(void)
{
    return (UCOMM_HAVE_CUDA ? UCOMM_FEATURE_CUDA : 0) | (UCOMM_HAVE_HWLOC ? UCOMM_FEATURE_HWLOC : 0) |
           (UCOMM_HAVE_NVTX ? UCOMM_FEATURE_NVTX : 0) | (UCOMM_HAVE_TLS ? UCOMM_FEATURE_TLS : 0);
}
