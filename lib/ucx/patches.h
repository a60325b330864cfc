/* Changes to UCX's behaviour for which it has no setting or call. They are made in the loader's tables of UCX's own
 * libraries, so they affect every user of UCX in the process, and no other library. */
#ifndef UCOMM_UCX_PATCHES_H
#define UCOMM_UCX_PATCHES_H

#include "base/failure.h"

#include <stdbool.h>
#include <ucp/api/ucp.h>

/* Call these around anything that may make UCX load a module or create a segment, so that exit() waits for it, and call
 * ucx_end_loading even after a failure. The first call in the process makes UCX's segments private, has its heap draw
 * on the reserves, starts to follow its sockets (see sockets.h), and has exit() skip its destructors. Safe from any
 * thread. */
int ucx_begin_loading(struct failure *failure);
void ucx_end_loading(void);

/* Whether UCX's segments are now private and its sends can be failed. Otherwise sysv and tcp may not be used. */
bool ucx_is_patched(void);

/* As a UCP worker is destroyed, UCX writes a last message to each tcp socket and spins until the kernel takes it. A
 * stopped or cut-off peer would hang the loop, so that write must fail. What the kernel has taken is still sent. The
 * switch is for this thread only. */
void ucx_fail_sends(bool fails);

/* ucp_ep_rkey_unpack, but safe for a key whose memory has gone. Before 1.19, UCX then releases the part that it could
 * not unpack, by the handle that an earlier key has left in its place. That unmaps whatever segment is now there. */
ucs_status_t ucx_unpack_key(ucp_ep_h endpoint, const void *packed, ucp_rkey_h *key);

#endif
