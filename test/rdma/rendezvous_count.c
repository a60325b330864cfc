#include "rendezvous_count.h"

#include <dlfcn.h>
#include <ucp/api/ucp.h>

size_t rendezvous_count;

ucs_status_ptr_t ucp_am_recv_data_nbx(ucp_worker_h worker, void *data_desc, void *buffer, size_t count,
                                      const ucp_request_param_t *param)
{
    static __typeof__(ucp_am_recv_data_nbx) *real;
    if (!real) {
        *(void **)&real = dlsym(RTLD_NEXT, "ucp_am_recv_data_nbx");
    }
    rendezvous_count++;
    return real(worker, data_desc, buffer, count, param);
}
