/* Two raw UCP workers in two processes, joined by their addresses. UCX_TLS picks the link. A failure exits. */
#ifndef BENCH_UCP_PAIR_H
#define BENCH_UCP_PAIR_H

#include <stdbool.h>
#include <ucp/api/ucp.h>

typedef struct ucp_side {
    ucp_worker_h worker;
    ucp_ep_h endpoint;
} ucp_side;

/* Call it before the fork. */
void ucp_pair_prepare(void);

ucp_side ucp_pair_join(bool is_client, uint64_t features);

/* Waits for what a nonblocking call has returned. */
void ucp_pair_finish(const ucp_side *side, ucs_status_ptr_t request, bool may_sleep);

#endif
