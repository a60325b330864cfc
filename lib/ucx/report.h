/* Reads what UCX only prints: it has no call that lists a context's transports, nor an endpoint's before 1.14. */
#ifndef UCOMM_UCX_REPORT_H
#define UCOMM_UCX_REPORT_H

#include <stdio.h>
#include <ucp/api/ucp.h>

/* Each returns "transport/device,...," with a comma after every item, to be freed, or NULL without memory. */
char *ucx_report_resources(ucp_context_h context);
char *ucx_report_lanes(ucp_ep_h endpoint);

/* Return lines like "UCX_TLS=all", or the value of one key, to be freed, or NULL without memory. */
char *ucx_report_config(const ucp_config_t *config);
char *ucx_report_config_value(const ucp_config_t *config, const char *key);

typedef void ucx_printer(void *subject, FILE *stream);
char *ucx_report_capture(ucx_printer *print, void *subject);

/* Returns the first item of such a list that starts with `prefix`, or NULL. */
const char *ucx_report_find(const char *list, const char *prefix);

#endif
