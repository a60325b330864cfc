/* What engine.c does for turn.c. */
#ifndef UCOMM_CORE_ENGINE_PARTS_H
#define UCOMM_CORE_ENGINE_PARTS_H

#include "core/engine.h"

/* The documentation of ucomm_pending::age_us states this number. */
#define CLOCK_READS_BETWEEN_TURNS 8

void engine_handle_descriptors(struct engine *engine);
void engine_expire_timers(struct engine *engine, uint64_t now);
void engine_set_alarm(struct engine *engine);
void engine_take_posts(struct engine *engine);

/* Makes the descriptor unreadable, until there is work again. */
void engine_fall_asleep(struct engine *engine);

static inline bool engine_has_work(const struct engine *engine)
{
    return !list_is_empty(&engine->pollers) || !list_is_empty(&engine->queued) || !list_is_empty(&engine->runnable) ||
           !list_is_empty(&engine->lingering) || !list_is_empty(&engine->chores);
}

#endif
