/* ucomm_worker_pending. The list is made by scanning the pool, so it costs nothing until it is asked for. */
#include "core/worker.h"
#include "ucomm/inspect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct listed {
    ucomm_pending public;
    char texts[];
};

static int64_t remaining_us(const struct operation *operation, uint64_t now)
{
    uint64_t deadline = timer_is_running(&operation->deadline) ? operation->deadline.node.key : NO_DEADLINE;
    if (operation->kind->deadline_of != NULL) {
        deadline = operation->kind->deadline_of(operation);
    }
    if (deadline > now && span_is_endless(deadline - now)) {
        return -1;
    }
    return deadline > now ? (int64_t)((deadline - now) / MICROSECOND) : 0;
}

static void *users_arg(const struct operation *operation)
{
    return operation->callback == operation_relay ? ((const struct relay *)operation->arg)->users_arg : operation->arg;
}

static ucomm_pending *describe(struct operation *operation, uint64_t now)
{
    char description[CAUSE_MAX];
    snprintf(description, sizeof description, "%s %s", operation->kind->name, operation->owner->peer);
    char awaited[AWAITED_MAX] = "the peer";
    if (operation->kind->explain != NULL) {
        operation->kind->explain(operation, awaited);
    }
    size_t description_size = strlen(description) + 1;
    size_t awaited_size = strlen(awaited) + 1;
    struct listed *listed = malloc(sizeof *listed + description_size + awaited_size);
    if (listed == NULL) {
        return NULL;
    }
    listed->public = (ucomm_pending){.id = operation->id,
                                     .endpoint = operation->owner->endpoint,
                                     .arg = users_arg(operation),
                                     .description = memcpy(listed->texts, description, description_size),
                                     .waits_for = memcpy(listed->texts + description_size, awaited, awaited_size),
                                     .tag = operation->tag,
                                     .length = operation->length,
                                     .age_us = now > operation->began ? (now - operation->began) / MICROSECOND : 0,
                                     .remaining_us = remaining_us(operation, now)};
    return &listed->public;
}

static int compare_ages(const void *left, const void *right)
{
    const struct operation *a = *(struct operation *const *)left;
    const struct operation *b = *(struct operation *const *)right;
    return (a->began > b->began) - (a->began < b->began);
}

/* Returns the number of pending operations. `found` may be NULL. */
static size_t find_pending(const struct operation_pool *pool, struct operation **found)
{
    size_t count = 0;
    struct operation *operation;
    for (uint32_t slot = 0; (operation = operation_in_slot(pool, slot)) != NULL; slot++) {
        if (operation->kind != NULL && !operation->kind->is_hidden) {
            if (found != NULL) {
                found[count] = operation;
            }
            count++;
        }
    }
    return count;
}

int ucomm_worker_pending(const ucomm_worker *worker, ucomm_pending **list)
{
    TRY_NOT_NULL(list, "the place for the list");
    *list = NULL;
    int status = process_check_handle(worker, "the worker");
    size_t count = status == UCOMM_OK ? find_pending(&worker->operations, NULL) : 0;
    if (count == 0) {
        return status;
    }
    struct operation **operations = calloc(count, sizeof(struct operation *));
    if (operations == NULL) {
        return FAIL_NO_MEMORY(call_failure());
    }
    count = find_pending(&worker->operations, operations);
    qsort(operations, count, sizeof(struct operation *), compare_ages);
    uint64_t now = clock_now();
    ucomm_pending **end = list;
    for (size_t i = 0; i < count; i++, end = &(*end)->next) {
        *end = describe(operations[i], now);
        if (*end == NULL) {
            ucomm_pending_free(*list);
            *list = NULL;
            status = FAIL_NO_MEMORY(call_failure());
            break;
        }
    }
    free(operations);
    return status;
}

int ucomm_pending_free(ucomm_pending *list)
{
    while (list != NULL) {
        ucomm_pending *next = list->next;
        free(list); /* its struct listed starts with it */
        list = next;
    }
    return UCOMM_OK;
}
