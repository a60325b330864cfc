/* A point on a user's CUDA stream, which an operation waits for without blocking the loop. */
#ifndef UCOMM_MEMORY_STREAM_MARK_H
#define UCOMM_MEMORY_STREAM_MARK_H

#include "memory/device.h"

struct stream_mark;

void stream_marks_open(struct device *device, struct engine *engine);
void stream_marks_close(struct device *device);

/* Called once, from a poller, after the mark has been freed. `failure` is NULL unless the stream has faulted. */
typedef void (*stream_reached)(void *owner, const struct failure *failure);

/* Marks the work that is on the stream now. A default stream belongs to the thread's current context, or else to `hint`
 * (the buffer's device, which may be NULL), or else to the worker's device. Failure is recorded in call_failure(). */
int stream_mark_set(ucomm_worker *worker, void *stream, struct device *hint, stream_reached reached, void *owner,
                    struct stream_mark **mark);

/* Frees a mark that has not been reached. Safe from anywhere on the worker's thread, pollers included. */
void stream_mark_drop(struct stream_mark *mark);

#endif
