#include "message/open_calls.h"

#include "base/hot_path.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define FIRST_CAPACITY 16

/* Each worker counts from a start of its own, so that an id which is given to the wrong one finds nothing. */
#define IDS_BETWEEN_STARTS ((UINT64_C(1) << 48) + (UINT64_C(1) << 32))

static struct open_call **slot_for(const struct open_calls *table, ucomm_call_id id)
{
    return &table->slots[id & (table->capacity - 1)];
}

/* No ids collide in the larger table: two that differ in their low bits also differ when one more bit counts. */
OFF_HOT_PATH static bool grow(struct open_calls *table)
{
    static _Atomic uint64_t starts;

    struct open_calls grown = *table;
    grown.capacity = table->capacity > 0 ? 2 * table->capacity : FIRST_CAPACITY;
    grown.slots = calloc(grown.capacity, sizeof(struct open_call *));
    if (grown.slots == NULL) {
        return false;
    }
    for (size_t i = 0; i < table->capacity; i++) {
        if (table->slots[i] != NULL) {
            *slot_for(&grown, table->slots[i]->id) = table->slots[i];
        }
    }
    if (grown.last_id == 0) {
        grown.last_id = (atomic_fetch_add(&starts, 1) + 1) * IDS_BETWEEN_STARTS;
    }
    free(table->slots);
    *table = grown;
    return true;
}

bool open_calls_add(struct open_calls *table, struct open_call *call)
{
    if (2 * table->count == table->capacity && !grow(table)) {
        return false;
    }
    do {
        call->id = ++table->last_id;
    } while (call->id == 0 || *slot_for(table, call->id) != NULL);
    *slot_for(table, call->id) = call;
    table->count++;
    return true;
}

void open_calls_remove(struct open_calls *table, const struct open_call *call)
{
    *slot_for(table, call->id) = NULL;
    table->count--;
}

struct open_call *open_calls_find(const struct open_calls *table, ucomm_call_id id)
{
    struct open_call *call = table->count > 0 ? *slot_for(table, id) : NULL;
    return call != NULL && call->id == id ? call : NULL;
}

void open_calls_trim(struct open_calls *table)
{
    if (table->count == 0) {
        free(table->slots);
        *table = (struct open_calls){.last_id = table->last_id};
    }
}

int open_call_status(const struct open_call *call)
{
    const struct session *session = channel_session(call->requests);
    if (call->caller.gave_up_with != UCOMM_OK) {
        return call->caller.gave_up_with;
    }
    if (session_peer_is_closing(session)) {
        return UCOMM_E_CLOSED;
    }
    return session_has_ended(session) ? session->end.status : UCOMM_OK;
}

struct watcher {
    struct operation operation;
    struct open_call *call;
};

void open_call_end_watch(struct open_call *call, int status, const char *cause)
{
    if (call->watcher != NULL) {
        operation_finish(call->watcher, status, cause);
        call->watcher = NULL;
    }
}

void open_call_review(struct open_call *call)
{
    int status = open_call_status(call);
    if (call->caller.gave_up_with != UCOMM_OK) {
        open_call_end_watch(call, status, status == UCOMM_E_TIMEOUT ? "it timed out" : "its caller canceled it");
    } else if (status == UCOMM_E_CLOSED) {
        open_call_end_watch(call, status, "its caller closed the connection");
    } else if (status != UCOMM_OK) {
        open_call_end_watch(call, status, channel_session(call->requests)->end.cause);
    }
}

static int abort_watcher(struct operation *operation, int status)
{
    open_call_end_watch(CONTAINER_OF(operation, struct watcher, operation)->call, status,
                        status == UCOMM_E_TIMEOUT ? "it timed out" : "canceled");
    return UCOMM_OK;
}

static void explain_watcher(struct operation *operation, char awaited[AWAITED_MAX])
{
    (void)operation;
    snprintf(awaited, AWAITED_MAX, "your answer, or the caller to give up");
}

void open_call_watch(struct open_call *call, struct operation *watcher, ucomm_callback callback, void *arg)
{
    static const struct operation_kind kind = {
        .name = "call from", .abort = abort_watcher, .explain = explain_watcher, .only_watches = true};

    struct operation_owner *owner = channel_session(call->requests)->owner;
    uint64_t tag = call->entry.tag & call->requests->receiver.shown_tag_bits;
    operation_start(watcher, &kind, owner, &(struct operation_request){.callback = callback, .arg = arg, .tag = tag});
    CONTAINER_OF(watcher, struct watcher, operation)->call = call;
    call->watcher = watcher;
    if (call->caller.deadline != NO_DEADLINE) {
        timer_start(owner->engine, &watcher->deadline, call->caller.deadline); /* the caller may be stopped */
    }
    open_call_review(call);
}
