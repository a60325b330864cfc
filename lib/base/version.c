#include "ucomm/library.h"

#define QUOTE(number) #number
#define VERSION(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

const char *ucomm_version(void)
{
    return VERSION(UCOMM_VERSION_MAJOR, UCOMM_VERSION_MINOR, UCOMM_VERSION_PATCH);
}
