#include "late_arming.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

ucs_status_t ucp_worker_arm(ucp_worker_h worker)
{
    static ucs_status_t (*real)(ucp_worker_h);
    if (!real) {
        *(void **)&real = dlsym(RTLD_NEXT, "ucp_worker_arm");
    }
    if (getenv(LATE_ARMING_VARIABLE)) {
        usleep(10000);
    }
    return real(worker);
}
