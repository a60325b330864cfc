/* What the parts of the UCX link share: tracking UCX's requests, and making the CUDA context current. */
#ifndef UCOMM_LINK_UCX_REQUEST_H
#define UCOMM_LINK_UCX_REQUEST_H

#include "link/ucx_link.h"

/* Active message ids, which are part of the wire format. */
enum {
    AM_PACKET = 0,
    AM_WARM_UP = 1,
    AM_DIRECT = 2
};

/* What UCX knows a direct move by, since its request can outlive the move. */
struct ticket {
    struct list node;
    struct direct_move *move; /* NULL once it has been abandoned */
};

/* Returns the parameters that make UCX report to `request`. Pass what the call returns to ucx_request_follow. */
ucp_request_param_t ucx_request_prepare(struct link_request *request, struct link *link);
void ucx_request_follow(struct link_request *request, ucs_status_ptr_t result);
void ucx_request_end(void *handle, ucs_status_t status, void *request);

void ucx_link_fail(struct link *link, ucs_status_t status, const char *action);

/* In ucx_link.c. The parameters say only whom to connect to. */
void ucx_link_make_endpoint(struct ucx_link *self, ucp_ep_params_t params);

/* Returns whether ucx_link_leave must leave a context. */
static inline bool ucx_link_enter(struct ucx_link *self)
{
    if (self->device == NULL) {
        return false;
    }
    struct failure failure;
    if (cuda_enter(self->device->context, &failure) != UCOMM_OK) {
        link_fail(&self->link, &failure);
        return false;
    }
    return true;
}

static inline void ucx_link_leave(bool has_entered)
{
    if (has_entered) {
        cuda_leave();
    }
}

/* In ucx_direct.c. */
ucs_status_t ucx_direct_arrived(void *link, const void *header, size_t header_size, void *descriptor, size_t length,
                                const ucp_am_recv_param_t *param);

/* In ucx_teardown.c. */
void ucx_link_destroy(struct link *link);

#endif
