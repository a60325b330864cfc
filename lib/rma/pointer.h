/* The pointer of ucomm_remote_pointer. It leads to a mapping of its own, so that its addresses stay reserved until the
 * remote is freed, whatever becomes of the link.
 *
 * The target takes a DETACH, a FIN or the end of the control socket as proof that we have let go of its region. Before
 * each of those, the mapping is replaced with private memory, which no thread can miss.
 */
#ifndef UCOMM_RMA_POINTER_H
#define UCOMM_RMA_POINTER_H

#include "rma/remote.h"

/* These do nothing for a remote that has given out no pointer. */
void remote_pointer_sever(ucomm_remote *remote);
void remote_pointer_free(ucomm_remote *remote);

/* For when either side begins to close. */
void remote_pointers_sever(struct rma_lane *lane);

#endif
