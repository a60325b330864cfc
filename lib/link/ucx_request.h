/* What the parts of the UCX link share: tracking UCX's requests, and bracketing the calls into UCX. */
#ifndef UCOMM_LINK_UCX_REQUEST_H
#define UCOMM_LINK_UCX_REQUEST_H

#include "base/float_mode.h"
#include "link/ucx_link.h"

/* Active message ids, which are part of the wire format. */
enum {
    AM_PACKET = 0,
    AM_WARM_UP = 1,
    AM_ZERO_COPY = 2
};

/* What UCX knows a direct move by, since its request can outlive the move. */
struct ticket {
    struct list node;
    struct zero_copy_part *move; /* NULL once it has been abandoned */
};

/* Returns the parameters that make UCX report to `request`. Pass what the call returns to ucx_request_follow. */
ucp_request_param_t ucx_request_prepare(struct link_request *request, struct link *link);
void ucx_request_follow(struct link_request *request, ucs_status_ptr_t result);
void ucx_request_end(void *handle, ucs_status_t status, void *request);

void ucx_link_fail(struct link *link, ucs_status_t status, const char *action);

/* In ucx_link.c. The parameters say only whom to connect to. */
void ucx_link_make_endpoint(struct ucx_link *self, ucp_ep_params_t params);

struct ucx_call {
    struct float_mode program;
    bool has_entered_device;
};

/* Makes the link's CUDA context current. It also masks floating-point traps, because from 1.16 UCX rates its protocols,
 * dividing by zero, whenever it first meets a kind of transfer. */
static inline struct ucx_call ucx_link_enter(struct ucx_link *self)
{
    struct ucx_call call = {.program = float_mode_enter()};
    if (self->device != NULL) {
        struct failure failure;
        call.has_entered_device = cuda_enter(self->device->context, &failure) == UCOMM_OK;
        if (!call.has_entered_device) {
            link_fail(&self->link, &failure);
        }
    }
    return call;
}

static inline void ucx_link_leave(struct ucx_call call)
{
    if (call.has_entered_device) {
        cuda_leave();
    }
    float_mode_leave(call.program);
}

/* In ucx_packets.c: the backend of a link that is up, and its parts. */
const struct link_backend *ucx_link_backend(enum ucx_kind kind);
bool ucx_link_progress(struct link *link);
bool ucx_link_arm(struct link *link);
bool ucx_link_transmit(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size);
ucp_request_param_t ucx_eager_params(struct link_request *request, struct link *link);
ucs_status_t ucx_packet_arrived(void *link, const void *header, size_t header_size, void *data, size_t size,
                                const ucp_am_recv_param_t *param);

/* In ucx_zero_copy.c. */
ucs_status_t ucx_zero_copy_arrived(void *link, const void *header, size_t header_size, void *descriptor, size_t length,
                                   const ucp_am_recv_param_t *param);

/* In ucx_teardown.c. */
void ucx_link_destroy(struct link *link);

#endif
