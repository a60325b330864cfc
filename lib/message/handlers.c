#include "message/handlers.h"

#include "memory/allocator.h"

void handler_hold_allocators(const struct handler *handler)
{
    allocator_hold(handler->host_allocator);
    allocator_hold(handler->device_allocator);
}

void handler_release_allocators(const struct handler *handler)
{
    allocator_release(handler->host_allocator);
    allocator_release(handler->device_allocator);
}

bool handlers_set(struct handlers *handlers, uint32_t id, const struct handler *handler)
{
    if (id >= handlers->count) {
        if (handler->callback == NULL) {
            return true;
        }
        size_t count = smaller(2 * (size_t)id + 1, UCOMM_HANDLER_ID_MAX + 1);
        struct handler *grown = realloc(handlers->by_id, count * sizeof *grown);
        if (grown == NULL) {
            return false;
        }
        memset(grown + handlers->count, 0, (count - handlers->count) * sizeof *grown);
        handlers->by_id = grown;
        handlers->count = count;
    }
    handler_hold_allocators(handler);
    handler_release_allocators(&handlers->by_id[id]);
    handlers->by_id[id] = *handler;
    return true;
}

void handlers_clear(struct handlers *handlers)
{
    for (size_t id = 0; id < handlers->count; id++) {
        handler_release_allocators(&handlers->by_id[id]);
    }
    free(handlers->by_id);
    open_calls_trim(&handlers->unanswered);
}
