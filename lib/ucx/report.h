/* Reads what UCX only prints: it has no call that lists a context's transports, nor an endpoint's before 1.14. */
#ifndef UCOMM_UCX_REPORT_H
#define UCOMM_UCX_REPORT_H

#include <stddef.h>
#include <ucp/api/ucp.h>

/* Each returns "transport/device,...," with a comma after every item, to be freed, or NULL without memory. */
char *ucx_report_resources(ucp_context_h context);
char *ucx_report_lanes(ucp_ep_h endpoint);

/* The value of UCX_NET_DEVICES, from the environment or a configuration file, to be freed; NULL without memory. */
char *ucx_report_net_devices(const ucp_config_t *config);

/* Returns the first item of such a list that starts with `prefix`, or NULL. */
const char *ucx_report_find(const char *list, const char *prefix);

#endif
