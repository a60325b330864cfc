/* The order in which jobs of different sizes get something that they share, such as a link.
 *
 * Jobs of about the same size form a class, and go one after another, so that the first of a burst finishes early. The
 * first job of each class is its *leader*, and the leaders take turns, so that no job waits for a much longer one.
 */
#ifndef UCOMM_BASE_TURNS_H
#define UCOMM_BASE_TURNS_H

#include "base/list.h"

#include <stdint.h>

/* The class of no size, for jobs that are to keep their order whatever their sizes. */
#define TURN_IN_ORDER 0

struct turn {
    struct list node; /* a leader's place in the list of leaders */
    struct list kin;  /* a ring of the jobs of its class, in order */
    uint8_t size_class;
};

/* Each class spans a factor of four. */
static inline uint8_t turn_class_of(uint64_t size)
{
    return (uint8_t)(1 + (63 - __builtin_clzll(size | 1)) / 2);
}

static inline void turn_init(struct turn *turn, uint8_t size_class)
{
    list_init(&turn->node);
    list_init(&turn->kin);
    turn->size_class = size_class;
}

static inline bool turn_leads(const struct turn *turn)
{
    return list_is_linked(&turn->node);
}

/* The job whose turn it is, or NULL. */
static inline struct turn *turns_next(const struct list *leaders)
{
    return list_is_empty(leaders) ? NULL : CONTAINER_OF(leaders->next, struct turn, node);
}

/* Does nothing if the job has been added already. */
static inline void turns_add(struct list *leaders, struct turn *turn)
{
    if (turn_leads(turn) || list_is_linked(&turn->kin)) {
        return;
    }
    LIST_FOR_EACH (node, leaders) {
        struct turn *leader = CONTAINER_OF(node, struct turn, node);
        if (leader->size_class == turn->size_class) {
            list_append(&leader->kin, &turn->kin);
            return;
        }
    }
    list_append(leaders, &turn->node);
}

/* Ends a leader's turn. */
static inline void turns_pass(struct list *leaders, struct turn *leader)
{
    list_move(leaders, &leader->node);
}

/* Does nothing if the job has not been added. */
static inline void turns_remove(struct list *leaders, struct turn *turn)
{
    if (turn_leads(turn) && list_is_linked(&turn->kin)) {
        list_append(leaders, &CONTAINER_OF(turn->kin.next, struct turn, kin)->node);
    }
    list_remove(&turn->node);
    list_remove(&turn->kin);
}

#endif
