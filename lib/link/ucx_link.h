/* A link over a UCP worker of its own. Only the ucx_*.c files of this folder include this.
 *
 * UCX 1.13 aborts if a worker is destroyed in the middle of its wire-up, so set-up forces the wire-up in steps that the
 * two sides take together: swap addresses; connect and flush; once both have flushed, exchange a warm-up message.
 */
#ifndef UCOMM_LINK_UCX_LINK_H
#define UCOMM_LINK_UCX_LINK_H

#include "base/float_mode.h"
#include "link/bulk_copy.h"
#include "link/one_sided.h"
#include "link/setup.h"
#include "ucx/reserve.h"

/* Active message ids, which are part of the wire format. */
enum {
    AM_PACKET = 0,
    AM_WARM_UP = 1,
    AM_ZERO_COPY = 2
};

/* For an RDMA link that is connected through rdmacm. See ucx_cm.c. */
struct ucx_cm {
    bool is_used;
    bool listens;
    union socket_address address; /* of the side that listens; its port is ignored */
    uint64_t client_id;           /* tells our peer from a client of an earlier owner of the port */
    ucp_listener_h listener;
};

struct ucx_link {
    struct link link;
    enum ucx_kind kind;
    ucomm_context *context;
    ucp_context_h ucp_context;
    ucp_worker_h worker;
    ucp_ep_h endpoint;

    struct link_request flush;
    struct link_request warm_up;
    struct link_request packet;
    ucp_request_param_t packet_params; /* kept, since clearing them for each send would add a tenth to the latency */
    struct bulk_copy bulk_copy;        /* shared memory only */
    struct ucx_cm cm;
    bool has_sent_warm_up;
    bool has_received_warm_up;
    bool is_dying;
    struct ucx_reserve reserve;

    bool can_move_host_memory; /* by zero-copy */
    enum {
        GPUDIRECT_UNKNOWN_TO_UCX,
        GPUDIRECT_UNTRIED,
        GPUDIRECT_REFUSED,
        GPUDIRECT_WORKS
    } gpudirect;
    struct device *device;  /* once set, its context is current wherever UCX may touch a device */
    struct list keys;       /* the peer's remote keys */
    struct list rendezvous; /* of the zero-copy parts that UCX has not completed */
    unsigned open_accesses; /* one-sided requests that UCX has not completed */
    struct ucx_remnant remnant;
};

/* What UCX knows a zero-copy part by, since UCX's request can outlive the part. */
struct ucx_rendezvous {
    struct list node;
    struct zero_copy_part *part; /* NULL once it has been abandoned */
};

static inline struct ucx_link *ucx_link_of(struct link *link)
{
    return CONTAINER_OF(link, struct ucx_link, link);
}

struct ucx_call {
    struct float_mode program;
    bool has_entered_device;
};

/* Brackets calls into UCX, and makes the link's CUDA context current. It also masks floating-point traps, because from
 * 1.16 UCX rates its protocols, dividing by zero, whenever it first meets a kind of transfer. */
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

/* In ucx_link.c. */
struct ucx_link_plan {
    enum ucx_kind kind;
    struct ucx_route route; /* UCX_TCP and UCX_RDMA only */
    struct ucx_cm cm;       /* UCX_RDMA only */
};

int ucx_link_open(const struct link_owner *owner, const struct ucx_link_plan *plan, struct link **link,
                  struct failure *failure);
void ucx_link_make_endpoint(struct ucx_link *self, ucp_ep_params_t params); /* which say only whom to connect to */

/* In ucx_cm.c: two steps of setup_backend. The third is safe to repeat, but not from a callback of UCX's. */
int ucx_cm_address(struct ucx_link *self, struct byte_queue *bytes, struct failure *failure);
void ucx_cm_connect(struct ucx_link *self, const uint8_t *bytes, size_t size);
void ucx_cm_stop_listening(struct ucx_cm *cm);

/* In ucx_request.c. The first returns the parameters that make UCX report to `request`. Pass the result of the call
 * that takes them to the second. */
ucp_request_param_t ucx_request_prepare(struct link_request *request, struct link *link);
void ucx_request_follow(struct link_request *request, ucs_status_ptr_t result);
void ucx_request_end(void *handle, ucs_status_t status, void *request);
void ucx_link_fail(struct link *link, ucs_status_t status, const char *action);

/* In ucx_packets.c. */
bool ucx_link_progress(struct link *link);
bool ucx_link_progress_shared_memory(struct link *link);
bool ucx_link_arm(struct link *link);
bool ucx_link_transmit(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body, size_t body_size);
bool ucx_link_transmit_shared_memory(struct link *link, const uint8_t *head, size_t head_size, const uint8_t *body,
                                     size_t body_size);
ucp_request_param_t ucx_eager_params(struct link_request *request, struct link *link);
ucs_status_t ucx_packet_arrived(void *link, const void *header, size_t header_size, void *data, size_t size,
                                const ucp_am_recv_param_t *param);

/* In ucx_zero_copy.c. */
extern const struct zero_copy_backend ucx_zero_copy;
ucs_status_t ucx_zero_copy_arrived(void *link, const void *header, size_t header_size, void *descriptor, size_t length,
                                   const ucp_am_recv_param_t *param);

/* In ucx_one_sided.c. */
void ucx_rkeys_close(struct list *keys);

/* In ucx_teardown.c. */
void ucx_link_destroy(struct link *link);

#endif
