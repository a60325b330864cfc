/* The calls that a worker's handlers have been given and have yet to answer, by the id that the user holds.
 *
 * An id is never given out twice, and is chosen so that its low bits are a free slot. So a look-up is one comparison.
 */
#ifndef UCOMM_MESSAGE_OPEN_CALLS_H
#define UCOMM_MESSAGE_OPEN_CALLS_H

#include "message/unexpected.h"
#include "ucomm/handler.h"

struct open_call {
    ucomm_call_id id;
    struct match_entry entry; /* among those of its endpoint, by the request's tag */
    struct channel *requests;
    struct caller caller;
    struct operation *watcher; /* of ucomm_call_on_cancel, while that is pending */
};

/* All zeros is an empty table. */
struct open_calls {
    struct open_call **slots;
    size_t capacity; /* a power of two, and at least twice the count */
    size_t count;
    ucomm_call_id last_id;
};

/* Sets the call's id. Returns false without memory. */
bool open_calls_add(struct open_calls *table, struct open_call *call);
void open_calls_remove(struct open_calls *table, const struct open_call *call);

/* NULL if no open call has the id. */
struct open_call *open_calls_find(const struct open_calls *table, ucomm_call_id id);

/* UCOMM_OK while its caller may still be waiting, and otherwise why it is not. */
int open_call_status(const struct open_call *call);

/* Starts an operation that has been reserved as the call's watcher. */
void open_call_watch(struct open_call *call, struct operation *watcher, ucomm_callback callback, void *arg);

/* These finish the watcher, if there is one. The second does so only if the caller no longer waits. */
void open_call_end_watch(struct open_call *call, int status, const char *cause);
void open_call_review(struct open_call *call);

/* Frees the slots if none is in use. */
void open_calls_trim(struct open_calls *table);

#endif
