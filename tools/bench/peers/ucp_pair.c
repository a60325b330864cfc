#include "ucp_pair.h"

#include <err.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
    ADDRESS_MAX = 65536
};

static int between[2]; /* The listener's end and the client's of a socket pair, for the workers' addresses. */

static void must(ucs_status_t status)
{
    if (status != UCS_OK) {
        errx(EXIT_FAILURE, "%s", ucs_status_string(status));
    }
}

void ucp_pair_prepare(void)
{
    if (socketpair(AF_UNIX, SOCK_DGRAM, 0, between) != 0) {
        err(EXIT_FAILURE, "socketpair");
    }
}

ucp_side ucp_pair_join(bool is_client, uint64_t features)
{
    static char theirs[ADDRESS_MAX];
    ucp_params_t wanted = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = features};
    ucp_ep_params_t to = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = (ucp_address_t *)theirs};
    ucp_context_h context;
    ucp_address_t *ours;
    size_t length;
    ucp_side side;
    must(ucp_init(&wanted, NULL, &context));
    must(ucp_worker_create(context, &(ucp_worker_params_t){0}, &side.worker));
    must(ucp_worker_get_address(side.worker, &ours, &length));
    if (send(between[is_client], ours, length, 0) < 0 || recv(between[is_client], theirs, sizeof theirs, 0) < 0) {
        err(EXIT_FAILURE, "cannot exchange addresses");
    }
    must(ucp_ep_create(side.worker, &to, &side.endpoint));
    return side;
}

void ucp_pair_finish(const ucp_side *side, ucs_status_ptr_t request, bool may_sleep)
{
    if (!UCS_PTR_IS_PTR(request)) {
        must(UCS_PTR_STATUS(request));
        return;
    }
    ucs_status_t status;
    while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS) {
        if (!ucp_worker_progress(side->worker) && may_sleep) {
            must(ucp_worker_wait(side->worker));
        }
    }
    must(status);
    ucp_request_free(request);
}
