/* A worker's handlers, and the lane that hands one session's requests to them, one at a time and in order. */
#ifndef UCOMM_MESSAGE_DISPATCHER_H
#define UCOMM_MESSAGE_DISPATCHER_H

#include "message/channel.h"
#include "message/open_calls.h"

struct handler {
    ucomm_callback callback; /* NULL for none */
    void *arg;
    uint32_t flags;
    uint32_t memory;
    ucomm_allocator *host_allocator;
    ucomm_allocator *device_allocator;
};

/* All zeros is an empty table. */
struct handlers {
    struct handler *by_id;
    size_t count;
    struct open_calls unanswered;
};

/* Returns false without memory. */
bool handlers_set(struct handlers *handlers, uint32_t id, const struct handler *handler);
void handlers_clear(struct handlers *handlers);

/* Makes the session's LANE_REQUESTS, unless there is no memory. */
void dispatcher_open_lane(struct session *session);

/* Requests wait until this is called. */
void dispatcher_start(struct channel *requests, struct handlers *handlers);

/* Frees the open call of that id. Returns false if it is not open, or the id is 0. */
bool dispatcher_forget_call(struct channel *requests, ucomm_call_id id);

#endif
