/**
 * @file
 * Windows: one region of each rank of a group, which all the ranks can access.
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
 * A collective call that exports a key to @p region, which is of the group's worker, and hands it to every rank. A rank
 * that has nothing to offer gives NULL. Whatever the callback says, the window is yours until you destroy it or its
 * group. The region stays yours too: revoke its keys before you destroy it.
 *
 * @return ::UCOMM_E_INVALID for another worker's region; ::UCOMM_E_STATE unless the group has formed.
 */
int ucomm_window_create(ucomm_group *group, ucomm_region *region, const ucomm_op_options *options,
                        ucomm_callback callback, void *arg, ucomm_window **window);

/**
 * Gives a rank's region, your own included, and connects to that rank if this is the first need. The remote takes
 * accesses at once. It is the window's: do not destroy it.
 *
 * @return ::UCOMM_E_STATE until the window's callback has reported success; ::UCOMM_E_INVALID for a rank out of range;
 *         ::UCOMM_E_NOT_FOUND for one that gave no region.
 */
int ucomm_window_remote(ucomm_window *window, int rank, ucomm_remote **remote);

/**
 * Frees this rank's window and its remotes. Their pending accesses go on, and the other ranks keep their windows.
 *
 * @return ::UCOMM_E_BUSY before its callback.
 */
int ucomm_window_destroy(ucomm_window *window);

#ifdef __cplusplus
}
#endif

#endif
