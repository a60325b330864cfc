/**
 * @file
 * Windows: one region from each rank of a group, which all the ranks can access.
 */
#ifndef UCOMM_WINDOW_H
#define UCOMM_WINDOW_H

#include "group.h"
#include "rma.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The keys to the ranks' regions. */
typedef struct ucomm_window ucomm_window;

/**
 * Creates a window. This is a collective: each rank exports a key to its @p region, and every rank gets all the keys.
 * The region must be on the group's worker. A rank that contributes no memory passes NULL.
 *
 * Whatever status the operation completes with, the window is yours until you destroy it or its group. The region stays
 * yours too: revoke its keys before you destroy it.
 *
 * @retval UCOMM_E_INVALID The region is on another worker.
 * @retval UCOMM_E_STATE   The group has not formed.
 */
int ucomm_window_create(ucomm_group *group, ucomm_region *region, const ucomm_op_options *options,
                        ucomm_callback callback, void *arg, ucomm_window **window);

/**
 * Gets the remote for a rank's region, your own included, and connects to that rank on first use. The remote accepts
 * accesses at once. It belongs to the window: do not destroy it.
 *
 * @retval UCOMM_E_STATE     ucomm_window_create() has not completed with ::UCOMM_OK.
 * @retval UCOMM_E_INVALID   The rank is out of range.
 * @retval UCOMM_E_NOT_FOUND That rank contributed no region.
 */
int ucomm_window_remote(ucomm_window *window, int rank, ucomm_remote **remote);

/**
 * Frees this rank's window and its remotes. Their pending accesses continue, and the other ranks keep their windows.
 *
 * @retval UCOMM_E_BUSY ucomm_window_create() has not completed yet.
 */
int ucomm_window_destroy(ucomm_window *window);

#ifdef __cplusplus
}
#endif

#endif
