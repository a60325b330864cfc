/* Exporting a key to a region, or to a part of it. */
#ifndef UCOMM_RMA_KEY_EXPORT_H
#define UCOMM_RMA_KEY_EXPORT_H

#include "rma/rma_lane.h"

/* The options have been read. `lane` is that of their endpoint, or NULL. Failure is recorded as the call's. */
int key_export(ucomm_region *region, const ucomm_key_options *options, struct rma_lane *lane, void *key);

#endif
