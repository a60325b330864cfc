/* What all the links that UCX carries share: making a UCP worker, and following UCX's requests. */
#ifndef UCOMM_LINK_UCX_COMMON_H
#define UCOMM_LINK_UCX_COMMON_H

#include "link/setup.h"
#include "ucx/reserve.h"

/* Something that UCX does for a link in the background. */
struct link_request {
    struct link *link;
    void *handle; /* NULL unless UCX has it */
    bool is_over;
    void (*succeeded)(struct link_request *request); /* a failure fails the whole link instead */
};

struct ucx_worker {
    ucp_context_h context;
    ucp_worker_h handle;
    int event_fd;
    struct ucx_reserve reserve;
    uint64_t socket_owner; /* see ucx/sockets.h */
};

struct ucx_worker_plan {
    ucp_context_h context;
    const ucp_am_recv_callback_t *handlers; /* by their ids, up to a NULL */
    void *arg;
    uint64_t client_id;
};

/* Call with the program's state suspended. Whether or not it succeeds, stop the poller and then close the worker. */
int ucx_worker_open(struct ucx_worker *worker, const struct ucx_worker_plan *plan, struct failure *failure);
void ucx_worker_close(struct ucx_worker *worker);

/* Has the worker wake the poller. Unlike opening, this is only for the engine's thread. */
int ucx_worker_wake(const struct ucx_worker *worker, struct poller *poller, struct failure *failure);

int ucx_worker_append_address(const struct ucx_worker *worker, struct byte_queue *bytes, struct failure *failure);

/* UCX retries for ever if it cannot allocate for a wire-up. Returns false, having failed the link, if it might. */
bool ucx_has_room_for_step(struct link *link);

/* Has UCX report a lost peer by failing the link. */
void ucx_handle_errors(ucp_ep_params_t *params, struct link *link);

/* A backend's `start`. */
int ucx_list_transports(struct link *link, char *list, size_t capacity, struct failure *failure);

/* The first two return the parameters that make UCX report to `request`, the second for an active message. Pass the
 * result of the call that takes them to the third. */
ucp_request_param_t ucx_request_prepare(struct link_request *request, struct link *link);
ucp_request_param_t ucx_eager_params(struct link_request *request, struct link *link);
void ucx_request_follow(struct link_request *request, ucs_status_ptr_t result);

/* A request's `succeeded`, for a step of the set-up. */
void ucx_report_step(struct link_request *request);

void ucx_link_fail(struct link *link, ucs_status_t status, const char *action);

#endif
