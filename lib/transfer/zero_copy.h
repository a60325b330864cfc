/* Zero-copy: an adapter, or a device, moves bytes straight between the users' buffers. The transfer keeps count of who
 * may still touch its buffer, so an abort works as it does for fragments. */
#ifndef UCOMM_TRANSFER_ZERO_COPY_H
#define UCOMM_TRANSFER_ZERO_COPY_H

#include "transfer/transfer.h"

/* Starts an idle transfer, and moves nothing yet. */
void transfer_start_zero_copy(struct transfer *transfer);

/* CUDA IPC: starts copies between a started transfer's buffer and a peer's memory that is mapped on that device.
 * Returns false once it has failed the transfer. */
bool transfer_copy_between_devices(struct transfer *transfer, struct device *device, const struct device_copy *copies,
                                   size_t count);

/* RDMA: these two bracket an adapter's use of a started transfer's buffer. If the transfer has been aborted meanwhile,
 * the second lets it be done. */
void transfer_lend(struct transfer *transfer);
void transfer_end_loan(struct transfer *transfer);

#endif
