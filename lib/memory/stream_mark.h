/* A point on a user's CUDA stream, which an operation waits for without blocking the loop. */
#ifndef UCOMM_MEMORY_STREAM_MARK_H
#define UCOMM_MEMORY_STREAM_MARK_H

#include "memory/device.h"

struct stream_mark;

/* Called once, from a poll, after the mark has been freed. `failure` is NULL unless the stream has faulted. */
typedef void (*stream_reached)(void *owner, const struct failure *failure);

/* Marks the work that is on the stream now. A default stream belongs to the thread's current context, or else to `hint`
 * (the buffer's device, which may be NULL), or else to the worker's device. Failure is recorded in call_failure(). */
int stream_mark_set(ucomm_worker *worker, void *stream, struct device *hint, stream_reached reached, void *owner,
                    struct stream_mark **mark);

/* Marks what a buffer on `device`, or in host memory if that is NULL, must wait for under these options: the stream
 * that they name, or else the device's legacy default stream. Call it for each buffer of an operation, with a `*mark`
 * that is NULL at first, and stays so if there is nothing to wait for. A failure is recorded in call_failure(), and
 * leaves `*mark` to be dropped. */
int stream_mark_for_buffer(ucomm_worker *worker, const ucomm_op_options *options, struct device *device,
                           stream_reached reached, void *owner, struct stream_mark **mark);

/* Frees a mark that has not been reached. Safe from anywhere on the worker's thread, pollers included. */
void stream_mark_drop(struct stream_mark *mark);

/* For device.c. The first returns whether any mark was reached. For the second the context is current, if it lives. */
bool stream_marks_poll(struct stream_marks *marks);
void stream_marks_close(struct stream_marks *marks, bool context_lives);

#endif
