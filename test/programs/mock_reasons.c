/* Linked into ucomm-info, so that a host without RDMA can test the advice on it. A variable replaces each text. */
#include <stdlib.h>
#include <ucomm.h>

__typeof__(ucomm_context_transports) __real_ucomm_context_transports, __wrap_ucomm_context_transports;
__typeof__(ucomm_endpoint_link_reason) __real_ucomm_endpoint_link_reason, __wrap_ucomm_endpoint_link_reason;
__typeof__(ucomm_endpoint_path) __real_ucomm_endpoint_path, __wrap_ucomm_endpoint_path;

static const char *variable_or(const char *name, const char *otherwise)
{
    const char *text = getenv(name);
    return text ? text : otherwise;
}

const char *__wrap_ucomm_context_transports(const ucomm_context *context)
{
    return variable_or("MOCK_TRANSPORTS", __real_ucomm_context_transports(context));
}

const char *__wrap_ucomm_endpoint_link_reason(const ucomm_endpoint *endpoint)
{
    return variable_or("MOCK_LINK_REASON", __real_ucomm_endpoint_link_reason(endpoint));
}

int __wrap_ucomm_endpoint_path(const ucomm_endpoint *endpoint, uint32_t memory, const char **reason)
{
    int path = __real_ucomm_endpoint_path(endpoint, memory, reason);
    *reason = variable_or("MOCK_PATH_REASON", *reason);
    return path;
}
