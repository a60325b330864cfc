/* Zero-copy: the link, or a device, moves bytes straight between the users' buffers. The transfer keeps count of who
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

/* One-sided: these two bracket the link's puts or gets of the whole buffer. The second completes the transfer, unless
 * it has been aborted. */
void transfer_begin_one_sided(struct transfer *transfer);
void transfer_end_one_sided(struct transfer *transfer);

/* Two-sided: the parts of a buffer that both sides have agreed to leave to the link. Any other bytes go afterwards, as
 * fragments. It must outlive the link's call in which the transfer is done. */
struct zero_copy;

/* Starts the transfer, with room for that many parts. `moved` is called when all have moved. NULL without memory. */
struct zero_copy *zero_copy_create(struct transfer *transfer, size_t count, void (*moved)(struct transfer *transfer));

/* Takes NULL too. */
void zero_copy_free(struct zero_copy *self);

/* Takes a range out of the transfer's size. It lies within one piece of the layout, and after those added before. */
void zero_copy_add(struct zero_copy *self, size_t offset, size_t length);

/* Hands all the parts to the link. Only from a lane's `write`, since frames arrive inside the link's own callbacks. */
void zero_copy_send(struct zero_copy *self);

/* For a lane's `find_part`. Returns NULL unless there is such a part, and it has not been claimed before. */
struct zero_copy_part *zero_copy_find_part(struct zero_copy *self, size_t index, size_t length);

bool zero_copy_has_moved(const struct zero_copy *self);

/* Gives the transfer a layout without the parts, for transfer_start. Returns false once it has failed the transfer. */
bool zero_copy_leave_rest(struct zero_copy *self);

#endif
