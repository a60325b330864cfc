/* Following UCX's requests, and turning UCX's errors into the link's failure. */
#include "link/ucx_common.h"
#include "ucx/support.h"

void ucx_link_fail(struct link *link, ucs_status_t status, const char *action)
{
    if (!link->is_dying) {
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
    } else if (!request->link->is_dying) {
        request->succeeded(request);
    }
}

/* UCX may call this from inside the call that goes on to return the handle, which must not be freed before then. */
static void end(void *handle, ucs_status_t status, void *request)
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
    return (ucp_request_param_t){
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA, .cb.send = end, .user_data = request};
}

ucp_request_param_t ucx_eager_params(struct link_request *request, struct link *link)
{
    ucp_request_param_t params = ucx_request_prepare(request, link);
    params.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    params.flags = UCP_AM_SEND_FLAG_EAGER;
    params.memory_type = UCS_MEMORY_TYPE_HOST;
    return params;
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

void ucx_report_step(struct link_request *request)
{
    link_report_change(request->link);
}
