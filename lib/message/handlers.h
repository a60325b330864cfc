/* A worker's table of handlers. */
#ifndef UCOMM_MESSAGE_HANDLERS_H
#define UCOMM_MESSAGE_HANDLERS_H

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

static inline struct handler handlers_find(const struct handlers *handlers, size_t id)
{
    return id < handlers->count ? handlers->by_id[id] : (struct handler){0};
}

void handler_hold_allocators(const struct handler *handler);
void handler_release_allocators(const struct handler *handler);

#endif
