/* Following UCX's requests, and turning UCX's errors into the link's failure. */
#include "link/ucx_link.h"
#include "ucx/support.h"

void ucx_link_fail(struct link *link, ucs_status_t status, const char *action)
{
    if (!ucx_link_of(link)->is_dying) {
        struct failure failure;
        ucx_fail(&failure, status, action);
        link_fail(link, &failure);
    }
}

static void conclude(struct link_request *request, ucs_status_t status)
{
    request->is_over = true;
    if (status != UCS_OK) {
        ucx_clear_errors();
        ucx_link_fail(request->link, status, "reach the peer");
    } else if (!ucx_link_of(request->link)->is_dying) {
        request->succeeded(request);
    }
}

/* UCX may call this from inside the call that goes on to return the handle, which must not be freed before then. */
void ucx_request_end(void *handle, ucs_status_t status, void *request)
{
    struct link_request *ours = request;
    if (ours->handle != NULL) {
        ours->handle = NULL;
        ucp_request_free(handle);
    }
    conclude(ours, status);
}

ucp_request_param_t ucx_request_prepare(struct link_request *request, struct link *link)
{
    request->link = link;
    request->handle = NULL;
    request->is_over = false;
    return (ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                 .cb.send = ucx_request_end,
                                 .user_data = request};
}

OFF_HOT_PATH void ucx_request_follow(struct link_request *request, ucs_status_ptr_t result)
{
    if (!UCS_PTR_IS_PTR(result)) {
        conclude(request, UCS_PTR_STATUS(result));
    } else if (request->is_over) {
        ucp_request_free(result);
    } else {
        request->handle = result;
    }
}
